//! The scorecards, added up.

use std::collections::BTreeMap;

use hc_provider::Error;
use hc_report::Usd;
use jiff::Timestamp;
use serde::Serialize;

use super::Ledger;
use super::scorecard::week_of;
use crate::store::{sql, time};

/// What tickets are grouped by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StatsBy {
    /// The hook that opened its first pull request, or else the first that worked on it.
    Hook,
    /// The repository of its pull request, or else its own.
    Repository,
    /// The agent that opened its first pull request, or else the latest.
    Agent,
    /// The Monday of the week in which work on it began, in UTC, such as `2027-02-01`.
    Week,
}

/// What has come of some tickets.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// What they have in common. It is empty where that is not known.
    #[serde(skip)]
    pub key: String,
    /// How many they are.
    pub tickets: u64,
    /// Their pull requests.
    pub opened: u64,
    /// Those that were merged.
    pub merged: u64,
    /// Those that were closed without that, or deleted.
    pub rejected: u64,
    /// The tickets with no pull request whose latest run has asked a question.
    pub asked: u64,
    /// Those whose latest run found nothing to change.
    pub unchanged: u64,
    /// Those whose latest run failed, timed out or was lost.
    pub failed: u64,
    /// What all of their runs were charged.
    pub cost_usd: Usd,
    /// That cost for each merge, without the tickets that have an open pull request or whose first run has yet to end.
    pub usd_per_merge: Option<Usd>,
    /// From the opening of a pull request to its merge.
    pub median_seconds_to_merge: Option<u64>,
    /// The merges with no commit by a person.
    pub merged_unedited: u64,
}

/// Figures for groups of tickets, and for all of them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stats {
    /// In the order of their keys.
    pub rows: Vec<Figures>,
    /// With an empty key.
    pub total: Figures,
}

/// The tickets that are alike in all four ways. The table is in this order, so nothing has to be sorted.
#[derive(sqlx::FromRow)]
struct Group {
    week: i64,
    hook: String,
    repository: String,
    agent: String,
    tickets: i64,
    opened: i64,
    merged: i64,
    rejected: i64,
    unedited: i64,
    asked: i64,
    unchanged: i64,
    failed: i64,
    cost: i64,
    settled_cost: i64,
    settled_merges: i64,
    /// With commas between.
    seconds_to_merge: Option<String>,
}

const IS_SETTLED: &str = "opened = merged + rejected AND outcome IS NOT NULL";

impl Ledger {
    /// What has come of the tickets on which work began from `since` on.
    pub async fn stats(&self, by: StatsBy, since: Timestamp) -> Result<Stats, Error> {
        self.update_scorecards().await?;
        let sum = |value: &str, condition: &str, name: &str| {
            format!("CAST(coalesce(sum({value}) FILTER (WHERE {condition}), 0) AS BIGINT) AS {name}")
        };
        let plain = ["opened", "merged", "rejected", "unedited", "cost"].map(|it| sum(it, &format!("{it} > 0"), it));
        let others = [
            sum("1", "opened = 0 AND outcome = 'asked'", "asked"),
            sum("1", "opened = 0 AND outcome = 'unchanged'", "unchanged"),
            sum("1", "opened = 0 AND outcome IN ('failed', 'timed_out', 'lost')", "failed"),
            sum("cost", IS_SETTLED, "settled_cost"),
            sum("merged", IS_SETTLED, "settled_merges"),
        ];
        let mut select = sql(format!(
            "SELECT week, hook, repository, agent, count(*) AS tickets, {}, {},
                    string_agg(CAST(seconds_to_merge AS TEXT), ',') AS seconds_to_merge
             FROM scorecards WHERE week >= {} AND began_at >= $1 GROUP BY week, hook, repository, agent",
            plain.join(", "),
            others.join(", "),
            week_of("$1")
        ));
        let groups: Vec<Group> = select.bind(since.as_millisecond()).all(&self.store.readers).await?;

        let mut by_key: BTreeMap<String, Vec<&Group>> = BTreeMap::new();
        groups.iter().for_each(|group| by_key.entry(group.key(by)).or_default().push(group));
        Ok(Stats {
            rows: by_key.into_iter().map(|(key, groups)| Figures::of(key, &groups)).collect(),
            total: Figures::of(String::new(), &groups.iter().collect::<Vec<_>>()),
        })
    }
}

impl Group {
    fn key(&self, by: StatsBy) -> String {
        match by {
            StatsBy::Hook => self.hook.clone(),
            StatsBy::Repository => self.repository.clone(),
            StatsBy::Agent => self.agent.clone(),
            StatsBy::Week => time(self.week).strftime("%F").to_string(),
        }
    }
}

impl Figures {
    fn of(key: String, groups: &[&Group]) -> Self {
        let sum = |field: fn(&Group) -> i64| groups.iter().map(|group| field(group)).fold(0, i64::saturating_add);
        let count = |field| sum(field).unsigned_abs();
        let times = groups.iter().flat_map(|group| &group.seconds_to_merge).flat_map(|list| list.split(','));
        Self {
            key,
            tickets: count(|group| group.tickets),
            opened: count(|group| group.opened),
            merged: count(|group| group.merged),
            rejected: count(|group| group.rejected),
            asked: count(|group| group.asked),
            unchanged: count(|group| group.unchanged),
            failed: count(|group| group.failed),
            cost_usd: Usd::from_billionths(sum(|group| group.cost)),
            usd_per_merge: sum(|it| it.settled_cost).checked_div(sum(|it| it.settled_merges)).map(Usd::from_billionths),
            median_seconds_to_merge: median(times.filter_map(|seconds| seconds.parse().ok()).collect()),
            merged_unedited: count(|group| group.unedited),
        }
    }
}

fn median(mut values: Vec<u64>) -> Option<u64> {
    values.sort_unstable();
    Some(values[values.len().checked_sub(1)? / 2].midpoint(values[values.len() / 2]))
}
