//! One workspace, and what is known of it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::clone::{Fetched, SharedClone, tracking_ref};
use crate::commit::OwnCommit;
use crate::error::name_some;
use crate::git::Git;
use crate::identity::Identity;
use crate::lock::Lock;
use crate::repository::Repository;
use crate::{Error, Remote, Spec, files, safe_name};

/// A folder with a git repository and a branch of its own. No other process can have the same one until this is dropped.
#[derive(Debug)]
pub struct Workspace {
    pub(crate) repository: Repository,
    pub(crate) state: State,
    pub(crate) notes: Vec<String>,
    /// Empty until the first fetch.
    pub(crate) remote: Fetched,
    pub(crate) identity: Option<Identity>,
    pub(crate) own_commit: Option<OwnCommit>,
    /// Whether its files have just been checked out.
    pub(crate) is_fresh: bool,
    /// Whether its repository has just been made, so that no agent has ever been in it.
    pub(crate) is_new: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    pub(crate) owner: serde_json::Value,
    pub(crate) branch: String,
    pub(crate) base: String,
    /// Set while its files are being checked out, when there is no work in them yet.
    pub(crate) is_being_created: bool,
    pub(crate) is_set_up: bool,
    /// Set while a setup runs whose result is fit for the cache.
    pub(crate) cache_key: Option<String>,
    /// The last commit of its own that the remote was known to have.
    pub(crate) published: Option<String>,
    /// The name and the commit of the base, as last seen while its branch was not pushed.
    pub(crate) base_seen: Option<(String, String)>,
    /// Commits whose work the remote has had: on a branch that may be gone since, or as commits that were made anew.
    pub(crate) delivered: BTreeSet<String>,
    /// Who last pushed something new.
    pub(crate) pushed_by: Option<String>,
    /// Whether the unpushed commits may hold something that a push was refused for.
    pub(crate) was_refused: bool,
}

impl Workspace {
    /// The workspace that `spec` names, as it is. [`exists`](Self::exists) tells whether it has been made.
    /// No agent may be working in it meanwhile.
    pub async fn open(root: &Path, spec: &Spec) -> Result<Self, Error> {
        let path = SharedClone::find_or_create(root, &spec.remote)?.folder.join(safe_name(&spec.name));
        let workspace = Self::at(&path).await?;
        workspace.migrate().await.map(|()| workspace)
    }

    /// The workspace with this [`path`](Self::path).
    pub async fn at(path: &Path) -> Result<Self, Error> {
        let folder = path.parent().unwrap_or(path);
        let clone = SharedClone { folder: folder.canonicalize().unwrap_or_else(|_| folder.to_owned()) };
        let name = path.file_name().unwrap_or_default();
        let files = clone.folder.join(name);
        let repository = Repository {
            lock: Lock::take(&files.with_extension("lock")).await?,
            git_folder: clone.shared().join("repositories").join(name),
            private: files.with_extension("private"),
            new_objects: None,
            files,
            clone,
        };
        Ok(Self {
            state: files::load(&repository.files.with_extension("json")),
            repository,
            notes: Vec::new(),
            remote: Fetched::default(),
            identity: None,
            own_commit: None,
            is_fresh: false,
            is_new: false,
        })
    }

    /// The path and the [`owner`](Spec::owner) of each workspace below `root`. This runs no git and takes no lock.
    pub fn list(root: &Path) -> Vec<(PathBuf, serde_json::Value)> {
        let files = walkdir::WalkDir::new(root).min_depth(2).max_depth(2).sort_by_file_name().into_iter().flatten();
        let states =
            files.map(walkdir::DirEntry::into_path).filter(|file| file.extension() == Some(OsStr::new("json")));
        let owner = |file: &Path| Some(serde_json::from_slice::<State>(&fs::read(file).ok()?).ok()?.owner);
        states.filter_map(|file| Some((file.with_extension(""), owner(&file)?))).collect()
    }

    /// Its folder.
    pub fn path(&self) -> &Path {
        &self.repository.files
    }

    /// Its git folder, which whoever works in it has to write to.
    pub fn git_folder(&self) -> &Path {
        &self.repository.git_folder
    }

    /// The objects that it shares with other workspaces, which whoever works in it has to read.
    pub fn shared_objects(&self) -> PathBuf {
        self.repository.clone.objects()
    }

    /// A folder for the caller's own use, which is removed with it. It is not made here.
    pub fn scratch_folder(&self) -> PathBuf {
        self.path().with_extension("scratch")
    }

    /// Its branch.
    pub fn branch(&self) -> &str {
        &self.state.branch
    }

    /// The branch that its work began from.
    pub fn base(&self) -> &str {
        &self.state.base
    }

    /// Whether its folder is there and has a repository.
    pub fn exists(&self) -> bool {
        !self.state.is_being_created && self.path().is_dir() && self.repository.has_git_folder()
    }

