//! The one clone of a remote, whose objects its workspaces share.
//!
//! | In its folder | Is | An agent |
//! |---|---|---|
//! | `clone.git/objects` | All that was ever fetched, for submodules too. Nothing is dropped from it. | reads it |
//! | `clone.git/repositories/NAME` | A workspace's own refs, config, index and objects. | writes its own |
//! | `NAME` | That workspace's files. | writes its own |
//! | `NAME.scratch` | What the caller keeps with it, such as a home. | writes its own |
//! | `private.git` | The repository that fetches, with the remote's refs and the files of Git LFS. | needs neither |
//! | `NAME.private`, `NAME.json`, `NAME.lock` | This crate's config for a workspace, what it knows of it, and its lock. | |

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::AtPath;
use crate::files::remove_folder;
use crate::flush::flush_file_system;
use crate::git::Git;
use crate::lock::Lock;
use crate::spec::{readable_name, short_digest};
use crate::{Error, Remote, Spec};

pub(crate) const TRACKING_REFS: &str = "refs/remotes/origin/";

/// The remote as a fetch has found it.
#[derive(Debug, Default)]
pub(crate) struct Fetched {
    /// The object of each branch's [`tracking_ref`], of each tag, and of the workspace's [`Spec::upstream`].
    pub(crate) refs: BTreeMap<String, String>,
    pub(crate) default_branch: Option<String>,
}

impl Fetched {
    pub(crate) fn commit_of(&self, branch: &str) -> Option<&String> {
        self.refs.get(&tracking_ref(branch))
    }

