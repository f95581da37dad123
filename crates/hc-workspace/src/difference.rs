//! What a workspace has changed, for people to read.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::AtPath;
use crate::files::{load, save};
use crate::git::Git;
use crate::repository::Change;
use crate::{Error, Limits, Workspace};

/// Git takes a larger file for binary, and neither shows nor counts its lines, which can take it gigabytes.
const MAX_FILE_SIZE_SHOWN: &str = "1m";

/// One file of a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChangedFile {
    /// From the top of the repository.
    pub path: String,
    /// What has become of it.
    pub status: FileStatus,
    /// How many lines were added, unless it is binary or very large.
    pub added: Option<u64>,
    /// How many lines were removed, unless it is binary or very large.
    pub removed: Option<u64>,
}

/// What has become of a file. One that has moved is deleted in one place and added in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileStatus {
    /// It is new.
    Added,
    /// It has another content or mode.
    Modified,
    /// It is gone.
    Deleted,
}

/// The files that differ between two states of a workspace, and how.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Difference {
    /// In the order of their paths.
    pub files: Vec<ChangedFile>,
    /// As `git diff` prints it.
    pub diff: String,
}

/// The work as it was when a part of it began, and when that last paused.
#[derive(Serialize, Deserialize)]
struct Part {
    start: String,
    end: String,
}

impl Workspace {
    /// Notes the work as it is now, as the end of the part with this `name`. The first call for a name is also its start.
    pub async fn mark(&mut self, name: &str, limits: Limits) -> Result<(), Error> {
        let end = if self.is_fresh { self.repository.head().await? } else { self.commit_of_work(limits).await? };
        let mut parts: BTreeMap<String, Part> = load(&self.parts_file());
        let start = parts.remove(name).map_or(end.clone(), |part| part.start);
        parts.insert(name.to_owned(), Part { start, end });
        save(&self.parts_file(), &parts)
    }

    /// All that it has changed of its base, pushed or not. An agent may be working in it meanwhile.
    pub async fn difference(mut self, limits: Limits) -> Result<Difference, Error> {
        let _objects = self.keep_new_objects_apart()?;
        let work = self.commit_of_work(limits).await?;
        self.compare(&self.fork_point(&work).await?, &work).await
    }

    /// What the [marked](Self::mark) part with this `name` has changed, if it has been marked here.
    /// One that `is_under_way` ends with the files as they are.
    pub async fn difference_of(
        mut self,
        name: &str,
        is_under_way: bool,
        limits: Limits,
    ) -> Result<Option<Difference>, Error> {
        let Some(part) = load::<BTreeMap<String, Part>>(&self.parts_file()).remove(name) else { return Ok(None) };
        let _objects = self.keep_new_objects_apart()?;
        let end = if is_under_way { self.commit_of_work(limits).await? } else { part.end };
        self.compare(&part.start, &end).await.map(Some)
    }

    /// A working agent could swap a file for a link just as git reads it. So what git reads must not be stored where the agent sees it.
    fn keep_new_objects_apart(&mut self) -> Result<tempfile::TempDir, Error> {
        let folder = tempfile::tempdir_in(&self.repository.private).at(&self.repository.private)?;
        self.repository.new_objects = Some(folder.path().to_owned());
        Ok(folder)
    }

    /// This moves no ref, and changes no file.
    pub(crate) async fn commit_of_work(&mut self, limits: Limits) -> Result<String, Error> {
        self.repository.secure().await?;
        if let Some(commit) = self.work_put_aside() {
            return Ok(commit);
        }
        let mut scan = self.repository.scan().await?;
        self.refuse_too_much(&scan, limits)?;
        let known_notes = self.notes.len();
        let commit = self.commit_aside(&mut scan, |_| "Work".to_owned()).await?;
        self.notes.truncate(known_notes);
        match commit {
            Some(commit) => Ok(commit),
            None => self.repository.head().await,
        }
    }

    fn git_for_diffs(&self) -> Git {
        self.git().setting("core.bigFileThreshold", MAX_FILE_SIZE_SHOWN)
    }

    async fn compare(&self, old: &str, new: &str) -> Result<Difference, Error> {
        let git = self.git_for_diffs().setting("core.quotePath", "false");
        let diff = git.output(&["diff-tree", "-r", "--patch", "--no-renames", old, new, "--"]).await?;
        Ok(Difference { files: self.changed_files(old, new).await?, diff: String::from_utf8_lossy(&diff).into_owned() })
    }

    pub(crate) async fn changed_files(&self, old: &str, new: &str) -> Result<Vec<ChangedFile>, Error> {
        let git = self.git_for_diffs();
        let counts = git.fields(&["diff-tree", "-r", "-z", "--numstat", "--no-renames", old, new, "--"]).await?;
        let number = |field: &[u8]| str::from_utf8(field).ok()?.parse().ok();
        let mut lines = HashMap::new();
        for entry in &counts {
            if let [added, removed, path] = entry.as_bytes().splitn(3, |byte| *byte == b'\t').collect::<Vec<_>>()[..] {
                lines.insert(path, (number(added), number(removed)));
            }
        }
        let describe = |change: Change| {
            let (added, removed) = lines.get(change.path.as_bytes()).copied().unwrap_or_default();
            let status = match (change.before, change.after) {
                (None, _) => FileStatus::Added,
                (_, None) => FileStatus::Deleted,
                _ => FileStatus::Modified,
            };
            ChangedFile { path: change.path.to_string_lossy().into_owned(), status, added, removed }
        };
        Ok(self.repository.diff(old, new).await?.into_iter().map(describe).collect())
    }

    fn parts_file(&self) -> PathBuf {
        self.repository.private.join("parts.json")
    }
}
