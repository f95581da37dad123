//! How things stand.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use hc_sync::{Outcome, Run, RunFilter, WorkerInfo};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::Reader;
use crate::output::run::RunJson;
use crate::project::Project;

/// A source is quiet once it has missed this many polls, with some slack for a slow one.
const MISSED_POLLS: u32 = 3;
const SLACK: Duration = Duration::from_secs(1);
const RECENT: u32 = 10;
const SKIPS_SEARCHED: u32 = 200;
/// The most queued runs that JSON lists.
pub(crate) const MOST_QUEUED: u32 = 1000;

pub(crate) struct Status {
    pub(crate) sources: Vec<SourceStatus>,
    pub(crate) workers: Vec<WorkerInfo>,
    pub(crate) active: Vec<Run>,
    pub(crate) queued: u64,
    pub(crate) recent: Vec<Run>,
    pub(crate) notices: Vec<String>,
    pub(crate) config_error: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct SourceStatus {
    pub(crate) name: String,
    pub(crate) nodes: u64,
    pub(crate) last_sync: Option<Timestamp>,
    pub(crate) error: Option<String>,
    pub(crate) failing_since: Option<Timestamp>,
    pub(crate) quiet: bool,
    #[serde(skip)]
    pub(crate) interval: Duration,
}

impl Status {
    /// `active` has only the first `most_queued` of the queued runs.
    pub(crate) async fn of(reader: &Reader, most_queued: u32) -> Result<Self> {
        let store = &reader.store;
        let workers = reader.store.workers().await?;
        Ok(Self {
            sources: sources(reader).await?,
            active: store.active_runs(most_queued).await?,
            queued: store.count_queued().await?,
            recent: store.recent_runs(RECENT).await?,
            notices: notices(reader, !workers.is_empty()).await?,
            config_error: reader.config_error.clone(),
            workers,
        })
    }

    pub(crate) fn to_json(&self, project: &Project) -> Value {
        let workers: Vec<Value> =
            self.workers.iter().map(|worker| json!({ "name": worker.name, "seen_at": worker.seen_at })).collect();
        let active = RunJson::list(&self.active, project);
        let recent = RunJson::list(&self.recent, project);
        json!({
            "sources": self.sources,
            "active": active,
            "recent": recent,
            "queued": self.queued,
            "workers": workers,
            "notices": self.notices,
            "config_error": self.config_error,
        })
    }
}

async fn sources(Reader { config, store, .. }: &Reader) -> Result<Vec<SourceStatus>> {
    let catalog = store.catalog(&config.feeds()).await?;
    let mut sources = Vec::new();
    for source in &config.sources {
        let health = store.health(source.name()).await?;
        let silence = health.synced_at.map(|at| store.now().duration_since(at).unsigned_abs());
        sources.push(SourceStatus {
            name: source.name().to_owned(),
            nodes: catalog.count(source.name()),
            last_sync: health.synced_at,
            quiet: health.error.is_none()
                && silence.is_none_or(|silence| silence > source.interval * MISSED_POLLS + SLACK),
            error: health.error,
            failing_since: health.failing_since,
            interval: source.interval,
        });
    }
    Ok(sources)
}

/// What the tables would not make plain.
async fn notices(Reader { config, store, .. }: &Reader, has_workers: bool) -> Result<Vec<String>> {
    let mut skipped = RunFilter::default();
    skipped.state = Some(Outcome::Skipped.name().to_owned());
    skipped.limit = Some(SKIPS_SEARCHED);
    let is_current = |run: &Run| {
        let limit = config.hook(&run.hook).and_then(|hook| hook.policy.limit);
        limit.is_some_and(|limit| store.now().duration_since(run.queued_at).unsigned_abs() < limit.per)
    };
    let limited = store.runs(&skipped).await?.into_iter().filter(|run| run.hit_limit() && is_current(run));
    let limited: BTreeSet<_> = limited.map(|run| (run.hook, run.node_id.unwrap_or_default())).collect();
    let mut notices: Vec<String> = limited
        .iter()
        .map(|(hook, node)| {
            format!("{hook} has reached its limit on {node}, so runs were skipped. It may be answering itself.")
        })
        .collect();
    if store.has_work(None, &config.paused_hooks()).await? && !has_workers {
        notices.push(
            "No worker is looking after the active runs. The next sync, or `hardcopy worker`, takes them up."
                .to_owned(),
        );
    }
    Ok(notices)
}
