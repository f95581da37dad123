//! What a ticket's workspace has changed.

use hc_sync::{Run, State, StoredNode};
use hc_workspace::Workspace;

use super::Engine;
use crate::changes::Changes;
use crate::error::{Error, Result};
use crate::plan::ticket_of;

impl Engine {
    /// All that the workspace of this node's ticket has changed of its base, pushed or not.
    pub async fn changes_of_ticket(&self, node: &StoredNode) -> Result<Changes> {
        let config = self.context.config.current().await;
        let ticket = ticket_of(Some(node), self.store(), &config).await?.map_or(node.node_ref, |it| it.node_ref);
        let found = self.context.workspaces_of(Some(ticket), &config).await?.into_iter().next();
        let (path, limits) =
            found.ok_or_else(|| Error::usage(format!("{} has no workspace on this machine", node.node.id)))?;
        let workspace = Workspace::at(&path).await.map_err(Error::system)?;
        let mut changes = Changes::new(&workspace, Default::default());
        changes.difference = workspace.difference(limits).await.map_err(Error::system)?;
        Ok(changes)
    }

    /// What this run's commands have changed in its workspace. If that is not on this machine, it may be abridged.
    pub async fn changes_of_run(&self, run: &Run) -> Result<Changes> {
        let changes = match self.changes_in_workspace(run).await? {
            None => self.kept_changes(run).await?,
            found => found,
        };
        changes
            .ok_or_else(|| Error::usage(format!("run {} has worked in no workspace that is on this machine", run.id)))
    }

    /// As [`changes_of_run`](Self::changes_of_run), cut to what a page can show, and with secrets masked.
    pub async fn abridged_changes(&self, run: &Run) -> Result<Option<Changes>> {
        let kept = self.kept_changes(run).await?;
        if run.attempt == 0 || (kept.is_some() && run.state != State::Running) {
            return Ok(kept);
        }
        let config = self.context.config.current().await;
        // A working agent may have left it in any state.
        let present = self.changes_in_workspace(run).await.unwrap_or_default();
        Ok(present.map(|changes| changes.abridged(&config.secrets(config.hook(&run.hook)))).or(kept))
    }

    async fn changes_in_workspace(&self, run: &Run) -> Result<Option<Changes>> {
        let config = self.context.config.current().await;
        let name = self.context.files(run).lasting_name();
        for (path, limits) in self.context.workspaces_of(run.ticket, &config).await? {
            let workspace = Workspace::at(&path).await.map_err(Error::system)?;
            let changes = Changes::of_part(workspace, &name, run.state == State::Running, limits).await;
            if let Some(changes) = changes.map_err(Error::system)? {
                return Ok(Some(changes));
            }
        }
        Ok(None)
    }

    async fn kept_changes(&self, run: &Run) -> Result<Option<Changes>> {
        Ok(self.queue().kept_changes(run.id).await?.and_then(|json| serde_json::from_str(&json).ok()))
    }
}
