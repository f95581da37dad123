//! Whether a budget can pay for one more attempt.

use std::time::Duration;

use futures_util::TryStreamExt;
use hc_provider::Error;
use hc_report::Usd;
use jiff::Timestamp;

use super::Ledger;
use crate::store::{Sql, Tx, millis, sql, time};

/// The most that runs may cost within any stretch of time of some length.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Budget {
    /// The amount.
    pub usd: Usd,
    /// The length.
    pub per: Duration,
    /// The one hook whose runs count, or else all do.
    pub hook: Option<String>,
}

/// How a budget stands.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Balance {
    /// That budget.
    pub budget: Budget,
    /// What was charged within its `per`.
    pub spent: Usd,
    /// What attempts that have begun may yet spend.
    pub reserved: Usd,
}

impl Budget {
    /// So much within any stretch of this length, for one hook or for all.
    pub fn new(usd: Usd, per: Duration, hook: Option<String>) -> Self {
        Self { usd, per, hook }
    }

    fn narrow<'a>(&self, select: &'a mut Sql) -> &'a mut Sql {
        match &self.hook {
            Some(hook) => select.push(" AND hook = ").push_bind(hook),
            None => select,
        }
    }

    /// One statement, so that money that moves from reserved to spent is counted once.
    pub(crate) async fn balance(&self, tx: &mut Tx, now: i64) -> Result<Balance, Error> {
        let mut select = sql("SELECT (SELECT CAST(coalesce(sum(reported + assumed), 0) AS BIGINT) FROM charges");
        self.narrow(select.push(" WHERE at > ").push_bind(now - millis(self.per)));
        select.push("), (SELECT CAST(coalesce(sum(max_cost - charged), 0) AS BIGINT) FROM runs");
        self.narrow(select.push(" WHERE reserves = 1 AND max_cost > charged")).push(")");
        let (spent, reserved) = select.all(tx).await?.pop().unwrap_or((0, 0));
        Ok(Balance {
            budget: self.clone(),
            spent: Usd::from_billionths(spent),
            reserved: Usd::from_billionths(reserved),
        })
    }
}

impl Balance {
    /// What further attempts may reserve.
    pub fn left(&self) -> Usd {
        self.budget.usd.saturating_sub(self.spent + self.reserved)
    }

    /// Whether `cost` would not fit even if the attempts that have begun spent nothing more.
    pub fn is_spent_for(&self, cost: Usd) -> bool {
        self.spent + cost > self.budget.usd
    }

    /// When enough of what is spent is older than `per` for `cost` to fit beside the rest, if it ever can.
    pub(crate) async fn fits_at(&self, cost: Usd, tx: &mut Tx, now: i64) -> Result<Option<Timestamp>, Error> {
        let per = millis(self.budget.per);
        let mut excess = (self.spent + cost).saturating_sub(self.budget.usd);
        if excess == Usd::ZERO {
            return Ok(Some(time(now)));
        }
        let mut select = sql("SELECT at, reported + assumed FROM charges WHERE at > ");
        let mut charges = self.budget.narrow(select.push_bind(now - per)).push(" ORDER BY at").rows(tx)?;
        while let Some((at, amount)) = charges.try_next().await? as Option<(i64, i64)> {
            excess = excess.saturating_sub(Usd::from_billionths(amount));
            if excess == Usd::ZERO {
                return Ok(Some(time(at + per)));
            }
        }
        Ok(None)
    }
}

impl Ledger {
    /// How a budget stands now.
    pub async fn balance(&self, budget: &Budget) -> Result<Balance, Error> {
        let mut tx = self.store.begin_reading().await?;
        let balance = budget.balance(&mut tx, self.store.now().as_millisecond()).await?;
        tx.rollback().await.map(|()| balance)
    }
}
