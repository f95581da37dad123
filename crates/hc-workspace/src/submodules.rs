//! Checking out submodules.
//!
//! Only those that the base declares are fetched. An agent that could name another would have the token fetch it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Component, Path};

use crate::files::{has_files, remove_folder};
use crate::flush::flush_file_system;
use crate::repository::Repository;
use crate::{Error, ErrorKind, Remote, Spec, Workspace};

/// An entry of `.gitmodules`.
#[derive(Clone, Default)]
pub(crate) struct Submodule {
    name: String,
    pub(crate) path: String,
    url: String,
    /// Whether it has `update = none`.
    is_skipped: bool,
}

impl Submodule {
    /// Those that `commit` declares.
    pub(crate) async fn declared_in(repository: &Repository, commit: &str) -> Vec<Self> {
        let file = format!("{commit}:.gitmodules");
        let mut by_name: BTreeMap<String, Self> = BTreeMap::new();
        for (key, value) in repository.bare_git().config(&["--no-includes", "--blob", &file, "--list"]).await {
            let Some((name, key)) = key.strip_prefix("submodule.").and_then(|rest| rest.rsplit_once('.')) else {
                continue;
            };
            let submodule =
                by_name.entry(name.to_owned()).or_insert_with(|| Self { name: name.to_owned(), ..Self::default() });
            match key {
                "path" => submodule.path = value.trim_end_matches('/').to_owned(),
                "url" => submodule.url = value,
                "update" => submodule.is_skipped = value == "none",
                _ => {}
            }
        }
        // The name becomes a path.
        let stays_inside = |name: &str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        by_name.into_values().filter(|it| !it.name.is_empty() && !it.url.is_empty() && stays_inside(&it.name)).collect()
    }

    /// The token goes along, and git gets it only if the origin is the same.
    pub(crate) fn remote(&self, parent: &Remote) -> Result<Remote, Error> {
        let url = if self.url.starts_with("../") || self.url.starts_with("./") {
            resolve_relative(&parent.url, &self.url)
        } else {
            over_http(&self.url, &parent.url).unwrap_or_else(|| self.url.clone())
        };
        if is_local(&url) && !is_local(&parent.url) {
            return Err(Error::blocked("its URL is a path on this machine"));
        }
        Ok(Remote { token: parent.token.clone(), ..Remote::new(url) })
    }
}

