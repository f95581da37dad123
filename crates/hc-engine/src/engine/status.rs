//! How things stand.

use std::collections::BTreeSet;
use std::time::Duration;

use hc_sync::{Outcome, Run, RunFilter, WorkerInfo};
use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::Engine;
use crate::config::Config;
use crate::error::Result;
use crate::observe::RunInfo;

/// A source is quiet once it has missed this many polls, with some slack for a slow one.
const MISSED_POLLS: u32 = 3;
const SLACK: Duration = Duration::from_secs(1);
const RECENT_RUNS: u32 = 10;
const SKIPPED_RUNS_SEARCHED: u32 = 200;

/// How things stand. It serializes as `status --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Each source of the config.
    pub sources: Vec<SourceStatus>,
    /// The runs under way, and then the first of those that wait.
    pub active: Vec<RunInfo>,
    /// The runs that ended last.
    pub recent: Vec<RunInfo>,
    /// How many runs wait.
    pub queued: u64,
    /// The processes that work the queue.
    #[serde(serialize_with = "serialize_workers")]
    pub workers: Vec<WorkerInfo>,
    /// What a person should know, and would not see in the lists.
    pub notices: Vec<String>,
    /// As [`Engine::config_error`].
    pub config_error: Option<String>,
}

/// How one source stands.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SourceStatus {
    /// Its name.
    pub name: String,
    /// How many nodes it has.
    pub nodes: u64,
    /// When a sync last ended with no error.
    pub last_sync: Option<Timestamp>,
    /// What went wrong in the latest sync, if anything did.
    pub error: Option<String>,
    /// When the syncs began to fail.
    pub failing_since: Option<Timestamp>,
    /// Whether it has missed several polls, with no error to say why.
    pub quiet: bool,
    /// From one poll to the next.
    #[serde(skip)]
    pub interval: Duration,
}

fn serialize_workers<S: Serializer>(workers: &[WorkerInfo], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(workers.iter().map(|worker| json!({ "name": worker.name, "seen_at": worker.seen_at })))
}

impl Engine {
    /// How things stand. Of the runs that wait, it lists the first `max_queued`.
    pub async fn status(&self, max_queued: u32) -> Result<Status> {
        let store = self.store();
        let config = self.context.config.current().await;
        let workers = store.workers().await?;
        let mut notices = self.notices_of_limits(&config).await?;
        if workers.is_empty() && store.has_work(None, &config.paused_hooks()).await? {
            let notice =
                "No worker is looking after the active runs. The next sync, or `hardcopy worker`, takes them up.";
            notices.push(notice.to_owned());
        }
        Ok(Status {
            sources: self.source_statuses(&config).await?,
            active: self.run_infos(store.active_runs(max_queued).await?).await,
            queued: store.count_queued().await?,
            recent: self.run_infos(store.recent_runs(RECENT_RUNS).await?).await,
            workers,
            notices,
            config_error: self.config_error().await.map(|error| error.to_string()),
        })
    }

    async fn source_statuses(&self, config: &Config) -> Result<Vec<SourceStatus>> {
        let catalog = self.catalog(config).await?;
        let mut sources = Vec::new();
        for source in &config.sources {
            let health = self.store().health(source.name()).await?;
            let since_sync = health.synced_at.map(|at| self.store().now().duration_since(at).unsigned_abs());
            let has_missed_polls = since_sync.is_none_or(|since| since > source.interval * MISSED_POLLS + SLACK);
            sources.push(SourceStatus {
                name: source.name().to_owned(),
                nodes: catalog.count(source.name()),
                last_sync: health.synced_at,
                quiet: health.error.is_none() && has_missed_polls,
                error: health.error,
                failing_since: health.failing_since,
                interval: source.interval,
            });
        }
        Ok(sources)
    }

    async fn notices_of_limits(&self, config: &Config) -> Result<Vec<String>> {
        let mut skipped = RunFilter::default();
        skipped.state = Some(Outcome::Skipped.name().to_owned());
        skipped.limit = Some(SKIPPED_RUNS_SEARCHED);
        let is_within_period = |run: &Run| {
            let limit = config.hook(&run.hook).and_then(|hook| hook.policy.limit);
            limit.is_some_and(|limit| self.store().now().duration_since(run.queued_at).unsigned_abs() < limit.per)
        };
        let limited =
            self.store().runs(&skipped).await?.into_iter().filter(|run| run.hit_limit() && is_within_period(run));
        let limited: BTreeSet<_> = limited.map(|run| (run.hook, run.node_id.unwrap_or_default())).collect();
        let notice = |(hook, node)| {
            format!("{hook} has reached its limit on {node}, so runs were skipped. It may be answering itself.")
        };
        Ok(limited.into_iter().map(notice).collect())
    }
}
