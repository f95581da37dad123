//! Committing what an agent has left in the files.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use tempfile::TempPath;

use crate::error::{AtPath, name_some};
use crate::prepare::REBASING;
use crate::repository::{Change, Scan, split_at_tab};
use crate::submodules::Submodule;
use crate::{Error, Limits, Spec, Workspace};

/// The commit that this crate made last, with what it takes to undo it.
#[derive(Debug)]
pub(crate) struct OwnCommit {
    id: String,
    parent: String,
    earlier_index: TempPath,
}

impl Workspace {
    /// Commits all that an agent has left, as the end of a merge if it has left one open. `describe` gives the message
    /// for the names of some changed files. Where that could not be done whole, this fails and changes nothing.
    pub async fn commit_all(&mut self, spec: &Spec, describe: impl FnOnce(&str) -> String) -> Result<(), Error> {
        self.restore().await?;
        let scan = self.scan_for_commit(spec.rules.limits).await?;
        self.find_identity(spec).await;
        self.configure(&self.repository, &spec.remote)?;
        self.commit_scanned(scan, describe).await?;
        self.forget_unfinished_operation();
        Ok(())
    }

    /// Refuses what could not be committed whole.
    pub(crate) async fn scan_for_commit(&mut self, limits: Limits) -> Result<Scan, Error> {
        let path = self.path().display().to_string();
        if !self.exists() {
            return Err(Error::blocked(format!("{path} is gone; rerun to make it anew")));
        }
        self.repository.secure().await?;
        self.repository.remove_stale_locks();
        let is_rebasing = REBASING.iter().any(|name| self.repository.git_folder.join(name).exists());
        if is_rebasing || self.has_open_conflict().await? {
            return Err(Error::refused(format!(
                "{path} has a rebase or a conflict that was left half done; finish it there, and rerun"
            )));
        }
        self.return_to_branch().await?;
        self.forget_dissolved_repositories().await?;

        let scan = self.repository.scan().await?;
        if !scan.nested.is_empty() {
            return Err(Error::refused(stray_repository(&name_some(&scan.nested))));
        }
        self.refuse_too_much(&scan, limits)?;
        self.refuse_filtered(&scan).await.map(|()| scan)
    }

    /// Commits whatever is not committed, and returns whether there was anything.
    pub async fn commit(&mut self, message: &str) -> Result<bool, Error> {
        self.repository.secure().await?;
        let scan = self.repository.scan().await?;
        self.commit_scanned(scan, |_| message.to_owned()).await
    }

    pub(crate) async fn commit_scanned(
        &mut self,
        mut scan: Scan,
        describe: impl FnOnce(&str) -> String,
    ) -> Result<bool, Error> {
        let parent = self.repository.head().await?;
        let Some(id) = self.commit_aside(&mut scan, describe).await? else { return Ok(false) };
        self.git().run(&["update-ref", "-m", "hardcopy: commit", "HEAD", &id, &parent]).await?;

        let index = self.repository.git_folder.join("index");
        let earlier_index = self.repository.private.join("earlier-index");
        // The conclusion of a merge cannot be undone, since its other parent would be lost.
        let can_be_undone = self.merged_commits().is_empty() && fs::rename(&index, &earlier_index).is_ok();
        fs::rename(scan.index.path(), &index).at(&index)?;
        let earlier_index = TempPath::try_from_path(earlier_index).at(&index)?;
        self.own_commit = can_be_undone.then_some(OwnCommit { id, parent, earlier_index });
        Ok(true)
    }

    /// Makes a commit on top of HEAD of all that is in the files, if that differs, and moves no ref.
    pub(crate) async fn commit_aside(
        &mut self,
        scan: &mut Scan,
        describe: impl FnOnce(&str) -> String,
    ) -> Result<Option<String>, Error> {
        let left_by_setup = self.repository.left_by_setup(scan).await?;
        self.note_left_out(&left_by_setup);
        scan.leave_out(&left_by_setup);
        let git = &scan.index.git;
        scan.stage(git, &[]).await?;
        git.apply_to_index(&left_by_setup.iter().map(Change::undone).collect::<Vec<_>>()).await?;

        let tree = git.run(&["write-tree"]).await?;
        let changes = self.repository.diff("HEAD", &tree).await?;
        let merged = self.merged_commits();
        if merged.is_empty() && changes.is_empty() {
            return Ok(None);
        }
        let message = describe(&name_some(changes.iter().map(|change| &change.path))).replace('\0', "");
        let mut commit = vec!["commit-tree", &tree, "-p", "HEAD"];
        commit.extend(merged.iter().flat_map(|parent| ["-p", parent]));
        git.reading([message.trim_end()], b'\n').run(&commit).await.map(Some)
    }

