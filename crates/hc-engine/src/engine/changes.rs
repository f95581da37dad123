//! What a ticket's workspace has changed.

use hc_sync::{Run, State, StoredNode};
use hc_workspace::{Difference, Workspace};
use serde::Serialize;

use super::Engine;
use crate::error::{Error, Result};
use crate::plan::ticket_of;

/// What a workspace has changed. It serializes as `changes --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Changes {
    /// The workspace's branch.
    pub branch: String,
    /// The branch that its work began from.
    pub base: String,
    /// The files, and their diff.
    #[serde(flatten)]
    pub difference: Difference,
}

impl Engine {
    /// All that the workspace of this node's ticket has changed of its base, pushed or not.
    pub async fn changes_of_ticket(&self, node: &StoredNode) -> Result<Changes> {
        let config = self.context.config.current().await;
        let ticket = ticket_of(Some(node), self.store(), &config).await?.map_or(node.node_ref, |it| it.node_ref);
        let found = self.context.workspaces_of(Some(ticket), &config).await?.into_iter().next();
        let (path, limits) =
            found.ok_or_else(|| Error::usage(format!("{} has no workspace on this machine", node.node.id)))?;
        let workspace = Workspace::at(&path).await.map_err(Error::system)?;
        let (branch, base) = (workspace.branch().to_owned(), workspace.base().to_owned());
        Ok(Changes { branch, base, difference: workspace.difference(limits).await.map_err(Error::system)? })
    }

    /// What this run's commands have changed in its workspace.
    pub async fn changes_of_run(&self, run: &Run) -> Result<Changes> {
        let config = self.context.config.current().await;
        let name = self.context.files(run).lasting_name();
        for (path, limits) in self.context.workspaces_of(run.ticket, &config).await? {
            let workspace = Workspace::at(&path).await.map_err(Error::system)?;
            let (branch, base) = (workspace.branch().to_owned(), workspace.base().to_owned());
            let difference = workspace.difference_of(&name, run.state == State::Running, limits).await;
            if let Some(difference) = difference.map_err(Error::system)? {
                return Ok(Changes { branch, base, difference });
            }
        }
        Err(Error::usage(format!("run {} has worked in no workspace that is on this machine", run.id)))
    }
}
