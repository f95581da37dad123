//! The one clone of a repository, which its workspaces share.
//!
//! | In its folder | Is |
//! |---|---|
//! | `clone.git` | The repository that the worktrees belong to. Agents read and write its config and hooks. |
//! | `private.git` | The same objects and refs, by symbolic links, with a config of its own. Only this crate uses it. |
//! | `NAME`, `NAME.json`, `NAME.lock` | A worktree, what is known of it, and its lock. |

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::AtPath;
use crate::git::{Git, Lock};
use crate::spec::{readable_name, short_digest};
use crate::{Error, Remote, Spec};

const SHARED_PARTS: [&str; 5] = ["objects", "refs", "packed-refs", "logs", "worktrees"];
/// Where a fetch puts the commit of the remote's default branch.
const DEFAULT_BRANCH_REF: &str = "refs/hardcopy/default";

/// The commit of each ref.
pub(crate) type Refs = HashMap<String, String>;

#[derive(Debug)]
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

    pub(crate) fn private(&self) -> PathBuf {
        self.folder.join("private.git")
    }

    pub(crate) async fn lock(&self) -> Result<Lock, Error> {
        Lock::take(&self.folder.join("clone.git.lock")).await
    }

    pub(crate) fn git<'a>(&self, lock: &'a Lock, remote: Option<&'a Remote>) -> Git<'a> {
        Git { lock, cwd: self.folder.clone(), env: vec![("GIT_DIR", self.private())], remote }
    }

    /// Clones or fetches, and returns the refs and the name of the base branch.
    pub(crate) async fn fetch(&self, spec: &Spec) -> Result<(Refs, String), Error> {
        let lock = self.lock().await?;
        if !has_content(&self.private().join("HEAD")) || !has_content(&self.shared().join("HEAD")) {
            self.initialise(&lock, &spec.remote).await?;
        }
        self.remove_stale_locks();
        self.remove_half_made_worktrees();
        let mut refspecs = vec!["+refs/heads/*:refs/remotes/origin/*".to_owned()];
        if spec.base.is_none() {
            refspecs.push(format!("+HEAD:{DEFAULT_BRANCH_REF}"));
        }
        refspecs.extend(spec.read_only_ref.iter().map(|name| format!("+{name}:{}", spec.upstream())));
        let mut arguments = vec!["fetch", "--quiet", "--prune", "--no-write-fetch-head", "--", &spec.remote.url];
        arguments.extend(refspecs.iter().map(String::as_str));
        let online = self.git(&lock, Some(&spec.remote));
        match online.run(&arguments).await {
            Err(error) if error.to_string().ends_with("remote ref HEAD") => {
                return Err(Error::blocked("the repository is empty or has no default branch; push a first commit"));
            }
            fetched => fetched?,
        };

        let listing = self.git(&lock, None).run(&["show-ref"]).await.unwrap_or_default();
        let refs = listing.lines().filter_map(|line| line.split_once(' '));
        let refs: Refs = refs.map(|(commit, name)| (name.to_owned(), commit.to_owned())).collect();
        let base = match &spec.base {
            Some(base) => base.clone(),
            None => self.default_branch(&online, spec, &refs).await?,
        };
        if !refs.contains_key(&tracking_ref(&base)) {
            return Err(Error::blocked(format!(
                "the repository has no branch `{base}`; push one, or set another `base`"
            )));
        }
        Ok((refs, base))
    }

    /// The name is remembered, and asked for again only when that branch is no longer where the remote's HEAD is.
    async fn default_branch(&self, online: &Git<'_>, spec: &Spec, refs: &Refs) -> Result<String, Error> {
        let memo = self.private().join("default-branch");
        let is_current = |name: &String| refs.get(&tracking_ref(name)) == refs.get(DEFAULT_BRANCH_REF);
        if let Some(name) = fs::read_to_string(&memo).ok().filter(is_current) {
            return Ok(name);
        }
        let listing = online.run(&["ls-remote", "--symref", "--", &spec.remote.url, "HEAD"]).await?;
        let name = listing.strip_prefix("ref: refs/heads/").and_then(|rest| rest.split('\t').next());
        let name = name.ok_or_else(|| Error::blocked("the repository has no default branch; set `base`"))?;
        fs::write(&memo, name).at(&memo).map(|()| name.to_owned())
    }

    /// Each part can be repeated, and `private.git/HEAD` is written last.
    async fn initialise(&self, lock: &Lock, remote: &Remote) -> Result<(), Error> {
        let shared = self.shared();
        let git = Git { lock, cwd: self.folder.clone(), env: vec![("GIT_DIR", shared.clone())], remote: None };
        for leftover in ["HEAD", "HEAD.lock", "config.lock"] {
            let _ = fs::remove_file(shared.join(leftover));
        }
        git.run(&["init", "--quiet", "--bare", "--template="]).await?;
        git.run(&["config", "remote.origin.url", &remote.url]).await?;
        git.run(&["config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"]).await?;
        git.run(&["config", "core.fsync", "all"]).await?;
        if !git.test(&["config", "user.email"]).await? {
            // Without these, neither the agent nor hardcopy could commit.
            git.run(&["config", "user.name", "hardcopy"]).await?;
            git.run(&["config", "user.email", "hardcopy@localhost"]).await?;
        }

        let private = self.private();
        let _ = fs::remove_dir_all(&private);
        for folder in [&private, &shared.join("logs"), &shared.join("worktrees")] {
            fs::create_dir_all(folder).at(folder)?;
        }
        for part in SHARED_PARTS {
            std::os::unix::fs::symlink(Path::new("../clone.git").join(part), private.join(part)).at(&private)?;
        }
        fs::copy(shared.join("config"), private.join("config")).at(&private)?;
        crate::flush(&private).await?;
        fs::write(private.join("HEAD"), "ref: refs/heads/main\n").at(&private)
    }

    /// One that a crash has left with empty files makes git fail for all the others. Each is made under the clone's lock.
    fn remove_half_made_worktrees(&self) {
        for worktree in fs::read_dir(self.shared().join("worktrees")).into_iter().flatten().flatten() {
            if !["commondir", "gitdir", "HEAD"].iter().all(|file| has_content(&worktree.path().join(file))) {
                let _ = fs::remove_dir_all(worktree.path());
            }
        }
    }

    /// Only a fetch writes these refs, and this process has the lock that every fetch holds.
    fn remove_stale_locks(&self) {
        for folder in ["refs/remotes", "refs/hardcopy"] {
            for entry in walkdir::WalkDir::new(self.shared().join(folder)).into_iter().flatten() {
                if entry.path().extension().is_some_and(|extension| extension == "lock") {
                    let _ = fs::remove_file(entry.path());
                }
            }
        }
    }
}

fn has_content(file: &Path) -> bool {
    file.metadata().is_ok_and(|file| file.len() > 0)
}

pub(crate) fn tracking_ref(branch: &str) -> String {
    format!("refs/remotes/origin/{branch}")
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
