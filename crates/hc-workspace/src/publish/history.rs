//! The commits that the remote lacks, and how they are made anew before it gets them. A pushed commit is never touched.

use std::collections::{HashMap, HashSet};

use crate::repository::{Change, Entry};
use crate::{Error, Spec, Workspace};

const FORMAT: &str = "--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%ad%x00%B%x00";

#[derive(Clone, PartialEq)]
pub(super) struct Commit {
    pub(super) id: String,
    pub(super) tree: String,
    pub(super) parents: Vec<String>,
    /// The name, the address and the date.
    author: [String; 3],
    message: String,
}

impl Commit {
    pub(super) fn parent_ids(&self) -> Vec<&str> {
        self.parents.iter().map(String::as_str).collect()
    }

    fn on_top_of(&self, replacements: &HashMap<&str, String>) -> Self {
        let replaced = |parent: &String| replacements.get(parent.as_str()).unwrap_or(parent).clone();
        Self { parents: self.parents.iter().map(replaced).collect(), ..self.clone() }
    }
}

impl Workspace {
    /// Those that lead to `head`, each after its parents.
    pub(super) async fn unpushed_commits(&self, head: &str) -> Result<Vec<Commit>, Error> {
        let pushed = self.remote.refs.values().chain(&self.state.published).map(|commit| format!("^{commit}"));
        let list = [
            "rev-list",
            "--topo-order",
            "--reverse",
            "--no-commit-header",
            "--date=raw",
            FORMAT,
            head,
            "--ignore-missing",
            "--stdin",
        ];
        let listing = self.git().reading(pushed, b'\n').run(&list).await?;
        let fields: Vec<&str> = listing.split('\0').collect();
        let parse = |[id, tree, parents, name, email, date, message]: &[&str; 7]| Commit {
            id: id.trim().to_owned(),
            tree: (*tree).to_owned(),
            parents: parents.split_whitespace().map(str::to_owned).collect(),
            author: [name, email, date].map(|part| (*part).to_owned()),
            message: message.trim_end().to_owned(),
        };
        Ok(fields.as_chunks().0.iter().map(parse).collect())
    }

    /// What the commits change, though the agent has not: what `setup` did, and what git itself does to
    /// a file that goes against its attributes or to a submodule that a merge has left behind.
    pub(super) async fn foreign_changes(&self) -> Result<Vec<Change>, Error> {
        let repository = &self.repository;
        let fork_point = self.fork_point("HEAD").await?;
        let mut changes = repository.diff(&fork_point, "HEAD").await?;
        // A file that differs from HEAD says nothing of what HEAD has.
        let scan = repository.scan().await?;
        let written: HashSet<_> = scan.written.iter().collect();
        changes.retain(|change| !written.contains(&change.path));

        let mut foreign = repository.setup_record().changes;
        foreign.extend(repository.only_renormalised(&fork_point, &changes).await?);
        let is_left_behind = |change: &Change| {
            let commit = change.after.as_ref().filter(|_| change.before.as_ref().is_some_and(Entry::is_gitlink));
            commit.is_some_and(|commit| repository.checked_out_at(&change.path).as_ref() == Some(&commit.id))
        };
        foreign.extend(changes.into_iter().filter(is_left_behind));
        Ok(foreign)
    }

    /// HEAD, with the `foreign` changes taken out of each unpushed commit. One that is left with nothing is dropped.
    pub(crate) async fn without_foreign_changes(&mut self, foreign: &[Change]) -> Result<String, Error> {
        let head = self.repository.head().await?;
        if foreign.is_empty() {
            return Ok(head);
        }
        let foreign: HashMap<_, &Change> = foreign.iter().map(|change| (change.result(), change)).collect();
        let commits = self.unpushed_commits(&head).await?;
        let mut replacements = HashMap::new();
        for original in &commits {
            let mut commit = original.on_top_of(&replacements);
            if commit != *original {
                commit.parents = self.independent(commit.parents).await?;
            }
            let changes = self.repository.diff_from_all(&commit.parent_ids(), &commit.tree).await?;
            let left_out: Vec<Change> = changes
                .iter()
                .filter_map(|change| foreign.get(&change.result()))
                .map(|change| change.undone())
                .collect();
            if !left_out.is_empty() {
                self.note_left_out(&left_out);
                commit.tree = self.repository.tree_with(&commit.tree, &left_out).await?;
            }
            if commit == *original {
                continue;
            }
            let replacement = match &commit.parents[..] {
                [parent] if self.repository.diff(parent, &commit.tree).await?.is_empty() => parent.clone(),
                _ => self.write_commit(&commit, false).await?,
            };
            replacements.insert(original.id.as_str(), replacement);
        }
        Ok(replacements.remove(head.as_str()).unwrap_or(head))
    }

