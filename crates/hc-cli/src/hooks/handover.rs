//! The detached worker, which lets runs outlive the command that queued them.
//!
//! One worker on a machine is on duty: the holder of a lock. It lets go of the lock before its last
//! look at the queue. So whoever queues a run and then finds the lock held can rely on it.

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{Seek, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::crew::BUSY_ROUND;
use super::{Dispatcher, Engine};
use crate::output::time::exactly;

const WORKER_LOG: &str = "worker.log";
const MAX_WORKER_LOG_BYTES: u64 = 1 << 20;
const LEASES_BEFORE_GIVING_UP: u32 = 10;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

impl Engine {
    /// Makes sure that a worker sees to whatever is queued or running, after this process has gone.
    pub(crate) async fn hand_over(&self) -> Result<()> {
        if !self.has_work(None).await? || self.hold_duty()?.is_none() {
            return Ok(());
        }
        // The file may be broken by now, and the worker must start all the same.
        let last_good = self.config.text().await;
        self.trim_worker_log();
        let start = || {
            let mut config = tempfile::tempfile_in(self.project.state_folder())?;
            config.write_all(last_good.as_bytes()).and_then(|()| config.rewind())?;
            let log = File::options().create(true).append(true).open(self.project.state_folder().join(WORKER_LOG))?;
            let mut worker = Command::new(&self.program);
            worker
                .arg("--config")
                .arg(&self.project.config_path)
                .args(["worker", "--detached"])
                .args(self.share.arguments());
            worker.current_dir(&self.project.root).stdin(config).stdout(Stdio::null()).stderr(log);
            hc_exec::detach(&mut worker).spawn()
        };
        start().context("cannot start a worker; the next sync tries again, or run `hardcopy worker`")?;
        Ok(())
    }

    fn trim_worker_log(&self) {
        let log = self.project.state_folder().join(WORKER_LOG);
        if log.metadata().is_ok_and(|log| log.len() > MAX_WORKER_LOG_BYTES) {
            // There is nowhere to report this but that log.
            let _ = hc_exec::trim_log(&log, MAX_WORKER_LOG_BYTES);
        }
    }

    /// One with another share of the hooks has another lock.
    pub(super) fn hold_duty(&self) -> Result<Option<hc_sync::Hold>> {
        let share = BuildHasherDefault::<DefaultHasher>::default().hash_one(self.share.arguments());
        Ok(self.store.try_hold_here(&format!("duty-{share:x}"))?)
    }

    /// Says that a worker here takes every hook. It is apart from the duty, which no one may try
    /// for without then seeing to the queue.
    pub(super) fn hold_sign_of_all(&self) -> Result<Option<hc_sync::Hold>> {
        Ok(self.store.try_hold_here("takes-all")?)
    }

    /// Hands over each time that runs are queued, so that they need not wait for a long sync.
    pub(crate) async fn hand_over_as_queued(&self) -> anyhow::Error {
        loop {
            self.bell.notified().await;
            if let Err(error) = self.hand_over().await {
                return error;
            }
            // Time for the worker to take the lock, or each page would start another.
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

/// Works until the queue is empty, or until the store has been out of reach for ten leases.
pub(crate) async fn work_detached(engine: &Engine) -> Result<()> {
    let mut dispatcher = Dispatcher::new(engine).await?;
    let mut outage = None;
    // A store that cannot be asked may be restarting, and must not leave its runs unwatched.
    let has_work = async || engine.has_work(None).await.unwrap_or(true);
    while has_work().await && dispatcher.take_duty()? {
        while has_work().await {
            engine.trim_worker_log();
            dispatcher.require_store()?;
            let Err(error) = dispatcher.round(BUSY_ROUND).await else {
                outage = None;
                continue;
            };
            let Outage { began, last_error } = outage.get_or_insert(Outage { began: Instant::now(), last_error: None });
            let error = format!("{error:#}");
            if last_error.replace(error.clone()).as_ref() != Some(&error) {
                engine.printer.error(&error);
            }
            let limit = engine.config.current().await.lease.saturating_mul(LEASES_BEFORE_GIVING_UP);
            if began.elapsed() > limit && !dispatcher.is_supervising() {
                bail!("this worker gives up after {} of errors; the next sync starts another", exactly(limit));
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        dispatcher.leave_duty();
    }
    Ok(())
}

/// A stretch of rounds that all failed.
struct Outage {
    began: Instant,
    last_error: Option<String>,
}
