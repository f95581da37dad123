//! The ledger of what runs have cost, as people add it up.

use std::collections::HashMap;
use std::time::Duration;

use hc_provider::Error;
use hc_report::Usd;
use jiff::Timestamp;
use serde::Serialize;

use super::Ledger;
use crate::store::damaged;
use crate::store::{RunId, millis, sql, time};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// What costs are added up by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CostBy {
    /// The name of the hook.
    Hook,
    /// The id of the ticket.
    Ticket,
    /// The date in UTC, such as `2027-01-31`.
    Day,
}

/// What some runs have cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// Their hook, ticket or day. It is empty for runs with no ticket.
    #[serde(skip)]
    pub key: String,
    /// How many they are.
    pub runs: u64,
    /// What their commands reported.
    #[serde(rename = "reported_usd")]
    pub reported: Usd,
    /// The rest of the `max_cost` of each attempt whose cost is not known, and what commands have guessed.
    #[serde(rename = "assumed_usd")]
    pub assumed: Usd,
    /// The two together.
    #[serde(rename = "total_usd")]
    pub total: Usd,
}

const SUMS: &str = "count(DISTINCT run), CAST(coalesce(sum(reported), 0) AS BIGINT), \
                    CAST(coalesce(sum(assumed), 0) AS BIGINT) FROM charges";

impl Cost {
    fn of((key, runs, reported, assumed): (String, i64, i64, i64)) -> Self {
        let (reported, assumed) = (Usd::from_billionths(reported), Usd::from_billionths(assumed));
        Self { key, runs: runs.unsigned_abs(), reported, assumed, total: reported + assumed }
    }
}

impl Ledger {
    /// What was charged from `since` on: the days in order, or else the most costly first.
    pub async fn costs(&self, by: CostBy, since: Timestamp) -> Result<Vec<Cost>, Error> {
        let key = match by {
            CostBy::Hook => "hook".to_owned(),
            CostBy::Ticket => "coalesce(ticket, '')".to_owned(),
            CostBy::Day => format!("CAST(at - at % {} AS TEXT)", millis(DAY)),
        };
        let mut select = sql(format!("SELECT {key}, {SUMS} WHERE at >= $1 GROUP BY 1 ORDER BY 1"));
        let rows = select.bind(since.as_millisecond()).all(&self.store.readers).await?;
        let mut costs: Vec<Cost> = rows.into_iter().map(Cost::of).collect();
        if by != CostBy::Day {
            costs.sort_by_key(|cost| std::cmp::Reverse(cost.total));
            return Ok(costs);
        }
        for cost in &mut costs {
            cost.key = time(cost.key.parse().map_err(damaged)?).strftime("%F").to_string();
        }
        Ok(costs)
    }

    /// What each run on the ticket with this id was charged.
    pub async fn costs_of_runs(&self, ticket: &str) -> Result<HashMap<RunId, Cost>, Error> {
        let mut select = sql(format!("SELECT CAST(run AS TEXT), {SUMS} WHERE ticket = $1 GROUP BY run"));
        let costs = select.bind(ticket).all(&self.store.readers).await?.into_iter().map(Cost::of);
        costs.map(|cost| Ok((RunId(cost.key.parse().map_err(damaged)?), cost))).collect()
    }

    /// All that was charged from `since` on, and before `until`.
    pub async fn cost_between(&self, since: Timestamp, until: Timestamp) -> Result<Cost, Error> {
        let mut select = sql(format!("SELECT '', {SUMS} WHERE at >= $1 AND at < $2"));
        select.bind(since.as_millisecond()).bind(until.as_millisecond());
        Ok(select.all(&self.store.readers).await?.pop().map(Cost::of).unwrap_or_default())
    }

    /// All that was charged from `since` on, or only that for the ticket with this id.
    pub async fn total_cost(&self, since: Timestamp, ticket: Option<&str>) -> Result<Cost, Error> {
        let mut select = sql(format!("SELECT '', {SUMS} WHERE at >= "));
        select.push_bind(since.as_millisecond());
        if let Some(ticket) = ticket {
            select.push(" AND ticket = ").push_bind(ticket);
        }
        Ok(select.all(&self.store.readers).await?.pop().map(Cost::of).unwrap_or_default())
    }
}
