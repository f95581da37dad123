//! What keeps all of a hook's runs from beginning.

use hc_provider::Error;
use jiff::Timestamp;

use super::pause::ALL_HOOKS;
use super::row::is;
use crate::store::{Tx, sql};
use crate::{Balance, HookHold, Lane, Queue, Usd};

/// Why a lane begins no run. Under a hold or a budget, a run that only waits for a service still goes on.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Obstacle {
    /// A person has paused its hook, or all hooks.
    Paused,
    /// Its command has asked to wait.
    Held(HookHold),
    /// A budget cannot pay for another attempt.
    #[non_exhaustive]
    Budget {
        /// How that budget stands.
        balance: Balance,
        /// What the next attempt may yet cost.
        needed: Usd,
        /// When that fits if nothing more is spent, unless it never does.
        fits_at: Option<Timestamp>,
    },
}

/// What a claim has to know of the pauses, holds and budgets.
#[derive(Default)]
pub(super) struct Gate {
    pub(super) is_paused: bool,
    pub(super) hold: Option<HookHold>,
    /// The budgets that cannot pay for a whole attempt.
    pub(super) short: Vec<Balance>,
}

impl Gate {
    pub(super) async fn read(lane: &Lane, tx: &mut Tx, now: i64) -> Result<Self, Error> {
        let kinds =
            "SELECT 'pause' FROM pauses WHERE hook IN ($1, $2) UNION ALL SELECT 'hold' FROM holds WHERE hook = $1";
        let kinds: Vec<String> = sql(kinds).bind(&lane.hook).bind(ALL_HOOKS).column(&mut *tx).await?;
        let mut gate = Self { is_paused: kinds.iter().any(|kind| kind == "pause"), ..Self::default() };
        if kinds.iter().any(|kind| kind == "hold") {
            gate.hold = HookHold::read(tx, Some(&lane.hook), now).await?.pop();
        }
        let Some(max_cost) = lane.max_cost else { return Ok(gate) };
        for budget in &lane.budgets {
            gate.short.extend(Some(budget.balance(tx, now).await?).filter(|balance| balance.left() < max_cost));
        }
        Ok(gate)
    }

    /// The hold, unless it is time for a run to try.
    pub(super) fn closed_hold(&self, now: i64) -> Option<&HookHold> {
        self.hold.as_ref().filter(|hold| hold.until.as_millisecond() > now || hold.trying.is_some())
    }
}

impl Obstacle {
    /// The soonest that it can be gone with no one's help, if it can.
    pub fn ends_at(&self) -> Option<Timestamp> {
        match self {
            Self::Paused => None,
            Self::Held(hold) => Some(hold.until),
            Self::Budget { fits_at, .. } => *fits_at,
        }
    }
}

impl Queue {
    /// What keeps this lane from beginning a run. Of several things, it is the one that lasts longest.
    pub async fn obstacle(&self, lane: &Lane) -> Result<Option<Obstacle>, Error> {
        let mut tx = self.store.begin_reading().await?;
        let now = self.store.now().as_millisecond();
        let gate = Gate::read(lane, &mut tx, now).await?;
        let mut obstacles: Vec<Obstacle> = gate.closed_hold(now).cloned().map(Obstacle::Held).into_iter().collect();
        let mut needed = lane.max_cost.unwrap_or_default();
        if !gate.short.is_empty() {
            // An attempt that goes on after a hold needs only what it has not spent yet.
            let mut most = sql(format!("SELECT coalesce(max(charged), 0) FROM runs WHERE hook = $1 AND {}", is::HELD));
            needed = needed.saturating_sub(Usd(most.bind(&lane.hook).number(&mut tx).await?));
        }
        let short: Vec<Balance> = gate.short.into_iter().filter(|balance| balance.left() < needed).collect();
        for balance in short {
            let fits_at = balance.fits_at(needed, &mut tx, now).await?;
            obstacles.push(Obstacle::Budget { balance, needed, fits_at });
        }
        obstacles.extend(gate.is_paused.then_some(Obstacle::Paused));
        tx.rollback().await?;
        Ok(obstacles.into_iter().max_by_key(|obstacle| obstacle.ends_at().unwrap_or(Timestamp::MAX)))
    }
}
