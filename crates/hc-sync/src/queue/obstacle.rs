//! What keeps all of a hook's runs from beginning.

use hc_provider::Error;
use hc_report::Usd;
use jiff::Timestamp;

use super::gate::{ANY_MONEY, Gate, SetAside};
use super::row::is;
use crate::store::sql;
use crate::{Balance, HookHold, Lane, Queue, RunId};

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
    /// What a budget has left is kept for an earlier run that costs more.
    #[non_exhaustive]
    SetAside {
        /// That run.
        run: RunId,
        /// When that run fits if nothing more is spent.
        fits_at: Option<Timestamp>,
    },
}

impl Obstacle {
    /// The soonest that it can be gone with no one's help, if it can.
    pub fn ends_at(&self) -> Option<Timestamp> {
        match self {
            Self::Paused => None,
            Self::Held(hold) => Some(hold.until),
            Self::Budget { fits_at, .. } | Self::SetAside { fits_at, .. } => *fits_at,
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
        let mut needed = gate.needed;
        if !gate.short.is_empty() && lane.max_cost.is_some() {
            // An attempt that goes on after a hold needs only what it has not spent yet.
            let mut most = sql(format!("SELECT coalesce(max(charged), 0) FROM runs WHERE hook = $1 AND {}", is::HELD));
            needed = needed
                .saturating_sub(Usd::from_billionths(most.bind(&lane.hook).number(&mut tx).await?))
                .max(ANY_MONEY);
        }
        let short: Vec<Balance> = gate.short.into_iter().filter(|balance| balance.left() < needed).collect();
        for balance in short {
            let fits_at = balance.fits_at(needed, &mut tx, now).await?;
            obstacles.push(Obstacle::Budget { balance, needed, fits_at });
        }
        if let Some(SetAside { run, amount, balance }) = gate.set_aside {
            let mut earlier = sql(format!("SELECT id FROM runs WHERE hook = $1 AND {} AND id < $2 LIMIT 1", is::READY));
            if earlier.bind(&lane.hook).bind(run.0).value::<i64>(&mut tx).await?.is_none() {
                obstacles.push(Obstacle::SetAside { run, fits_at: balance.fits_at(amount, &mut tx, now).await? });
            }
        }
        obstacles.extend(gate.is_paused.then_some(Obstacle::Paused));
        tx.rollback().await?;
        Ok(obstacles.into_iter().max_by_key(|obstacle| obstacle.ends_at().unwrap_or(Timestamp::MAX)))
    }
}
