//! The keys of a hook that say when its runs may start and when they must end.

use std::num::NonZeroU32;
use std::time::Duration;

use hc_exec::Leftovers;
use hc_match::Conditions;
use hc_report::Usd;
use hc_sync::{Budget, IfRunning, Limit};
use serde::Deserialize;
use serde_json::Value;

use super::hook::RawHook;
use super::scalars::Period;
use super::{Occasion, Place, Problem};

const DEFAULT_CONCURRENCY: u32 = 8;
const DEFAULT_BACKOFF: Duration = Duration::from_secs(30);
const MAX_BACKOFF: Duration = Duration::from_secs(24 * 60 * 60);
/// Longer than a weekly usage limit.
const DEFAULT_MAX_HOLD: Duration = Duration::from_secs(8 * 24 * 60 * 60);
const DEFAULT_LIMIT: Limit = Limit::new(10, Duration::from_secs(60 * 60));

/// Further attempts after a failure or a timeout.
#[derive(Clone, Copy, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map such as `{ attempts: 3, backoff: 30s }`")]
pub(super) struct RawRetry {
    /// How many there are in all, the first included.
    attempts: NonZeroU32,
    /// The first pause, which doubles each time.
    backoff: Option<Period>,
}

#[derive(Clone, Copy, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum RawIfRunning {
    Skip,
    Queue,
    Restart,
}

#[derive(Clone, Copy, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum RawLeftovers {
    Keep,
    Kill,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "`none`, or a map such as `{ runs: 10, per: 1h }`")]
pub(super) struct RawLimit {
    runs: NonZeroU32,
    per: Option<Period>,
}

pub(crate) struct Policy {
    pub(crate) paused: bool,
    pub(crate) group: Option<String>,
    pub(crate) background: bool,
    pub(crate) timeout: Option<Duration>,
    pub(crate) idle_timeout: Option<Duration>,
    pub(crate) max_cost: Option<Usd>,
    pub(crate) budget: Option<Budget>,
    pub(crate) max_hold: Duration,
    pub(crate) priority: Vec<Conditions>,
    pub(crate) leftovers: Leftovers,
    pub(crate) attempts: u32,
    backoff: Duration,
    pub(crate) concurrency: u32,
    pub(crate) max_open_pull_requests: Option<u32>,
    pub(crate) if_running: IfRunning,
    pub(crate) debounce: Option<Duration>,
    pub(crate) only_while: Option<Conditions>,
    pub(crate) wait_for: Option<Conditions>,
    pub(crate) limit: Option<Limit>,
    pub(crate) is_limit_the_default: bool,
}

impl Policy {
    pub(super) fn compile(
        written: &RawHook,
        occasion: &Occasion,
        has_workspace: bool,
        place: &Place,
    ) -> Result<Self, Problem> {
        let background = written.background.unwrap_or(true);
        let debounce = written.debounce.map(|period| period.0).filter(|period| !period.is_zero());
        if debounce.is_some() && !background {
            return Err(place
                .at("debounce")
                .key_problem(
                    "`debounce` waits for later syncs, but with `background: false` the sync waits for the run",
                )
                .help("remove one of the two"));
        }
        let conditions = |written: &Option<Value>, key| {
            written.as_ref().map(Conditions::parse).transpose().map_err(|error| place.at(key).match_problem(error))
        };
        let priority = written.priority.iter().flatten().enumerate().map(|(index, conditions)| {
            Conditions::parse(conditions).map_err(|error| place.at("priority").at(index).match_problem(error))
        });
        let budget = written.budget.map(|budget| budget.compile(Some(&written.name.0), &place.at("budget")));
        Ok(Self {
            paused: written.paused.unwrap_or(false),
            group: written.group.as_ref().map(|group| group.0.clone()),
            background,
            timeout: Period::positive(written.timeout, &place.at("timeout"))?,
            idle_timeout: Period::positive(written.idle_timeout, &place.at("idle_timeout"))?,
            max_cost: written.max_cost.map(|dollars| dollars.0),
            budget: budget.transpose()?,
            max_hold: written.max_hold.map_or(DEFAULT_MAX_HOLD, |period| period.0),
            priority: priority.collect::<Result<_, _>>()?,
            leftovers: match written.leftovers {
                Some(RawLeftovers::Kill) => Leftovers::Kill,
                None if has_workspace => Leftovers::Kill,
                Some(RawLeftovers::Keep) | None => Leftovers::Keep,
            },
            attempts: written.retry.map_or(1, |retry| retry.attempts.get()),
            backoff: written.retry.and_then(|retry| retry.backoff).map_or(DEFAULT_BACKOFF, |period| period.0),
            concurrency: written.concurrency.map_or(DEFAULT_CONCURRENCY, NonZeroU32::get),
            max_open_pull_requests: written.max_open_pull_requests.map(NonZeroU32::get),
            if_running: match written.if_running {
                Some(RawIfRunning::Queue) => IfRunning::Queue,
                Some(RawIfRunning::Restart) => IfRunning::Restart,
                // Each event and each remark is news of its own.
                None if occasion.is_feedback() || !occasion.events().is_empty() => IfRunning::Queue,
                Some(RawIfRunning::Skip) | None => IfRunning::Skip,
            },
            debounce,
            only_while: conditions(&written.only_while, "while")?,
            wait_for: conditions(&written.wait_for, "wait_for")?,
            is_limit_the_default: written.limit.is_none(),
            limit: match &written.limit {
                Some(written) => limit(written, &place.at("limit"))?,
                // A schedule cannot go in circles.
                None => occasion.schedule().is_none().then_some(DEFAULT_LIMIT),
            },
        })
    }

    /// Its `while` and its `wait_for`, each with that key.
    pub(super) fn conditions(&self) -> impl Iterator<Item = (&'static str, &Conditions)> {
        [("while", &self.only_while), ("wait_for", &self.wait_for)]
            .into_iter()
            .filter_map(|(key, it)| Some((key, it.as_ref()?)))
    }

    /// The pause after so many attempts, unless that was the last.
    pub(crate) fn pause_after(&self, attempt: u32) -> Option<Duration> {
        let doubled = self.backoff.saturating_mul(2_u32.saturating_pow(attempt.saturating_sub(1)));
        (attempt < self.attempts).then_some(doubled.min(MAX_BACKOFF.max(self.backoff)))
    }
}

fn limit(written: &Value, place: &Place) -> Result<Option<Limit>, Problem> {
    match written {
        Value::String(word) if word.eq_ignore_ascii_case("none") => Ok(None),
        _ => {
            let RawLimit { runs, per } = place.read(written, &[])?;
            Ok(Some(Limit::new(runs.get(), Period::positive(per, &place.at("per"))?.unwrap_or(DEFAULT_LIMIT.per))))
        }
    }
}
