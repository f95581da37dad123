//! Checking the work where it is, and undoing whatever the check does to it.
//!
//! A check on the base runs in the workspace's own folder too, since an editable install imports from that path. So the
//! work is first stored, and a record says that it is still to be restored. That record outlasts any crash.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::build_output::{BuildOutput, Caches};
use crate::error::{AtPath, name_some};
use crate::files::{load, remove_folder, replace, save};
use crate::repository::{Change, Entry, Scan, ScratchIndex};
use crate::{ChangedFile, Error, Globs, Limits, Workspace};

/// While the files are not the work, this keeps git from dropping it, and the workspace from being removed.
const REF: &str = "refs/hardcopy/snapshot";
/// A `.gitignore` among the leftovers hides others until it is gone itself.
const MAX_CLEANINGS: usize = 5;

/// A workspace's work, as it was at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// A commit with all of the work. It is on no branch if something was uncommitted.
    pub commit: String,
    /// The tree of the files, with what `setup` has left. It is the same for as long as they are.
    pub files: String,
    /// The last commit of the base that the work has.
    pub base: String,
    /// What the work changes of that.
    pub changes: Vec<ChangedFile>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    snapshot: Snapshot,
    head: String,
    limits: Limits,
    is_restored: bool,
    /// What has been done to the files in order to take work out of them.
    taken_out: Vec<Change>,
    build_output: Option<BuildOutput>,
    /// The files of the snapshot that were found changed when it was restored.
    rewritten: Vec<String>,
}

impl Workspace {
    /// Stores the work, and changes no file. Whatever then happens to the files is undone by [`restore`](Self::restore).
    /// It is refused if the work could not be committed.
    pub async fn snapshot(&mut self, limits: Limits) -> Result<Snapshot, Error> {
        self.restore().await?;
        let mut scan = self.scan_for_commit(limits).await?;
        let (index, files) = self.stage_all(&scan).await?;
        let head = self.repository.head().await?;
        let commit = self.commit_aside(&mut scan, |_| "Work".to_owned()).await?.unwrap_or(head.clone());
        let base = self.fork_point(&commit).await?;
        let snapshot = Snapshot { changes: self.changed_files(&base, &commit).await?, commit, files, base };
        // The push says the same of the same files.
        self.notes.retain(|note| !note.starts_with("left out"));

        let keeper = self.git().run(&["commit-tree", &snapshot.files, "-p", &snapshot.commit, "-m", "Files"]).await?;
        self.git().run(&["update-ref", REF, &keeper]).await?;
        replace(&self.snapshot_index(), fs::read(index.path()).at(&index.path())?)?;
        let record = Record {
            snapshot: snapshot.clone(),
            head,
            limits,
            is_restored: false,
            taken_out: Vec::new(),
            build_output: None,
            rewritten: Vec::new(),
        };
        save(&self.record_file(), &record)?;

        let own_index = self.own_index();
        if own_index.exists() {
            fs::rename(&own_index, self.agents_index()).at(&own_index)?;
        }
        self.show_to_git(&index).map(|()| snapshot)
    }

    /// The work's files that the latest check has changed. That has been undone.
    pub fn rewritten_by_check(&self) -> Vec<String> {
        self.record().map(|record| record.rewritten).unwrap_or_default()
    }

    /// The latest snapshot, whether or not it has been restored.
    pub fn latest_snapshot(&self) -> Option<Snapshot> {
        self.record().map(|record| record.snapshot)
    }

    /// Makes the files as the base has them, ignored ones too, except for those that are `kept` and for what `setup` has left.
    /// Call it once after [`snapshot`](Self::snapshot).
    pub async fn take_out_work(&self, kept: Option<&Globs>, caches: Caches) -> Result<(), Error> {
        let mut record = self.unrestored().ok_or_else(|| Error::blocked("the work has not been stored"))?;
        let Snapshot { commit, files, base, .. } = &record.snapshot;
        let changes = self.repository.diff(base, commit).await?;
        let of_setup = self.repository.setup_record().among(&changes);
        let stays = |change: &&Change| {
            // A file that the work has only untracked is in no snapshot, and must not be overwritten.
            let is_untracked = change.after.is_none() && self.path().join(&change.path).is_file();
            let is_submodule = change.before.iter().chain(&change.after).any(Entry::is_gitlink);
            is_untracked || is_submodule || of_setup.contains(change) || kept.is_some_and(|it| it.cover(&change.path))
        };
        record.taken_out = changes.iter().filter(|change| !stays(change)).map(Change::undone).collect();
        let shown = self.repository.tree_with(files, &record.taken_out).await?;
        record.build_output = Some(self.find_build_output(caches).await?);
        save(&self.record_file(), &record)?;
        if let Some(output) = &mut record.build_output {
            self.put_aside(output).await?;
            output.is_all_aside = true;
        }
        save(&self.record_file(), &record)?;

        self.await_newer_time(record.taken_out.iter().map(|change| &change.path)).await;
        let index = self.repository.copy_index(&self.snapshot_index())?;
        index.reset_files_to(&shown).await?;
        self.show_to_git(&index)
    }

