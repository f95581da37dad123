//! Bringing a workspace's branch and the remote's side of it together, with no force and no loss.

use crate::clone::{Refs, tracking_ref};
use crate::prepare::LEFTOVERS_MESSAGE;
use crate::{Error, Spec, Workspace};

impl Workspace {
    /// Takes up the remote's side of the branch. A workspace with no commits of its own follows the base instead.
    pub(crate) async fn catch_up(&mut self, spec: &Spec, refs: &Refs) -> Result<(), Error> {
        let head = self.git().run(&["rev-parse", "HEAD"]).await?;
        let Some(theirs) = refs.get(&spec.upstream()) else {
            let base = refs.get(&tracking_ref(&self.state.base)).cloned().unwrap_or_default();
            if head != base && self.is_ancestor(&head, &base).await? {
                // Git refuses if that would overwrite a file that is not committed, and the work then goes on here.
                self.move_to(&base).await.ok();
            }
            return Ok(());
        };
        let published = self.state.published.clone();
        if let Some(published) = &published
            && !self.is_ancestor(published, theirs).await?
        {
            // A person has rewritten the branch, perhaps to remove a secret. What they took out must stay out.
            self.replay_since(published, theirs, &format!("someone has rewritten {}", spec.branch)).await?;
        } else if !self.is_ancestor(theirs, &head).await? {
            // If the remote has nothing new, the agent has rewritten pushed commits. Its result goes on top of them.
            let is_our_rewrite = published.as_ref() == Some(theirs) && !self.is_ancestor(&head, theirs).await?;
            self.merge(spec, theirs, is_our_rewrite).await?;
        }
        self.state.published = Some(theirs.clone());
        Ok(())
    }

    /// Moves what has not been pushed to a new branch on top of the base.
    pub(crate) async fn carry_over_to(&mut self, spec: &Spec, refs: &Refs) -> Result<(), Error> {
        let base = refs.get(&tracking_ref(&self.state.base)).cloned().unwrap_or_default();
        let published = self.state.published.clone().unwrap_or_else(|| base.clone());
        self.replay_since(&published, &base, &format!("{} was merged meanwhile", self.state.branch)).await?;
        self.git().run(&["checkout", "--quiet", "--no-track", "-B", &spec.branch]).await?;
        self.notes.push(format!("{} was merged meanwhile, so the work goes on in {}", self.state.branch, spec.branch));
        self.state.branch.clone_from(&spec.branch);
        self.state.published = Some(base);
        self.save()
    }

    /// Merges the `commit` that the base is at, to get past the `refusal` of a push. Returns the new head.
    pub(crate) async fn take_up_base(&mut self, commit: &str, refusal: Error) -> Result<String, Error> {
        if self.is_ancestor(commit, "HEAD").await? {
            return Err(refusal);
        }
        let base = &self.state.base;
        if self.merge_or_abort(commit, &format!("Merge {base}, whose workflows have changed"), false).await.is_err() {
            return Err(Error::blocked(format!(
                "{base} has changed a workflow, and the work conflicts with {base}; run `git merge origin/{base}` in {}, resolve, commit, and rerun ({refusal})",
                self.path.display()
            )));
        }
        self.notes.push(format!("merged {base}, since the push was refused over a workflow that has changed there"));
        self.git().run(&["rev-parse", "HEAD"]).await
    }

    async fn merge_or_abort(&self, commit: &str, message: &str, keeps_our_files: bool) -> Result<(), Error> {
        let git = self.git();
        let mut merge = vec!["merge", "--quiet", "--ff", "--no-stat", "--no-verify", "-m", message];
        merge.extend(keeps_our_files.then_some("--strategy=ours"));
        merge.push(commit);
        let merged = git.run(&merge).await;
        if merged.is_err() {
            git.run(&["merge", "--abort"]).await.ok();
        }
        merged.map(drop)
    }

    async fn merge(&self, spec: &Spec, theirs: &str, keeps_our_files: bool) -> Result<(), Error> {
        self.commit(LEFTOVERS_MESSAGE).await?;
        let message = format!("Merge what was pushed to {}", spec.branch);
        let Err(error) = self.merge_or_abort(theirs, &message, keeps_our_files).await else { return Ok(()) };
        Err(Error::blocked(format!(
            "what was pushed to {0} conflicts with unpushed work; run `git merge origin/{0}` in {1}, resolve, commit, and rerun ({error})",
            spec.branch,
            self.path.display()
        )))
    }

    /// Puts the commits after `since` on top of `onto`. `occasion` says why, should that fail.
    async fn replay_since(&self, since: &str, onto: &str, occasion: &str) -> Result<(), Error> {
        if self.is_ancestor(onto, "HEAD").await? && !self.is_ancestor(since, "HEAD").await? {
            // A person has done it by hand.
            return Ok(());
        }
        self.commit(LEFTOVERS_MESSAGE).await?;
        let git = self.git();
        if git.run(&["rebase", "--quiet", "--no-verify", "--no-autostash", "--onto", onto, since]).await.is_ok() {
            return Ok(());
        }
        git.run(&["rebase", "--abort"]).await.ok();
        Err(Error::blocked(format!(
            "{occasion}, and the unpushed work conflicts with that; run `git rebase --onto {onto} {since}` in {}, and rerun",
            self.path.display()
        )))
    }

    async fn move_to(&mut self, commit: &str) -> Result<(), Error> {
        self.git().run(&["checkout", "--quiet", "--no-track", "-B", &self.state.branch, commit, "--"]).await?;
        self.state.published = Some(commit.to_owned());
        Ok(())
    }

    pub(crate) async fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool, Error> {
        Ok(older == newer || self.git().test(&["merge-base", "--is-ancestor", older, newer]).await?)
    }
}
