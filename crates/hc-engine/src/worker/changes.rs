//! Keeps what a run has changed in the store, for the page, for other machines, and for when its workspace is gone.

use std::convert::Infallible;
use std::time::Duration;

use hc_workspace::{Limits, Workspace};

use super::step_error::StepError;
use super::supervisor::Supervisor;
use crate::changes::Changes;
use crate::config::Steps;

/// Each time, git looks at all of the workspace's files.
const SHARING_INTERVAL: Duration = Duration::from_secs(15);

impl Supervisor {
    /// That this fails is no reason to fail a run.
    pub(super) async fn keep_changes(&self, workspace: Workspace, is_under_way: bool, limits: Limits) {
        let keep = async {
            let name = self.context.files(&self.run).lasting_name();
            if let Some(changes) = Changes::of_part(workspace, &name, is_under_way, limits).await? {
                let json = serde_json::json!(changes.abridged(&self.config.secrets(self.hook()))).to_string();
                self.context.queue.keep_changes(self.run.id, &json).await?;
            }
            Ok::<(), StepError>(())
        };
        if keep.await.is_err() {
            tracing::debug!("cannot keep what the run has changed");
        }
    }

    /// For as long as an agent works, lets other machines see how far it has come.
    pub(super) async fn share_changes(&self, steps: Option<&Steps>) -> Infallible {
        let is_work = |steps: &&Steps| self.step() > 0 && steps.verify_at(self.step()).is_none();
        let is_wanted = self.context.store.is_shared() && self.run.outcome().is_none();
        let Some(settings) = steps.filter(is_work).and_then(|it| it.workspace.as_deref()).filter(|_| is_wanted) else {
            return std::future::pending().await;
        };
        loop {
            tokio::time::sleep(SHARING_INTERVAL).await;
            let places = self.context.workspaces_of(self.run.ticket, &self.config).await.unwrap_or_default();
            for (path, _) in places {
                if let Ok(workspace) = Workspace::at(&path).await {
                    Box::pin(self.keep_changes(workspace, true, settings.limits)).await;
                }
            }
        }
    }
}