impl Workspace {
    /// Brings each submodule to the commit that the index has for it. One that cannot be had is left out with a note,
    /// unless it is the workspace's own server that is down.
    pub(crate) async fn update_submodules(&mut self, spec: &Spec) -> Result<(), Error> {
        let mut pending = vec![(self.repository.clone(), spec.remote.clone(), self.base_commit())];
        while let Some((parent, parent_remote, trusted)) = pending.pop() {
            remove_former_submodules(&parent).await?;
            if !parent.files.join(".gitmodules").exists() {
                continue;
            }
            let declared = Submodule::declared_in(&parent, &trusted).await;
            for (path, commit) in parent.gitlinks().await? {
                let Some(submodule) = declared.iter().find(|it| *it.path == path && !it.is_skipped) else { continue };
                let is_agents =
                    parent.files == self.repository.files && self.has_agent_moved(&submodule.path, &commit).await;
                match self.update_submodule(&parent, &parent_remote, submodule, &commit, is_agents).await {
                    Ok(updated) => pending.extend(updated.map(|(nested, remote)| (nested, remote, commit))),
                    Err(error)
                        if error.kind() == ErrorKind::Unreachable && is_beside(submodule, &parent_remote, spec) =>
                    {
                        return Err(error);
                    }
                    Err(error) => {
                        self.notes.push(format!("cannot check out the submodule {}: {error}", submodule.path))
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether the index has the submodule at a `commit` that came from neither the base nor the pushed branch.
    async fn has_agent_moved(&self, path: &str, commit: &str) -> bool {
        let fork_point = self.fork_point("HEAD").await.ok();
        let places = fork_point.iter().chain(&self.state.published).map(|pushed| format!("{pushed}:{path}"));
        for place in places {
            if self.git().run(&["rev-parse", "--quiet", "--verify", &place]).await.is_ok_and(|found| found == commit) {
                return false;
            }
        }
        true
    }

    /// Returns it, unless the agent has put something else there or has moved it. A commit that `is_agents`
    /// is checked out only into an empty folder, and is not recorded as this crate's.
    async fn update_submodule(
        &mut self,
        parent: &Repository,
        parent_remote: &Remote,
        submodule: &Submodule,
        commit: &str,
        is_agents: bool,
    ) -> Result<Option<(Repository, Remote)>, Error> {
        let path = OsStr::new(&submodule.path);
        let remote = submodule.remote(parent_remote)?;
        let is_half_made = parent.checked_out_at(path).is_some_and(|commit| commit.is_empty());
        let present = parent.open_nested(path).await?.filter(|_| !is_half_made);
        if is_agents && present.is_some() {
            return Ok(None);
        }
        if let Some(nested) = &present
            && nested.head().await? == commit
        {
            return nested.record_checkout(commit).map(|()| present.map(|nested| (nested, remote)));
        }
        let is_ours_to_change = match &present {
            Some(_) => parent.is_unmoved(path).await,
            None => parent.has_folder_at(path) && (is_half_made || !has_files(&parent.files.join(path))),
        };
        if !is_ours_to_change {
            return Ok(None);
        }
        if !parent.clone.fetch_commit(&remote, commit).await? {
            return Err(Error::blocked(format!("its remote has no commit {commit}")));
        }
        let nested = match present {
            Some(nested) => {
                self.notes.extend(nested.download_lfs(&remote, commit, commit).await?);
                nested.git().run(&["checkout", "--quiet", "--detach", commit, "--"]).await?;
                nested
            }
            None => self.create_submodule(parent, submodule, &remote, commit).await?,
        };
        nested.record_checkout(if is_agents { "by the agent" } else { commit }).map(|()| Some((nested, remote)))
    }

    /// It is laid out as `git submodule update --init` would, so a `setup` that runs that has nothing to do.
    async fn create_submodule(
        &mut self,
        parent: &Repository,
        submodule: &Submodule,
        remote: &Remote,
        commit: &str,
    ) -> Result<Repository, Error> {
        let nested = parent.nested(submodule.path.as_ref(), parent.git_folder.join("modules").join(&submodule.name));
        nested.record_checkout("")?;
        nested.initialise(commit)?;
        nested.secure().await?;
        self.configure(&nested, remote)?;
        self.notes.extend(nested.download_lfs(remote, commit, commit).await?);
        nested.git().run(&["read-tree", "--reset", "-u", "HEAD"]).await?;
        nested.link();
        let register = ["config", "--", &format!("submodule.{}.url", submodule.name), &remote.url];
        parent.git().env("GIT_CONFIG", parent.git_folder.join("config")).run(&register).await?;
        flush_file_system(&nested.files).await.map(|()| nested)
    }
}

/// Git leaves the files of a submodule that a merge has removed, and they would look like the agent's.
async fn remove_former_submodules(parent: &Repository) -> Result<(), Error> {
    if !parent.private.join("modules").exists() {
        return Ok(());
    }
    for path in parent.scan().await?.nested {
        if parent.is_unmoved(&path).await
            && let Some(nested) = parent.open_nested(&path).await?
            && nested.own_work().await?.is_none()
        {
            remove_folder(&nested.files).await?;
        }
    }
    Ok(())
}

/// Whether the submodule is on the same server as the workspace's repository.
fn is_beside(submodule: &Submodule, parent: &Remote, spec: &Spec) -> bool {
    let origin = |url: &str| url::Url::parse(url).ok().map(|url| url.origin());
    submodule.remote(parent).is_ok_and(|remote| origin(&remote.url) == origin(&spec.remote.url))
}

/// As git does, this takes the parent's URL for a folder.
fn resolve_relative(parent: &str, mut relative: &str) -> String {
    let mut base = parent.trim_end_matches('/');
    let mut separator = "/";
    loop {
        if let Some(rest) = relative.strip_prefix("./") {
            relative = rest;
        } else if let Some((rest, end)) = relative.strip_prefix("../").zip(base.rfind(['/', ':'])) {
            (relative, separator, base) = (rest, &base[end..=end], &base[..end]);
        } else {
            return format!("{base}{separator}{relative}");
        }
    }
}

/// An SSH URL on the parent's host, as one that the token is good for.
fn over_http(url: &str, parent: &str) -> Option<String> {
    let parent = url::Url::parse(parent).ok().filter(|parent| parent.scheme().starts_with("http"))?;
    let (login, path) = match url.strip_prefix("ssh://") {
        Some(rest) => rest.split_once('/')?,
        None => url.split_once(':').filter(|_| !url.contains("://"))?,
    };
    let host = login.rsplit('@').next()?.split(':').next()?;
    // A forge may be served below a path, which an SSH URL lacks.
    let sibling = || resolve_relative(parent.as_str(), &format!("../../{}", path.trim_start_matches('/')));
    parent.host_str()?.eq_ignore_ascii_case(host).then(sibling)
}

/// As git does, this takes anything with a colon before its first slash for a URL.
fn is_local(url: &str) -> bool {
    url.starts_with("file:") || !url.split('/').next().is_some_and(|start| start.contains(':'))
}
