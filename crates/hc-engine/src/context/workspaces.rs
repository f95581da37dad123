//! The workspaces on this machine, and when each may go.

use std::path::PathBuf;
use std::time::Duration;

use hc_sync::{NodeRef, RunFilter, StoredNode};
use hc_workspace::{Limits, Workspace};
use serde::{Deserialize, Serialize};

use super::Context;
use super::views::on_own_thread;
use crate::config::{Config, WorkspaceSettings};
use crate::error::{Error, Result};

/// What is kept with a workspace, so that it can be traced to its ticket.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct WorkspaceOwner {
    /// The hook that last used it.
    pub(crate) hook: String,
    /// The ticket's id at that time.
    pub(crate) ticket: Option<String>,
    /// The ticket's lasting keys.
    pub(crate) keys: Option<(String, String)>,
}

/// A workspace on this machine. It serializes as `workspaces --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WorkspaceInfo {
    /// The id of its ticket.
    pub ticket: Option<String>,
    /// Its folder.
    pub path: PathBuf,
    /// Its branch.
    pub branch: String,
    /// Whether it could be removed, and if not, why.
    pub state: WorkspaceState,
    /// If it is [unpushed](WorkspaceState::Unpushed), what was found first.
    pub unpushed: Option<String>,
    /// The size of its files, in bytes.
    pub size: u64,
}

/// The first of these that is true of a workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WorkspaceState {
    /// A run on its ticket waits or is under way.
    InUse,
    /// It has files or commits that were never pushed.
    Unpushed,
    /// Its ticket is closed or gone.
    Closed,
    /// Its ticket is open.
    Open,
    /// It has just been removed.
    Removed,
}

/// Which workspaces to remove. One that is in use or has unpushed work always stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Prune {
    /// None.
    Nothing,
    /// Those whose ticket is closed or gone.
    Closed,
    /// Those of open tickets too.
    All,
}

struct Found {
    path: PathBuf,
    owner: WorkspaceOwner,
    ticket: Option<StoredNode>,
}

impl Found {
    fn settings<'a>(&self, config: &'a Config) -> &'a WorkspaceSettings {
        config.hook(&self.owner.hook).and_then(|hook| hook.steps.workspace.as_deref()).unwrap_or(&config.workspace)
    }
}

impl Context {
    /// Each workspace as it is once those that `prune` means are removed.
    pub(crate) async fn workspaces(&self, config: &Config, prune: Prune) -> Result<Vec<WorkspaceInfo>> {
        let mut workspaces = Vec::new();
        for found in self.find_workspaces(config).await? {
            let is_closed = self.closed_for(&found, config).is_some();
            let should_remove = prune == Prune::All || (prune == Prune::Closed && is_closed);
            workspaces.push(self.inspect(found, is_closed, should_remove, true).await?);
        }
        if prune != Prune::Nothing {
            tidy_clones(config).await?;
        }
        Ok(workspaces)
    }

    /// Removes those whose ticket has been closed for as long as `keep` says, and packs the clones.
    pub(super) async fn remove_expired_workspaces(&self, config: &Config) -> Result<()> {
        for found in self.find_workspaces(config).await? {
            let keep = found.settings(config).keep;
            if self.closed_for(&found, config).is_some_and(|time| time >= keep) && !self.is_in_use(&found).await? {
                self.inspect(found, true, true, false).await?;
            }
        }
        tidy_clones(config).await
    }

    /// The path and the limits of each workspace of this ticket, or of no ticket.
    pub(crate) async fn workspaces_of(
        &self,
        ticket: Option<NodeRef>,
        config: &Config,
    ) -> Result<Vec<(PathBuf, Limits)>> {
        let mut all = self.find_workspaces(config).await?;
        all.retain(|found| found.ticket.as_ref().map(|stored| stored.node_ref) == ticket);
        Ok(all.into_iter().map(|found| (found.path.clone(), found.settings(config).limits)).collect())
    }

    async fn find_workspaces(&self, config: &Config) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for (path, owner) in config.workspace_roots().into_iter().flat_map(|root| Workspace::list(root)) {
            let owner: WorkspaceOwner = serde_json::from_value(owner).unwrap_or_default();
            // A root may be shared with other files, which are none of hardcopy's business.
            if owner.hook.is_empty() {
                continue;
            }
            let ticket = match &owner.keys {
                Some((scope, key)) => self.store.node_with_keys(scope, key).await?,
                None => None,
            };
            found.push(Found { path, owner, ticket });
        }
        Ok(found)
    }

    /// For how long its ticket has been closed or gone, and has not changed. The store may have forgotten a
    /// deleted ticket, but may also be another project's, so a ticket that it does not know counts as open.
    fn closed_for(&self, found: &Found, config: &Config) -> Option<Duration> {
        let ticket = found.ticket.as_ref()?;
        let is_closed = config.provider_of(&ticket.node).is_some_and(|provider| provider.is_closed(&ticket.node));
        let since = ticket.deleted_at.or(ticket.changed_at);
        let time = since.map_or(Duration::MAX, |since| self.store.now().duration_since(since).unsigned_abs());
        (is_closed || ticket.deleted_at.is_some()).then_some(time)
    }

    async fn is_in_use(&self, found: &Found) -> Result<bool> {
        if let Some(ticket) = &found.ticket {
            let has_runs = !self.queue.active_runs_on(ticket.node_ref).await?.is_empty();
            return Ok(has_runs || self.queue.is_taken_over(ticket.node_ref).await?);
        }
        let mut latest = RunFilter::default();
        latest.hook = Some(found.owner.hook.clone());
        latest.limit = Some(100);
        Ok(self.queue.runs(&latest).await?.iter().any(|run| run.ticket.is_none() && run.is_active()))
    }

    /// Walking and deleting files blocks a thread, which must not be one that supervises runs.
    async fn inspect(
        &self,
        found: Found,
        is_closed: bool,
        should_remove: bool,
        measures: bool,
    ) -> Result<WorkspaceInfo> {
        let context = self.clone();
        on_own_thread(async move {
            // No run can make the workspace ready while it is held here, so one that is not in use stays so.
            let workspace = Workspace::at(&found.path).await.map_err(Error::system)?;
            let is_in_use = context.is_in_use(&found).await?;
            let unpushed = match is_in_use {
                true => None,
                false => workspace
                    .unpushed_work()
                    .await
                    .unwrap_or_else(|error| Some(format!("what git cannot read: {error}"))),
            };
            let state = if is_in_use {
                WorkspaceState::InUse
            } else if unpushed.is_some() {
                WorkspaceState::Unpushed
            } else if is_closed {
                WorkspaceState::Closed
            } else {
                WorkspaceState::Open
            };
            let mut info = WorkspaceInfo {
                ticket: found.ticket.map(|ticket| ticket.node.id).or(found.owner.ticket),
                path: found.path,
                branch: workspace.branch().to_owned(),
                state,
                unpushed,
                size: if measures { workspace.size() } else { 0 },
            };
            let is_removable = matches!(state, WorkspaceState::Closed | WorkspaceState::Open);
            if should_remove && is_removable && workspace.remove().await.map_err(Error::system)? {
                info.state = WorkspaceState::Removed;
            }
            Ok(info)
        })
        .await
    }
}

async fn tidy_clones(config: &Config) -> Result<()> {
    for root in config.workspace_roots() {
        Box::pin(hc_workspace::tidy(root)).await.map_err(Error::system)?;
    }
    Ok(())
}
