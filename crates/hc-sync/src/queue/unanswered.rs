//! Runs that ended badly or with a question, and that nothing has followed.

use hc_provider::Error;
use jiff::Timestamp;

use super::row::{fetch_runs, select_runs};
use crate::{NodeRef, Outcome, Queue, Run};

/// The condition of the index `runs_not_repeated`, which a query must spell alike to use it.
const NOT_REPEATED: &str = "rerun_as IS NULL AND (state IN ('failed', 'timed_out', 'lost') OR refused = 1)";
/// Bounds the work, however many runs have failed.
const RUNS_SEARCHED: u32 = 1000;

impl Queue {
    /// The latest run on this node that was skipped as [refused](crate::Request::is_refused), unless its hook has
    /// had a later run there that was not skipped, as an approval is.
    pub async fn unapproved_run(&self, node: NodeRef) -> Result<Option<Run>, Error> {
        let mut select = select_runs(
            "id = (SELECT max(id) FROM runs AS skipped WHERE node = $1 AND refused = 1 AND NOT EXISTS (
                 SELECT 1 FROM runs AS later
                 WHERE later.node = $1 AND later.hook = skipped.hook AND later.id > skipped.id
                   AND later.state <> 'skipped'
             ))",
        );
        Ok(fetch_runs(select.bind(node.0), &self.store.pool).await?.pop())
    }

    /// The latest runs that have asked a question, and are still the last work on a ticket that is open.
    pub async fn open_questions(&self, limit: u32) -> Result<Vec<Run>, Error> {
        let ticket_state = self.store.json_text("attrs", "state");
        let mut select = select_runs(&format!(
            "id IN (SELECT id FROM (
                 SELECT id, coalesce(ticket, node) AS ticket FROM runs WHERE state = 'asked' AND rerun_as IS NULL
                 ORDER BY id DESC LIMIT {RUNS_SEARCHED}
             ) AS asked
             WHERE NOT EXISTS (
                 SELECT 1 FROM runs AS later
                 WHERE (later.node = asked.ticket OR later.ticket = asked.ticket) AND later.id > asked.id
                   AND later.state <> 'skipped' AND later.change <> 'event'
             ) AND NOT EXISTS (
                 SELECT 1 FROM nodes WHERE ref = asked.ticket AND (deleted_at IS NOT NULL OR {ticket_state} = 'closed')
             ) ORDER BY id DESC LIMIT $1) ORDER BY id DESC"
        ));
        fetch_runs(select.bind(limit), &self.store.readers).await
    }

    /// The latest runs that failed with this `outcome`, or were skipped as [refused](crate::Request::is_refused),
    /// from `since` on, and that are still the last word: no one has run them again, their hook has had no later
    /// run on their node, and their ticket has not been closed or deleted since. It searches the latest thousand.
    pub async fn unanswered_runs(&self, outcome: Outcome, since: Timestamp, limit: u32) -> Result<Vec<Run>, Error> {
        let ticket_state = self.store.json_text("attrs", "state");
        let mut select = select_runs(&format!(
            "id IN (SELECT id FROM (
                 SELECT id, hook, node, ticket, finished_at FROM runs
                 WHERE {NOT_REPEATED} AND state = $1 AND finished_at >= $2
                 ORDER BY finished_at DESC LIMIT {RUNS_SEARCHED}
             ) AS ended
             WHERE NOT EXISTS (
                 SELECT 1 FROM runs AS later
                 WHERE later.node = ended.node AND later.hook = ended.hook AND later.id > ended.id
                   AND (later.state <> 'skipped' OR (later.refused = 1 AND $1 = 'skipped'))
             ) AND NOT EXISTS (
                 SELECT 1 FROM nodes
                 WHERE ref = coalesce(ended.ticket, ended.node) AND (
                     deleted_at > ended.finished_at OR (changed_at > ended.finished_at AND {ticket_state} = 'closed')
                 )
             ) ORDER BY finished_at DESC, id DESC LIMIT $3) ORDER BY finished_at DESC, id DESC"
        ));
        select.bind(outcome.name()).bind(since.as_millisecond()).bind(limit);
        fetch_runs(&mut select, &self.store.readers).await
    }
}
