//! How things stand.

use std::collections::BTreeMap;
use std::time::Duration;

use hc_report::Usd;
use hc_sync::{Obstacle, Outcome, Run, RunFilter, RunId, State, Wait, WaitCause, WorkerInfo};
use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{EditCounts, Engine};
use crate::config::Config;
use crate::error::Result;
use crate::observe::RunInfo;

/// A worker takes a run within a second. One that could start and has been due for this long is looked at twice.
const OVERDUE: Duration = Duration::from_secs(5);
const SECOND_LOOK: Duration = Duration::from_millis(1500);
const RECENT_RUNS: u32 = 10;
const MAX_QUESTIONS: usize = 100;
const SKIPPED_RUNS_SEARCHED: u32 = 200;

/// How things stand. It serializes as `status --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Each source of the config.
    pub sources: Vec<SourceStatus>,
    /// The runs under way, and then the first of those that wait.
    pub active: Vec<RunInfo>,
    /// The latest runs whose question no one has answered.
    pub questions: Vec<RunInfo>,
    /// The runs that ended last.
    pub recent: Vec<RunInfo>,
    /// How many runs wait.
    pub queued: u64,
    /// The processes that work the queue.
    #[serde(serialize_with = "serialize_workers")]
    pub workers: Vec<WorkerInfo>,
    /// Each hook of the config.
    pub hooks: Vec<HookStatus>,
    /// The top-level budget, and then each hook's.
    pub budgets: Vec<BudgetStatus>,
    /// The views' files that have yet to be pushed.
    pub files: EditCounts,
    /// Whether there are runs that no worker takes, that no budget can ever pay for, or that wait for a service that is down.
    pub stalled: bool,
    /// Whether a hook has reached its `limit`, so that runs are skipped.
    pub limited: bool,
    /// For each node where that is so: the latest such run, and its entry in `notices`.
    #[serde(skip)]
    pub limited_runs: Vec<(RunId, String)>,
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
    /// What its server last said was left of its rate limit, if it says.
    pub requests_left: Option<u64>,
    /// How long its longest-unpolled repository has waited: the most that the mirror may be behind.
    #[serde(rename = "delay_seconds", serialize_with = "serialize_delay")]
    pub delay: Option<Duration>,
    /// From one poll to the next.
    #[serde(skip)]
    pub interval: Duration,
}

/// Whether one hook may start runs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HookStatus {
    /// Its name.
    pub name: String,
    /// Whether it is paused, by its config or by a person.
    pub paused: bool,
    /// Whether it has `paused: true`, which [`Engine::resume`] does not lift.
    pub paused_in_config: bool,
    /// What its command said when it asked to wait, if it is held.
    pub held_for: Option<String>,
    /// When one of its runs may try again.
    pub held_until: Option<Timestamp>,
}

/// How one budget stands.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BudgetStatus {
    /// Its hook, unless it is the top-level one.
    pub hook: Option<String>,
    /// Its size.
    pub usd: Usd,
    /// Its period.
    #[serde(rename = "per_seconds", serialize_with = "serialize_seconds")]
    pub per: Duration,
    /// What was charged within that period.
    pub spent_usd: Usd,
    /// What attempts that have begun may yet spend.
    pub reserved_usd: Usd,
    /// What further attempts may reserve.
    pub left_usd: Usd,
}

impl Status {
    /// Whether a monitor should be content: no source is failing or quiet, the queue is worked, and no limit is reached.
    pub fn is_healthy(&self) -> bool {
        !self.stalled && !self.limited && self.sources.iter().all(|source| !source.quiet && source.error.is_none())
    }
}

fn serialize_seconds<S: Serializer>(period: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(period.as_secs_f64())
}

fn serialize_delay<S: Serializer>(delay: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    delay.map(|delay| delay.as_millis() as f64 / 1000.0).serialize(serializer)
}

fn serialize_workers<S: Serializer>(workers: &[WorkerInfo], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(workers.iter().map(|worker| json!({ "name": worker.name, "seen_at": worker.seen_at })))
}