    /// Leaves the work as the agent left it. A file that it then deletes or ignores is in no commit.
    pub(crate) async fn undo_own_commit(&mut self) -> Result<(), Error> {
        let head = self.repository.head().await?;
        let Some(own) = self.own_commit.take().filter(|own| own.id == head) else { return Ok(()) };
        self.git().run(&["update-ref", "-m", "hardcopy: refused", "HEAD", &own.parent, &own.id]).await?;
        let index = self.repository.git_folder.join("index");
        own.earlier_index.persist(&index).at(&index)
    }

    pub(crate) fn note_left_out(&mut self, changes: &[Change]) {
        let paths = name_some(changes.iter().map(|change| &change.path));
        let note = format!("left out, since the agent has not changed them: {paths}");
        if !changes.is_empty() && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// A text that both sides have changed counts as resolved once its markers are gone, as `git add -A` would have it.
    /// Any other conflict leaves no sign in its file.
    async fn has_open_conflict(&self) -> Result<bool, Error> {
        let stages = self.git().fields(&["ls-files", "-z", "--unmerged"]).await?;
        let stages: Vec<(&[u8], &[u8])> = stages.iter().filter_map(|line| split_at_tab(line.as_bytes())).collect();
        let is_resolved = |stages: &[(&[u8], &[u8])]| {
            let has_side =
                |side: &[u8]| stages.iter().any(|(entry, _)| entry.starts_with(b"100") && entry.ends_with(side));
            let file = self.path().join(OsStr::from_bytes(stages[0].1));
            let is_clean = |text: Vec<u8>| {
                !text.contains(&0) && !text.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"<<<<<<<"))
            };
            has_side(b" 2")
                && has_side(b" 3")
                && file.symlink_metadata().is_ok_and(|it| it.is_file())
                && fs::read(file).is_ok_and(is_clean)
        };
        Ok(!stages.chunk_by(|(_, a), (_, b)| a == b).all(is_resolved))
    }

    fn merged_commits(&self) -> Vec<String> {
        let merged = fs::read_to_string(self.repository.git_folder.join("MERGE_HEAD")).unwrap_or_default();
        merged.lines().filter(|commit| hex::decode(commit).is_ok()).map(str::to_owned).collect()
    }

    /// This reads no file, so it is quick however much there is.
    pub(crate) fn refuse_too_much(&self, scan: &Scan, limits: Limits) -> Result<(), Error> {
        let setup = self.repository.setup_record();
        let of_setup: HashSet<&OsString> = setup.changes.iter().map(|change| &change.path).collect();
        // A file may only have been moved, which the push can tell exactly.
        let mut removed: HashMap<Option<&OsStr>, usize> = HashMap::new();
        scan.removed.iter().for_each(|path| *removed.entry(Path::new(path).file_name()).or_default() += 1);
        let mut written: Vec<&OsString> = scan.written.iter().filter(|path| !of_setup.contains(path)).collect();
        written.retain(|&path| match removed.get_mut(&Path::new(path).file_name()) {
            Some(left @ 1..) => {
                *left -= 1;
                false
            }
            _ => true,
        });
        limits.check(written.iter().map(|path| (path.as_os_str(), self.size_of(path))).collect())
    }

    async fn refuse_filtered(&self, scan: &Scan) -> Result<(), Error> {
        if self.repository.setup_record().filters.is_empty() {
            return Ok(());
        }
        let left_by_setup = self.repository.left_by_setup(scan).await?;
        let written: Vec<&OsString> =
            scan.written.iter().filter(|path| left_by_setup.iter().all(|change| change.path != **path)).collect();
        match self.repository.behind_filters_of_setup(&written).await?.first() {
            Some((path, filter)) => Err(Error::refused(format!(
                "{} needs the filter `{}`, and hardcopy runs none of a workspace's; commit it with `git commit` there",
                name_some([path]),
                filter.display()
            ))),
            None => Ok(()),
        }
    }

    /// Once the `.git` of a nested repository is removed, its files are ordinary ones. Git would go on ignoring them.
    async fn forget_dissolved_repositories(&self) -> Result<(), Error> {
        let mut dissolved: Vec<OsString> =
            self.repository.gitlinks().await?.into_iter().map(|(path, _)| path).collect();
        dissolved.retain(|path| self.repository.has_loose_files_at(path));
        if dissolved.is_empty() {
            return Ok(());
        }
        let declared = Submodule::declared_in(&self.repository, "HEAD").await;
        dissolved.retain(|path| declared.iter().all(|submodule| *submodule.path != *path));
        self.git().reading(&dissolved, 0).run(&["update-index", "--force-remove", "-z", "--stdin"]).await.map(drop)
    }
}

/// Why a repository that is no submodule is refused.
pub(crate) fn stray_repository(folder: &str) -> String {
    format!(
        "the work has a repository of its own in {folder}/; delete that folder, or only its `.git` to keep its files"
    )
}
