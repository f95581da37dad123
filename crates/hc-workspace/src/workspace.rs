//! One worktree, and what is known of it.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::clone::SharedClone;
use crate::error::AtPath;
use crate::git::{Git, Lock};
use crate::{Error, Spec, safe_name};

/// Far below any system's limit on arguments.
const PATHS_PER_CALL: usize = 200;

/// A git worktree with a branch of its own. No other process can have the same one until this is dropped.
#[derive(Debug)]
pub struct Workspace {
    pub(crate) clone: SharedClone,
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    pub(crate) state: State,
    pub(crate) notes: Vec<String>,
    lock: Lock,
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
    /// The last commit of its own that the remote was known to have.
    pub(crate) published: Option<String>,
    /// Who last pushed something new.
    pub(crate) pushed_by: Option<String>,
}

impl Workspace {
    /// The workspace that `spec` names, as it is. [`exists`](Self::exists) tells whether it has been made.
    pub async fn open(root: &Path, spec: &Spec) -> Result<Self, Error> {
        Self::at(&SharedClone::find_or_create(root, &spec.remote)?.folder.join(safe_name(&spec.name))).await
    }

    /// The workspace with this [`path`](Self::path).
    pub async fn at(path: &Path) -> Result<Self, Error> {
        let lock = Lock::take(&path.with_extension("lock")).await?;
        let state = fs::read(path.with_extension("json")).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Ok(Self {
            clone: SharedClone { folder: path.parent().unwrap_or(path).to_owned() },
            name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            path: path.to_owned(),
            state: state.unwrap_or_default(),
            notes: Vec::new(),
            lock,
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
        &self.path
    }

    /// Its branch.
    pub fn branch(&self) -> &str {
        &self.state.branch
    }

    /// The branch that its work began from.
    pub fn base(&self) -> &str {
        &self.state.base
    }

    /// Whether its folder is there and is a worktree.
    pub fn exists(&self) -> bool {
        !self.state.is_being_created && self.path.is_dir() && self.git_folder().join("HEAD").exists()
    }

    /// What [`prepare`](Self::prepare) has done that a person should know of.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Whether [`mark_set_up`](Self::mark_set_up) has been called since its folder was made.
    pub fn is_set_up(&self) -> bool {
        self.state.is_set_up
    }

    /// Records that the caller's setup has succeeded in it.
    pub fn mark_set_up(&mut self) -> Result<(), Error> {
        self.state.is_set_up = true;
        self.save()
    }

    /// The size of its files, in bytes.
    pub fn size(&self) -> u64 {
        let files = walkdir::WalkDir::new(&self.path).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
    }

    /// Whether it has files or commits that the remote is not known to have. Ignored files do not count.
    pub async fn has_unpushed_work(&self) -> Result<bool, Error> {
        let branch = format!("refs/heads/{}", self.state.branch);
        if !self.exists() {
            if !self.state.is_being_created && fs::read_dir(&self.path).is_ok_and(|mut files| files.next().is_some()) {
                return Ok(true);
            }
            // The branch of a folder that someone deleted may hold commits that are nowhere else.
            let mut arguments =
                vec!["rev-list", "--max-count=1", "--ignore-missing", &branch, "--not", "--remotes=origin"];
            arguments.extend(self.state.published.as_deref());
            return Ok(!self.clone.git(&self.lock, None).run(&arguments).await.unwrap_or_default().is_empty());
        }
        let mut arguments =
            vec!["rev-list", "--max-count=1", "--ignore-missing", "HEAD", &branch, "--not", "--remotes=origin"];
        arguments.extend(self.state.published.as_deref());
        Ok(self.is_dirty().await? || !self.git().run(&arguments).await?.is_empty())
    }

    /// Removes its folder and its local branch, unless it [has unpushed work](Self::has_unpushed_work).
    /// Returns whether it did.
    pub async fn remove(self) -> Result<bool, Error> {
        if self.has_unpushed_work().await? {
            return Ok(false);
        }
        let branch = self.exists().then(|| format!("refs/heads/{}", self.state.branch));
        remove_folder(&self.path)?;
        remove_folder(&self.git_folder())?;
        if let Some(branch) = branch {
            self.clone.git(&self.clone.lock().await?, None).run(&["update-ref", "-d", &branch]).await?;
        }
        let state = self.path.with_extension("json");
        fs::remove_file(&state).at(&state).map(|()| true)
    }

    /// Commits whatever is not committed, and returns whether there was anything.
    pub async fn commit(&self, message: &str) -> Result<bool, Error> {
        let Some(commit) = self.commit_aside(message).await? else { return Ok(false) };
        self.git().run(&["update-ref", "-m", "hardcopy: commit", "HEAD", &commit]).await.map(|_| true)
    }

    /// Makes a commit on top of HEAD of all that is in the folder, if that differs, and moves no ref.
    pub(crate) async fn commit_aside(&self, message: &str) -> Result<Option<String>, Error> {
        let git = self.git();
        // `git add` and `git status` would run git inside any nested repository, under that repository's config.
        let changed = self.changed_paths().await?;
        let paths: Vec<&OsStr> =
            changed.split(|byte| *byte == 0).filter(|path| !path.is_empty()).map(OsStr::from_bytes).collect();
        for chunk in paths.chunks(PATHS_PER_CALL) {
            let update = ["update-index", "--add", "--remove", "--replace", "--"].map(OsStr::new);
            git.output(&[&update, chunk].concat()).await?;
        }
        let tree = git.run(&["write-tree"]).await?;
        let merged = fs::read_to_string(self.git_folder().join("MERGE_HEAD")).unwrap_or_default();
        let merged: Vec<&str> = merged.lines().filter(|commit| hex::decode(commit).is_ok()).collect();
        if merged.is_empty() && tree == git.run(&["rev-parse", "HEAD^{tree}"]).await? {
            return Ok(None);
        }
        let message = message.replace('\0', "");
        let mut commit = vec!["commit-tree", &tree, "-m", &message, "-p", "HEAD"];
        commit.extend(merged.into_iter().flat_map(|parent| ["-p", parent]));
        git.run(&commit).await.map(Some)
    }

    pub(crate) async fn is_dirty(&self) -> Result<bool, Error> {
        let is_index_clean = self.git().test(&["diff-index", "--cached", "--quiet", "HEAD", "--"]).await?;
        Ok(!is_index_clean || !self.changed_paths().await?.is_empty())
    }

    pub(crate) async fn changed_paths(&self) -> Result<Vec<u8>, Error> {
        let mut arguments = ["ls-files", "-z", "--modified", "--others", "--exclude-standard"].map(OsStr::new).to_vec();
        // A file that `setup` has excluded there, such as `.env`, must not be committed behind its back.
        let excludes = self.clone.shared().join("info/exclude");
        if excludes.is_file() {
            arguments.extend([OsStr::new("--exclude-from"), excludes.as_os_str()]);
        }
        self.git().output(&arguments).await
    }

    /// Where git keeps this worktree's HEAD and index. The worktree's own `.git` is not believed.
    pub(crate) fn git_folder(&self) -> PathBuf {
        self.clone.shared().join("worktrees").join(&self.name)
    }

    pub(crate) fn git(&self) -> Git<'_> {
        let env = vec![
            ("GIT_DIR", self.git_folder()),
            ("GIT_COMMON_DIR", self.clone.private()),
            ("GIT_WORK_TREE", self.path.clone()),
        ];
        Git { lock: &self.lock, cwd: self.path.clone(), env, remote: None }
    }

    pub(crate) fn save(&self) -> Result<(), Error> {
        let path = self.path.with_extension("json");
        let mut draft = tempfile::NamedTempFile::new_in(&self.clone.folder).at(&path)?;
        draft.write_all(&serde_json::to_vec(&self.state).at(&path)?).at(&path)?;
        // After a power cut, an older state could have a worktree with work in it taken for half made.
        draft.as_file().sync_data().at(&path)?;
        draft.persist(&path).at(&path)?;
        fs::File::open(&self.clone.folder).and_then(|folder| folder.sync_all()).at(&path)
    }
}

pub(crate) fn remove_folder(folder: &Path) -> Result<(), Error> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        removed => removed.at(folder),
    }
}