impl Engine {
    /// How things stand. Of the runs that wait, it lists the first `max_queued`.
    pub async fn status(&self, max_queued: u32) -> Result<Status> {
        let mut status = self.status_without_files(max_queued).await?;
        match self.edit_counts(&*self.context.config.current().await).await {
            Ok(counts) => status.files = counts,
            Err(error) => status.notices.push(format!("It is not known which files are edited: {error}.")),
        }
        Ok(status)
    }

    /// As [`status`](Self::status), for a caller that asks often: it reads no view's files, and counts none.
    pub async fn status_without_files(&self, max_queued: u32) -> Result<Status> {
        let (store, queue) = (self.store(), self.queue());
        let config = self.context.config.current().await;
        let workers = store.workers().await?;
        let limited_runs = self.notices_of_limits(&config).await?;
        let mut notices: Vec<String> = limited_runs.iter().map(|(_, notice)| notice.clone()).collect();
        let mut questions = queue.open_questions().await?;
        questions.truncate(MAX_QUESTIONS);
        let limited = !notices.is_empty();
        let stall = if workers.is_empty() {
            let notice =
                "No worker is looking after the active runs. The next sync, or `hardcopy worker`, takes them up.";
            self.context.has_runs(None, &config, store.now()).await?.then(|| notice.to_owned())
        } else {
            let notice =
                |hook| format!("No worker takes the runs of {hook}. Do they all leave it out, or lack its config?");
            self.neglected_hook(&config).await?.map(notice)
        };
        let mut stalls: Vec<String> = stall.into_iter().collect();
        stalls.extend(self.notices_of_misfits(&config).await?);
        stalls.extend(self.notice_of_outage().await?);
        let stalled = !stalls.is_empty();
        notices.extend(stalls);
        Ok(Status {
            sources: self.source_statuses(&config).await?,
            active: self.explained(queue.active_runs(max_queued).await?, false).await?,
            questions: self.runs_numbered(&questions).await?,
            queued: queue.count_queued().await?,
            recent: self.run_infos(queue.recent_runs(RECENT_RUNS).await?).await,
            workers,
            hooks: self.hook_statuses().await?,
            budgets: self.budgets().await?,
            files: EditCounts::default(),
            stalled,
            limited,
            limited_runs,
            notices,
            config_error: self.config_error().await.map(|error| error.to_string()),
        })
    }

    /// Whether each hook of the config is paused or held.
    pub async fn hook_statuses(&self) -> Result<Vec<HookStatus>> {
        let pauses = self.queue().pauses().await?;
        let config = self.context.config.current().await;
        let statuses = config.hooks.iter().map(|hook| {
            let hold = pauses.holds.iter().find(|hold| hold.hook == hook.name && hold.until > self.store().now());
            HookStatus {
                name: hook.name.clone(),
                paused: hook.policy.paused || pauses.all || pauses.hooks.contains(&hook.name),
                paused_in_config: hook.policy.paused,
                held_for: hold.map(|hold| hold.reason.clone()),
                held_until: hold.map(|hold| hold.until),
            }
        });
        Ok(statuses.collect())
    }

    /// How the top-level budget stands, and then each hook's.
    pub async fn budgets(&self) -> Result<Vec<BudgetStatus>> {
        let config = self.context.config.current().await;
        let mut statuses = Vec::new();
        for budget in config.budgets().collect::<Vec<_>>() {
            let balance = self.ledger().balance(budget).await?;
            statuses.push(BudgetStatus {
                hook: budget.hook.clone(),
                usd: budget.usd,
                per: budget.per,
                spent_usd: balance.spent,
                reserved_usd: balance.reserved,
                left_usd: balance.left(),
            });
        }
        Ok(statuses)
    }

    async fn notices_of_misfits(&self, config: &Config) -> Result<Vec<String>> {
        let mut notices = Vec::new();
        for name in self.queue().queued_hooks().await? {
            let Some(hook) = config.hook(&name) else { continue };
            if let Some(Obstacle::Budget { fits_at: None, .. }) = self.context.obstacle(hook, config).await? {
                notices.push(format!(
                    "The runs of {name} will never start, since its `max_cost` is more than a budget. \
                     Lower that, or raise the `budget`."
                ));
            }
        }
        Ok(notices)
    }

