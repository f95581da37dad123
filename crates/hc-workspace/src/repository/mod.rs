//! A repository that an agent can write to: a workspace's own, or a submodule's.
//!
//! This crate calls git on it with a private folder as `GIT_COMMON_DIR`. That folder has a config of its own, no hooks,
//! and links to the objects and the refs. So no hook, filter, helper or remote that an agent has set runs or counts.

mod changes;
mod nested;
mod scan;
mod setup;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub(crate) use self::changes::{Change, Entry, ScratchIndex};
pub(crate) use self::scan::{Scan, split_at_tab};
use crate::Error;
use crate::clone::{SharedClone, TRACKING_REFS};
use crate::error::AtPath;
use crate::files::{blocking, replace};
use crate::git::{Git, quote};
use crate::identity::Person;
use crate::lock::Lock;

const LINKED_PARTS: [&str; 4] = ["objects", "refs", "packed-refs", "logs"];
/// The part of the agent's config that is written anew for each run.
const INCLUDED_CONFIG: &str = "hardcopy.config";

#[derive(Clone, Debug)]
pub(crate) struct Repository {
    /// Its working tree.
    pub(crate) files: PathBuf,
    /// Its HEAD, refs, index, objects and config. The `.git` among its files is not believed.
    pub(crate) git_folder: PathBuf,
    /// What only this crate reads and writes.
    pub(crate) private: PathBuf,
    /// Where git puts new objects, if they are not to be kept.
    pub(crate) new_objects: Option<PathBuf>,
    pub(crate) clone: SharedClone,
    pub(crate) lock: Lock,
}

impl Repository {
    /// Call [`secure`](Self::secure) first, if anyone else may have written to it.
    pub(crate) fn git(&self) -> Git {
        let git = Git::new(&self.lock, &self.files, &self.git_folder);
        let mut git = git.env("GIT_COMMON_DIR", &self.private).env("GIT_WORK_TREE", &self.files);
        if let Some(folder) = &self.new_objects {
            // It is in quotes, since a `:` would otherwise end the path.
            let known = quote(&self.git_folder.join("objects").to_string_lossy());
            git = git.env("GIT_OBJECT_DIRECTORY", folder).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", known);
        }
        crate::lfs::without_network(git, &self.git_folder)
    }

    /// For calls that need no files, which someone may have deleted.
    pub(crate) fn bare_git(&self) -> Git {
        Git::new(&self.lock, &self.git_folder, &self.git_folder).env("GIT_COMMON_DIR", &self.private)
    }

    pub(crate) fn has_git_folder(&self) -> bool {
        self.git_folder.join("HEAD").exists()
    }

    pub(crate) async fn head(&self) -> Result<String, Error> {
        self.git().run(&["rev-parse", "--verify", "HEAD"]).await
    }

    pub(crate) async fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool, Error> {
        Ok(older == newer || self.git().test(&["merge-base", "--is-ancestor", older, newer]).await?)
    }

    /// Makes its git folder, with `head` as the content of HEAD. No git is started, since a run waits for this.
    pub(crate) fn initialise(&self, head: &str) -> Result<(), Error> {
        derive_config(&self.clone.private(), &self.git_folder)?;
        replace(&self.git_folder.join("HEAD"), format!("{head}\n"))
    }

    /// Tells both the agent's git and this crate's where the remote is, and in whose name to commit.
    pub(crate) fn configure(&self, url: &str, author: &Person) -> Result<(), Error> {
        let (url, name, email) = (quote(url), quote(&author.name), quote(&author.email));
        let settings = format!(
            "[remote \"origin\"]\n\turl = {url}\n\tfetch = +refs/heads/*:{TRACKING_REFS}*\n\
             [user]\n\tname = {name}\n\temail = {email}\n\
             [core]\n\tfsync = all\n\
             # Commits are signed as they are pushed, so no key is needed here.\n\
             [commit]\n\tgpgSign = false\n[tag]\n\tgpgSign = false\n{}",
            crate::lfs::filter_settings()
        );
        replace(&self.git_folder.join(INCLUDED_CONFIG), &settings)?;
        replace(&self.private.join(INCLUDED_CONFIG), settings)
    }

