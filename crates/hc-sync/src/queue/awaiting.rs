//! Runs that a condition holds back. They are no work for a worker, and stand in no other run's way.

use hc_provider::Error;

use super::event::Event;
use super::row::{fetch_runs, is, select_runs};
use super::transition::transition;
use crate::store::sql;
use crate::{Queue, Run, RunId};

impl Queue {
    /// The runs that a condition holds back, and the other runs of these hooks that have not begun.
    pub async fn runs_yet_to_begin(&self, hooks: &[&str]) -> Result<Vec<Run>, Error> {
        let mut select = select_runs(&format!("id IN (SELECT id FROM runs WHERE {} UNION ", is::AWAITING_CONDITION));
        select.push(&format!("SELECT id FROM runs WHERE {} AND attempt = 0 AND hook IN ", is::QUEUED));
        fetch_runs(select.push_list(hooks.iter().copied()).push(") ORDER BY id"), &self.store.pool).await
    }

    /// Changes a run's [rank](crate::Request::rank).
    pub async fn set_rank(&self, run: RunId, rank: i32) -> Result<(), Error> {
        let mut update = sql("UPDATE runs SET rank = $2 WHERE id = $1");
        update.bind(run.0).bind(i64::from(rank)).execute(&self.store.pool).await.map(drop)
    }

    /// Holds a run back for this reason, or lets it go. A run that has begun is left as it is.
    pub async fn set_awaited(&self, run: RunId, reason: Option<&str>) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        let runs = fetch_runs(select_runs("id = ").push_bind(run.0), &mut tx).await?;
        transition(&mut tx, runs, Event::Awaits(reason), self.store.now().as_millisecond()).await?;
        tx.commit_and_notify().await
    }
}
