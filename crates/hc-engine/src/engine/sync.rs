//! One sync: read the sources, write the views, and do the foreground runs.

use std::sync::Arc;

use hc_sync::{SyncOptions, Syncer, Worker};
use hc_view::RefreshMode;
use tokio::sync::Notify;

use super::Engine;
use crate::config::{Config, Source};
use crate::error::{Error, Result};
use crate::observe::{Event, Observer, SyncSummary};
use crate::plan::{HookPlanner, fire_schedules, review_waiting_runs};
use crate::worker::{Wait, queue_and_wait};

impl Engine {
    /// Mirrors the sources once, and queues the runs that their changes call for. The failure of a
    /// source, a view or a foreground run goes in the summary's `errors`.
    pub async fn sync(&self, options: &SyncOptions, wait: Wait) -> Result<SyncSummary> {
        let config = self.context.config.current().await;
        check_options(options, &config, &*self.context.observer)?;
        let worker = Arc::new(self.queue().worker().await?);
        let read = Box::pin(async {
            let syncer = Syncer::new(self.queue().clone(), config.sync_sources());
            let foreground = Some(&*worker).filter(|_| wait != Wait::No);
            let reading = ReadingGuard::begin(&*self.context.observer);
            let mut summary = self.read_sources(&syncer, options, &config, foreground, None).await;
            drop(reading);
            if let Err(error) = fire_schedules(self.queue(), &config, foreground).await {
                summary.add_store_error(&error);
            }
            self.write_views(&config, &mut summary).await;
            self.context.emit(Event::Synced(&summary));
            self.prune(&config, &mut summary).await;
            Ok(summary)
        });
        let (mut summary, foreground_runs) = queue_and_wait(&self.context, worker.clone(), read, wait, None).await?;
        summary.errors.extend(self.run_infos(foreground_runs).await.iter().filter_map(|run| run.failure()));
        Ok(summary)
    }

    pub(super) async fn read_sources(
        &self,
        syncer: &Syncer,
        options: &SyncOptions,
        config: &Config,
        foreground: Option<&Worker>,
        active_read: Option<&Notify>,
    ) -> SyncSummary {
        let planner = HookPlanner::new(config, self.queue(), &*self.context.observer)
            .with_workers(foreground, &self.context.queue_changed)
            .notifying(active_read);
        let report = syncer.sync(options, &planner).await;
        let mut summary = SyncSummary::new(report, planner.baseline());
        match review_waiting_runs(self.queue(), config).await {
            Ok(true) => self.context.queue_changed.notify_one(),
            Ok(false) => {}
            Err(error) => summary.add_store_error(&error),
        }
        summary
    }

    pub(super) async fn write_views(&self, config: &Config, summary: &mut SyncSummary) {
        let refreshed = self.context.refresh_views(config, &config.views, RefreshMode::Changes).await;
        summary.errors.extend(refreshed.errors);
        summary.warnings.extend(refreshed.warnings);
    }

    pub(super) async fn prune(&self, config: &Config, summary: &mut SyncSummary) {
        if let Err(error) = self.context.prune(config).await {
            summary.add_store_error(&error);
        }
    }
}

/// Refuses a source that the config does not have.
pub(super) fn check_options(options: &SyncOptions, config: &Config, observer: &dyn Observer) -> Result<()> {
    let names = || config.sources.iter().map(Source::name);
    if let Some(name) = options.only.iter().flatten().find(|name| !names().any(|known| known == *name)) {
        return Err(Error::unknown("source", name, names()));
    }
    if config.sources.is_empty() && config.schedules().is_empty() {
        observer.observe(Event::Warning("the config has no sources"));
    }
    Ok(())
}

/// Tells the observer of a reading's beginning, and of its end however that comes.
pub(super) struct ReadingGuard<'a>(&'a dyn Observer);

impl<'a> ReadingGuard<'a> {
    pub(super) fn begin(observer: &'a dyn Observer) -> Self {
        observer.observe(Event::ReadingBegan);
        Self(observer)
    }
}

impl Drop for ReadingGuard<'_> {
    fn drop(&mut self) {
        self.0.observe(Event::ReadingEnded);
    }
}
