//! What there is for a worker to do.

use hc_provider::Error;

use super::row::{TICKET, fetch_runs, is, select_runs};
use crate::store::sql;
use crate::{Queue, Run, Worker};

impl Queue {
    /// Each hook with a run that waits, longest first, at a cost that does not follow their number.
    pub async fn queued_hooks(&self) -> Result<Vec<String>, Error> {
        // Asked only for ready runs, `min` would have PostgreSQL read the whole queue until its statistics know of it.
        // `BETWEEN` finds the same row as `=`, with which it could walk the primary key past every finished run.
        let hooks = format!(
            "WITH RECURSIVE hooks (name) AS (
                 SELECT min(hook) FROM runs WHERE {queued}
                 UNION ALL
                 SELECT (SELECT min(hook) FROM runs WHERE {queued} AND hook > name) FROM hooks WHERE name IS NOT NULL
             ), waiting (name, oldest) AS (
                 SELECT name, (SELECT id FROM runs WHERE {ready} AND hook BETWEEN name AND name ORDER BY hook, id LIMIT 1)
                 FROM hooks
             ) SELECT name FROM waiting WHERE oldest IS NOT NULL ORDER BY oldest",
            queued = is::QUEUED,
            ready = is::READY
        );
        sql(hooks).column(&self.store.pool).await
    }

    /// Whether a run of this `hook`, or of any, is under way, or waits and is not of a `paused` one.
    /// Of the `hindered` hooks, only runs that [are finishing](Run::bypasses_budget) count.
    pub async fn has_work(&self, hook: Option<&str>, paused: &[&str], hindered: &[&str]) -> Result<bool, Error> {
        // One statement, or a run that is retried between two could be missed by both.
        let mut query = sql(format!("SELECT 1 FROM (SELECT hook FROM runs WHERE {} UNION ALL ", is::ACTIVE));
        query.push(&format!("SELECT hook FROM runs WHERE {} AND hook NOT IN ", is::READY));
        query.push_list(paused.iter().chain(hindered).copied());
        query.push(&format!(" UNION ALL SELECT hook FROM runs WHERE {} AND hook IN ", is::BYPASSING_BUDGET));
        query.push_list(hindered.iter().copied()).push(") AS active");
        if let Some(hook) = hook {
            query.push(" WHERE hook = ").push_bind(hook);
        }
        Ok(!query.push(" LIMIT 1").all::<()>(&self.store.pool).await?.is_empty())
    }

    /// Whether each unfinished run of this hook waits for another on its ticket: an earlier one of a hook that is
    /// `ahead`, or one that [keeps the workspace](Run::keeps_workspace) and is of one of the `keepers`.
    pub async fn is_wholly_behind(&self, hook: &str, ahead: &[&str], keepers: &[&str]) -> Result<bool, Error> {
        let mut free = sql(format!("SELECT id FROM runs AS next WHERE {} AND ", is::UNFINISHED));
        free.push("waiting IS DISTINCT FROM 'condition' AND hook = ").push_bind(hook).push(&format!(
            " AND ({} OR NOT EXISTS (SELECT 1 FROM runs AS other WHERE {TICKET} = coalesce(next.ticket, next.node)
                  AND {} AND ({} AND other.id < next.id AND other.hook IN ",
            is::POSTPONED,
            is::UNFINISHED,
            is::READY
        ));
        free.push_list(ahead.iter().copied()).push(&format!(" OR {} AND other.hook IN ", is::KEEPING_WORKSPACE));
        free.push_list(keepers.iter().copied()).push("))) LIMIT 1");
        Ok(free.value::<i64>(&self.store.pool).await?.is_none())
    }

    /// The runs of this hook, or of any, that are queued in the middle of an attempt, oldest first.
    pub async fn postponed_runs(&self, hook: Option<&str>) -> Result<Vec<Run>, Error> {
        let mut select = select_runs(&format!("{} AND hook = coalesce($1, hook) ORDER BY id", is::POSTPONED));
        fetch_runs(select.bind(hook), &self.store.pool).await
    }
}

impl Worker {
    /// The oldest waiting run of each hook that is reserved for this worker, oldest first.
    pub async fn reserved(&self) -> Result<Vec<Run>, Error> {
        let mut query = select_runs(&format!("id IN (SELECT min(id) FROM runs WHERE {} AND holder = ", is::READY));
        fetch_runs(query.push_bind(self.name()).push(" GROUP BY hook) ORDER BY id"), &self.queue.store.pool).await
    }
}
