//! Runs as people list them.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::{COLUMNS, fetch_runs};
use crate::store::{Sql, millis, sql, time};
use crate::{Error, NodeRef, Run, RunId, Store};

/// Which runs to list. With nothing set, all.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunFilter {
    /// Only those of this hook.
    pub hook: Option<String>,
    /// Only those on this node.
    pub node: Option<NodeRef>,
    /// Only those whose state has this [name](crate::State::name).
    pub state: Option<String>,
    /// Only those queued after this one.
    pub after: Option<RunId>,
    /// Only those queued before this one.
    pub before: Option<RunId>,
    /// Only the newest so many.
    pub limit: Option<u32>,
}

impl Store {
    /// The run with this number.
    pub async fn run(&self, id: RunId) -> Result<Option<Run>, Error> {
        Ok(fetch_runs(select("id = ").push_bind(id.0), &self.pool).await?.pop())
    }

    /// Runs, newest first.
    pub async fn runs(&self, filter: &RunFilter) -> Result<Vec<Run>, Error> {
        // The ids are picked from an index, so that only the rows that are shown are read.
        let mut query = select("id IN (SELECT id FROM runs WHERE 1 = 1");
        if let Some(hook) = &filter.hook {
            query.push(" AND hook = ").push_bind(hook);
        }
        if let Some(node) = filter.node {
            query.push(" AND node = ").push_bind(node.0);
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
        fetch_runs(&mut query, &self.pool).await
    }

    /// The title that each run's node had when the run was queued, for those that had one.
    pub async fn titles(&self, runs: &[Run]) -> Result<HashMap<RunId, String>, Error> {
        if runs.is_empty() {
            return Ok(HashMap::new());
        }
        let mut select =
            sql(format!("SELECT id, {} FROM runs WHERE id IN ", self.json_text("cause", "node.attrs.title")));
        select.push_list(runs.iter().map(|run| run.id.0)).cached_if(false);
        let rows: Vec<(i64, Option<String>)> = select.all(&self.readers).await?;
        Ok(rows.into_iter().filter_map(|(id, title)| Some((RunId(id), title?))).collect())
    }

    /// The runs under way, and then the first `most_queued` that wait, oldest first.
    #[doc(hidden)]
    pub async fn active_runs(&self, most_queued: u32) -> Result<Vec<Run>, Error> {
        let mut query = select("id IN (SELECT id FROM runs WHERE live = 1 UNION ALL SELECT id FROM (");
        query.push("SELECT id FROM runs WHERE state = 'queued' ORDER BY id LIMIT ").push_bind(i64::from(most_queued));
        fetch_runs(query.push(") AS waiting) ORDER BY live DESC, id"), &self.pool).await
    }

    /// How many runs wait.
    #[doc(hidden)]
    pub async fn count_queued(&self) -> Result<u64, Error> {
        Ok(sql("SELECT count(*) FROM runs WHERE state = 'queued'").number(&self.pool).await?.unsigned_abs())
    }

    /// How many runs ended in each state, in each `step` from `since` on: the step's start, the state's name, the count.
    #[doc(hidden)]
    pub async fn tally_runs(&self, since: Timestamp, step: Duration) -> Result<Vec<(Timestamp, String, u64)>, Error> {
        let tally =
            "SELECT (finished_at - $1) / $2 * $2 + $1, state, count(*) FROM runs WHERE finished_at >= $1 GROUP BY 1, 2";
        let rows = sql(tally)
            .bind(since.as_millisecond())
            .bind(millis(step).max(1))
            .all::<(i64, String, i64)>(&self.readers)
            .await?;
        Ok(rows.into_iter().map(|(start, state, count)| (time(start), state, count.unsigned_abs())).collect())
    }

    /// The runs that ended last, newest first.
    #[doc(hidden)]
    pub async fn recent_runs(&self, limit: u32) -> Result<Vec<Run>, Error> {
        let mut query = select("finished_at IS NOT NULL AND live = 0 ORDER BY finished_at DESC, id DESC LIMIT ");
        fetch_runs(query.push_bind(i64::from(limit)), &self.pool).await
    }
}

pub(super) fn select(condition: &str) -> Sql {
    sql(format!("SELECT {COLUMNS} FROM runs WHERE {condition}"))
}
