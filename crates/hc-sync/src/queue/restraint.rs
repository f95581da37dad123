//! What keeps a single run from beginning: a person in its workspace, or too many open pull requests.

use std::collections::HashSet;
use std::time::Duration;

use hc_provider::Error;

use super::row::{TICKET, is};
use crate::store::{SCOPE_OF_PULL_REQUEST, Tx, millis, sql};
use crate::{Lane, LockGuard, NodeRef, Queue, Run, Store};

const TAKEN_OVER: &str = "a person has taken over its workspace";
/// For so long, a pull request that no sync has stored counts as open. One that was deleted is never stored.
const UNLISTED_FOR: Duration = Duration::from_secs(24 * 60 * 60);
/// Others take a takeover's lock for a moment, to learn whether it is held.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

/// How many pull requests some hooks may have open or be making.
#[derive(Clone, Debug)]
pub struct PullRequestLimit {
    /// At most so many.
    pub max: u32,
    /// The hooks whose pull requests count.
    pub hooks: Vec<String>,
    /// A run whose ticket has one of these types is on a pull request already.
    pub node_types: Vec<String>,
}

/// The tickets that have an open pull request, and those that count against a limit.
#[derive(Default)]
struct Tally {
    open: HashSet<i64>,
    counted: HashSet<i64>,
}

impl Tally {
    async fn read(limit: &PullRequestLimit, store: &Store, tx: &mut Tx) -> Result<Self, Error> {
        let mut select = sql(format!(
            "SELECT writes.node, writes.hook, writes.was_there FROM writes JOIN nodes AS ticket ON ticket.ref = writes.node
             LEFT JOIN nodes AS pull ON pull.scope = {SCOPE_OF_PULL_REQUEST} AND pull.key = writes.remote_key
             WHERE kind = 'pull_request' AND remote_key IS NOT NULL AND CASE WHEN pull.ref IS NULL THEN done_at > $1
                 ELSE pull.deleted_at IS NULL AND pull.revision <> closed_in_revision AND {} = 'open' END",
            store.json_text("pull.attrs", "state")
        ));
        select.bind(store.now().as_millisecond() - millis(UNLISTED_FOR));
        let mut tally = Self::default();
        for (ticket, hook, was_there) in select.all::<(i64, Option<String>, i64)>(&mut *tx).await? {
            tally.open.insert(ticket);
            tally
                .counted
                .extend((was_there == 0 && hook.is_some_and(|it| limit.hooks.contains(&it))).then_some(ticket));
        }
        let mut begun = sql(format!(
            "SELECT {TICKET} FROM runs WHERE {} AND attempt > 0 AND pull_request IS NULL AND hook IN ",
            is::UNFINISHED
        ));
        let begun: Vec<i64> = begun.push_list(&limit.hooks).column(tx).await?;
        tally.counted.extend(begun.into_iter().filter(|ticket| !tally.open.contains(ticket)));
        Ok(tally)
    }
}

impl Lane {
    /// Why each run may not begin, if they were to begin in this order.
    pub(super) async fn restraints(
        &self,
        runs: &[&Run],
        store: &Store,
        tx: &mut Tx,
    ) -> Result<Vec<Option<String>>, Error> {
        let taken_over: Vec<i64> =
            if self.uses_workspace { sql("SELECT ticket FROM takeovers").column(&mut *tx).await? } else { Vec::new() };
        let mut tally = match &self.pull_request_limit {
            Some(limit) => Tally::read(limit, store, tx).await?,
            None => Tally::default(),
        };
        let mut reasons = Vec::new();
        for run in runs {
            let ticket = run.ticket.filter(|_| run.attempt == 0).map(|ticket| ticket.0);
            reasons.push(match (ticket, &self.pull_request_limit) {
                (Some(ticket), _) if taken_over.contains(&ticket) => Some(TAKEN_OVER.to_owned()),
                (Some(ticket), Some(limit)) if !tally.open.contains(&ticket) && !tally.counted.contains(&ticket) => {
                    let node_type = sql("SELECT type FROM nodes WHERE ref = $1").bind(ticket).value(&mut *tx).await?;
                    let would_open = node_type.is_none_or(|node_type| !limit.node_types.contains(&node_type));
                    let is_full = tally.counted.len() >= limit.max as usize;
                    tally.counted.extend((would_open && !is_full).then_some(ticket));
                    (would_open && is_full).then(|| {
                        format!("`max_open_pull_requests` is {}, and so many are open or being made", limit.max)
                    })
                }
                _ => None,
            });
        }
        Ok(reasons)
    }
}

impl Queue {
    /// Why each of a lane's runs may not begin, if they were to begin in this order. A claim holds such a run back, and
    /// [`set_awaited`](Self::set_awaited) lets it go.
    pub async fn restraints(&self, lane: &Lane, runs: &[&Run]) -> Result<Vec<Option<String>>, Error> {
        let mut tx = self.store.begin_reading().await?;
        let reasons = lane.restraints(runs, &self.store, &mut tx).await?;
        tx.rollback().await.map(|()| reasons)
    }

    /// Keeps runs from beginning in this ticket's workspace, for as long as the guard lives. There is none if
    /// someone else has it.
    pub async fn take_over(&self, ticket: NodeRef) -> Result<Option<LockGuard>, Error> {
        let name = lock_name(ticket.0);
        let Ok(guard) = tokio::time::timeout(LOCK_TIMEOUT, self.store.lock(&name)).await else { return Ok(None) };
        let guard = guard?;
        let mut tx = self.begin().await?;
        sql("INSERT INTO takeovers (ticket) VALUES ($1) ON CONFLICT DO NOTHING")
            .bind(ticket.0)
            .execute(&mut tx)
            .await?;
        tx.commit().await.map(|()| Some(guard))
    }

    /// Whether someone has this ticket's workspace now.
    pub async fn is_taken_over(&self, ticket: NodeRef) -> Result<bool, Error> {
        Ok(self.store.try_lock(&lock_name(ticket.0)).await?.is_none())
    }

    /// Forgets each takeover whose guard is gone, however that came about.
    pub async fn end_takeovers(&self) -> Result<(), Error> {
        for ticket in sql("SELECT ticket FROM takeovers").column::<i64>(&self.store.pool).await? {
            if let Some(_guard) = self.store.try_lock(&lock_name(ticket)).await? {
                self.hand_back(NodeRef(ticket)).await?;
            }
        }
        Ok(())
    }

    /// Ends a takeover at once. Call it while its guard lives.
    pub async fn hand_back(&self, ticket: NodeRef) -> Result<(), Error> {
        sql("DELETE FROM takeovers WHERE ticket = $1").bind(ticket.0).execute(&self.store.pool).await.map(drop)
    }
}

fn lock_name(ticket: i64) -> String {
    format!("takeover-{ticket}")
}
