use super::lifecycle::Event;
use super::row::{TICKET, fetch_runs, is, select_runs};
use super::transition::transition;
use crate::store::Sql;
use crate::{Error, Run, Worker};

/// The rules for starting one hook's runs. They hold across all workers.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Lane {
    /// The name of the hook.
    pub hook: String,
    /// The most of its runs under way at once.
    pub concurrency: Option<u32>,
    /// The most runs of all hooks under way at once.
    pub total_concurrency: Option<u32>,
    /// Hooks that are never under way on a ticket while this one is.
    pub excludes: Vec<String>,
    /// Hooks whose earlier queued runs on a ticket go first.
    pub follows: Vec<String>,
    /// Take runs that are reserved for this worker, and not those that are anyone's.
    pub reserved: bool,
}

impl Lane {
    /// A lane with no rule but one run at a time on each node, in order.
    pub fn new(hook: impl Into<String>) -> Self {
        Self { hook: hook.into(), ..Self::default() }
    }
}

impl Worker {
    /// Takes the oldest run that the lane lets start now. No other worker can take it too.
    pub async fn claim(&self, lane: &Lane) -> Result<Option<Run>, Error> {
        let mut tx = self.store.begin_unsorted().await?;
        let now = self.store.now().as_millisecond();
        let next = fetch_runs(&mut self.select_next(lane, now), &mut tx).await?;
        if next.is_empty() {
            return tx.rollback().await.map(|()| None);
        }
        let claimed = transition(&mut tx, next, Event::Claimed { by: self.id() }, now).await?.pop();
        tx.commit().await.map(|()| claimed)
    }

    fn select_next(&self, lane: &Lane, now: i64) -> Sql {
        let mut select = select_runs(&format!("id = (SELECT id FROM runs AS next WHERE {}", is::READY));

        // `BETWEEN x AND x` means `= x`, but keeps PostgreSQL from scanning the finished runs by primary key.
        select.push(" AND hook BETWEEN ").push_bind(&lane.hook).push(" AND ").push_bind(&lane.hook);
        select.push(" AND due_at <= ").push_bind(now);
        select.push(" AND coalesce(holder, '') = ").push_bind(if lane.reserved { self.name() } else { "" });

        select.push(" AND (site IS NULL OR site = ").push_bind(&self.store.identity.site).push(")");

        // No run of its hook has its node, and no earlier one waits for it.
        select.push(&format!(" AND node NOT IN (SELECT node FROM runs WHERE {} AND hook = ", is::OCCUPYING));
        select.push_bind(&lane.hook);
        select.push(") AND NOT EXISTS (SELECT 1 FROM runs AS other WHERE other.node = next.node AND other.hook = ");
        select
            .push_bind(&lane.hook)
            .push(&format!(" AND other.{} AND other.awaits IS NULL AND other.id < next.id)", is::UNFINISHED));

        // The same holds for the hooks that it takes turns with, on its whole ticket.
        if !lane.excludes.is_empty() {
            select
                .push(&format!(" AND {TICKET} NOT IN (SELECT {TICKET} FROM runs WHERE {} AND hook IN ", is::OCCUPYING));
            select.push_list(&lane.excludes).push(")");
        }
        if !lane.follows.is_empty() {
            select.push(&format!(
                " AND NOT EXISTS (SELECT 1 FROM runs AS other WHERE {TICKET} = coalesce(next.ticket, next.node)"
            ));
            select.push(" AND other.hook IN ").push_list(&lane.follows);
            select.push(&format!(" AND other.{} AND other.awaits IS NULL AND other.id < next.id)", is::UNFINISHED));
        }

        // A full lane makes the limit 0, so that its backlog is not even read.
        let cap = |concurrency: Option<u32>| concurrency.map_or(i64::MAX, i64::from);
        let count_active = format!("SELECT count(*) FROM runs WHERE {}", is::WORKING);
        select.push(&format!(" ORDER BY hook, id LIMIT CASE WHEN ({count_active} AND hook = ")).push_bind(&lane.hook);
        select.push(") < ").push_bind(cap(lane.concurrency));
        select.push(&format!(" AND ({count_active}) < ")).push_bind(cap(lane.total_concurrency));
        select.push(" THEN 1 ELSE 0 END)");
        select
    }
}
