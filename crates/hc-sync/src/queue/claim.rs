use hc_provider::Error;
use hc_report::Usd;

use super::budget_alert;
use super::event::Event;
use super::gate::Gate;
use super::row::{TICKET, fetch_runs, is, select_runs};
use super::transition::transition;
use crate::store::{Sql, Tx, sql};
use crate::{Budget, HookHold, PullRequestLimit, Queue, Run, State, WaitCause, Worker};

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
    /// Take only runs that are postponed in the middle of an attempt.
    pub only_postponed: bool,
    /// Whether its runs work in their ticket's workspace. An attempt that has begun there keeps others out until it ends.
    pub uses_workspace: bool,
    /// The most that one attempt may cost. Without this, only a budget that is spent holds a run back, and only if the
    /// hook spends money.
    pub max_cost: Option<Usd>,
    /// Whether the hook spends money, even if the ledger has none of its costs yet.
    pub is_known_to_spend: bool,
    /// The lanes with a higher `max_cost`. This one leaves an earlier run of theirs the money that it waits for.
    pub costlier: Vec<Lane>,
    /// Each of these must be able to pay for an attempt before it begins.
    pub budgets: Vec<Budget>,
    /// Past this, a run that would open a pull request waits.
    pub pull_request_limit: Option<PullRequestLimit>,
    /// Whether runs go by their [rank](crate::Request::rank), and only then by age.
    pub is_ranked: bool,
}

impl Lane {
    /// A lane with no rule but one run at a time on each node, in order.
    pub fn new(hook: impl Into<String>) -> Self {
        Self { hook: hook.into(), ..Self::default() }
    }
}

impl Worker {
    /// Takes the first run that the lane lets start now. No other worker can take it too.
    pub async fn claim(&self, lane: &Lane) -> Result<Option<Run>, Error> {
        let mut tx = self.queue.join(self.queue.store.begin_unsorted().await?);
        let now = self.queue.store.now().as_millisecond();
        let gate = Gate::read(lane, &mut tx, now).await?;
        let mut has_changed = false;
        let next = loop {
            let next = fetch_runs(&mut lane.select_next(&gate, Some(self), now), &mut tx).await?;
            let Some(run) = next.first() else { break next };
            let Some(Some(reason)) = lane.restraints(&[run], &self.queue.store, &mut tx).await?.pop() else {
                break next;
            };
            transition(&mut tx, next, Event::Awaits(Some(&reason)), now).await?;
            has_changed = true;
        };
        if next.is_empty() {
            for balance in &gate.short {
                if balance.is_spent_for(gate.needed) && lane.waits_for_money(&mut tx).await? {
                    has_changed |= budget_alert::announce(balance, &lane.hook, &mut tx, now).await?;
                }
            }
            return if has_changed { tx.commit_and_notify().await } else { tx.rollback().await }.map(|()| None);
        }
        let is_probe_after_hold =
            gate.hold.is_some() && gate.closed_hold(now).is_none() && !next.iter().any(Run::bypasses_budget);
        let event = Event::Claimed {
            by: self.id(),
            max_cost: lane.max_cost,
            is_probe_after_hold,
            uses_workspace: lane.uses_workspace,
        };
        let claimed = transition(&mut tx, next, event, now).await?.pop();
        if let Some(run) = claimed.as_ref().filter(|_| is_probe_after_hold) {
            HookHold::try_with(&mut tx, run, now).await?;
        }
        tx.commit().await.map(|()| claimed)
    }
}

impl Queue {
    /// The run that a worker on some machine could claim now.
    pub async fn next_in(&self, lane: &Lane) -> Result<Option<Run>, Error> {
        let mut tx = self.store.begin_reading().await?;
        let now = self.store.now().as_millisecond();
        let gate = Gate::read(lane, &mut tx, now).await?;
        let next = fetch_runs(&mut lane.select_next(&gate, None, now), &mut tx).await?.pop();
        tx.rollback().await.map(|()| next)
    }
}

impl Run {
    /// Whether it is queued with only a service to wait for, or only its `on_cancel` to do. No hold or budget stops it.
    pub fn bypasses_budget(&self) -> bool {
        matches!(self.state, State::Queued { .. }) && (self.stop.is_some() || self.waits_for(WaitCause::Service))
    }
}

