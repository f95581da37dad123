//! Pushing a workspace's branch, with the agent's work and nothing else.
//!
//! The unpushed commits lose what the agent has not changed, are checked, and get their messages and signatures.
//! The branch moves to the result only as that is sent. So after a refusal, all is as the agent left it.

mod contents;
mod history;
mod rules;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

use self::history::Commit;
pub use self::rules::{Limits, Rules, Secret};
use crate::error::name_some;
use crate::repository::Change;
use crate::{Error, ErrorKind, Globs, Spec, Workspace};

const WORKFLOWS: &str = ".github/workflows";
/// More than these are pushed as one, since each costs several calls of git.
const MAX_COMMITS: usize = 250;

/// What a push came to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pushed {
    /// The commit that the branch is at.
    pub commit: String,
    /// Whether the branch changes any file of its base.
    pub has_changes: bool,
    /// Whether this pusher has given the remote a new commit, now or in an earlier call.
    pub is_new: bool,
}

/// One call of [`Workspace::push`].
struct Push<'a> {
    spec: &'a Spec,
    pusher: &'a str,
    protect: Globs,
    /// The commit that the remote has the branch at.
    theirs: Option<String>,
}

impl Workspace {
    /// Pushes what is committed, after taking up what others have pushed. It fails if that would break the
    /// [rules](Spec::rules), or change a file that one of the globs in `protect` matches. `pusher` is the same for each
    /// try of one job. If `spec` names another branch by now, what has not been pushed moves there, on top of the base.
    pub async fn push(&mut self, spec: &Spec, pusher: &str, protect: &[String]) -> Result<Pushed, Error> {
        if spec.read_only_ref.is_some() {
            return Err(Error::blocked(
                "the pull request is from a fork, is closed or is from the default branch; hardcopy never pushes to such a one",
            ));
        }
        let spec = &self.fetch(spec, Some(self.state.base.clone())).await?;
        self.take_up_fetch(spec).await?;
        self.follow_renamed_branch(spec).await?;
        let push = Push {
            spec,
            pusher,
            protect: Globs::new(protect)?,
            theirs: self.remote.refs.get(&spec.upstream()).cloned(),
        };
        let has_changes = match self.catch_up_and_send(&push).await {
            Err(refusal) if matches!(refusal.kind(), ErrorKind::Refused | ErrorKind::WorkflowDenied) => {
                self.state.was_refused = true;
                self.save()?;
                self.undo_own_commit().await?;
                return Err(refusal);
            }
            sent => sent?,
        };
        self.save()?;
        let commit = self.repository.head().await?;
        Ok(Pushed { commit, has_changes, is_new: self.state.pushed_by.as_deref() == Some(pusher) })
    }

    /// Returns whether the branch changes any file of its base.
    async fn catch_up_and_send(&mut self, push: &Push<'_>) -> Result<bool, Error> {
        if let Some(work) = self.repository.work_in_nested().await? {
            return Err(Error::refused(format!(
                "a pull request cannot hold the {work}; push that from {} yourself, or undo it there",
                self.path().display()
            )));
        }
        if push.spec.branch != self.state.branch {
            self.carry_over_to(push.spec).await?;
        }
        if push.theirs.is_some() {
            self.catch_up(push.spec).await?;
        } else {
            self.follow_rewritten_base().await?;
        }
        self.update_submodules(push.spec).await?;
        match self.send(push).await {
            // GitHub holds it against a branch that its workflows are older than those of the base.
            Err(error) if error.kind() == ErrorKind::WorkflowDenied && !self.changes_workflows().await? => {
                self.take_up_base(error).await?;
                self.send(push).await
            }
            sent => sent,
        }
    }

    async fn send(&mut self, push: &Push<'_>) -> Result<bool, Error> {
        self.refuse_unchecked(&push.spec.rules.checked_files).await?;
        let original = self.repository.head().await?;
        let foreign = self.foreign_changes().await?;
        let cleaned = self.without_foreign_changes(&foreign).await?;
        let changes = self.changes_of_branch(&cleaned).await?;

        // A branch that was deleted just after this pusher's own push, as after a merge, stays deleted.
        let is_own_push = self.state.pushed_by.as_deref() == Some(push.pusher);
        let is_pushed =
            push.theirs.as_ref() == Some(&cleaned) || (is_own_push && self.state.published.as_ref() == Some(&cleaned));
        let mut commits = self.unpushed_commits(&cleaned).await?;
        if self.state.was_refused || commits.len() > MAX_COMMITS {
            commits = self.squash(commits).await?;
        }
        self.refuse_protected(&commits, &changes, &cleaned, push).await?;
        // A branch that changes nothing is still pushed if that takes back what it has changed before.
        if is_pushed || (changes.is_empty() && (push.theirs.is_none() || commits.is_empty())) {
            self.move_branch(&cleaned).await?;
            return Ok(!changes.is_empty());
        }

        let lfs_objects = match self.check_commits(&commits, &changes, push).await {
            // The fault may be only in the history, as with a large file that a later commit has deleted.
            Err(refusal) if refusal.kind() == ErrorKind::Refused && commits.len() > 1 => {
                commits = self.squash(commits).await?;
                let objects = self.check_commits(&commits, &changes, push).await?;
                self.notes.push(format!("the commits are pushed as one, since an earlier one was refused: {refusal}"));
                objects
            }
            checked => checked?,
        };
        let head = self.finish(&commits, push.spec).await?.unwrap_or(cleaned);
        self.repository.upload_lfs(&push.spec.remote, &lfs_objects, &self.base_commit()).await?;
        self.send_commit(&head, &original, push).await.map(|()| !changes.is_empty())
    }

