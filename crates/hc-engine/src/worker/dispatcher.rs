//! Works the queue. Each round makes this process's tasks agree with what the store says that it
//! holds, so a new claim, an adoption after a crash and a cancel all take one path.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use hc_sync::{Lane, LockGuard, Run, RunId, Selection};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::status_comment;
use super::supervisor::HOOK_REMOVED;
use super::tasks::{BUSY_POLL_INTERVAL, RunTasks};
use crate::config::Config;
use crate::context::{Context, HookFilter};
use crate::error::{Error, ErrorKind, Result};
use crate::observe::Event;

const IDLE_POLL_INTERVAL: Duration = Duration::from_secs(1);
const PRUNE_INTERVAL: Duration = Duration::from_secs(60 * 60);
/// Long enough for every other worker to have polled once.
const YIELD_TIME: Duration = BUSY_POLL_INTERVAL.saturating_mul(2);
/// A call that waits for runs also waits for a status comment that is due this soon.
const MAX_WAIT_FOR_STATUS_COMMENT: Duration = Duration::from_secs(2);

/// A worker for background runs. Dropping it leaves their commands running, for another worker to adopt.
pub(crate) struct Dispatcher<'a> {
    context: &'a Context,
    tasks: RunTasks,
    /// The one task that writes status comments, while any is due.
    status_writer: JoinSet<Result<()>>,
    /// While this is held, no other process on this machine starts a detached worker for the same hooks.
    worker_lock: Option<LockGuard>,
    /// Held if it takes every hook, so that other processes can tell.
    all_hooks_lock: Option<LockGuard>,
    /// Under the top-level `concurrency`, it claims nothing before this, so that another worker gets a turn.
    yields_until: Option<Instant>,
    /// For each hook, what `claims` was when its latest run was claimed.
    last_claimed: HashMap<String, u64>,
    claims: u64,
    /// Each hook that its config has ever had.
    known_hooks: HashSet<String>,
    /// The one task that prunes, while it does.
    pruner: JoinSet<Result<()>>,
    pruned_at: Instant,
    /// The last round's error, which is not reported again while it lasts.
    last_error: Option<String>,
}

impl<'a> Dispatcher<'a> {
    pub(crate) async fn new(context: &'a Context) -> Result<Self> {
        Ok(Self {
            context,
            tasks: RunTasks::new(context, Arc::new(context.queue.worker().await?), false),
            status_writer: JoinSet::new(),
            worker_lock: None,
            all_hooks_lock: None,
            yields_until: None,
            last_claimed: HashMap::new(),
            claims: 0,
            known_hooks: HashSet::new(),
            pruner: JoinSet::new(),
            pruned_at: Instant::now(),
            last_error: None,
        })
    }

    /// Returns whether it has the worker lock now.
    pub(super) fn try_lock(&mut self) -> Result<bool> {
        if self.worker_lock.is_none() {
            self.worker_lock = self.context.try_worker_lock()?;
        }
        if self.all_hooks_lock.is_none() && self.context.hook_filter == HookFilter::All {
            self.all_hooks_lock = self.context.try_all_hooks_lock()?;
        }
        Ok(self.worker_lock.is_some())
    }

    pub(super) fn unlock(&mut self) {
        self.worker_lock = None;
    }

    /// Whether any command is supervised. Its timeout is enforced even while the store is down.
    pub(super) fn is_supervising(&mut self) -> bool {
        self.tasks.forget_ended();
        self.tasks.count() > 0
    }

    /// Works until no run of this hook, or of any, is under way or will start by itself.
    pub(super) async fn work_until_idle(&mut self, hook: Option<&str>) -> Result<()> {
        while self.context.has_work(hook, self.context.store.now() + MAX_WAIT_FOR_STATUS_COMMENT).await? {
            self.require_store()?;
            self.round(BUSY_POLL_INTERVAL).await?;
        }
        Ok(())
    }

    /// Returns only if the store is removed.
    pub(crate) async fn work_for_ever(&mut self) -> Error {
        loop {
            if let Err(error) = self.round_despite_errors(IDLE_POLL_INTERVAL).await {
                return error;
            }
        }
    }

