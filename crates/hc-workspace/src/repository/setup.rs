//! What `setup` has left in a repository, which is no part of the agent's work.
//!
//! A file is its own for as long as that stays as it left it. A folder of dependencies that it has made is ignored from
//! then on, and so is all that git has ignored of its files, whatever becomes of that rule.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Change, Repository, Scan};
use crate::Error;
use crate::files::{load, replace, save};

/// A folder with one of these names holds nobody's work, and tests write their caches into it.
const DEPENDENCY_FOLDERS: [&str; 5] = ["node_modules", ".venv", "venv", "__pycache__", "target"];
/// Nor does one with more files than this, and to know each of them would make every commit slow.
const MAX_FILES_IN_A_FOLDER: usize = 200;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SetupRecord {
    /// Set while `setup` runs.
    earlier_work: Option<EarlierWork>,
    pub(crate) changes: Vec<Change>,
    /// The files and folders that it has made, and that git ignores.
    pub(crate) ignored: Vec<OsString>,
    /// The commit that it has moved HEAD to, if it has.
    pub(crate) commit: Option<String>,
    /// The filters that it has put into the repository's config, as `git-crypt unlock` does.
    pub(crate) filters: Vec<String>,
    /// The submodules that are not checked out, and into whose folders it has put files.
    pub(crate) filled_submodules: Vec<OsString>,
}

/// What was uncommitted when `setup` began.
#[derive(Default, Serialize, Deserialize)]
struct EarlierWork {
    changes: Vec<Change>,
    head: String,
    /// Files, and folders in which nothing is tracked, ignored or not.
    untracked: Vec<OsString>,
}

impl SetupRecord {
    /// Those of these `changes` that are `setup`'s.
    pub(crate) fn among(&self, changes: &[Change]) -> Vec<Change> {
        let own: HashSet<&Change> = self.changes.iter().collect();
        changes.iter().filter(|change| own.contains(change)).cloned().collect()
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
        let mut earlier = EarlierWork { head: self.head().await?, ..EarlierWork::default() };
        if !is_fresh {
            earlier.changes = self.uncommitted(&self.scan().await?).await?;
            earlier.untracked =
                [self.untracked_files_and_folders().await?, self.ignored_files_and_folders().await?].concat();
        }
        save(&self.setup_file(), &SetupRecord { earlier_work: Some(earlier), ..self.setup_record() })
    }

    /// Returns the folders that git has not ignored, and does from now on. Unless this `keeps_commits`, what `setup` has
    /// committed is left as changes to the files.
    pub(crate) async fn end_setup(&self, keeps_commits: bool) -> Result<Vec<OsString>, Error> {
        let mut record = self.setup_record();
        let earlier = record.earlier_work.take().unwrap_or_default();
        let head = self.head().await?;
        if head != earlier.head && keeps_commits {
            record.commit = Some(head);
        } else if head != earlier.head {
            self.git().run(&["update-ref", "-m", "hardcopy: undo the commits of setup", "HEAD", &earlier.head]).await?;
        }
        let known: HashSet<&OsString> = earlier.untracked.iter().collect();
        let mut ignored = self.ignored_files_and_folders().await?;
        ignored.retain(|path| !known.contains(path));
        let mut folders = self.untracked_files_and_folders().await?;
        folders.retain(|path| !known.contains(path) && self.holds_dependencies(path));
        ignored.extend(folders.clone());
        self.ignore(&ignored)?;
        record.ignored.extend(ignored);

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
        save(&self.setup_file(), &record).map(|()| folders)
    }

    fn holds_dependencies(&self, path: &OsStr) -> bool {
        let is_telling = |name: &OsStr| name == ".git" || DEPENDENCY_FOLDERS.iter().any(|known| name == *known);
        let entries = walkdir::WalkDir::new(self.files.join(path)).into_iter().flatten();
        let mut counted = entries.enumerate();
        path.as_bytes().ends_with(b"/")
            && counted.any(|(count, entry)| count > MAX_FILES_IN_A_FOLDER || is_telling(entry.file_name()))
    }

    /// Git also lists a folder whose files are all ignored one by one. That is left out, since new work may go there.
    pub(crate) async fn ignored_files_and_folders(&self) -> Result<Vec<OsString>, Error> {
        let mut paths = self.untracked(&self.git(), &["--ignored", "--directory"]).await?;
        paths.sort();
        let has_listed_content = |pair: &&[OsString]| {
            pair[0].as_bytes().ends_with(b"/") && pair[1].as_bytes().starts_with(pair[0].as_bytes())
        };
        let parents: HashSet<OsString> =
            paths.windows(2).filter(has_listed_content).map(|pair| pair[0].clone()).collect();
        paths.retain(|path| !parents.contains(path));
        Ok(paths)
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

    /// Makes the files whose path `is_meant` as they are in `commit`, and records that as `setup`'s. Returns those paths.
    pub(crate) async fn overlay(
        &self,
        commit: &str,
        is_meant: impl Fn(&OsStr) -> bool,
    ) -> Result<Vec<OsString>, Error> {
        let mut changes = self.diff("HEAD", commit).await?;
        changes.retain(|change| is_meant(&change.path));
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        self.git().test(&["update-index", "-q", "--ignore-submodules", "--refresh"]).await?;
        let mut earlier = self.left_by_setup(&self.scan().await?).await?;
        earlier.retain(|change| is_meant(&change.path));
        self.put_aside(&earlier).await?;

        let mut record = self.setup_record();
        record.changes.retain(|change| !is_meant(&change.path));
        record.changes.extend(changes.iter().cloned());
        save(&self.setup_file(), &record)?;
        self.put_back(&changes, "HEAD").await?;
        Ok(changes.into_iter().map(|change| change.path).collect())
    }

    async fn untracked_files_and_folders(&self) -> Result<Vec<OsString>, Error> {
        self.untracked(&self.git(), &["--directory", "--no-empty-directory"]).await
    }

    /// For the agent's git too, so that `git add -A` leaves them out and `git add -f` takes a file from them.
    fn ignore(&self, paths: &[OsString]) -> Result<(), Error> {
        if paths.is_empty() {
            return Ok(());
        }
        for file in [&self.private, &self.git_folder].map(|folder| folder.join("info/exclude")) {
            let mut patterns = fs::read(&file).unwrap_or_default();
            patterns.extend(b"\n# Made by `setup`.\n");
            patterns.extend(paths.iter().flat_map(|path| literal_pattern(path.as_ref())));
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
            b'*' | b'?' | b'[' | b'\\' | b' ' => pattern.extend([b'\\', *byte]),
            b'\n' | b'\r' => pattern.push(b'?'),
            _ => pattern.push(*byte),
        }
    }
    pattern.push(b'\n');
    pattern
}
