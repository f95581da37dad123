//! Removing a workspace, which takes its repository along, and so must find all work in that.

use std::fs;

use crate::error::{AtPath, name_some};
use crate::files::{has_files, remove_folder};
use crate::{Error, Workspace};

impl Workspace {
    /// In words, the first thing that it has and the remote is not known to have. Ignored files do not count,
    /// and neither does what the caller's setup has left. No agent may be working in it meanwhile.
    pub async fn unpushed_work(&self) -> Result<Option<String>, Error> {
        self.migrate().await?;
        let repository = &self.repository;
        if !self.exists() && !self.state.is_being_created && has_files(self.path()) {
            return Ok(Some("files that belong to no repository".to_owned()));
        }
        if !repository.has_git_folder() {
            return Ok(None);
        }
        if self.work_put_aside().is_some() {
            return Ok(Some("work that was put aside for a check".to_owned()));
        }
        repository.secure().await?;
        if has_files(&repository.git_folder.join("worktrees")) {
            return Ok(Some("a further worktree".to_owned()));
        }
        if self.exists() {
            if let Some(work) = repository.work_in_nested().await? {
                return Ok(Some(work));
            }
            let paths = repository.uncommitted_work().await?;
            if !paths.is_empty() {
                return Ok(Some(format!("changes to {}", name_some(paths))));
            }
        }
        // The remote's tags need not be on any of its branches.
        let tags = repository.clone.refs(&repository.lock, &["refs/tags/"]).await?;
        for (tips, words) in [
            ("--glob=refs/stash*", "a stash"),
            ("--glob=refs/saved", "what is kept under refs/saved"),
            ("--all", "commits"),
        ] {
            let delivered = self
                .state
                .published
                .iter()
                .chain(&self.state.delivered)
                .chain(tags.values())
                .map(|commit| format!("^{commit}"));
            let unpushed =
                ["rev-list", "--max-count=1", "--ignore-missing", tips, "--stdin", "--not", "--remotes=origin"];
            if !repository.bare_git().reading(delivered, b'\n').run(&unpushed).await?.is_empty() {
                return Ok(Some(words.to_owned()));
            }
        }
        Ok(None)
    }

    /// Removes its folder and its repository, unless it has [unpushed work](Self::unpushed_work). Returns whether it did.
    pub async fn remove(mut self) -> Result<bool, Error> {
        if self.unpushed_work().await?.is_some() {
            return Ok(false);
        }
        // Files that a crash has left half removed must not be taken for work.
        self.state.is_being_created = true;
        self.save()?;
        remove_folder(self.path()).await?;
        let _ = fs::remove_file(self.repository.git_folder.join("HEAD"));
        remove_folder(&self.repository.git_folder).await?;
        remove_folder(&self.repository.private).await?;
        remove_folder(&self.scratch_folder()).await?;
        fs::remove_file(self.state_file()).at(&self.state_file()).map(|()| true)
    }
}
