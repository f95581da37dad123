//! Pushing a workspace's branch, and nothing else.

use glob::{MatchOptions, Pattern};

use crate::clone::tracking_ref;
use crate::{Error, Spec, Workspace};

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
    /// Undoes what a killed agent may have left, as [`prepare`](Self::prepare) does, without the network.
    pub async fn repair(&mut self) -> Result<(), Error> {
        if !self.exists() {
            return Err(Error::blocked(format!(
                "the workspace {} is gone; rerun to make it anew",
                self.path.display()
            )));
        }
        self.recover().await
    }

    /// Pushes what is committed, after taking up what others have pushed. It fails if that would change
    /// a file that one of the globs in `protect` matches. `pusher` is the same for each try of one job.
    pub async fn push(&mut self, spec: &Spec, pusher: &str, protect: &[String]) -> Result<Pushed, Error> {
        if spec.read_only_ref.is_some() {
            return Err(Error::blocked("the pull request is from a fork, which hardcopy never pushes to"));
        }
        // An agent can move the refs that stand for the remote's, so they are fetched anew.
        let mut spec = spec.clone();
        spec.branch.clone_from(&self.state.branch);
        spec.base = Some(self.state.base.clone());
        let (refs, base) = self.clone.fetch(&spec).await?;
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
            self.refuse_protected(&changed, theirs.map(|theirs| format!("{theirs}..{head}")), protect).await?;
            // This is stored first, so that after a crash the push still counts as this pusher's.
            self.state.pushed_by = Some(pusher.to_owned());
            self.save()?;
            self.send(&spec, &head).await?;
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

    /// A protected file that a person has pushed a change to is no obstacle, as long as this push leaves it alone.
    async fn refuse_protected(
        &self,
        changed: &[String],
        unpushed: Option<String>,
        protect: &[String],
    ) -> Result<(), Error> {
        let patterns = protect.iter().map(|glob| pattern(glob)).collect::<Result<Vec<_>, _>>()?;
        let options =
            MatchOptions { case_sensitive: false, require_literal_separator: true, require_literal_leading_dot: false };
        let is_protected = |file: &&String| {
            let folders = file.match_indices('/').map(|(end, _)| &file[..end]);
            folders
                .chain([file.as_str()])
                .any(|path| patterns.iter().any(|pattern| pattern.matches_with(path, options)))
        };
        let mut protected: Vec<&String> = changed.iter().filter(is_protected).collect();
        if let Some(range) = unpushed.filter(|_| !protected.is_empty()) {
            let unpushed = self.changed_files(&range).await?;
            protected.retain(|file| unpushed.contains(file));
        }
        match protected.first() {
            Some(file) => Err(Error::blocked(format!(
                "nothing was pushed, since the work changes {file}, which `protect` covers; undo that in {}, or push it yourself",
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
