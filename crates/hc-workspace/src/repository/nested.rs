//! The repositories within a repository, and the work in them, which no push takes along.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Repository;
use crate::Error;
use crate::error::name_some;
use crate::files::{has_files, replace};
use crate::spec::short_digest;

impl Repository {
    /// The repository with its files at `path`, whether or not it has been made.
    pub(crate) fn nested(&self, path: &OsStr, git_folder: PathBuf) -> Self {
        let private = self.private.join("modules").join(short_digest(&path.to_string_lossy()));
        Self { files: self.files.join(path), git_folder, private, ..self.clone() }
    }

    /// Whether `path` is a folder, and no link leads there. Through a link, git would write outside the workspace.
    pub(crate) fn has_folder_at(&self, path: &OsStr) -> bool {
        let folder = self.files.join(path);
        folder.is_dir() && folder.canonicalize().is_ok_and(|real| real == folder)
    }

    /// The repository that is checked out at `path`, secured. One whose `.git` leads out of the workspace does not count.
    pub(crate) async fn open_nested(&self, path: &OsStr) -> Result<Option<Self>, Error> {
        let Some(git_folder) = self.git_folder_at(path) else { return Ok(None) };
        let nested = self.nested(path, git_folder);
        nested.secure().await.map(|()| Some(nested))
    }

    fn git_folder_at(&self, path: &OsStr) -> Option<PathBuf> {
        let folder = Some(self.files.join(path)).filter(|_| self.has_folder_at(path))?;
        let dot_git = folder.join(".git");
        let kind = dot_git.symlink_metadata().ok()?.file_type();
        let git_folder = if kind.is_file() {
            let link = fs::read(&dot_git).ok()?;
            let target = folder.join(OsStr::from_bytes(link.strip_prefix(b"gitdir: ")?.trim_ascii_end()));
            target.canonicalize().ok().filter(|target| target.starts_with(self.git_folder.join("modules")))?
        } else {
            kind.is_dir().then_some(dot_git)?
        };
        git_folder.join("HEAD").is_file().then_some(git_folder)
    }

    /// Whether the folder of a submodule that is not checked out has files. Git never sees those.
    pub(crate) fn has_loose_files_at(&self, path: &OsStr) -> bool {
        self.has_folder_at(path) && has_files(&self.files.join(path)) && self.git_folder_at(path).is_none()
    }

    /// This repository, and each that is checked out within it at any depth.
    pub(crate) async fn with_all_nested(&self) -> Result<Vec<Self>, Error> {
        let mut all = Vec::new();
        let mut pending = vec![self.clone()];
        while let Some(repository) = pending.pop() {
            for (path, _) in repository.gitlinks().await? {
                pending.extend(repository.open_nested(&path).await?);
            }
            all.push(repository);
        }
        Ok(all)
    }

    /// The commit that this crate last checked out in the submodule at `path`. It is empty during the first checkout.
    pub(crate) fn checked_out_at(&self, path: &OsStr) -> Option<String> {
        fs::read_to_string(self.nested(path, PathBuf::new()).private.join("checked-out")).ok()
    }

    pub(crate) fn record_checkout(&self, commit: &str) -> Result<(), Error> {
        replace(&self.private.join("checked-out"), commit)
    }

    /// Whether the submodule at `path` is still at the commit that this crate checked out.
    pub(crate) async fn is_unmoved(&self, path: &OsStr) -> bool {
        let Some(commit) = self.checked_out_at(path) else { return false };
        let Ok(Some(nested)) = self.open_nested(path).await else { return false };
        nested.head().await.is_ok_and(|head| head == commit)
    }

    /// In words, the first work that there is in a repository within this one.
    pub(crate) async fn work_in_nested(&self) -> Result<Option<String>, Error> {
        let relative = |path: &Path| name_some([path.strip_prefix(&self.files).unwrap_or(path)]);
        for repository in self.with_all_nested().await? {
            let filled = repository.setup_record().filled_submodules;
            for (path, _) in repository.gitlinks().await? {
                if repository.has_loose_files_at(&path) && !filled.contains(&path) {
                    let folder = relative(&repository.files.join(path));
                    return Ok(Some(format!("files in the submodule {folder}, which is not checked out")));
                }
            }
            if repository.files != self.files
                && let Some(work) = repository.own_work().await?
            {
                return Ok(Some(format!("{work} in the submodule {}", relative(&repository.files))));
            }
        }
        Ok(None)
    }

    /// In words, what a nested repository has that its own remote lacks.
    pub(crate) async fn own_work(&self) -> Result<Option<String>, Error> {
        let paths = self.uncommitted_work().await?;
        if !paths.is_empty() {
            return Ok(Some(format!("changes to {}", name_some(paths))));
        }
        let tips =
            self.git().run(&["rev-list", "--no-walk", "--ignore-missing", "HEAD", "--branches", "refs/stash"]).await?;
        let looked_up =
            self.clone.git(&self.lock).reading(tips.lines(), b'\n').run(&["cat-file", "--batch-check"]).await?;
        let not_fetched = looked_up.lines().filter_map(|line| line.strip_suffix(" missing"));
        let of_setup = self.setup_record().commit;
        let not_fetched = not_fetched.filter(|tip| of_setup.as_deref() != Some(tip));
        let unpushed = ["rev-list", "--max-count=1", "--stdin", "--not", "--remotes"];
        let first = self.git().reading(not_fetched, b'\n').run(&unpushed).await?;
        Ok((!first.is_empty()).then(|| "commits".to_owned()))
    }
}
