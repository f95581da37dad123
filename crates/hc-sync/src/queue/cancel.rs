use hc_provider::Error;

use super::QueueTx;
use super::event::Event;
use super::row::{TICKET, fetch_runs, is, select_runs};
use super::transition::transition;
use crate::store::Sql;
use crate::{NodeRef, Queue, Run, RunId};

/// Which active runs are meant. With nothing set, all are.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Only this one.
    pub run: Option<RunId>,
    /// Only those of this hook.
    pub hook: Option<String>,
    /// Only those on this node.
    pub node: Option<NodeRef>,
    /// Only those on this ticket.
    pub ticket: Option<NodeRef>,
    /// None of these.
    pub except: Vec<RunId>,
    /// Only those that are not under way.
    pub only_queued: bool,
}

impl Selection {
    fn narrow(&self, sql: &mut Sql) {
        if let Some(run) = self.run {
            sql.push(" AND id = ").push_bind(run.0);
        }
        if let Some(hook) = &self.hook {
            sql.push(" AND hook = ").push_bind(hook);
        }
        if let Some(node) = self.node {
            sql.push(" AND node = ").push_bind(node.0);
        }
        if let Some(ticket) = self.ticket {
            sql.push(&format!(" AND {TICKET} = ")).push_bind(ticket.0);
        }
        if !self.except.is_empty() {
            sql.push(" AND id NOT IN ").push_list(self.except.iter().map(|run| run.0));
        }
    }

    async fn cancel(&self, tx: &mut QueueTx, event: Event<'_>, now: i64) -> Result<Vec<Run>, Error> {
        // Two selects, since each has an index of its own.
        let mut select =
            select_runs(&format!("id IN (SELECT id FROM runs WHERE {} AND {}", is::UNFINISHED, is::QUEUED));
        self.narrow(&mut select);
        if !self.only_queued {
            self.narrow(select.push(" UNION ALL SELECT id FROM runs WHERE ").push(is::OCCUPYING));
        }
        let runs = fetch_runs(select.push(") ORDER BY id"), &mut *tx).await?;
        transition(tx, runs, event, now).await
    }
}

impl Queue {
    /// Cancels runs, and returns them. A queued one ends at once. A running one, or a follow-up,
    /// is marked with [`Stop::Cancel`](crate::Stop::Cancel) for its supervisor to stop.
    pub async fn cancel(&self, selection: &Selection, reason: &str) -> Result<Vec<Run>, Error> {
        let mut tx = self.begin().await?;
        let event = Event::Cancelled { reason, stops_follow_up: true };
        let runs = selection.cancel(&mut tx, event, self.store.now().as_millisecond()).await?;
        tx.commit_and_notify().await?;
        Ok(runs)
    }
}

/// Cancels queued and running runs. A follow-up goes on, since its run is over.
pub(crate) async fn cancel(tx: &mut QueueTx, selection: &Selection, reason: &str, now: i64) -> Result<Vec<Run>, Error> {
    selection.cancel(tx, Event::Cancelled { reason, stops_follow_up: false }, now).await
}
