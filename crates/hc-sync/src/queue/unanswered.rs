//! What waits for a person: runs that nothing has followed, and pull requests.

use hc_provider::Error;
use jiff::Timestamp;

use super::row::{TICKET, fetch_runs, is, select_runs};
use crate::store::{SCOPE_OF_PULL_REQUEST, sql};
use crate::{Ledger, NodeRef, Outcome, Queue, Run, RunId};

/// The condition of the index `runs_not_repeated`, which a query must spell alike to use it.
const NOT_REPEATED: &str = "rerun_as IS NULL AND (state IN ('failed', 'timed_out', 'lost') OR refused = 1)";
/// Bounds the work, however many runs have failed.
const RUNS_SEARCHED: u32 = 1000;

/// Why a run may need a person.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Trouble {
    /// It has this outcome: a failure, or a skip as [refused](crate::Request::is_refused).
    Ended(Outcome),
    /// Its follow-up has failed.
    FollowUpFailed,
}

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

    /// The runs that have asked a question, and are still the last work on a ticket that is open, newest first.
    pub async fn open_questions(&self) -> Result<Vec<RunId>, Error> {
        let ticket_state = self.store.json_text("attrs", "state");
        let mut select = sql(format!(
            "SELECT id FROM (
                 SELECT id, {TICKET} AS ticket FROM runs WHERE state = 'asked' AND rerun_as IS NULL AND dismissed = 0
                 ORDER BY id DESC LIMIT {RUNS_SEARCHED}
             ) AS asked
             WHERE NOT EXISTS (
                 SELECT 1 FROM runs AS later
                 WHERE (later.node = asked.ticket OR later.ticket = asked.ticket) AND later.id > asked.id
                   AND later.state <> 'skipped' AND later.change <> 'event'
             ) AND NOT EXISTS (
                 SELECT 1 FROM nodes WHERE ref = asked.ticket AND (deleted_at IS NOT NULL OR {ticket_state} = 'closed')
             ) ORDER BY id DESC"
        ));
        Ok(select.column(&self.store.readers).await?.into_iter().map(RunId).collect())
    }

    /// The runs that have had this `trouble` from `since` on, and that are still the last word: no one has dismissed
    /// them or run them again, their hook has had no later run on their node, and their ticket has not been closed or
    /// deleted since. It searches the latest thousand, and gives the newest first.
    pub async fn unanswered_runs(&self, trouble: Trouble, since: Timestamp) -> Result<Vec<RunId>, Error> {
        let ticket_state = self.store.json_text("attrs", "state");
        let (condition, outcome) = match trouble {
            Trouble::Ended(outcome) => (format!("{NOT_REPEATED} AND state = $1"), outcome.name()),
            Trouble::FollowUpFailed => ("follow_up_failed = 1 AND rerun_as IS NULL".to_owned(), ""),
        };
        let mut select = sql(format!(
            "SELECT id FROM (
                 SELECT id, hook, node, ticket, finished_at, dismissed FROM runs WHERE {condition} AND finished_at >= $2
                 ORDER BY finished_at DESC LIMIT {RUNS_SEARCHED}
             ) AS ended
             WHERE dismissed = 0 AND NOT EXISTS (
                 SELECT 1 FROM runs AS later
                 WHERE later.node = ended.node AND later.hook = ended.hook AND later.id > ended.id
                   AND (later.state <> 'skipped' OR (later.refused = 1 AND $1 = 'skipped'))
             ) AND NOT EXISTS (
                 SELECT 1 FROM nodes
                 WHERE ref = coalesce(ended.ticket, ended.node) AND (
                     deleted_at > ended.finished_at OR (changed_at > ended.finished_at AND {ticket_state} = 'closed')
                 )
             ) ORDER BY finished_at DESC, id DESC"
        ));
        select.bind(outcome).bind(since.as_millisecond());
        Ok(select.column(&self.store.readers).await?.into_iter().map(RunId).collect())
    }

    /// The runs with these numbers that the store has, in the same order.
    pub async fn runs_numbered(&self, ids: &[RunId]) -> Result<Vec<Run>, Error> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut select = select_runs("id IN ");
        select.push_list(ids.iter().map(|id| id.0)).cached_if(false);
        let mut runs = fetch_runs(&mut select, &self.store.readers).await?;
        runs.sort_by_key(|run| ids.iter().position(|id| *id == run.id));
        Ok(runs)
    }

    /// Marks a run as seen to. For one that has met its hook's `limit`, that goes for the others on its node that have.
    pub async fn dismiss(&self, run: &Run) -> Result<(), Error> {
        let mut update =
            sql("UPDATE runs SET dismissed = 1 WHERE id = $1 OR (node = $2 AND hook = $3 AND hit_limit = $4)");
        update.bind(run.id.0).bind(run.node.map_or(0, |node| node.0)).bind(&run.hook);
        update.bind(run.hit_limit().then_some(1_i64)).execute(&self.store.pool).await.map(drop)
    }

    /// The open pull requests of runs that no one has approved, and on whose tickets no run is unfinished, oldest first.
    pub async fn pull_requests_awaiting_review(&self) -> Result<Vec<NodeRef>, Error> {
        Ledger::new(self.store.clone()).update_scorecards().await?;
        let [state, review] = ["state", "review"].map(|attr| self.store.json_text("pull.attrs", attr));
        let mut select = sql(format!(
            "SELECT pull.ref FROM writes JOIN nodes AS ticket ON ticket.ref = writes.node
             JOIN nodes AS pull ON pull.scope = {SCOPE_OF_PULL_REQUEST} AND pull.key = writes.remote_key
             WHERE kind = 'pull_request' AND fate IS DISTINCT FROM 'merged' AND fate = 'open'
               AND {state} = 'open' AND coalesce({review}, '') <> 'approved'
               AND NOT EXISTS (SELECT 1 FROM runs WHERE coalesce(runs.ticket, runs.node) = writes.node AND {})
             ORDER BY writes.id",
            is::UNFINISHED
        ));
        Ok(select.column(&self.store.readers).await?.into_iter().map(NodeRef).collect())
    }
}
