use std::time::Duration;

use hc_provider::Error;

use super::row::{COLUMNS, fetch_runs, is};
use crate::store::{millis, sql};
use crate::{Ledger, Queue, Run};

/// A deleted node is what stops a stale listing from bringing it back, so it stays at least this long.
const MIN_DELETED_NODE_RETENTION: Duration = Duration::from_secs(24 * 60 * 60);

impl Queue {
    /// Forgets ended runs, changes, events, costs and deleted nodes older than `retention`, and nothing
    /// that an active run refers to. `discard` is called with each run, to remove its files.
    pub async fn prune(&self, retention: Duration, mut discard: impl FnMut(&Run) + Send) -> Result<(), Error> {
        // First, since it reads what is about to go.
        Ledger::new(self.store.clone()).update_scorecards().await?;
        let now = self.store.now().as_millisecond();
        let cutoff = now - millis(retention);
        let old_runs = format!(
            "SELECT id FROM runs WHERE {} AND finished_at < $1 AND coalesce(status_due, 0) = 0 LIMIT 500",
            is::OVER
        );
        loop {
            let mut delete = sql(format!("DELETE FROM runs WHERE id IN ({old_runs}) RETURNING {COLUMNS}"));
            let runs = fetch_runs(delete.bind(cutoff), &self.store.pool).await?;
            if runs.is_empty() {
                break;
            }
            runs.iter().for_each(&mut discard);
        }

        let old_events = format!(
            "DELETE FROM events WHERE at < $1
             AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = events.run AND NOT ({}))",
            is::OVER
        );
        sql(old_events).bind(cutoff).execute(&self.store.pool).await?;
        sql("DELETE FROM charges WHERE at < $1").bind(cutoff).execute(&self.store.pool).await?;
        let old_changes =
            "DELETE FROM changes WHERE at < $1 AND NOT EXISTS (SELECT 1 FROM runs WHERE change_id = changes.id)";
        sql(old_changes).bind(cutoff).execute(&self.store.pool).await?;
        let deleted_nodes =
            "DELETE FROM nodes WHERE deleted_at < $1 AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.node = nodes.ref)
             AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.ticket = nodes.ref)";
        sql(deleted_nodes)
            .bind(now - millis(retention.max(MIN_DELETED_NODE_RETENTION)))
            .execute(&self.store.pool)
            .await?;
        let of_forgotten_nodes =
            "DELETE FROM approvals WHERE NOT EXISTS (SELECT 1 FROM nodes WHERE ref = approvals.node)";
        sql(of_forgotten_nodes).execute(&self.store.pool).await?;
        for table in ["feedback", "commits"] {
            let of_forgotten_tickets =
                format!("DELETE FROM {table} WHERE NOT EXISTS (SELECT 1 FROM nodes WHERE ref = {table}.ticket)");
            sql(of_forgotten_tickets).execute(&self.store.pool).await?;
        }

        // A pull request and a status comment belong to their ticket, and outlast the runs that made them.
        let old_writes = "DELETE FROM writes WHERE created_at < $1 AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = writes.run)
                          AND (kind NOT IN ('pull_request', 'status') OR NOT EXISTS (SELECT 1 FROM nodes WHERE ref = writes.node))";
        sql(old_writes).bind(cutoff).execute(&self.store.pool).await?;

        self.store.forget_unused_memos().await?;
        self.store.forget_old_leases().await?;
        self.store.sweep_locks();
        Ok(())
    }
}