    /// One commit in place of these, which has only what the last of them has.
    pub(super) async fn squash(&self, commits: Vec<Commit>) -> Result<Vec<Commit>, Error> {
        let [first, .., last] = &commits[..] else { return Ok(commits) };
        let ids: HashSet<&String> = commits.iter().map(|commit| &commit.id).collect();
        let pushed_parents = commits.iter().flat_map(|commit| &commit.parents).filter(|parent| !ids.contains(parent));
        let messages: Vec<&str> = commits.iter().map(|commit| commit.message.as_str()).collect();
        let mut squashed = Commit {
            tree: last.tree.clone(),
            parents: self.independent(pushed_parents.cloned().collect()).await?,
            message: messages.join("\n\n"),
            ..first.clone()
        };
        squashed.id = self.write_commit(&squashed, false).await?;
        Ok(vec![squashed])
    }

    /// Gives the commits the messages that they are pushed with, and their signatures. Returns the last.
    pub(super) async fn finish(&self, commits: &[Commit], spec: &Spec) -> Result<Option<String>, Error> {
        let signs = self.identity.as_ref().is_some_and(|identity| identity.signer.is_some());
        let mut replacements = HashMap::new();
        for original in commits {
            let mut commit = original.on_top_of(&replacements);
            if let Some(edit) = &spec.rules.edit_message {
                commit.message = edit(&commit.message);
            }
            let is_kept = commit == *original && !signs;
            let id = if is_kept { commit.id } else { self.write_commit(&commit, signs).await? };
            replacements.insert(original.id.as_str(), id);
        }
        Ok(commits.last().and_then(|last| replacements.remove(last.id.as_str())))
    }

    /// Has the branch and the index at `commit`, and touches no file.
    pub(crate) async fn move_branch(&self, commit: &str) -> Result<(), Error> {
        let git = self.git();
        git.apply_to_index(&self.repository.diff("HEAD", commit).await?).await?;
        git.run(&["update-ref", "-m", "hardcopy: make the commits fit to push", "HEAD", commit]).await.map(drop)
    }

    /// The last commit of the base that `commit` has.
    pub(crate) async fn fork_point(&self, commit: &str) -> Result<String, Error> {
        let found = self.git().run(&["merge-base", &self.known_base().await?, commit]).await;
        found.map_err(|_| {
            let base = &self.state.base;
            Error::refused(format!("the work has no commit in common with {base}; put it on top of origin/{base}"))
        })
    }

    /// Those of the `commits` that none of the others contains, in their order.
    async fn independent(&self, mut commits: Vec<String>) -> Result<Vec<String>, Error> {
        if commits.len() > 1 {
            let mut arguments = vec!["merge-base", "--independent"];
            arguments.extend(commits.iter().map(String::as_str));
            let listing = self.git().run(&arguments).await?;
            let mut independent: HashSet<&str> = listing.lines().collect();
            commits.retain(|commit| independent.remove(commit.as_str()));
        }
        Ok(commits)
    }

    async fn write_commit(&self, commit: &Commit, signs: bool) -> Result<String, Error> {
        let mut git = self.git().reading([&commit.message], b'\n');
        for (variable, value) in
            ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"].into_iter().zip(&commit.author)
        {
            git = git.env(variable, value);
        }
        let mut arguments = vec!["commit-tree", &commit.tree];
        arguments.extend(commit.parents.iter().flat_map(|parent| ["-p", parent]));
        let Some(signer) = self.identity.as_ref().and_then(|identity| identity.signer.as_ref()).filter(|_| signs)
        else {
            return git.run(&arguments).await;
        };
        arguments.push("--gpg-sign");
        let git = git.setting("user.name", &signer.name).setting("user.email", &signer.email);
        git.run(&arguments).await.map_err(|error| {
            Error::blocked(format!("nothing was pushed, since your git config has `commit.gpgSign`, and {error}"))
        })
    }
}
