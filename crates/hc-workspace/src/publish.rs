//! Pushing a workspace's branch, and nothing else.

use std::collections::HashSet;

use glob::{MatchOptions, Pattern};

use crate::clone::tracking_ref;
use crate::prepare::UNFINISHED;
use crate::{Error, ErrorKind, Spec, Workspace};

const WORKFLOWS: &str = ".github/workflows/";

/// What a push came to.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Pushed {
    /// Whether the branch changes any file of its base. If not, nothing was pushed.
    pub has_changes: bool,
    /// Whether this pusher has given the remote a new commit, now or in an earlier call.
    pub is_new: bool,
}

impl Workspace {
    /// Commits all that an agent has left, as the end of a merge if it has left one open. Where that
    /// could not be done whole, this fails and changes nothing.
    pub async fn commit_all(&self, message: &str) -> Result<(), Error> {
        let refuse = |what: &str| Err(Error::blocked(format!("{} {what}", self.path.display())));
        if !self.exists() {
            return refuse("is gone; rerun to make it anew");
        }
        self.remove_stale_locks();
        let git_folder = self.git_folder();
        let is_rebasing = UNFINISHED[..2].iter().any(|name| git_folder.join(name).exists());
        if is_rebasing || !self.git().run(&["ls-files", "--unmerged"]).await?.is_empty() {
            return refuse("has a rebase or a conflict that was left half done; finish it there, and rerun");
        }
        let changed = self.changed_paths().await?;
        if let Some(folder) = changed.split(|byte| *byte == 0).find(|path| path.ends_with(b"/")) {
            let folder = String::from_utf8_lossy(folder);
            return refuse(&format!(
                "has a repository of its own in {folder}, which git leaves out; remove its `.git`, and rerun"
            ));
        }
        self.return_to_branch().await?;
        self.commit(message).await?;
        self.forget_unfinished_operation();
        Ok(())
    }

    /// Pushes what is committed, after taking up what others have pushed. It fails if that would change
    /// a file that one of the globs in `protect` matches. `pusher` is the same for each try of one job.
    /// If `spec` names another branch by now, what has not been pushed moves there, on top of the base.
    pub async fn push(&mut self, spec: &Spec, pusher: &str, protect: &[String]) -> Result<Pushed, Error> {
        if spec.read_only_ref.is_some() {
            return Err(Error::blocked(
                "the pull request is from a fork, is closed or is from the default branch; hardcopy never pushes to such a one",
            ));
        }
        // An agent can move the refs that stand for the remote's, so they are fetched anew.
        let mut spec = spec.clone();
        spec.base = Some(self.state.base.clone());
        let (refs, base) = self.clone.fetch(&spec).await?;
        if spec.branch != self.state.branch {
            self.carry_over_to(&spec, &refs).await?;
        }
        let base = refs.get(&tracking_ref(&base)).cloned().unwrap_or_default();
        let theirs = refs.get(&spec.upstream());

        let mut head = self.git().run(&["rev-parse", "HEAD"]).await?;
        // A branch that was deleted just after this pusher's own push, as after a merge, stays deleted.
        let is_own_push = self.state.pushed_by.as_deref() == Some(pusher);
        let mut is_pushed = self.state.published.as_ref() == Some(&head) && (theirs.is_some() || is_own_push);
        if let Some(theirs) = theirs {
            is_pushed |= self.is_ancestor(&head, theirs).await?;
            self.catch_up(&spec, &refs).await?;
            head = self.git().run(&["rev-parse", "HEAD"]).await?;
        }
        let changed = self.changed_files(&format!("{base}...{head}")).await?;
        if !is_pushed && !changed.is_empty() {
            // What a person has pushed already is no obstacle, as long as this push leaves it alone.
            let mut unpushed = changed.clone();
            if let Some(theirs) = theirs {
                let since_theirs: HashSet<String> =
                    self.changed_files(&format!("{theirs}..{head}")).await?.into_iter().collect();
                unpushed.retain(|file| since_theirs.contains(file));
            }
            self.refuse_protected(&unpushed, protect)?;
            self.refuse_large_files(&unpushed).await?;
            // This is stored first, so that after a crash the push still counts as this pusher's.
            self.state.pushed_by = Some(pusher.to_owned());
            self.save()?;
            let changes_workflows = changed.iter().any(|file| file.starts_with(WORKFLOWS));
            match self.send(&spec, &head).await {
                // GitHub holds it against a branch that its workflows are older than those of the base.
                Err(error) if error.kind() == ErrorKind::WorkflowDenied && !changes_workflows => {
                    head = self.take_up_base(&base, error).await?;
                    self.send(&spec, &head).await?;
                }
                sent => sent?,
            }
            self.state.published = Some(head);
        }
        self.save()?;
        Ok(Pushed { has_changes: !changed.is_empty(), is_new: self.state.pushed_by.as_deref() == Some(pusher) })
    }

