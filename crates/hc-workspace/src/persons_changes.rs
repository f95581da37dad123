//! What a person has changed in a workspace between two jobs, which no job may take for its own work.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::files::{load, save};
use crate::{ChangedFile, Error, Limits, Workspace};

/// The workspace as the last job has left it. There is none while a job is at work.
#[derive(Serialize, Deserialize)]
struct Left {
    head: String,
    /// A commit with all of the work.
    work: String,
    is_kept: bool,
}

impl Workspace {
    /// Notes that a job has ended, so that what changes from now on is a person's. This does nothing if it has been
    /// noted since the last [`adopt_persons_changes`](Self::adopt_persons_changes).
    pub async fn leave(&mut self, limits: Limits) -> Result<(), Error> {
        if !self.exists() || self.left().is_some() {
            return Ok(());
        }
        let left =
            Left { work: self.commit_of_work(limits).await?, head: self.repository.head().await?, is_kept: false };
        save(&self.left_file(), &Some(left))
    }

    /// The files that differ from what was [left](Self::leave), unless all of that has been pushed.
    pub async fn persons_changes(&mut self, limits: Limits) -> Result<Vec<ChangedFile>, Error> {
        let Some(left) = self.left().filter(|_| self.exists()) else { return Ok(Vec::new()) };
        let work = self.commit_of_work(limits).await?;
        // Git may have pruned the earlier commit, and then nothing can be told.
        let changes = self.changed_files(&left.work, &work).await.unwrap_or_default();
        Ok(if changes.is_empty() || self.unpushed_work().await?.is_none() { Vec::new() } else { changes })
    }

    /// Notes that a person wants their changes left alone.
    pub fn keep_persons_changes(&self) -> Result<(), Error> {
        save(&self.left_file(), &self.left().map(|left| Left { is_kept: true, ..left }))
    }

    /// Whether a person has [said so](Self::keep_persons_changes).
    pub fn keeps_persons_changes(&self) -> bool {
        self.left().is_some_and(|left| left.is_kept)
    }

    /// Makes them a part of the work, as all is that changes until the next [`leave`](Self::leave).
    pub fn adopt_persons_changes(&self) -> Result<(), Error> {
        if self.left().is_some() { save(&self.left_file(), &None::<Left>) } else { Ok(()) }
    }

    /// Makes the files and the branch as they were left, and returns a commit that has what they were until now.
    pub async fn drop_persons_changes(&mut self, limits: Limits) -> Result<String, Error> {
        let left = self.left().ok_or_else(|| Error::blocked("it is not known how the last run has left it"))?;
        let work = self.commit_of_work(limits).await?;
        let (index, files) = self.stage_all(&self.repository.scan().await?).await?;
        let undone = self.repository.diff(&work, &left.work).await?;
        index.reset_files_to(&self.repository.tree_with(&files, &undone).await?).await?;
        self.git().run(&["symbolic-ref", "HEAD", &self.branch_ref()]).await?;
        self.git().run(&["reset", "--quiet", "--mixed", &left.head]).await?;
        save(&self.left_file(), &Some(Left { is_kept: false, ..left })).map(|()| work)
    }

    fn left(&self) -> Option<Left> {
        load(&self.left_file())
    }

    fn left_file(&self) -> PathBuf {
        self.repository.private.join("left.json")
    }
}
