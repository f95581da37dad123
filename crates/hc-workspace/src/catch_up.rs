//! Bringing a workspace's branch and the remote's side of it together, with no force and no loss.

use crate::{Error, Spec, Workspace};

impl Workspace {
    /// Takes up the remote's side of the branch. A workspace with no commits of its own follows the base instead.
    pub(crate) async fn catch_up(&mut self, spec: &Spec) -> Result<(), Error> {
        let repository = self.repository.clone();
        let Some(theirs) = self.remote.refs.get(&spec.upstream()).cloned() else {
            self.follow_rewritten_base().await?;
            let head = repository.head().await?;
            let base = self.base_commit();
            if head != base && repository.is_ancestor(&head, &base).await? {
                // Git refuses if that would overwrite a file that is not committed, and the work then goes on here.
                let checkout = ["checkout", "--quiet", "--no-track", "-B", &spec.branch, &base, "--"];
                if self.move_files(&base, &checkout).await?.is_ok() {
                    self.state.published = Some(base);
                }
            }
            return Ok(());
        };
        let published = self.state.published.clone();
        if let Some(published) = &published
            && !repository.is_ancestor(published, &theirs).await?
        {
            // A person has rewritten the branch, perhaps to remove a secret. What they took out must stay out.
            self.replay_since(published, &theirs, &format!("someone has rewritten {}", spec.branch)).await?;
        } else if !repository.is_ancestor(&theirs, "HEAD").await? {
            if let Some(published) = &published {
                self.put_on_top_of(published).await?;
            }
            if let Err(error) = self.merge(&theirs, &format!("Merge what was pushed to {}", spec.branch)).await? {
                return Err(Error::blocked(format!(
                    "what was pushed to {0} conflicts with unpushed work; run `git merge origin/{0}` in {1}, resolve, commit, and rerun ({error})",
                    spec.branch,
                    self.path().display()
                )));
            }
        }
        self.state.published = Some(theirs);
        Ok(())
    }

    /// If the agent has amended, rebased or dropped commits that were pushed, its result goes on top of them.
    async fn put_on_top_of(&mut self, published: &str) -> Result<(), Error> {
        if self.repository.is_ancestor(published, "HEAD").await? {
            return Ok(());
        }
        let mut commit = vec!["commit-tree", "HEAD^{tree}", "-m", "Replace what was pushed with its rewritten version"];
        if !self.repository.is_ancestor("HEAD", published).await? {
            commit.extend(["-p", "HEAD"]);
        }
        commit.extend(["-p", published]);
        self.move_branch(&self.git().run(&commit).await?).await
    }

    /// A person has rewritten the base, perhaps to remove a secret. Work that has yet to be pushed must not bring that back.
    pub(crate) async fn follow_rewritten_base(&mut self) -> Result<(), Error> {
        let base = self.base_commit();
        let earlier = self.state.base_seen.clone().filter(|(name, _)| *name == self.state.base);
        if let Some((name, earlier)) = earlier.filter(|(_, commit)| *commit != base)
            && let Ok(fork_point) = self.git().run(&["merge-base", &earlier, "HEAD"]).await
            && !self.repository.is_ancestor(&fork_point, &base).await?
        {
            self.replay_since(&fork_point, &base, &format!("someone has rewritten {name}")).await?;
            self.state.published = Some(base.clone());
        }
        self.state.base_seen = Some((self.state.base.clone(), base));
        Ok(())
    }

    /// Renames its branch, if that is what someone has done to the remote's side of it.
    pub(crate) async fn follow_renamed_branch(&mut self, spec: &Spec) -> Result<(), Error> {
        let is_gone = self.state.pushed_by.is_some() && self.remote.commit_of(&self.state.branch).is_none();
        if let Some((published, theirs)) = self.state.published.as_ref().zip(self.remote.commit_of(&spec.branch))
            && is_gone
            && self.repository.is_ancestor(published, theirs).await?
            && !self.git().test(&["show-ref", "--quiet", "--", &format!("refs/heads/{}", spec.branch)]).await?
        {
            self.notes.push(format!("{} was renamed to {}", self.state.branch, spec.branch));
            self.rename_branch(&spec.branch).await?;
        }
        Ok(())
    }

    /// Moves what has not been pushed to a new branch on top of the base.
    pub(crate) async fn carry_over_to(&mut self, spec: &Spec) -> Result<(), Error> {
        let base = self.base_commit();
        let published = self.state.published.clone().unwrap_or_else(|| base.clone());
        let occasion = format!("{} can no longer be pushed to", self.state.branch);
        self.replay_since(&published, &base, &occasion).await?;
        self.notes.push(format!("{occasion}, so the work goes on in {}", spec.branch));
        self.state.delivered.insert(published);
        self.state.published = Some(base);
        self.rename_branch(&spec.branch).await
    }