impl Lane {
    async fn waits_for_money(&self, tx: &mut Tx) -> Result<bool, Error> {
        let waiting =
            format!("SELECT id FROM runs WHERE hook = $1 AND {} AND NOT ({}) LIMIT 1", is::READY, is::BYPASSING_BUDGET);
        Ok(sql(waiting).bind(&self.hook).value::<i64>(tx).await?.is_some())
    }

    pub(super) fn select_next(&self, gate: &Gate, worker: Option<&Worker>, now: i64) -> Sql {
        let mut select = select_runs(&format!("id = (SELECT id FROM runs AS next WHERE {}", is::READY));

        // `BETWEEN x AND x` means `= x`, but keeps PostgreSQL from scanning the finished runs by primary key.
        select.push(" AND hook BETWEEN ").push_bind(&self.hook).push(" AND ").push_bind(&self.hook);
        select.push(" AND due_at <= ").push_bind(now);
        let holder = worker.filter(|_| self.reserved).map_or("", Worker::name);
        select.push(" AND coalesce(holder, '') = ").push_bind(holder);
        if let Some(worker) = worker {
            select.push(" AND (site IS NULL OR site = ").push_bind(&worker.queue.store.identity.site).push(")");
        }

        if self.only_postponed {
            select.push(" AND ").push(is::POSTPONED);
        }
        gate.narrow(&mut select, now);
        self.keep_to_turns(&mut select);

        // A full or paused lane makes the limit 0, so that its backlog is not even read.
        let cap = |concurrency: Option<u32>| concurrency.map_or(i64::MAX, i64::from);
        let count_active = format!("SELECT count(*) FROM runs WHERE {}", is::WORKING);
        select.push(if self.is_ranked { " ORDER BY hook, rank, id" } else { " ORDER BY hook, id" });
        select.push(&format!(" LIMIT CASE WHEN ({count_active} AND hook = ")).push_bind(&self.hook);
        select.push(") < ").push_bind(if gate.is_paused { 0 } else { cap(self.concurrency) });
        select.push(&format!(" AND ({count_active}) < ")).push_bind(cap(self.total_concurrency));
        select.push(" THEN 1 ELSE 0 END)");
        select
    }

    /// Leaves out each run that has to let another go first. A postponed run has had its turn, and only waits for
    /// those that are under way.
    fn keep_to_turns(&self, select: &mut Sql) {
        let is_on_same_ticket = format!("{TICKET} = coalesce(next.ticket, next.node)");
        let is_earlier =
            format!("other.{} AND other.id < next.id AND other.waiting IS DISTINCT FROM 'condition'", is::UNFINISHED);
        let unless_there_is = format!(" AND ({} OR NOT EXISTS (SELECT 1 FROM runs AS other WHERE ", is::POSTPONED);

        // No run of its hook has its node, and no earlier one waits for it.
        select.push(&format!(" AND node NOT IN (SELECT node FROM runs WHERE {} AND hook = ", is::OCCUPYING));
        select.push_bind(&self.hook).push(")");
        select.push(&unless_there_is).push("other.node = next.node AND other.hook = ").push_bind(&self.hook);
        select.push(&format!(" AND {is_earlier}))"));

        // The same holds for the hooks that it takes turns with, on its whole ticket.
        let occupied_tickets = format!(" AND {TICKET} NOT IN (SELECT {TICKET} FROM runs WHERE {}", is::OCCUPYING);
        if !self.excludes.is_empty() {
            select.push(&occupied_tickets).push(" AND hook IN ").push_list(&self.excludes).push(")");
        }
        if !self.follows.is_empty() {
            select.push(&unless_there_is).push(&is_on_same_ticket);
            select.push(" AND other.hook NOT IN (SELECT hook FROM pauses) AND other.hook IN ").push_list(&self.follows);
            select.push(&format!(" AND {is_earlier}))"));
        }

        // This goes by the runs and not by their hooks, which may have been paused or renamed since they began.
        if self.uses_workspace {
            select.push(&occupied_tickets).push(" AND uses_workspace = 1)");
            select.push(&unless_there_is).push(&format!("{is_on_same_ticket} AND {}))", is::KEEPING_WORKSPACE));
        }
    }
}