    /// Works until `other` is done. It finishes its round then, since a round that is cut short
    /// would forget which hook is next.
    pub(super) async fn work_until<T>(&mut self, other: impl Future<Output = Result<T>>) -> Result<T> {
        let is_done = AtomicBool::new(false);
        let queue_changed = &self.context.queue_changed;
        let other = async {
            let done = other.await;
            is_done.store(true, Relaxed);
            queue_changed.notify_one();
            done
        };
        let work = async {
            while !is_done.load(Relaxed) {
                self.round_despite_errors(IDLE_POLL_INTERVAL).await?;
            }
            Ok(())
        };
        tokio::try_join!(other, work).map(|(done, ())| done)
    }

    /// Returns whether the round succeeded, and fails only if the store is removed. Any other error
    /// may pass, as a full disk does, so it is reported once and the work goes on.
    pub(super) async fn round_despite_errors(&mut self, idle_pause: Duration) -> Result<bool> {
        self.require_store()?;
        let error = self.round(idle_pause).await.err().map(|error| error.to_string());
        if let Some(error) = &error {
            if self.last_error.as_ref() != Some(error) {
                self.context.emit(Event::Error(error));
            }
            sleep(IDLE_POLL_INTERVAL).await;
        }
        self.last_error = error;
        Ok(self.last_error.is_none())
    }

