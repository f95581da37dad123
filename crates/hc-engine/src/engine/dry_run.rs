//! The real pipeline, on a copy of the store that is thrown away.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use hc_diff::{Change, ChangeType};
use hc_provider::async_trait;
use hc_sync::{Batch, Plan, Planner, Progress, Queue, RunFilter, Store, SyncOptions, Syncer};
use serde::Serialize;

use super::Project;
use super::sync::{ReadingGuard, check_options};
use crate::command::{Preview, Subject};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::observe::SyncSummary;
use crate::paths::PRIVATE_MODE;
use crate::plan::{HookPlanner, fire_schedules};

/// What a sync would do.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DryRun {
    /// What it would store.
    #[serde(flatten)]
    pub summary: SyncSummary,
    /// Each change that it would see.
    pub changes: Vec<SeenChange>,
    /// Each run that it would queue or skip.
    pub runs: Vec<Preview>,
}

/// A change that a [`DryRun`] has seen.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SeenChange {
    /// The id of its node.
    pub node: String,
    /// What happened.
    #[serde(rename = "type")]
    pub change_type: ChangeType,
    /// The attrs that differ.
    pub changes: Vec<Change>,
}

/// The usual planner, which also keeps the changes that it is shown.
struct RecordingPlanner<'a> {
    planner: HookPlanner<'a>,
    seen: Mutex<Vec<SeenChange>>,
}

#[async_trait]
impl Planner for RecordingPlanner<'_> {
    async fn plan(&self, batch: &Batch<'_>) -> Result<Plan, hc_provider::Error> {
        let seen = batch.changes.iter().map(|change| SeenChange {
            node: change.node.id.clone(),
            change_type: change.change_type,
            changes: change.changes.clone(),
        });
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).extend(seen);
        self.planner.plan(batch).await
    }

    fn committed(&self, page: &Progress<'_>) {
        self.planner.committed(page);
    }
}

impl Project {
    /// Reads the sources and says what a sync would do. It stores nothing and starts nothing.
    pub async fn dry_run(&self, options: &SyncOptions) -> Result<DryRun> {
        let config = self.read_config()?.compile_to_run()?;
        check_options(options, &config, &*self.observer)?;
        let scratch = scratch_folder()?;
        let store = self.copy_store(&config, &scratch.path().join("dry-run.db")).await?;

        let queue = Queue::from(store.clone());
        let mut newest = RunFilter::default();
        newest.limit = Some(1);
        let mut new_runs = RunFilter::default();
        new_runs.after = queue.runs(&newest).await?.first().map(|run| run.id);

        let recorder =
            RecordingPlanner { planner: HookPlanner::new(&config, &queue, &*self.observer), seen: Mutex::default() };
        let reading = ReadingGuard::begin(&*self.observer);
        let report = Syncer::new(store.clone(), config.sync_sources()).sync(options, &recorder).await;
        drop(reading);
        fire_schedules(&queue, &config, None).await?;

        let mut runs = Vec::new();
        for run in queue.runs(&new_runs).await?.into_iter().rev() {
            if let Some(hook) = config.hook(&run.hook) {
                let skip = run.reason.clone().filter(|_| !run.is_active());
                runs.push(Preview::new(&config, hook, &Subject::of(&run, &queue).await?, skip));
            }
        }
        let summary = SyncSummary::new(report, recorder.planner.baseline());
        Ok(DryRun { summary, changes: recorder.seen.into_inner().unwrap_or_default(), runs })
    }

    /// A project that has no store yet is not given one.
    async fn copy_store(&self, config: &Config, copy: &Path) -> Result<Store> {
        if !config.store.may_exist() {
            return Ok(Store::open(copy).await?);
        }
        let store = self.open_store(config).await?;
        let copied = store.copy_to(copy).await;
        store.close().await;
        Ok(copied?)
    }
}

/// For a store that is thrown away.
pub(super) fn scratch_folder() -> Result<tempfile::TempDir> {
    let scratch = tempfile::Builder::new().permissions(Permissions::from_mode(PRIVATE_MODE)).tempdir();
    scratch.map_err(|cause| Error::system(format!("cannot make a folder for a copy of the store: {cause}")))
}