    async fn refuse_unchecked(&self, checked_files: &[String]) -> Result<(), Error> {
        if checked_files.is_empty() {
            return Ok(());
        }
        let files = self.files_tree().await?;
        if checked_files.iter().any(|checked| *checked != files) {
            return Err(Error::new(ErrorKind::Unchecked, "the files have changed since they were checked"));
        }
        Ok(())
    }

    /// The branch and the pusher are stored first, so that after a crash the push is known for what it was.
    async fn send_commit(&mut self, commit: &str, original: &str, push: &Push<'_>) -> Result<(), Error> {
        let earlier_pusher = self.state.pushed_by.replace(push.pusher.to_owned());
        self.save()?;
        self.move_branch(commit).await?;
        let refspec = format!("{commit}:{}", self.branch_ref());
        let flags = ["push", "--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];
        let git = self.repository.bare_git().online(&push.spec.remote);
        if let Err(error) = git.run(&[&flags[..], &["--", &push.spec.remote.url, &refspec]].concat()).await {
            if matches!(error.kind(), ErrorKind::Refused | ErrorKind::Denied | ErrorKind::WorkflowDenied) {
                self.state.pushed_by = earlier_pusher;
                self.save()?;
                self.move_branch(original).await?;
            }
            return Err(error);
        }
        self.state.published = Some(commit.to_owned());
        self.state.delivered.insert(original.to_owned());
        self.state.was_refused = false;
        self.git().run(&["update-ref", &push.spec.upstream(), commit]).await.map(drop)
    }

    /// What a pull request at `commit` would show.
    async fn changes_of_branch(&self, commit: &str) -> Result<Vec<Change>, Error> {
        self.repository.diff(&self.fork_point(commit).await?, commit).await
    }

    async fn changes_workflows(&self) -> Result<bool, Error> {
        Ok(self.changes_of_branch("HEAD").await?.iter().any(|change| Path::new(&change.path).starts_with(WORKFLOWS)))
    }

    /// What each commit does itself. What a person has pushed already is no obstacle, as long as this leaves it alone.
    async fn changes_in(&self, commits: &[Commit], push: &Push<'_>) -> Result<Vec<Change>, Error> {
        let mut changes = Vec::new();
        for commit in commits {
            let mut others = commit.parent_ids();
            others.extend(push.theirs.as_deref().filter(|theirs| !others.contains(theirs)));
            changes.extend(self.repository.diff_from_all(&others, &commit.tree).await?);
        }
        Ok(changes)
    }

    async fn check_commits(
        &self,
        commits: &[Commit],
        of_branch: &[Change],
        push: &Push<'_>,
    ) -> Result<Vec<String>, Error> {
        let Some(last) = commits.last() else { return Ok(Vec::new()) };
        let old = of_branch.iter().filter_map(|change| change.before.as_ref()).collect();
        self.check_contents(&self.changes_in(commits, push).await?, &old, &last.id, push.spec).await
    }

    async fn refuse_protected(
        &self,
        commits: &[Commit],
        of_branch: &[Change],
        head: &str,
        push: &Push<'_>,
    ) -> Result<(), Error> {
        // A merge can bring such a change from another branch, and then no unpushed commit makes it.
        let mut paths: Vec<&OsString> = of_branch.iter().map(|change| &change.path).collect();
        if let Some(theirs) = &push.theirs {
            let since_theirs: HashSet<OsString> =
                self.repository.diff(theirs, head).await?.into_iter().map(|change| change.path).collect();
            paths.retain(|path| since_theirs.contains(*path));
        }
        let folder = self.path().display();
        if let Some(file) = paths.into_iter().find(|path| push.protect.cover(path)) {
            let file = name_some([file]);
            return Err(Error::refused(format!(
                "the work changes {file}, which `protect` covers; undo that in {folder}, or push it yourself"
            )));
        }
        let in_history = self.changes_in(commits, push).await?;
        match in_history.iter().map(|change| &change.path).find(|path| push.protect.cover(path)) {
            Some(file) => Err(Error::refused(format!(
                "a commit changes {}, which `protect` covers, though a later one undoes that; rerun to push them as one commit",
                name_some([file])
            ))),
            None => Ok(()),
        }
    }
}