    /// A store that was removed can still be used while it is open, and would start runs that nobody can see.
    fn require_store(&self) -> Result<()> {
        if self.tasks.worker.is_recognised() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Store, "the store was removed, so this worker has stopped"))
    }

    /// Ends with a pause, which is `idle_pause` if this worker has nothing to do.
    async fn round(&mut self, idle_pause: Duration) -> Result<()> {
        let config = self.context.config.current().await;
        self.context.store.set_lease(config.lease);
        self.try_lock()?;
        self.tasks.worker.adopt(false).await?;
        let has_queued_runs = self.is_yielding() || self.claim(&config).await?;
        self.tasks.supervise_held(&config).await?;
        self.write_status_comments(&config).await?;
        self.prune_now_and_then(&config)?;

        let pause = if self.tasks.count() > 0 || !self.status_writer.is_empty() {
            BUSY_POLL_INTERVAL
        } else if has_queued_runs {
            // A pause, a hold or a budget may last for days.
            let is_soon = self.context.has_runs(None, &config, self.context.store.now()).await?;
            if is_soon { BUSY_POLL_INTERVAL } else { IDLE_POLL_INTERVAL }
        } else {
            idle_pause
        };
        let ended = tokio::select! {
            ended = self.tasks.next_ended(pause) => ended?,
            () = self.context.queue_changed.notified() => None,
            () = self.context.store.queue_changed() => None,
        };
        let Some(run) = ended else { return Ok(()) };
        if config.concurrency.is_some() && !self.is_yielding() && self.has_runs_for_other_workers(&config).await? {
            self.yields_until = Some(Instant::now() + YIELD_TIME);
        }
        self.report_end(run, &config);
        // One round serves all that have ended by now.
        while let Some(ended) = self.tasks.try_next_ended() {
            if let Some(run) = ended? {
                self.report_end(run, &config);
            }
        }
        Ok(())
    }

    async fn write_status_comments(&mut self, config: &Arc<Config>) -> Result<()> {
        if let Some(ended) = self.status_writer.try_join_next() {
            ended.map_err(Error::system)??;
        }
        if self.status_writer.is_empty()
            && !self.context.statuses_due(self.context.store.now(), config).await?.is_empty()
        {
            self.status_writer.spawn(status_comment::write_due(self.context.clone(), config.clone()));
        }
        Ok(())
    }

    /// Removing a workspace can wait long for a lock, and no cancel must wait with it.
    fn prune_now_and_then(&mut self, config: &Arc<Config>) -> Result<()> {
        if let Some(ended) = self.pruner.try_join_next() {
            ended.map_err(Error::system)??;
        }
        if self.pruner.is_empty() && self.pruned_at.elapsed() > PRUNE_INTERVAL {
            self.pruned_at = Instant::now();
            let (context, config) = (self.context.clone(), config.clone());
            self.pruner.spawn(async move { Ok(context.prune(&config).await?) });
        }
        Ok(())
    }

    fn is_yielding(&self) -> bool {
        self.yields_until > Some(Instant::now())
    }

    /// Whether a run waits that only another worker would start.
    async fn has_runs_for_other_workers(&self, config: &Config) -> Result<bool> {
        let queued = self.context.queue.queued_hooks().await?;
        let mut hooks = queued.iter().filter_map(|name| config.hook(name)).filter(|hook| !hook.policy.paused);
        Ok(hooks.any(|hook| !hook.policy.background || !self.context.hook_filter.includes(&hook.name)))
    }

    /// Takes one run from each hook in turn, so that a busy hook starves no other. Returns whether
    /// any run may still be waiting.
    async fn claim(&mut self, config: &Arc<Config>) -> Result<bool> {
        let mut lanes = self.lanes_with_queued_runs(config).await?;
        let has_queued_runs = !lanes.is_empty();
        lanes.sort_by_key(|lane| self.last_claimed.get(&lane.hook).copied());
        while !lanes.is_empty() {
            for lane in std::mem::take(&mut lanes) {
                // The store checks this too. But a place that came free in the middle of a round would
                // go to whichever hook was asking, and not to the one whose turn it is.
                if config.concurrency.is_some_and(|cap| self.tasks.count() >= cap as usize) {
                    return Ok(has_queued_runs);
                }
                if let Some(run) = self.tasks.worker.claim(&lane).await? {
                    self.report(run.clone(), config);
                    self.tasks.supervise(run, config);
                    self.claims += 1;
                    self.last_claimed.insert(lane.hook.clone(), self.claims);
                    lanes.push(lane);
                }
            }
        }
        Ok(has_queued_runs)
    }

    /// On the way, this cancels the queued runs of hooks that have left the config, unless they have begun.
    async fn lanes_with_queued_runs(&mut self, config: &Arc<Config>) -> Result<Vec<Lane>> {
        let Context { store, queue, hook_filter, .. } = self.context;
        self.known_hooks.extend(config.hooks.iter().map(|hook| hook.name.clone()));
        let mut lanes = Vec::new();
        for name in queue.queued_hooks().await?.into_iter().filter(|name| hook_filter.includes(name)) {
            match config.hook(&name) {
                Some(hook) if hook.policy.paused => {}
                Some(hook) => lanes.push(config.lane(hook)),
                None => {
                    let unfinished = self.context.unfinished_runs_of(&name, config).await?;
                    let (lane, spared) = unfinished.map(|it| (it.lane, it.runs)).unzip();
                    lanes.extend(lane);
                    // Another machine may have a newer config.
                    if !store.is_shared() || self.known_hooks.contains(&name) {
                        self.cancel_queued(name, spared.unwrap_or_default(), config).await?;
                    }
                }
            }
        }
        Ok(lanes)
    }

    async fn cancel_queued(&self, hook: String, spared: Vec<RunId>, config: &Arc<Config>) -> Result<()> {
        // Another process may know the hook from a config that is newer than this round's.
        if self.context.config.is_outdated(config).await {
            return Ok(());
        }
        let mut selection = Selection::default();
        selection.hook = Some(hook);
        selection.except = spared;
        selection.only_queued = true;
        for run in self.context.queue.cancel(&selection, HOOK_REMOVED).await? {
            self.report(run, config);
        }
        Ok(())
    }

    /// A run with a follow-up is reported once, when the follow-up has ended too.
    fn report_end(&self, run: Run, config: &Config) {
        let is_following_up = run.outcome().is_some() && run.is_active();
        if !is_following_up {
            self.report(run, config);
        }
    }

    fn report(&self, run: Run, config: &Config) {
        self.context.emit(Event::Run(&self.context.run_info(run, config)));
    }
}
