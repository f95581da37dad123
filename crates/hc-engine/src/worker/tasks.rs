use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hc_exec::DedupMap;
use hc_sync::{Run, RunId, Worker};
use tracing::Instrument;

use super::supervisor::Supervisor;
use crate::config::Config;
use crate::context::Context;
use crate::error::Result;

/// How soon a busy worker notices another process's cancel, or a run that has fallen due.
pub(super) const BUSY_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The runs that one worker holds, each with the task that supervises it.
pub(super) struct RunTasks {
    context: Context,
    pub(super) worker: Arc<Worker>,
    tasks: DedupMap<RunId, Result<Option<Run>>>,
    is_foreground: bool,
}

impl RunTasks {
    pub(super) fn new(context: &Context, worker: Arc<Worker>, is_foreground: bool) -> Self {
        Self { context: context.clone(), worker, tasks: DedupMap::new(), is_foreground }
    }

    /// Starts a task for the run unless it has one, and passes on a stop that the store has for it.
    pub(super) fn supervise(&mut self, run: Run, config: &Arc<Config>) {
        let id = run.id;
        let must_stop = run.stop.is_some();
        self.tasks.spawn(id, |stop| {
            let span = tracing::debug_span!("run", id = id.0, hook = run.hook, attempt = run.attempt);
            let supervisor = Supervisor {
                context: self.context.clone(),
                worker: self.worker.clone(),
                config: config.clone(),
                former_hook: self.context.former_hook(&run, config),
                run,
                is_foreground: self.is_foreground,
            };
            supervisor.supervise(stop).instrument(span)
        });
        if must_stop {
            self.tasks.stop(&id);
        }
    }

    /// Supervises every run that the store says this worker holds.
    pub(super) async fn supervise_held(&mut self, config: &Arc<Config>) -> Result<()> {
        let now = self.context.store.now();
        for run in self.worker.held().await? {
            // A follow-up that waits gets no task yet, since a task takes a place under `concurrency`.
            let is_waiting = run.stop.is_none() && run.postponed_until().is_some_and(|until| until > now);
            if !is_waiting || self.is_foreground {
                self.supervise(run, config);
            }
        }
        Ok(())
    }

    pub(super) fn supervises(&self, run: RunId) -> bool {
        self.tasks.keys().any(|id| *id == run)
    }

    pub(super) fn count(&self) -> usize {
        self.tasks.keys().count()
    }

    /// Drops the tasks that have ended. A run that is still held gets a new task later.
    pub(super) fn forget_ended(&mut self) {
        while self.try_next_ended().is_some() {}
    }

    /// What a task has given, if one has ended already.
    pub(super) fn try_next_ended(&mut self) -> Option<Result<Option<Run>>> {
        self.tasks.next().now_or_never().flatten().map(|(_, ended)| ended)
    }

    /// Waits up to `timeout` for a task to end, and returns its run.
    pub(super) async fn next_ended(&mut self, timeout: Duration) -> Result<Option<Run>> {
        tokio::select! {
            Some((_, ended)) = self.tasks.next() => ended,
            () = tokio::time::sleep(timeout) => Ok(None),
        }
    }
}