    async fn send(&self, spec: &Spec, commit: &str) -> Result<(), Error> {
        let lock = self.clone.lock().await?;
        let refspec = format!("{commit}:refs/heads/{}", spec.branch);
        let push = [
            "push",
            "--quiet",
            "--no-verify",
            "--no-follow-tags",
            "--recurse-submodules=no",
            "--",
            &spec.remote.url,
            &refspec,
        ];
        self.clone.git(&lock, Some(&spec.remote)).run(&push).await?;
        self.clone.git(&lock, None).run(&["update-ref", &spec.upstream(), commit]).await.map(drop)
    }

    fn refuse_protected(&self, changed: &[String], protect: &[String]) -> Result<(), Error> {
        let patterns = protect.iter().map(|glob| pattern(glob)).collect::<Result<Vec<_>, _>>()?;
        let options =
            MatchOptions { case_sensitive: false, require_literal_separator: true, require_literal_leading_dot: false };
        let is_protected = |file: &&String| {
            let folders = file.match_indices('/').map(|(end, _)| &file[..end]);
            folders
                .chain([file.as_str()])
                .any(|path| patterns.iter().any(|pattern| pattern.matches_with(path, options)))
        };
        match changed.iter().find(is_protected) {
            Some(file) => Err(Error::blocked(format!(
                "nothing was pushed, since the work changes {file}, which `protect` covers; undo that in {}, or push it yourself",
                self.path.display()
            ))),
            None => Ok(()),
        }
    }

    /// Git LFS uploads from a hook, and no hook runs here. The remote would get a pointer to nothing.
    async fn refuse_large_files(&self, changed: &[String]) -> Result<(), Error> {
        let listing = self.git().run(&["ls-files", "-z", "--", ":(attr:filter=lfs)"]).await?;
        let in_lfs: HashSet<&str> = listing.split('\0').collect();
        match changed.iter().find(|file| in_lfs.contains(file.as_str())) {
            Some(file) => Err(Error::blocked(format!(
                "nothing was pushed, since {file} is in Git LFS, which hardcopy cannot upload; push it yourself from {}",
                self.path.display()
            ))),
            None => Ok(()),
        }
    }

    async fn changed_files(&self, range: &str) -> Result<Vec<String>, Error> {
        let names = self
            .git()
            .run(&["diff", "--name-only", "--no-renames", "--ignore-submodules=dirty", "-z", range, "--"])
            .await?;
        Ok(names.split('\0').filter(|name| !name.is_empty()).map(str::to_owned).collect())
    }
}

/// Fails if [`Workspace::push`] could not use this glob.
pub fn check_glob(glob: &str) -> Result<(), Error> {
    pattern(glob).map(drop)
}

/// A glob begins at the top of the repository, with or without a `/` before it.
fn pattern(glob: &str) -> Result<Pattern, Error> {
    let relative = glob.trim_start_matches("./").trim_matches('/');
    Pattern::new(relative).map_err(|error| Error::blocked(format!("`{glob}` is no glob: {}", error.msg)))
}
