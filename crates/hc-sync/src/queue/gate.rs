//! What a claim has to know of the pauses, holds and budgets.

use hc_provider::Error;
use hc_report::Usd;

use super::pause::ALL_HOOKS;
use super::row::{fetch_runs, is};
use crate::ledger::has_spent;
use crate::store::{Sql, Tx, sql};
use crate::{Balance, HookHold, Lane, RunId};

/// What a hook with no `max_cost` needs of a budget, if it spends at all.
pub(super) const ANY_MONEY: Usd = Usd::from_billionths(1);

#[derive(Default)]
pub(super) struct Gate {
    pub(super) is_paused: bool,
    pub(super) hold: Option<HookHold>,
    /// What each budget must have left for a new attempt.
    pub(super) needed: Usd,
    /// The budgets that have less.
    pub(super) short: Vec<Balance>,
    pub(super) set_aside: Option<SetAside>,
}

/// Money that the runs after a costlier one must leave to it, or it might never start.
pub(super) struct SetAside {
    pub(super) run: RunId,
    pub(super) amount: Usd,
    /// The budget that cannot pay for both.
    pub(super) balance: Balance,
}

impl Gate {
    pub(super) async fn read(lane: &Lane, tx: &mut Tx, now: i64) -> Result<Self, Error> {
        let (mut gate, balances) = Self::read_alone(lane, tx, now).await?;
        let shared = balances.into_iter().find(|balance| balance.budget.hook.is_none());
        if let Some(balance) = shared.filter(|_| gate.short.is_empty() && lane.max_cost.is_some()) {
            gate.set_aside = SetAside::find(lane, balance, tx, now).await?;
        }
        Ok(gate)
    }

    /// The gate as it would be with no other lane, and how each of the lane's budgets stands.
    async fn read_alone(lane: &Lane, tx: &mut Tx, now: i64) -> Result<(Self, Vec<Balance>), Error> {
        let kinds =
            "SELECT 'pause' FROM pauses WHERE hook IN ($1, $2) UNION ALL SELECT 'hold' FROM holds WHERE hook = $1";
        let kinds: Vec<String> = sql(kinds).bind(&lane.hook).bind(ALL_HOOKS).column(&mut *tx).await?;
        let mut gate = Self { is_paused: kinds.iter().any(|kind| kind == "pause"), ..Self::default() };
        if kinds.iter().any(|kind| kind == "hold") {
            gate.hold = HookHold::read(tx, Some(&lane.hook), now).await?.pop();
        }
        gate.needed = match lane.max_cost {
            Some(max_cost) => max_cost,
            None if lane.budgets.is_empty() => return Ok((gate, Vec::new())),
            None if lane.is_known_to_spend || has_spent(tx, &lane.hook).await? => ANY_MONEY,
            None => return Ok((gate, Vec::new())),
        };
        let mut balances = Vec::new();
        for budget in &lane.budgets {
            balances.push(budget.balance(tx, now).await?);
        }
        gate.short = balances.iter().filter(|balance| balance.left() < gate.needed).cloned().collect();
        Ok((gate, balances))
    }

    /// The hold, unless it is time for a run to try.
    pub(super) fn closed_hold(&self, now: i64) -> Option<&HookHold> {
        self.hold.as_ref().filter(|hold| hold.until.as_millisecond() > now || hold.trying.is_some())
    }

    /// Leaves out of `select` the runs that a hold or a budget keeps back.
    pub(super) fn narrow(&self, select: &mut Sql, now: i64) {
        if self.closed_hold(now).is_some() {
            select.push(" AND ").push(is::BYPASSING_BUDGET);
        } else if let Some(left) = self.short.iter().map(Balance::left).min() {
            // An attempt that goes on after a hold needs only what it has not spent yet.
            let lacking = if left == Usd::ZERO { Usd::MAX } else { self.needed.saturating_sub(left) };
            select.push(&format!(" AND attempt > 0 AND ({} OR ({} AND charged >= ", is::BYPASSING_BUDGET, is::HELD));
            select.push_bind(lacking).push("))");
        } else if let Some(set_aside) = &self.set_aside {
            select.push(&format!(" AND ({} OR id < ", is::BYPASSING_BUDGET)).push_bind(set_aside.run.0).push(")");
        }
    }
}

impl SetAside {
    /// The earliest run of a costlier lane that waits for nothing but this budget, if that cannot pay for both.
    async fn find(lane: &Lane, balance: Balance, tx: &mut Tx, now: i64) -> Result<Option<Self>, Error> {
        let spare = balance.left().saturating_sub(lane.max_cost.unwrap_or_default());
        let mut waiting = Vec::new();
        for costlier in &lane.costlier {
            let Some(amount) = costlier.max_cost.filter(|cost| spare < *cost && *cost <= balance.budget.usd) else {
                continue;
            };
            let (mut gate, _) = Gate::read_alone(costlier, tx, now).await?;
            gate.short.retain(|short| short.budget != balance.budget);
            let next = fetch_runs(&mut costlier.select_next(&gate, None, now), &mut *tx).await?.pop();
            waiting.extend(next.filter(|run| !run.bypasses_budget()).map(|run| (run.id, amount)));
        }
        let earliest = waiting.into_iter().min_by_key(|(run, _)| run.0);
        Ok(earliest.map(|(run, amount)| Self { run, amount, balance }))
    }
}
