//! One poll of a watcher: read a source, write the views, and do the foreground runs.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hc_sync::{SyncOptions, Syncer, Worker};
use hc_view::RefreshMode;
use tokio::sync::{Notify, OwnedMutexGuard};
use tokio::time::sleep;

use super::Engine;
use super::sync::ReadingGuard;
use crate::config::Config;
use crate::error::Result;
use crate::observe::{Event, SyncSummary};
use crate::worker::run_reserved;

/// A poll that ends this soon after its active scopes never overlaps with the next.
const OVERLAP_AFTER: Duration = Duration::from_millis(250);
/// How often a poll that is still reading sees to what it has found so far.
const INTERIM_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct PollRequest {
    pub(super) options: SyncOptions,
    /// Whether it is this watcher's first of the source.
    pub(super) is_first: bool,
}

pub(super) struct Poll {
    pub(super) engine: Engine,
    pub(super) config: Arc<Config>,
    pub(super) syncer: Arc<Syncer>,
    pub(super) request: PollRequest,
    pub(super) reported: Reported,
}

/// The errors and warnings of a source's last poll, which are not reported again while they last.
#[derive(Clone, Default)]
pub(super) struct Reported(Arc<Mutex<Vec<String>>>);

impl Reported {
    fn lock(&self) -> MutexGuard<'_, Vec<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn report(&self, errors: Vec<String>, warnings: Vec<String>, engine: &Engine) {
        let mut reported = self.lock();
        let is_new = |message: &&String| !reported.contains(message);
        for warning in warnings.iter().filter(is_new) {
            engine.context.emit(Event::Warning(warning));
        }
        for error in errors.iter().filter(is_new) {
            engine.context.emit(Event::Error(error));
        }
        *reported = [errors, warnings].concat();
    }
}

impl Poll {
    /// No other poll of the source begins while it holds `turn`. It lets go early if only quiet scopes and
    /// long passes are left, since those must not hold up the rest.
    pub(super) async fn run(self, source: String, mut turn: Option<OwnedMutexGuard<()>>) {
        match self.poll(&mut turn).await {
            Ok(summary) => self.reported.report(summary.errors, summary.warnings, &self.engine),
            Err(error) => self.reported.report(vec![format!("{source}: {error}")], Vec::new(), &self.engine),
        }
    }

    async fn poll(&self, turn: &mut Option<OwnedMutexGuard<()>>) -> Result<SyncSummary> {
        let Self { engine, config, syncer, request, reported } = self;
        let context = &engine.context;
        let foreground = Arc::new(context.queue.worker().await?);
        let active_read = Notify::new();
        let all_read = Notify::new();

        let read = async {
            let _reading = request.is_first.then(|| ReadingGuard::begin(&*context.observer));
            let summary =
                engine.read_sources(syncer, &request.options, config, Some(&foreground), Some(&active_read)).await;
            all_read.notify_one();
            summary
        };
        let meanwhile = async {
            let mut failures = Vec::new();
            tokio::select! {
                () = all_read.notified() => return Ok(failures),
                () = async { active_read.notified().await; sleep(OVERLAP_AFTER).await } => {}
            }
            loop {
                // The refresh at the poll's end reports whatever goes wrong here.
                context.refresh_views(config, &config.views, RefreshMode::Changes).await;
                failures.extend(self.run_foreground(&foreground).await?);
                *turn = None;
                if tokio::time::timeout(INTERIM_INTERVAL, all_read.notified()).await.is_ok() {
                    return Ok(failures);
                }
            }
        };
        let (mut summary, failures): (_, Result<Vec<String>>) = tokio::join!(read, meanwhile);

        engine.write_views(config, &mut summary).await;
        let has_same_troubles = summary.errors.iter().chain(&summary.warnings).eq(reported.lock().iter());
        let should_report = request.is_first || summary.has_changes() || !has_same_troubles;
        if should_report {
            context.emit(Event::Synced(&summary));
        }
        summary.errors.extend(failures?);
        summary.errors.extend(self.run_foreground(&foreground).await?);
        engine.prune(config, &mut summary).await;
        if should_report {
            context.emit(Event::Polled(&summary));
        }
        Ok(summary)
    }

    /// Returns the failures.
    async fn run_foreground(&self, worker: &Arc<Worker>) -> Result<Vec<String>> {
        let context = &self.engine.context;
        let mut failures = Vec::new();
        for run in self.engine.run_infos(run_reserved(context, worker.clone()).await?).await {
            context.emit(Event::Run(&run));
            failures.extend(run.failure());
        }
        Ok(failures)
    }
}
