//! Runs as people list them.

use std::collections::HashMap;
use std::time::Duration;

use hc_provider::Error;
use jiff::Timestamp;

use super::row::{TICKET, fetch_runs, is, select_runs};
use crate::store::{millis, sql, time};
use crate::{NodeRef, Outcome, Queue, Run, RunId, StoredNode};

/// Which runs to list. With nothing set, all.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunFilter {
    /// Only those of this hook.
    pub hook: Option<String>,
    /// Only those on this node.
    pub node: Option<NodeRef>,
    /// Only those on this node, or with this node as their ticket.
    pub ticket: Option<NodeRef>,
    /// Only those whose state has this [name](crate::State::name).
    pub state: Option<String>,
    /// Only those queued after this one.
    pub after: Option<RunId>,
    /// Only those queued before this one.
    pub before: Option<RunId>,
    /// Only the newest so many.
    pub limit: Option<u32>,
}

/// How many runs ended in one way during one stretch of time.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RunCount {
    /// When the stretch begins.
    pub from: Timestamp,
    /// How they ended.
    pub outcome: Outcome,
    /// How many did.
    pub count: u64,
}

/// How many runs of one hook are in one state.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunsInState {
    /// The name of the hook.
    pub hook: String,
    /// The [name](crate::State::name) of the state.
    pub state: String,
    /// How many the store has.
    pub runs: u64,
    /// When the oldest of them was queued.
    pub oldest: Timestamp,
}

impl Queue {
    /// How many runs each hook has in each state.
    pub async fn count_runs(&self) -> Result<Vec<RunsInState>, Error> {
        // The groups come from an index alone, and only one row of each is read.
        let mut select = sql("SELECT hook, state, runs, (SELECT queued_at FROM runs WHERE id = oldest)
             FROM (SELECT state, hook, count(*) AS runs, min(id) AS oldest FROM runs GROUP BY state, hook) AS counts
             ORDER BY hook, state");
        let rows: Vec<(String, String, i64, i64)> = select.all(&self.store.readers).await?;
        let count = |(hook, state, runs, oldest)| RunsInState {
            hook,
            state,
            runs: i64::unsigned_abs(runs),
            oldest: time(oldest),
        };
        Ok(rows.into_iter().map(count).collect())
    }

    /// A run's node as it is now, if it has one.
    pub async fn node_of(&self, run: &Run) -> Result<Option<StoredNode>, Error> {
        match run.node {
            Some(node) => self.store.node(node).await,
            None => Ok(None),
        }
    }

    /// The run with this number.
    pub async fn run(&self, id: RunId) -> Result<Option<Run>, Error> {
        Ok(fetch_runs(select_runs("id = ").push_bind(id.0), &self.store.pool).await?.pop())
    }

    /// Runs, newest first.
    pub async fn runs(&self, filter: &RunFilter) -> Result<Vec<Run>, Error> {
        // The ids are picked from an index, so that only the rows that are shown are read.
        let mut query = select_runs("id IN (SELECT id FROM runs WHERE 1 = 1");
        if let Some(hook) = &filter.hook {
            query.push(" AND hook = ").push_bind(hook);
        }
        if let Some(node) = filter.node {
            query.push(" AND node = ").push_bind(node.0);
        }
        if let Some(ticket) = filter.ticket {
            query.push(" AND (node = ").push_bind(ticket.0).push(" OR ticket = ").push_bind(ticket.0).push(")");
        }
        if let Some(state) = &filter.state {
            query.push(" AND state = ").push_bind(state);
        }
        if let Some(after) = filter.after {
            query.push(" AND id > ").push_bind(after.0);
        }
        if let Some(before) = filter.before {
            query.push(" AND id < ").push_bind(before.0);
        }
        query
            .push(" ORDER BY id DESC LIMIT ")
            .push_bind(filter.limit.map_or(i64::MAX, i64::from))
            .push(") ORDER BY id DESC");
        fetch_runs(&mut query, &self.store.pool).await
    }

    /// The title that each run's node had when the run was queued, for those that had one.
    pub async fn titles(&self, runs: Vec<RunId>) -> Result<HashMap<RunId, String>, Error> {
        if runs.is_empty() {
            return Ok(HashMap::new());
        }
        let mut select =
            sql(format!("SELECT id, {} FROM runs WHERE id IN ", self.store.json_text("cause", "node.attrs.title")));
        select.push_list(runs.iter().map(|run| run.0)).cached_if(false);
        let rows: Vec<(i64, Option<String>)> = select.all(&self.store.readers).await?;
        Ok(rows.into_iter().filter_map(|(id, title)| Some((RunId(id), title?))).collect())
    }

    /// The runs under way, and then the first `max_queued` that wait, oldest first.
    pub async fn active_runs(&self, max_queued: u32) -> Result<Vec<Run>, Error> {
        let mut query = select_runs(&format!("id IN (SELECT id FROM runs WHERE {} UNION ALL ", is::OCCUPYING));
        query.push(&format!("SELECT id FROM (SELECT id FROM runs WHERE {} ORDER BY id LIMIT ", is::QUEUED));
        fetch_runs(query.push_bind(max_queued).push(") AS waiting) ORDER BY live DESC, id"), &self.store.pool).await
    }

    /// The runs on this ticket that wait, or whose attempt or follow-up is under way, oldest first.
    pub async fn active_runs_on(&self, ticket: NodeRef) -> Result<Vec<Run>, Error> {
        let on_ticket = format!("SELECT id FROM runs WHERE {TICKET} = $1");
        let active = format!("{on_ticket} AND {} UNION {on_ticket} AND {}", is::UNFINISHED, is::OCCUPYING);
        fetch_runs(select_runs(&format!("id IN ({active}) ORDER BY id")).bind(ticket.0), &self.store.pool).await
    }

    /// How many runs wait.
    pub async fn count_queued(&self) -> Result<u64, Error> {
        Ok(sql(format!("SELECT count(*) FROM runs WHERE {}", is::QUEUED))
            .number(&self.store.pool)
            .await?
            .unsigned_abs())
    }

    /// How many runs ended in each way, in each stretch of length `step` from `since` on.
    pub async fn count_ended(&self, since: Timestamp, step: Duration) -> Result<Vec<RunCount>, Error> {
        let mut select = sql("SELECT (finished_at - $1) / $2 * $2 + $1, state, count(*) FROM runs
                              WHERE finished_at >= $1 GROUP BY 1, 2");
        select.bind(since.as_millisecond()).bind(millis(step).max(1));
        let rows: Vec<(i64, String, i64)> = select.all(&self.store.readers).await?;
        let counts = rows.into_iter().filter_map(|(from, state, count)| {
            Some(RunCount { from: time(from), outcome: Outcome::named(&state)?, count: count.unsigned_abs() })
        });
        Ok(counts.collect())
    }

    /// The runs that ended last, newest first.
    pub async fn recent_runs(&self, limit: u32) -> Result<Vec<Run>, Error> {
        let mut query = select_runs(is::OVER);
        fetch_runs(query.push(" ORDER BY finished_at DESC, id DESC LIMIT ").push_bind(limit), &self.store.pool).await
    }
}
