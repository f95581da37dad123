//! What `setup` has left in a repository, which is no part of the agent's work.
//!
//! A folder that it has made is ignored from then on. Any other file is its own for as long as that stays as it left it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Change, Repository, Scan};
use crate::Error;
use crate::files::{load, replace, save};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SetupRecord {
    /// Set while `setup` runs.
    earlier_work: Option<EarlierWork>,
    pub(crate) changes: Vec<Change>,
    /// The filters that it has put into the repository's config, as `git-crypt unlock` does.
    pub(crate) filters: Vec<String>,
    /// The submodules that are not checked out, and into whose folders it has put files.
    pub(crate) filled_submodules: Vec<OsString>,
}

/// What was uncommitted when `setup` began.
#[derive(Default, Serialize, Deserialize)]
struct EarlierWork {
    changes: Vec<Change>,
    /// Files, and folders in which nothing is tracked.
    untracked: Vec<OsString>,
}

impl SetupRecord {
    /// Those of these `changes` that are `setup`'s.
    pub(crate) fn among(&self, changes: &[Change]) -> Vec<Change> {
        let own: HashSet<_> = self.changes.iter().map(Change::result).collect();
        changes.iter().filter(|change| own.contains(&change.result())).cloned().collect()
    }
}

impl Repository {
    pub(crate) fn setup_record(&self) -> SetupRecord {
        load(&self.setup_file())
    }

    fn setup_file(&self) -> PathBuf {
        self.private.join("setup.json")
    }

    pub(crate) fn is_in_setup(&self) -> bool {
        self.setup_record().earlier_work.is_some()
    }

    /// A repository that `is_fresh` is known to have no work in it.
    pub(crate) async fn begin_setup(&self, is_fresh: bool) -> Result<(), Error> {
        let mut earlier = EarlierWork::default();
        if !is_fresh {
            earlier.changes = self.uncommitted(&self.scan().await?).await?;
            earlier.untracked = self.untracked_files_and_folders().await?;
        }
        save(&self.setup_file(), &SetupRecord { earlier_work: Some(earlier), ..self.setup_record() })
    }

    pub(crate) async fn end_setup(&self) -> Result<(), Error> {
        let mut record = self.setup_record();
        let earlier = record.earlier_work.take().unwrap_or_default();
        let mut folders = self.untracked_files_and_folders().await?;
        folders.retain(|path| path.as_bytes().ends_with(b"/") && !earlier.untracked.contains(path));
        self.ignore(&folders)?;

        // A file with earlier work in it stays the agent's, whatever `setup` has added.
        let recorded = record.among(&earlier.changes);
        let is_the_agents = |change: &&Change| !recorded.contains(change);
        let agents: HashSet<&OsString> =
            earlier.changes.iter().filter(is_the_agents).map(|change| &change.path).collect();
        let mut changes = self.uncommitted(&self.scan().await?).await?;
        changes.retain(|change| !agents.contains(&change.path));
        let renewed: HashSet<&OsString> = changes.iter().map(|change| &change.path).collect();
        record.changes.retain(|change| !renewed.contains(&change.path));
        record.changes.extend(changes);
        let gitlinks = self.gitlinks().await?.into_iter().map(|(path, _)| path);
        record.filled_submodules = gitlinks.filter(|path| self.has_loose_files_at(path)).collect();
        record.filters = self.configured_filters().await;
        save(&self.setup_file(), &record)
    }

    /// The changes of `setup` that are still in the files, and are not committed.
    pub(crate) async fn left_by_setup(&self, scan: &Scan) -> Result<Vec<Change>, Error> {
        let record = self.setup_record();
        if record.changes.is_empty() { Ok(Vec::new()) } else { Ok(record.among(&self.uncommitted(scan).await?)) }
    }

    /// The changes of `setup` that would keep git from moving the files to `target`.
    pub(crate) async fn setup_in_the_way_of(&self, target: &str) -> Result<Vec<Change>, Error> {
        if self.setup_record().changes.is_empty() {
            return Ok(Vec::new());
        }
        let incoming: HashSet<OsString> =
            self.diff("HEAD", target).await?.into_iter().map(|change| change.path).collect();
        let mut changes = self.left_by_setup(&self.scan().await?).await?;
        changes.retain(|change| change.before.is_some() || incoming.contains(&change.path));
        Ok(changes)
    }

    /// Takes uncommitted `changes` out of the files, and keeps their objects.
    pub(crate) async fn put_aside(&self, changes: &[Change]) -> Result<(), Error> {
        let stage = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
        self.git().reading(changes.iter().map(|change| &change.path), 0).run(&stage).await?;
        let with_changes = self.tree_with("HEAD", changes).await?;
        self.git().run(&["read-tree", "-m", "-u", &with_changes, "HEAD"]).await.map(drop)
    }

    /// Makes those `changes` again whose files are as they were in `old_head`. Returns whether that was all of them.
    pub(crate) async fn put_back(&self, changes: &[Change], old_head: &str) -> Result<bool, Error> {
        let moved: HashSet<OsString> =
            self.diff(old_head, "HEAD").await?.into_iter().map(|change| change.path).collect();
        let valid: Vec<Change> = changes.iter().filter(|change| !moved.contains(&change.path)).cloned().collect();
        let with_changes = self.tree_with("HEAD", &valid).await?;
        let git = self.git();
        git.run(&["read-tree", "-m", "-u", "HEAD", &with_changes]).await?;
        git.apply_to_index(&valid.iter().map(Change::undone).collect::<Vec<_>>()).await?;
        Ok(valid.len() == changes.len())
    }

    async fn untracked_files_and_folders(&self) -> Result<Vec<OsString>, Error> {
        self.untracked(&self.git(), &["--directory", "--no-empty-directory"]).await
    }

    /// For the agent's git too, so that `git add -A` leaves them out and `git add -f` takes a file from them.
    fn ignore(&self, folders: &[OsString]) -> Result<(), Error> {
        if folders.is_empty() {
            return Ok(());
        }
        for file in [&self.private, &self.git_folder].map(|folder| folder.join("info/exclude")) {
            let mut patterns = fs::read(&file).unwrap_or_default();
            patterns.extend(b"\n# Made by `setup`.\n");
            patterns.extend(folders.iter().flat_map(|folder| literal_pattern(folder.as_ref())));
            replace(&file, patterns)?;
        }
        Ok(())
    }

    async fn configured_filters(&self) -> Vec<String> {
        let file = self.git_folder.join("config");
        let git = self.git().env("GIT_CONFIG", file);
        let entries = git.config(&["--get-regexp", r"^filter\..*\.(clean|process)$"]).await;
        let names = entries.iter().filter_map(|(key, _)| Some(key.strip_prefix("filter.")?.rsplit_once('.')?.0));
        names.filter(|name| *name != crate::lfs::FILTER).map(str::to_owned).collect()
    }
}

/// A line of an ignore file that matches this path alone.
fn literal_pattern(path: &Path) -> Vec<u8> {
    let mut pattern = vec![b'/'];
    for byte in path.as_os_str().as_bytes() {
        match byte {
            b'*' | b'?' | b'[' | b'\\' => pattern.extend([b'\\', *byte]),
            b'\n' | b'\r' => pattern.push(b'?'),
            _ => pattern.push(*byte),
        }
    }
    pattern.push(b'\n');
    pattern
}
