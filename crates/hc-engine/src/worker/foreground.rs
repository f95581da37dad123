//! What a one-shot call does about the runs that it queues or cancels.

use std::sync::Arc;

use hc_sync::{Run, State, Worker};

use super::Dispatcher;
use super::tasks::{BUSY_POLL_INTERVAL, RunTasks};
use crate::config::Hook;
use crate::context::Context;
use crate::error::Result;

/// Which runs a call waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wait {
    /// None. Every run is a background run, for a worker that is there already.
    No,
    /// Those of hooks with `background: false`. The rest are [handed over](crate::Engine::hand_over).
    ForForeground,
    /// All that will start by themselves: of every hook after a sync, and of the one hook after a start.
    UntilDone,
}

/// Does `queue`, then the runs that it has reserved for `worker`, and then waits as asked for the
/// runs of `hook`, or of all. Returns the result of `queue`, and the reserved runs as they ended.
pub(crate) async fn queue_and_wait<T>(
    context: &Context,
    worker: Arc<Worker>,
    queue: impl Future<Output = Result<T>>,
    wait: Wait,
    hook: Option<&str>,
) -> Result<(T, Vec<Run>)> {
    let foreground = Box::pin(async {
        let queued = queue.await?;
        // A foreground run may have to wait for background runs, which then need their worker.
        context.queue_changed.notify_one();
        Ok((queued, run_reserved(context, worker).await?))
    });
    let done = match wait {
        Wait::No => return foreground.await,
        Wait::ForForeground => tokio::select! {
            done = foreground => done,
            error = context.hand_over_as_queued() => Err(error),
        },
        Wait::UntilDone => Box::pin(work_until_done(context, foreground, hook)).await,
    };
    let handed_over = context.hand_over().await;
    done.and_then(|done| handed_over.map(|()| done))
}

async fn work_until_done<T>(
    context: &Context,
    other: impl Future<Output = Result<T>>,
    hook: Option<&str>,
) -> Result<T> {
    let mut dispatcher = Dispatcher::new(context).await?;
    let done = dispatcher.work_until(other).await?;
    dispatcher.work_until_idle(hook).await.map(|()| done)
}

/// Runs what is reserved for `worker`, one at a time, and returns each run as it ended.
pub(crate) async fn run_reserved(context: &Context, worker: Arc<Worker>) -> Result<Vec<Run>> {
    let mut tasks = RunTasks::new(context, worker, true);
    let mut ended = Vec::new();
    loop {
        let config = context.config.current().await;
        tasks.supervise_held(&config).await?;
        if tasks.count() == 0 {
            let mut reserved = tasks.worker.reserved().await?;
            if reserved.is_empty() {
                return Ok(ended);
            }
            // The runs of a hook that was removed, or that has long to wait, are left to the other workers.
            let queued = context.queue.queued_hooks().await?;
            let stopped = context.stopped_hooks(&queued, &config, context.store.now()).await?;
            reserved.retain(|run| !stopped.paused.contains(&run.hook.as_str()));
            reserved.retain(|run| !stopped.hindered.contains(&run.hook.as_str()) || run.bypasses_budget());
            let hooks: Vec<&Hook> = reserved.iter().filter_map(|run| config.hook(&run.hook)).collect();
            if hooks.is_empty() {
                return Ok(ended);
            }
            for hook in hooks {
                let mut lane = config.lane(hook);
                lane.reserved = true;
                if let Some(run) = tasks.worker.claim(&lane).await? {
                    tasks.supervise(run, &config);
                    break;
                }
            }
        }
        ended.extend(tasks.next_ended(BUSY_POLL_INTERVAL).await?.filter(|run| !run.is_active()));
    }
}

/// Waits until a cancelled run has stopped, and stops it if no living worker holds it.
pub(crate) async fn stop_abandoned(context: &Context, runs: &mut [Run]) -> Result<()> {
    let config = context.config.current().await;
    let mut tasks = RunTasks::new(context, Arc::new(context.queue.worker().await?), false);
    for run in runs {
        // A follow-up that has yet to begin is not waited for, and neither is a run that is queued for one.
        while run.is_active() && run.stop.is_some() && !matches!(run.state, State::Queued { .. }) {
            tasks.worker.adopt(true).await?;
            tasks.supervise_held(&config).await?;
            tasks.next_ended(BUSY_POLL_INTERVAL / 4).await?;
            match context.queue.run(run.id).await? {
                Some(now) => *run = now,
                None => break,
            }
        }
        // While its task lives, this process counts as a worker, and none would be started for what is left to do.
        while tasks.supervises(run.id) {
            tasks.next_ended(BUSY_POLL_INTERVAL).await?;
        }
    }
    Ok(())
}