    pub(crate) fn branches(&self) -> impl Iterator<Item = &str> {
        self.refs.keys().filter_map(|name| name.strip_prefix(TRACKING_REFS))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct SharedClone {
    pub(crate) folder: PathBuf,
}

impl SharedClone {
    /// The folder's name ends in a digest of the remote's identity, so a renamed repository keeps its folder.
    pub(crate) fn find_or_create(root: &Path, remote: &Remote) -> Result<Self, Error> {
        fs::create_dir_all(root).at(root)?;
        let root = root.canonicalize().at(root)?;
        let suffix = format!("-{}", short_digest(&remote.identity));
        let mut existing = fs::read_dir(&root).at(&root)?.flatten().map(|entry| entry.path());
        let name =
            remote.url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next().unwrap_or_default();
        let new = || root.join(readable_name(name) + &suffix);
        let folder = existing.find(|folder| folder.to_string_lossy().ends_with(&suffix)).unwrap_or_else(new);
        fs::create_dir_all(&folder).at(&folder)?;
        Ok(Self { folder })
    }

    pub(crate) fn shared(&self) -> PathBuf {
        self.folder.join("clone.git")
    }

    pub(crate) fn objects(&self) -> PathBuf {
        self.shared().join("objects")
    }

    pub(crate) fn private(&self) -> PathBuf {
        self.folder.join("private.git")
    }

    pub(crate) fn exists(&self) -> bool {
        self.private().join("HEAD").metadata().is_ok_and(|head| head.len() > 0) && self.objects().is_dir()
    }

    pub(crate) async fn lock(&self) -> Result<Lock, Error> {
        Lock::take(&self.folder.join("clone.git.lock")).await
    }

    /// A call that writes refs needs the clone's own [`lock`](Self::lock). For any other, the workspace's will do.
    pub(crate) fn git(&self, lock: &Lock) -> Git {
        Git::new(lock, &self.folder, &self.private())
    }

    /// Clones or fetches.
    pub(crate) async fn fetch(&self, spec: &Spec) -> Result<Fetched, Error> {
        let lock = self.lock().await?;
        if !self.exists() {
            self.initialise(&lock).await?;
        }
        self.remove_stale_locks();
        let mut refspecs = vec![format!("+refs/heads/*:{TRACKING_REFS}*")];
        refspecs.extend(spec.read_only_ref.iter().map(|name| format!("+{name}:{}", spec.upstream())));
        let mut fetch = vec!["fetch", "--quiet", "--prune", "--no-write-fetch-head", "--", &spec.remote.url];
        fetch.extend(refspecs.iter().map(String::as_str));
        let ask_for_head = ["ls-remote", "--symref", "--", &spec.remote.url, "HEAD"];

        let online = self.git(&lock).online(&spec.remote);
        let head = async { if spec.base.is_none() { online.run(&ask_for_head).await } else { Ok(String::new()) } };
        let (fetched, head) = tokio::join!(online.run(&fetch), head);
        let head = fetched.and(head)?;
        let default_branch = head.strip_prefix("ref: refs/heads/").and_then(|rest| rest.split('\t').next());
        let refs = self.refs(&lock, &[TRACKING_REFS, "refs/tags/", &spec.upstream()]).await?;
        Ok(Fetched { refs, default_branch: default_branch.map(str::to_owned) })
    }

    /// Whether the commit of a submodule is at that submodule's remote. If so, it is among the shared objects afterwards.
    pub(crate) async fn fetch_commit(&self, remote: &Remote, commit: &str) -> Result<bool, Error> {
        let lock = self.lock().await?;
        let git = self.git(&lock);
        let is_here = async || git.test(&["cat-file", "-e", commit]).await;
        if is_here().await? {
            return Ok(true);
        }
        let online = git.clone().online(remote);
        let fetch = ["fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--", &remote.url];
        let branches = format!("+refs/heads/*:refs/hardcopy/submodules/{}/*", short_digest(&remote.url));
        online.run(&[&fetch[..], &[&branches]].concat()).await?;
        // It may be on no branch, and a server need not give it then.
        Ok(is_here().await? || online.run(&[&fetch[..], &[commit]].concat()).await.is_ok())
    }

    /// The object of each ref that begins with one of these.
    pub(crate) async fn refs(&self, lock: &Lock, prefixes: &[&str]) -> Result<BTreeMap<String, String>, Error> {
        let listing =
            self.git(lock).run(&[&["for-each-ref", "--format=%(refname) %(objectname)"], prefixes].concat()).await?;
        let refs = listing.lines().filter_map(|line| line.split_once(' '));
        Ok(refs.map(|(name, object)| (name.to_owned(), object.to_owned())).collect())
    }

    /// It is made under another name, so a crash leaves no half of it.
    async fn initialise(&self, lock: &Lock) -> Result<(), Error> {
        let draft = self.folder.join("private.git.new");
        remove_folder(&draft).await?;
        let git = Git::new(lock, &self.folder, &draft).env("GIT_DEFAULT_REF_FORMAT", "files");
        git.env("GIT_DEFAULT_HASH", "sha1").run(&["init", "--quiet", "--bare", "--template="]).await?;
        fs::create_dir_all(self.objects().join("pack")).at(&self.objects())?;
        remove_folder(&draft.join("objects")).await?;
        std::os::unix::fs::symlink("../clone.git/objects", draft.join("objects")).at(&draft)?;
        flush_file_system(&draft).await?;
        remove_folder(&self.private()).await?;
        fs::rename(&draft, self.private()).at(&draft)
    }

    /// Only a fetch writes these refs, and this process has the lock that every fetch holds.
    fn remove_stale_locks(&self) {
        for entry in walkdir::WalkDir::new(self.private().join("refs")).into_iter().flatten() {
            if entry.path().extension().is_some_and(|extension| extension == "lock") {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

pub(crate) fn tracking_ref(branch: &str) -> String {
    format!("{TRACKING_REFS}{branch}")
}

impl Spec {
    /// Where a fetch puts the remote's side of the workspace's branch.
    pub(crate) fn upstream(&self) -> String {
        match &self.read_only_ref {
            Some(name) => format!("refs/hardcopy/followed/{}", crate::safe_name(name)),
            None => tracking_ref(&self.branch),
        }
    }
}