    /// Makes the files, the index and HEAD as they were at the [`snapshot`](Self::snapshot), unless that has been done.
    /// Ignored files that a check of the work has made stay.
    pub async fn restore(&mut self) -> Result<(), Error> {
        let Some(mut record) = self.unrestored().filter(|_| self.repository.has_git_folder()) else { return Ok(()) };
        fs::create_dir_all(self.path()).at(self.path())?;
        self.repository.secure().await?;
        self.repository.remove_stale_locks();
        self.repository.link();
        if self.agents_index().symlink_metadata().is_ok() {
            fs::rename(self.agents_index(), self.own_index()).at(&self.own_index())?;
        }

        let index = self.repository.copy_index(&self.snapshot_index())?;
        index.git.apply_to_index(&record.taken_out).await?;
        let scan = self.repository.scan_against(index).await?;
        let left: Vec<&OsString> = scan.written.iter().chain(&scan.removed).chain(&scan.nested).collect();
        record.rewritten = scan.of_the_index().map(|path| path.to_string_lossy().into_owned()).collect();
        if !left.is_empty() || !record.taken_out.is_empty() {
            self.note_leftovers(&left, &scan, record.limits).await;
            self.await_newer_time(record.taken_out.iter().map(|change| &change.path).chain(left)).await;
            scan.index.reset_files_to(&record.snapshot.files).await?;
            self.remove_untracked(&scan.index, &record.snapshot.files).await?;
            self.flush().await?;
        }
        if let Some(output) = record.build_output.as_mut().filter(|output| output.is_all_aside) {
            self.remove_output_of_base(output).await?;
            output.is_all_aside = false;
            save(&self.record_file(), &record)?;
        }
        if let Some(output) = &record.build_output {
            self.put_back(output).await?;
        }
        if self.repository.head().await.ok().as_ref() != Some(&record.head) {
            self.git().run(&["symbolic-ref", "HEAD", &self.branch_ref()]).await?;
            self.git().run(&["update-ref", "-m", "hardcopy: undo a check", "HEAD", &record.head]).await?;
        }
        self.git().run(&["update-ref", "-d", REF]).await?;
        record.is_restored = true;
        save(&self.record_file(), &record)
    }

    /// The commit with the work, while the files may be something else.
    pub(crate) fn work_put_aside(&self) -> Option<String> {
        self.unrestored().map(|record| record.snapshot.commit)
    }

    /// What a snapshot's [`files`](Snapshot::files) would be now.
    pub(crate) async fn files_tree(&self) -> Result<String, Error> {
        Ok(self.stage_all(&self.repository.scan().await?).await?.1)
    }

    /// An index with all that the scan has found, and its tree.
    pub(crate) async fn stage_all(&self, scan: &Scan) -> Result<(ScratchIndex, String), Error> {
        let index = self.repository.copy_index(&scan.index.path())?;
        scan.stage(&index.git, &[]).await?;
        let tree = index.git.run(&["write-tree"]).await?;
        Ok((index, tree))
    }

    /// A person may have edited a file meanwhile, so what is undone can be had back, unless it is huge.
    async fn note_leftovers(&mut self, left: &[&OsString], scan: &Scan, limits: Limits) {
        if left.is_empty() {
            return;
        }
        let is_small = limits.check(scan.written.iter().map(|path| (&**path, self.size_of(path))).collect()).is_ok();
        let stored = if is_small { self.stage_all(scan).await.ok() } else { None };
        let way_back = stored.map(|(_, tree)| format!("; `git restore --source={tree} FILE` brings one back"));
        self.notes.push(format!("undid what the check did to {}{}", name_some(left), way_back.unwrap_or_default()));
    }

    /// Git deletes what leaves its index, and follows no link on the way. So each file is put there first.
    async fn remove_untracked(&self, index: &ScratchIndex, tree: &str) -> Result<(), Error> {
        for _ in 0..MAX_CLEANINGS {
            let untracked = self.repository.untracked(&index.git, &[]).await?;
            let (repositories, files): (Vec<_>, Vec<_>) =
                untracked.into_iter().partition(|path| path.as_bytes().ends_with(b"/"));
            if repositories.is_empty() && files.is_empty() {
                break;
            }
            for folder in repositories {
                remove_folder(&self.path().join(folder)).await?;
            }
            index.git.apply_to_index(&files.into_iter().map(Change::adding_empty).collect::<Vec<_>>()).await?;
            index.reset_files_to(tree).await?;
        }
        Ok(())
    }

    /// Python trusts its compiled copy of a file that has kept its size and its time in whole seconds.
    async fn await_newer_time(&self, paths: impl Iterator<Item = &OsString>) {
        let seconds = paths.filter_map(|path| self.path().join(path).symlink_metadata().ok()).map(|file| file.mtime());
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        // The clock that stamps files lags a little behind.
        let lag = Duration::from_millis(20);
        let newest = seconds.map(i64::unsigned_abs).filter(|time| *time <= now.as_secs()).max().unwrap_or_default();
        tokio::time::sleep((Duration::from_secs(newest + 1) + lag).saturating_sub(now)).await;
    }

    /// A check that asks git for the files, as `pre-commit` does, must get the new ones too.
    fn show_to_git(&self, index: &ScratchIndex) -> Result<(), Error> {
        replace(&self.own_index(), fs::read(index.path()).at(&index.path())?)
    }

    fn own_index(&self) -> PathBuf {
        self.repository.git_folder.join("index")
    }

    fn agents_index(&self) -> PathBuf {
        self.repository.private.join("agents-index")
    }

    fn record(&self) -> Option<Record> {
        load(&self.record_file())
    }

    fn unrestored(&self) -> Option<Record> {
        self.record().filter(|record| !record.is_restored)
    }

    fn record_file(&self) -> PathBuf {
        self.repository.private.join("snapshot.json")
    }

    fn snapshot_index(&self) -> PathBuf {
        self.repository.private.join("snapshot-index")
    }
}

impl ScratchIndex {
    /// Writes only the files that differ, so that the others keep their times and need no rebuild.
    pub(crate) async fn reset_files_to(&self, tree: &str) -> Result<(), Error> {
        self.git.run(&["read-tree", "--reset", "-u", tree]).await.map(drop)
    }
}
