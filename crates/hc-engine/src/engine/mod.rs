//! The public face. Each module adds its methods to [`Engine`].

mod attention;
mod changes;
mod dry_run;
mod edits;
mod find;
mod graph;
mod inbox;
mod pause;
mod poll;
mod probe;
mod project;
mod push;
mod rehearsal;
mod run_steps;
mod run_view;
mod start;
mod status;
mod story;
mod sync;
mod takeover;
mod untrusted_write;
mod watch;
mod why;
mod why_queued;

use hc_sync::{Ledger, Queue, Run, Selection, Store};

pub use self::attention::Attention;
pub use self::dry_run::{DryRun, SeenChange};
pub use self::edits::EditCounts;
pub use self::inbox::Delivery;
use self::inbox::Inboxes;
pub use self::probe::Probed;
pub use self::project::{Checked, Project, Upcoming};
pub use self::push::PushSummary;
pub use self::run_steps::{Round, RunStep};
pub use self::start::Target;
pub use self::status::{BudgetStatus, HookStatus, SourceStatus, Status};
pub use self::story::{FailedCheck, Happening, Moment, Story};
pub use self::takeover::{Choice, HandedBack, Takeover};
pub use self::why::{Explanation, Verdict};
use crate::context::{Context, Prune, WorkspaceInfo};
use crate::error::Error;
use crate::observe::RunInfo;
use crate::worker::{Dispatcher, stop_abandoned, work_detached};

/// An open [`Project`]. It reloads the config when its file changes. Clones share everything.
///
/// Any of its futures may be dropped. Commands that have started then go on, and the next worker
/// on this machine takes them up.
#[derive(Clone)]
pub struct Engine {
    context: Context,
    inboxes: Inboxes,
}

impl Engine {
    /// Its store, for what needs no config.
    pub fn store(&self) -> &Store {
        &self.context.store
    }

    /// The runs in its store.
    pub fn queue(&self) -> &Queue {
        &self.context.queue
    }

    /// What those runs have cost.
    pub fn ledger(&self) -> &Ledger {
        &self.context.ledger
    }

    /// What is wrong with the config's file, if the config in force is only the last good one.
    pub async fn config_error(&self) -> Option<Error> {
        self.context.config.current().await;
        self.context.config.error().await
    }

    /// The names of its hooks.
    pub async fn hooks(&self) -> Vec<String> {
        self.context.config.current().await.hooks.iter().map(|hook| hook.name.clone()).collect()
    }

    /// Works the queue for ever. It returns only if it cannot begin, or if the store is removed.
    pub async fn work(&self) -> Error {
        match Dispatcher::new(&self.context).await {
            Ok(mut dispatcher) => Box::pin(dispatcher.work_for_ever()).await,
            Err(error) => error,
        }
    }

    /// Works as the [detached worker](Project::detached_worker): until the queue is empty, and not at
    /// all if this machine has a worker for the same hooks.
    pub async fn work_detached(&self) -> Result<(), Error> {
        work_detached(&self.context).await
    }

    /// Starts a [detached worker](Project::detached_worker) if runs are queued or running and this
    /// machine has no worker. Call it after dropping a future that was working the queue.
    pub async fn hand_over(&self) -> Result<(), Error> {
        self.context.hand_over().await
    }

    /// Cancels runs, and returns them. A queued run ends at once, and a running one when its worker has stopped it.
    pub async fn cancel(&self, selection: &Selection, reason: &str) -> Result<Vec<RunInfo>, Error> {
        if let Some(hook) = &selection.hook {
            self.require_known_hook(hook).await?;
        }
        let runs = self.queue().cancel(selection, reason).await?;
        self.context.queue_changed.notify_one();
        Ok(self.run_infos(runs).await)
    }

    /// Waits until these cancelled runs have stopped, and stops those that no living worker holds.
    pub async fn wait_until_stopped(&self, runs: &[RunInfo]) -> Result<Vec<RunInfo>, Error> {
        let mut runs: Vec<Run> = runs.iter().map(|run| Run::clone(run)).collect();
        stop_abandoned(&self.context, &mut runs).await?;
        self.context.hand_over_cancelled(&runs).await?;
        Ok(self.run_infos(runs).await)
    }

    /// The workspaces on this machine, once those that `prune` means are removed.
    pub async fn workspaces(&self, prune: Prune) -> Result<Vec<WorkspaceInfo>, Error> {
        self.context.workspaces(&*self.context.config.current().await, prune).await
    }

    async fn run_infos(&self, runs: Vec<Run>) -> Vec<RunInfo> {
        let config = self.context.config.current().await;
        runs.into_iter().map(|run| self.context.run_info(run, &config)).collect()
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").field("root", &self.context.root).finish_non_exhaustive()
    }
}