    /// One refusal may be a rate limit, which ends by itself. A second in a row is taken for an outage.
    async fn notice_of_outage(&self) -> Result<Option<String>> {
        let mut runs = self.queue().postponed_runs(None).await?;
        runs.extend(self.queue().active_runs(0).await?);
        let is_outage = |wait: &&Wait| wait.cause == WaitCause::Service && wait.tries > 1;
        let waits: Vec<_> =
            runs.iter().filter_map(|run| Some((run.id, run.latest_wait().filter(is_outage)?))).collect();
        Ok(waits.iter().min_by_key(|(_, wait)| wait.since).map(|(run, wait)| {
            let deadline = wait.deadline.map(|time| format!(", and gives up at {time:.0}")).unwrap_or_default();
            let others =
                if waits.len() > 1 { format!(" In all, {} runs wait so.", waits.len()) } else { String::new() };
            format!("Run {run} has waited for a service since {:.0}{deadline}.{others}", wait.since)
        }))
    }

    /// A hook whose next run could start, and still has not after every worker has had its look at the queue.
    async fn neglected_hook(&self, config: &Config) -> Result<Option<String>> {
        let (store, queue) = (self.store(), self.queue());
        let is_overdue =
            |run: &Run| matches!(run.state, State::Queued { due_at, .. } if due_at + OVERDUE < store.now());
        let mut overdue = Vec::new();
        for name in queue.queued_hooks().await? {
            let Some(lane) = config.hook(&name).filter(|hook| !hook.policy.paused).map(|hook| config.lane(hook)) else {
                continue;
            };
            overdue.extend(queue.next_in(&lane).await?.filter(is_overdue).map(|run| (lane, run.id)));
        }
        if !overdue.is_empty() {
            tokio::time::sleep(SECOND_LOOK).await;
        }
        for (lane, first) in overdue {
            if queue.next_in(&lane).await?.is_some_and(|run| run.id == first) {
                return Ok(Some(lane.hook));
            }
        }
        Ok(None)
    }

    async fn source_statuses(&self, config: &Config) -> Result<Vec<SourceStatus>> {
        let catalog = self.catalog(config).await?;
        let mut sources = Vec::new();
        for source in &config.sources {
            let health = self.store().health(source.name()).await?;
            sources.push(SourceStatus {
                name: source.name().to_owned(),
                nodes: catalog.count(source.name()),
                last_sync: health.synced_at,
                quiet: source.is_quiet(&health, self.store().now()),
                requests_left: health.requests_left,
                delay: health.oldest_poll_at.map(|at| self.store().now().duration_since(at).unsigned_abs()),
                error: health.error,
                failing_since: health.failing_since,
                interval: source.interval,
            });
        }
        Ok(sources)
    }

    async fn notices_of_limits(&self, config: &Config) -> Result<Vec<(RunId, String)>> {
        let mut skipped = RunFilter::default();
        skipped.state = Some(Outcome::Skipped.name().to_owned());
        skipped.limit = Some(SKIPPED_RUNS_SEARCHED);
        let is_within_period = |run: &Run| {
            let limit = config.hook(&run.hook).and_then(|hook| hook.policy.limit);
            limit.is_some_and(|limit| self.store().now().duration_since(run.queued_at).unsigned_abs() < limit.per)
        };
        let is_open =
            |run: &Run| run.hit_limit() && !run.is_dismissed && run.rerun_as.is_none() && is_within_period(run);
        let mut latest = BTreeMap::new();
        for run in self.queue().runs(&skipped).await?.into_iter().filter(is_open) {
            let place = run.node_id.map(|node| format!(" on {node}")).unwrap_or_default();
            latest.entry((run.hook, place)).or_insert(run.id);
        }
        let notice = |((hook, place), run)| {
            let advice = format!("Raise its `limit`, or accept that with `hardcopy dismiss {run}`.");
            (
                run,
                format!(
                    "{hook} has reached its limit{place}, so runs were skipped. It may be answering itself. {advice}"
                ),
            )
        };
        Ok(latest.into_iter().map(notice).collect())
    }
}
