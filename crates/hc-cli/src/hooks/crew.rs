//! The runs that one worker holds, and the two jobs that need no more than that: running
//! foreground runs, and stopping abandoned ones.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use hc_exec::DedupMap;
use hc_sync::{Lane, Run, RunId, Store, Worker};
use tokio::time::sleep;

use super::Engine;
use super::supervisor::Supervisor;
use crate::config::{Config, Hook};
use crate::project::Project;

/// How soon another process's cancellation, or a run that falls due, is noticed.
pub(super) const BUSY_ROUND: Duration = Duration::from_millis(100);

/// Each run has a task that sees it through.
pub(super) struct Crew {
    project: Project,
    store: Store,
    pub(super) worker: Arc<Worker>,
    tasks: DedupMap<RunId, Result<Option<Run>>>,
    is_foreground: bool,
}

impl Crew {
    pub(super) fn new(project: &Project, store: &Store, worker: Worker, is_foreground: bool) -> Self {
        Self {
            project: project.clone(),
            store: store.clone(),
            worker: Arc::new(worker),
            tasks: DedupMap::new(),
            is_foreground,
        }
    }

    pub(super) fn take(&mut self, run: Run, config: &Arc<Config>) {
        let id = run.id;
        let must_stop = run.stop.is_some();
        let project = self.project.clone();
        let store = self.store.clone();
        let worker = self.worker.clone();
        let supervisor =
            Supervisor { project, store, worker, config: config.clone(), run, is_foreground: self.is_foreground };
        self.tasks.spawn(id, |stop| supervisor.see_through(stop));
        if must_stop {
            self.tasks.stop(&id);
        }
    }

    pub(super) async fn take_held(&mut self, config: &Arc<Config>) -> Result<()> {
        self.worker.held().await?.into_iter().for_each(|run| self.take(run, config));
        Ok(())
    }

    pub(super) fn under_way(&self) -> usize {
        self.tasks.keys().count()
    }

    /// Drops the tasks that have ended. The next round takes up any run that is still held.
    pub(super) fn forget_ended(&mut self) {
        while self.tasks.next().now_or_never().flatten().is_some() {}
    }

    /// Waits up to `pause` for a task to end.
    pub(super) async fn next(&mut self, pause: Duration) -> Result<Option<Run>> {
        tokio::select! {
            Some((_, ended)) = self.tasks.next() => ended,
            () = sleep(pause) => Ok(None),
        }
    }
}

/// Runs what is reserved for `worker`, one at a time, and returns each run as it ended.
pub(crate) async fn run_reserved(engine: &Engine, worker: Worker) -> Result<Vec<Run>> {
    let mut crew = Crew::new(&engine.project, &engine.store, worker, true);
    let mut ended = Vec::new();
    loop {
        let config = engine.config.current().await;
        crew.take_held(&config).await?;
        if crew.tasks.is_empty() {
            let reserved = crew.worker.reserved().await?;
            // Those of a hook that was paused or removed meanwhile are left to the other workers.
            let hooks: Vec<&Hook> =
                reserved.iter().filter_map(|run| config.hook(&run.hook)).filter(|hook| !hook.policy.paused).collect();
            if hooks.is_empty() {
                return Ok(ended);
            }
            for hook in hooks {
                let mut lane = lane(hook, &config);
                lane.reserved = true;
                if let Some(run) = crew.worker.claim(&lane).await? {
                    crew.take(run, &config);
                    break;
                }
            }
        }
        ended.extend(crew.next(BUSY_ROUND).await?.filter(|run| !run.is_active()));
    }
}

/// Stops the cancelled runs that no living worker holds, and waits until all of `runs` have ended.
pub(crate) async fn stop_abandoned(
    project: &Project,
    store: &Store,
    config: &Arc<Config>,
    runs: &mut [Run],
) -> Result<()> {
    let mut crew = Crew::new(project, store, store.worker().await?, false);
    for run in runs {
        // A command that had ended by itself may have a follow-up, which is not waited for.
        while run.is_active() && run.stop.is_some() {
            crew.worker.adopt(true).await?;
            crew.take_held(config).await?;
            crew.next(BUSY_ROUND / 4).await?;
            match store.run(run.id).await? {
                Some(now) => *run = now,
                None => break,
            }
        }
    }
    Ok(())
}

pub(super) fn lane(hook: &Hook, config: &Config) -> Lane {
    let peers =
        || config.hooks.iter().filter(|peer| hook.policy.group.is_some() && peer.policy.group == hook.policy.group);
    let mut lane = Lane::new(&hook.name);
    lane.concurrency = Some(hook.policy.concurrency);
    lane.total_concurrency = config.concurrency;
    lane.excludes = peers().map(|peer| peer.name.clone()).collect();
    // A paused hook's run steps aside, or it would hold up its group for as long as the pause lasts.
    lane.follows = peers().filter(|peer| !peer.policy.paused).map(|peer| peer.name.clone()).collect();
    lane
}