    /// The old name goes last, so a crash loses nothing.
    async fn rename_branch(&mut self, name: &str) -> Result<(), Error> {
        let (git, old) = (self.git(), self.branch_ref());
        name.clone_into(&mut self.state.branch);
        git.run(&["update-ref", &self.branch_ref(), "HEAD"]).await?;
        git.run(&["symbolic-ref", "HEAD", &self.branch_ref()]).await?;
        self.save()?;
        git.run(&["update-ref", "-d", &old]).await.map(drop)
    }

    /// Merges the base, to get past the `refusal` of a push.
    pub(crate) async fn take_up_base(&mut self, refusal: Error) -> Result<(), Error> {
        let (base, commit) = (self.state.base.clone(), self.base_commit());
        if self.repository.is_ancestor(&commit, "HEAD").await? {
            return Err(refusal);
        }
        if self.merge(&commit, &format!("Merge {base}, whose workflows have changed")).await?.is_err() {
            return Err(Error::blocked(format!(
                "{base} has changed a workflow, and the work conflicts with {base}; run `git merge origin/{base}` in {}, resolve, commit, and rerun ({refusal})",
                self.path().display()
            )));
        }
        self.notes.push(format!("merged {base}, since the push was refused over a workflow that has changed there"));
        Ok(())
    }

    /// The inner error is a conflict, which has been aborted.
    async fn merge(&mut self, commit: &str, message: &str) -> Result<Result<(), Error>, Error> {
        self.commit_leftovers(Some(commit)).await?;
        let merge = ["merge", "--quiet", "--ff", "--no-stat", "--no-verify", "--no-gpg-sign", "-m", message, commit];
        self.move_files(commit, &merge).await
    }

    /// Puts the commits after `since` on top of `onto`. `occasion` says why, should that fail.
    async fn replay_since(&mut self, since: &str, onto: &str, occasion: &str) -> Result<(), Error> {
        if self.repository.is_ancestor(onto, "HEAD").await? && !self.repository.is_ancestor(since, "HEAD").await? {
            // A person has done it by hand.
            return Ok(());
        }
        self.commit_leftovers(Some(onto)).await?;
        let head = self.repository.head().await?;
        let rebase = ["rebase", "--quiet", "--no-verify", "--no-autostash", "--no-gpg-sign", "--onto", onto, since];
        if self.move_files(onto, &rebase).await?.is_err() {
            return Err(Error::blocked(format!(
                "{occasion}, and the unpushed work conflicts with that; run `git rebase --onto {onto} {since}` in {}, and rerun",
                self.path().display()
            )));
        }
        self.state.delivered.insert(head);
        Ok(())
    }

    /// Commits what would be in the way of `incoming`, or else all of the agent's work. A new file is better left as it
    /// is, since it may be one that a push would be refused for. Afterwards no commit has anything of `setup`'s.
    pub(crate) async fn commit_leftovers(&mut self, incoming: Option<&str>) -> Result<(), Error> {
        let mut scan = self.repository.scan().await?;
        if let Some(incoming) = incoming {
            scan.keep_new_files_only_at(&self.repository.diff("HEAD", incoming).await?);
        }
        self.commit_scanned(scan, |_| "Keep what an earlier run left uncommitted".to_owned()).await?;
        let cleaned = self.without_foreign_changes(&self.repository.setup_record().changes).await?;
        self.move_branch(&cleaned).await
    }

    /// Runs a checkout, a merge or a rebase that takes the files to `target`, with what `setup` has changed out of its way.
    /// The inner error is that command's, after which all is as it was.
    pub(crate) async fn move_files(&mut self, target: &str, command: &[&str]) -> Result<Result<(), Error>, Error> {
        let repository = self.repository.clone();
        let git = repository.git();
        let head = repository.head().await?;
        let was_set_up = self.state.is_set_up;
        git.test(&["update-index", "-q", "--ignore-submodules", "--refresh"]).await?;
        let aside = repository.setup_in_the_way_of(target).await?;
        if !aside.is_empty() {
            // After a crash, `setup` makes its changes again.
            self.state.is_set_up = false;
            self.save()?;
            repository.put_aside(&aside).await?;
        }
        let moved = git.run(command).await.map(drop);
        if let (Err(_), [operation @ ("merge" | "rebase"), ..]) = (&moved, command) {
            git.run(&[operation, "--abort"]).await.ok();
        }
        if !aside.is_empty() {
            self.state.is_set_up = repository.put_back(&aside, &head).await? && was_set_up;
            self.save()?;
        }
        Ok(moved)
    }
}
