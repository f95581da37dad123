//! Git LFS.
//!
//! Its files travel only from the clone's private repository, where no `.lfsconfig` of an agent's can name another
//! server. In a workspace, its filter has only that workspace's own store to go by.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::AtPath;
use crate::files::blocking;
use crate::git::Git;
use crate::repository::Repository;
use crate::{Error, ErrorKind, Remote};

pub(crate) const FILTER: &str = "lfs";
/// The specification's limit.
pub(crate) const MAX_POINTER_BYTES: u64 = 1024;
/// Far below any system's limit on arguments.
const OBJECTS_PER_CALL: usize = 500;

pub(crate) fn is_installed() -> bool {
    which::which("git-lfs").is_ok()
}

/// What `git lfs install` would put into a config.
pub(crate) fn filter_settings() -> &'static str {
    if !is_installed() {
        return "";
    }
    "[filter \"lfs\"]\n\tclean = git-lfs clean -- %f\n\tsmudge = git-lfs smudge -- %f\n\
     \tprocess = git-lfs filter-process\n\trequired = true\n"
}

/// A file that is not in the store of `git_folder` is then checked out as its pointer.
pub(crate) fn without_network(git: Git, git_folder: &Path) -> Git {
    let git = git.setting("lfs.storage", git_folder.join("lfs")).setting("lfs.url", "file:///dev/null");
    git.setting("lfs.skipDownloadErrors", "true").setting("lfs.transfer.maxRetries", "1")
}

/// The id of the object that a blob points to, if it is a pointer.
pub(crate) fn pointed_to_by(blob: &[u8]) -> Option<&str> {
    let pointer =
        str::from_utf8(blob).ok().filter(|text| text.starts_with("version https://git-lfs.github.com/spec/"))?;
    pointer.lines().find_map(|line| line.strip_prefix("oid sha256:")).filter(|id| is_object_id(id))
}

fn is_object_id(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn object_path(git_folder: &Path, id: &str) -> PathBuf {
    git_folder.join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(id)
}

/// Copies those objects that one git folder has and the other lacks. With a link, or with a content that is not
/// what its id says, an agent could change another workspace's files.
pub(crate) async fn copy_objects(from: &Path, to: &Path, ids: impl IntoIterator<Item = &str>) -> Result<(), Error> {
    let ids: Vec<String> = ids.into_iter().map(str::to_owned).collect();
    let (source, target) = (from.to_owned(), to.to_owned());
    let copy_all =
        move || ids.iter().try_for_each(|id| copy_object(&object_path(&source, id), &object_path(&target, id), id));
    blocking(copy_all).await.at(from)
}

fn copy_object(original: &Path, copy: &Path, id: &str) -> std::io::Result<()> {
    if !original.is_file() || copy.exists() {
        return Ok(());
    }
    let folder = copy.parent().unwrap_or(copy);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    let mut reader = BufReader::new(fs::File::open(original)?);
    let mut digest = Sha256::new();
    while let chunk @ [_, ..] = reader.fill_buf()? {
        digest.update(chunk);
        draft.write_all(chunk)?;
        let length = chunk.len();
        reader.consume(length);
    }
    if hex::encode(digest.finalize()) != id {
        return Err(std::io::Error::other(format!("the object {id} of Git LFS is damaged")));
    }
    draft.persist(copy).map(drop).map_err(|failure| failure.error)
}

impl Repository {
    /// Puts the files of `commit` into its store. `trusted` is the commit whose `.lfsconfig` counts.
    /// Returns a note if some cannot be had.
    pub(crate) async fn download_lfs(
        &self,
        remote: &Remote,
        commit: &str,
        trusted: &str,
    ) -> Result<Option<String>, Error> {
        let git = self.clone.git(&self.lock);
        let attributes = ":(glob)**/.gitattributes";
        if !git.test(&["grep", "--quiet", "--fixed-strings", "filter=lfs", commit, "--", attributes]).await? {
            return Ok(None);
        }
        if !is_installed() {
            return Ok(Some("files in Git LFS are checked out as pointers, since git-lfs is not installed".to_owned()));
        }
        let (online, url) = self.lfs_server(remote, trusted).await;
        let note = match online.run(&["lfs", "fetch", "--", &url, commit]).await {
            Err(error) if error.kind() == ErrorKind::Unreachable => return Err(error),
            fetched => fetched.err().map(|error| format!("some files in Git LFS are checked out as pointers: {error}")),
        };
        let listing = git.run(&["lfs", "ls-files", "--long", commit]).await?;
        let ids = listing.lines().filter_map(|line| line.split(' ').next()).filter(|id| is_object_id(id));
        copy_objects(&self.clone.private(), &self.git_folder, ids).await.map(|()| note)
    }

    pub(crate) fn lfs_object(&self, id: &str) -> PathBuf {
        object_path(&self.git_folder, id)
    }

    /// Git LFS would do this from a hook, and no hook runs here.
    pub(crate) async fn upload_lfs(&self, remote: &Remote, ids: &[String], trusted: &str) -> Result<(), Error> {
        copy_objects(&self.git_folder, &self.clone.private(), ids.iter().map(String::as_str)).await?;
        for chunk in ids.chunks(OBJECTS_PER_CALL) {
            let (online, url) = self.lfs_server(remote, trusted).await;
            let online = online.setting("lfs.locksverify", "false");
            let push = ["lfs", "push", "--object-id", "--", &url].into_iter().chain(chunk.iter().map(String::as_str));
            online.run(&push.collect::<Vec<_>>()).await?;
        }
        Ok(())
    }

    async fn lfs_server(&self, remote: &Remote, trusted: &str) -> (Git, String) {
        let mut git = self.clone.git(&self.lock);
        let file = format!("{trusted}:.lfsconfig");
        for (key, value) in git.config(&["--no-includes", "--blob", &file, "--list"]).await {
            if ["lfs.url", "lfs.pushurl", "lfs.fetchinclude", "lfs.fetchexclude"].contains(&key.as_str()) {
                git = git.setting(&key, value);
            }
        }
        // Git LFS takes no plain path for a remote.
        let url = url::Url::from_file_path(&remote.url).map_or_else(|()| remote.url.clone(), String::from);
        (git.online(remote), url)
    }
}