    /// Takes out of its git folder whatever would lead git elsewhere, and makes the private folder.
    pub(crate) async fn secure(&self) -> Result<(), Error> {
        let git_folder = self.git_folder.clone();
        blocking(move || remove_detours(&git_folder)).await.at(&self.git_folder)?;
        for folder in [&self.git_folder.join("refs"), &self.git_folder.join("logs"), &self.private] {
            fs::create_dir_all(folder).at(folder)?;
        }
        let alternates = [self.clone.objects().as_os_str().as_bytes(), b"\n"].concat();
        replace(&self.git_folder.join("objects/info/alternates"), alternates)?;

        for part in LINKED_PARTS {
            let (link, target) = (self.private.join(part), self.git_folder.join(part));
            if !link.read_link().is_ok_and(|present| present == target) {
                let _ = fs::remove_file(&link);
                std::os::unix::fs::symlink(target, &link).at(&link)?;
            }
        }
        derive_config(&self.clone.private(), &self.private)
    }

    /// Has the `.git` among its files lead to its git folder. Only the agent's git needs that, so a failure
    /// here is left for that git to report.
    pub(crate) fn link(&self) {
        let file = self.files.join(".git");
        let _ = fs::remove_file(&file);
        let link = [b"gitdir: ", self.git_folder.as_os_str().as_bytes(), b"\n"].concat();
        let _ = fs::File::create_new(&file).and_then(|mut file| file.write_all(&link));
    }

    /// Those that a killed git has left. No one else may be working in it.
    pub(crate) fn remove_stale_locks(&self) {
        let entries = walkdir::WalkDir::new(&self.git_folder).into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != "objects").flatten() {
            if entry.path().extension().is_some_and(|extension| extension == "lock") {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    /// Sets these refs, and drops those of the remote's branches that are not among them. They go
    /// into the one file of packed refs, since a remote can have thousands.
    pub(crate) fn mirror_refs(&self, refs: &BTreeMap<String, String>) -> Result<(), Error> {
        let path = self.git_folder.join("packed-refs");
        let present = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned();
        let present = present.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '));
        let mut all: BTreeMap<&str, &str> =
            present.map(|(object, name)| (name, object)).filter(|(name, _)| !name.starts_with(TRACKING_REFS)).collect();
        all.extend(refs.iter().map(|(name, object)| (name.as_str(), object.as_str())));
        replace(&path, all.iter().map(|(name, object)| format!("{object} {name}\n")).collect::<String>())?;
        // A loose ref would hide the packed one.
        let _ = fs::remove_dir_all(self.git_folder.join(TRACKING_REFS));
        Ok(())
    }
}

/// Gives `folder` the config of a `bare` repository, which says what git has found out about the file system.
pub(crate) fn derive_config(bare: &Path, folder: &Path) -> Result<(), Error> {
    let config = fs::read(bare.join("config")).at(bare)?;
    let own = format!("[core]\n\tbare = false\n[include]\n\tpath = {INCLUDED_CONFIG}\n");
    replace(&folder.join("config"), [config, own.into_bytes()].concat())
}

/// Git would read and write through a symbolic link, and wait for ever on a pipe. It runs no hook here, so those may stay.
fn remove_detours(git_folder: &Path) -> std::io::Result<()> {
    let hooks = git_folder.join("hooks");
    for entry in walkdir::WalkDir::new(git_folder).into_iter().filter_entry(|entry| entry.path() != hooks).flatten() {
        let names_another_repository =
            entry.depth() == 1 && (entry.file_name() == "commondir" || entry.file_name() == "gitdir");
        if names_another_repository || !(entry.file_type().is_file() || entry.file_type().is_dir()) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
