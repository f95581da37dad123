//! What a build of the work has left among the ignored files. It must have no say in a check of the base, and what a
//! build of the base leaves must have none in the next check of the work.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::AtPath;
use crate::files::remove_folder;
use crate::{Error, Workspace};

/// Marks a folder whose tool knows by itself what is out of date, such as Cargo's `target`.
const CACHE_TAG: &str = "CACHEDIR.TAG";
/// No check can run without these, whoever has filled them.
const INSTALLED_PACKAGES: [&str; 4] = ["node_modules", ".venv", "venv", "vendor"];

/// What becomes of the folders that are marked as caches, while the work is taken out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caches {
    /// They spare a full rebuild, and afterwards hold what was built without the work.
    Shared,
    /// Like all other build output, for a later command that uses what is in them.
    PutAside,
}

/// The ignored files and folders, as they were before the work was taken out.
#[derive(Serialize, Deserialize)]
pub(crate) struct BuildOutput {
    /// Each is kept under its place in this list.
    put_aside: Vec<OsString>,
    staying: Vec<OsString>,
    /// Whether all that is ignored, and is not `staying`, was made without the work.
    pub(crate) is_all_aside: bool,
}

impl Workspace {
    pub(crate) async fn find_build_output(&self, caches: Caches) -> Result<BuildOutput, Error> {
        let of_setup = self.repository.setup_record().ignored;
        let is_of_setup = overlap_with(&of_setup);
        let stays = |path: &OsString| {
            let has_packages = Path::new(path).iter().any(|part| INSTALLED_PACKAGES.iter().any(|name| part == *name));
            let is_shared_cache = caches == Caches::Shared && self.path().join(path).join(CACHE_TAG).is_file();
            has_packages || is_shared_cache || is_of_setup(path)
        };
        let (staying, put_aside) = self.repository.ignored_files_and_folders().await?.into_iter().partition(stays);
        Ok(BuildOutput { put_aside, staying, is_all_aside: false })
    }

    pub(crate) async fn put_aside(&self, output: &BuildOutput) -> Result<(), Error> {
        let folder = self.folder_for_build_output();
        remove_folder(&folder).await?;
        fs::create_dir_all(&folder).at(&folder)?;
        for (number, path) in output.put_aside.iter().enumerate() {
            let path = self.entry_at(path);
            fs::rename(&path, folder.join(number.to_string())).at(&path)?;
        }
        Ok(())
    }

    /// Call it when the other files are the work's again, with the work's rules for what is ignored.
    pub(crate) async fn remove_output_of_base(&self, output: &BuildOutput) -> Result<(), Error> {
        let ignored = self.repository.ignored_files_and_folders().await?;
        let stays = overlap_with(&output.staying);
        for path in ignored.iter().filter(|path| !stays(path)) {
            let path = self.entry_at(path);
            match path.symlink_metadata().at(&path)?.is_dir() {
                true => remove_folder(&path).await?,
                false => fs::remove_file(&path).at(&path)?,
            }
        }
        Ok(())
    }

    /// What has no safe place any more is dropped, as a build would make it anew.
    pub(crate) async fn put_back(&self, output: &BuildOutput) -> Result<(), Error> {
        let folder = self.folder_for_build_output();
        for (number, path) in output.put_aside.iter().enumerate() {
            let (kept, path) = (folder.join(number.to_string()), self.entry_at(path));
            let mut parents = path.ancestors().skip(1).take_while(|parent| *parent != self.path());
            let is_blocked = parents.any(|parent| parent.symlink_metadata().is_ok_and(|it| !it.is_dir()));
            if kept.symlink_metadata().is_ok() && !is_blocked && path.symlink_metadata().is_err() {
                fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs::rename(&kept, &path)).at(&path)?;
            }
        }
        remove_folder(&folder).await
    }

    /// Without the `/` at a folder's end, which would have a link followed.
    fn entry_at(&self, path: &OsString) -> PathBuf {
        self.path().join(path).components().collect()
    }

    fn folder_for_build_output(&self) -> PathBuf {
        self.repository.private.join("build-output")
    }
}

/// Tells whether a path is one of these, is in one, or holds one.
fn overlap_with(paths: &[OsString]) -> impl Fn(&OsString) -> bool {
    let paths: HashSet<&Path> = paths.iter().map(Path::new).collect();
    let holders: HashSet<&Path> = paths.iter().flat_map(|path| path.ancestors()).collect();
    move |path| holders.contains(Path::new(path)) || Path::new(path).ancestors().any(|outer| paths.contains(outer))
}
