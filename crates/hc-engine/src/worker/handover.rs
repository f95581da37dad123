//! The detached worker, which lets runs outlive the command that queued them.
//!
//! One worker on a machine holds the worker lock. It releases the lock before its last look at the
//! queue. So a process that queues a run and then finds the lock held knows that the run will be seen.

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{Seek, Write};
use std::process::Stdio;
use std::time::{Duration, Instant};

use hc_sync::{LockGuard, Run};
use jiff::{SignedDuration, Timestamp};

use super::Dispatcher;
use super::tasks::BUSY_POLL_INTERVAL;
use crate::context::{Context, HookFilter};
use crate::error::{Error, ErrorKind, Result};

const WORKER_LOG: &str = "worker.log";
const MAX_WORKER_LOG_BYTES: u64 = 1 << 20;
const LEASES_BEFORE_GIVING_UP: u32 = 10;
/// Time for a new worker to take the lock, or each page of a sync would start another.
const WORKER_STARTUP_TIME: Duration = Duration::from_secs(1);

impl Context {
    /// Makes sure that a worker sees to whatever is queued or running, after this process has gone.
    pub(crate) async fn hand_over(&self) -> Result<()> {
        let Some(worker_command) = &self.worker_command else { return Ok(()) };
        if !self.has_work(None, Timestamp::MAX).await? || self.try_worker_lock()?.is_none() {
            return Ok(());
        }
        // The worker gets the config on stdin, since the file may be broken by now.
        let config_text = self.config.text().await;
        self.trim_worker_log();
        let start = || {
            let mut config = tempfile::tempfile_in(self.state_folder())?;
            config.write_all(config_text.as_bytes())?;
            config.rewind()?;
            let log = File::options().create(true).append(true).open(self.state_folder().join(WORKER_LOG))?;
            let mut worker = worker_command(&self.hook_filter);
            worker.current_dir(&self.root).stdin(config).stdout(Stdio::null()).stderr(log);
            hc_exec::detach(&mut worker);
            // Tokio reaps it, or a process that lives long would keep a zombie for each handover.
            tokio::process::Command::from(worker).spawn()
        };
        let worker = start().map_err(|cause| {
            Error::system(format!(
                "cannot start a worker; the next sync tries again, or run `hardcopy worker`: {cause}"
            ))
        })?;
        tracing::debug!(pid = worker.id(), "started a detached worker");
        Ok(())
    }

    /// Has a worker see to the `on_cancel`, the status comments and the events of cancelled runs, unless there is one.
    pub(crate) async fn hand_over_cancelled(&self, runs: &[Run]) -> Result<()> {
        let config = self.config.current().await;
        let has_more_to_do =
            |run: &&Run| config.hook(&run.hook).is_some_and(|hook| hook.has_status_comment || run.is_active());
        let mut hooks: Vec<String> = runs.iter().filter(has_more_to_do).map(|run| run.hook.clone()).collect();
        if runs.iter().any(|run| run.attempt > 0) {
            let on_events = config.hooks.iter().filter(|hook| !hook.occasion.events().is_empty());
            hooks.extend(on_events.map(|hook| hook.name.clone()));
        }
        hooks.sort();
        hooks.dedup();
        if hooks.is_empty() || !self.store.workers().await?.is_empty() {
            return Ok(());
        }
        Self { hook_filter: HookFilter::Only(hooks), ..self.clone() }.hand_over().await
    }

    /// Hands over each time that runs are queued, so that they need not wait for a long sync.
    pub(super) async fn hand_over_as_queued(&self) -> Error {
        loop {
            self.queue_changed.notified().await;
            if let Err(error) = self.hand_over().await {
                return error;
            }
            tokio::time::sleep(WORKER_STARTUP_TIME).await;
        }
    }

    /// For a person who starts one hook by hand, and whose machine must not take on a whole team's queue.
    /// If a worker here takes every hook anyway, a narrower filter would only start a second one.
    pub(crate) fn narrowed_to(&self, hook: &str) -> Result<Self> {
        let mut context = self.clone();
        if self.store.is_shared() && self.hook_filter.includes(hook) && self.try_all_hooks_lock()?.is_some() {
            context.hook_filter = HookFilter::Only(vec![hook.to_owned()]);
        }
        Ok(context)
    }

    /// Each filter has a lock of its own.
    pub(super) fn try_worker_lock(&self) -> Result<Option<LockGuard>> {
        let filter = BuildHasherDefault::<DefaultHasher>::default().hash_one(&self.hook_filter);
        Ok(self.store.try_lock_here(&format!("hooks-{filter:x}"))?)
    }

    /// Held by a worker that takes every hook. The worker lock cannot serve to find that out, since
    /// whoever takes it, even for a moment, is relied on to look at the queue afterwards.
    pub(super) fn try_all_hooks_lock(&self) -> Result<Option<LockGuard>> {
        Ok(self.store.try_lock_here("takes-all")?)
    }

    fn trim_worker_log(&self) {
        let log = self.state_folder().join(WORKER_LOG);
        if log.metadata().is_ok_and(|log| log.len() > MAX_WORKER_LOG_BYTES) {
            // There is nowhere to report a failure but that log.
            let _ = hc_exec::trim_log(&log, MAX_WORKER_LOG_BYTES);
        }
    }
}

/// Works until the queue is empty, or until the store has been out of reach for ten leases.
pub(crate) async fn work_detached(context: &Context) -> Result<()> {
    let mut dispatcher = Dispatcher::new(context).await?;
    let mut last_success = Instant::now();
    // A store that cannot be asked may be restarting, and its runs must not be left unwatched.
    let has_work = || async { context.has_work(None, Timestamp::MAX).await.unwrap_or(true) };
    while has_work().await && dispatcher.try_lock()? {
        while has_work().await {
            context.trim_worker_log();
            if dispatcher.round_despite_errors(BUSY_POLL_INTERVAL).await? {
                last_success = Instant::now();
                continue;
            }
            let limit = context.config.current().await.lease.saturating_mul(LEASES_BEFORE_GIVING_UP);
            if last_success.elapsed() > limit && !dispatcher.is_supervising() {
                let limit = SignedDuration::try_from(limit).unwrap_or(SignedDuration::MAX);
                let message = format!("this worker gives up after {limit:#} of errors; the next sync starts another");
                return Err(Error::new(ErrorKind::Store, message));
            }
        }
        dispatcher.unlock();
    }
    Ok(())
}
