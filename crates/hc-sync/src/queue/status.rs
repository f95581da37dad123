//! Which runs have changed since their status comment was written.
//!
//! Each change of such a run counts up in the transaction that makes it. So whoever crashes, some
//! worker finds the count above zero and brings the comment up to date.

use hc_provider::Error;
use jiff::Timestamp;

use super::QueueTx;
use super::row::{fetch_runs, select_runs};
use crate::store::sql;
use crate::{NodeRef, Queue, Run};

const MAX_RUNS: u32 = 100;

impl Queue {
    /// Some runs of hooks that are not `left_out` whose status comment is behind or which have
    /// [pending writes](crate::Outbox::write_later), and for which it is time by then.
    pub async fn statuses_due(&self, by: Timestamp, left_out: &[&str]) -> Result<Vec<Run>, Error> {
        let mut select = select_runs("status_due > 0 AND status_at <= ");
        select.push_bind(by.as_millisecond()).push(" AND hook NOT IN ").push_list(left_out.iter().copied());
        fetch_runs(select.push(" ORDER BY status_at LIMIT ").push_bind(MAX_RUNS), &self.store.pool).await
    }

    /// Records that the comment shows `run` as it was read. A new report is shown no sooner than `next`.
    pub async fn status_written(&self, run: &Run, next: Timestamp) -> Result<(), Error> {
        self.update_status(run, run.status_due.unwrap_or(0), next).await
    }

    /// Has the comment tried again at `next`, or sooner if the run moves on.
    pub async fn status_postponed(&self, run: &Run, next: Timestamp) -> Result<(), Error> {
        self.update_status(run, 0, next).await
    }

    async fn update_status(&self, run: &Run, shown: i64, next: Timestamp) -> Result<(), Error> {
        // A transition reads and writes the count under the write lock, so this has to take that lock too.
        let mut tx = self.begin().await?;
        let update = "UPDATE runs SET status_at = CASE WHEN status_due = $2 THEN $4 ELSE status_at END,
                          status_due = CASE WHEN status_due = $2 THEN status_due - $3 ELSE status_due END WHERE id = $1";
        let mut update = sql(update);
        update.bind(run.id.0).bind(run.status_due).bind(shown).bind(next.as_millisecond()).execute(&mut tx).await?;
        tx.commit().await
    }
}

/// For something that has happened to a ticket, and to none of its runs.
pub(crate) async fn make_status_due(tx: &mut QueueTx, ticket: NodeRef) -> Result<(), Error> {
    let mut update = sql("UPDATE runs SET status_due = status_due + 1, status_at = 0
         WHERE id IN (SELECT max(id) FROM runs WHERE (node = $1 OR ticket = $1) AND has_status = 1 GROUP BY hook)");
    update.bind(ticket.0).execute(tx).await.map(drop)
}