    /// What has been done to it that a person should know of, since this was last called.
    pub fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notes)
    }

    /// Whether the caller's setup has succeeded in it, and the files that this changed have not moved on since.
    pub fn is_set_up(&self) -> bool {
        self.state.is_set_up
    }

    /// What changes in its files from now until [`end_setup`](Self::end_setup) is no work, and is never pushed.
    pub async fn begin_setup(&mut self) -> Result<(), Error> {
        if self.state.cache_key.take().is_some() {
            self.save()?;
        }
        for repository in self.repository.with_all_nested().await? {
            repository.begin_setup(self.is_fresh).await?;
        }
        Ok(())
    }

    /// Records what the caller's setup has changed, and whether it need not run again.
    pub async fn end_setup(&mut self, has_succeeded: bool) -> Result<(), Error> {
        if self.exists() && self.repository.is_in_setup() {
            self.repository.secure().await?;
            // The workspace's own record comes last, since it says whether this is still to do.
            for repository in self.repository.with_all_nested().await?.iter().rev() {
                let ignored = repository.end_setup(repository.files != self.repository.files).await?;
                if !ignored.is_empty() {
                    self.notes.push(format!("git now ignores what `setup` has made in {}", name_some(ignored)));
                }
            }
        }
        self.state.is_set_up |= has_succeeded;
        let cache_key = self.state.cache_key.take();
        self.save()?;
        if let Some(key) = cache_key.filter(|_| has_succeeded)
            && let Err(error) = self.add_to_cache(&key).await
        {
            self.notes.push(format!("what `setup` has installed is not cached: {error}"));
        }
        Ok(())
    }

    /// Gives each file or folder with one of these names, at any depth, the content that the base has.
    /// As with what setup leaves, that is never pushed. Call it after [`prepare`](Self::prepare).
    pub async fn take_from_base(&mut self, names: &[String]) -> Result<(), Error> {
        let is_meant =
            |path: &OsStr| Path::new(path).iter().any(|part| names.iter().any(|name| part.eq_ignore_ascii_case(name)));
        let taken = self.repository.overlay(&self.base_commit(), is_meant).await?;
        if !taken.is_empty() {
            self.notes.push(format!("these are as {} has them: {}", self.state.base, name_some(taken)));
        }
        Ok(())
    }

    /// What any workspace of its repository has been given to [`remember`](Self::remember) under this key.
    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        files::load(&self.memo_file(key))
    }

    /// Keeps a small value for all workspaces of its repository, where no agent can reach it.
    pub fn remember(&self, key: &str, value: &impl Serialize) -> Result<(), Error> {
        files::save(&self.memo_file(key), value)
    }

    fn memo_file(&self, key: &str) -> PathBuf {
        self.repository.clone.private().join("memos").join(hex::encode(Sha256::digest(key)))
    }

    /// The size of its files, in bytes.
    pub fn size(&self) -> u64 {
        let files =
            walkdir::WalkDir::new(self.path()).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
    }

    pub(crate) fn size_of(&self, path: &OsStr) -> u64 {
        self.path().join(path).symlink_metadata().map_or(0, |file| file.len())
    }

    pub(crate) fn git(&self) -> Git {
        self.repository.git()
    }

    pub(crate) fn branch_ref(&self) -> String {
        format!("refs/heads/{}", self.state.branch)
    }

    /// The commit that the last fetch found the base at.
    pub(crate) fn base_commit(&self) -> String {
        self.remote.commit_of(&self.state.base).cloned().unwrap_or_default()
    }

    /// With no fetch of its own, the clone's last one counts. An agent could have moved the workspace's own ref.
    pub(crate) async fn known_base(&self) -> Result<String, Error> {
        if let Some(commit) = self.remote.commit_of(&self.state.base) {
            return Ok(commit.clone());
        }
        let name = tracking_ref(&self.state.base);
        Ok(self.repository.clone.refs(&self.repository.lock, &[&name]).await?.remove(&name).unwrap_or(name))
    }

    pub(crate) async fn find_identity(&mut self, spec: &Spec) {
        let Repository { clone, lock, .. } = &self.repository;
        self.identity = Some(Identity::find(&clone.git(lock), spec.account.as_ref()).await);
    }

    pub(crate) fn configure(&self, repository: &Repository, remote: &Remote) -> Result<(), Error> {
        self.identity.iter().try_for_each(|identity| repository.configure(&remote.url, &identity.author))
    }

    pub(crate) fn state_file(&self) -> PathBuf {
        self.path().with_extension("json")
    }

    pub(crate) fn save(&self) -> Result<(), Error> {
        files::save(&self.state_file(), &self.state)
    }
}

impl Drop for Workspace {
    /// One that was removed, or was never made, leaves no lock behind.
    fn drop(&mut self) {
        if !self.state_file().exists() {
            self.repository.lock.remove_file();
        }
    }
}
