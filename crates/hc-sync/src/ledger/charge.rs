//! The entries of the ledger.

use hc_provider::Error;
use hc_report::Usd;

use super::scorecard::{self, Entry};
use crate::RunId;
use crate::store::{Tx, sql};

/// What a run has cost at one moment.
pub(crate) struct Charge<'a> {
    pub(crate) run: RunId,
    pub(crate) hook: &'a str,
    pub(crate) ticket: Option<&'a str>,
    pub(crate) amount: Usd,
    pub(crate) basis: Basis,
}

/// How the amount of a charge is known.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Basis {
    Reported,
    Assumed,
    /// Assumed for as long as the run's worker is silent.
    Provisional,
}

impl Charge<'_> {
    /// A charge of nothing leaves no entry.
    pub(crate) async fn record(self, tx: &mut Tx, now: i64) -> Result<(), Error> {
        if self.amount == Usd::ZERO {
            return Ok(());
        }
        let reported = if self.basis == Basis::Reported { self.amount } else { Usd::ZERO };
        let mut insert = sql("INSERT INTO charges (at, run, hook, ticket, reported, assumed, provisional)
                              VALUES ($1, $2, $3, $4, $5, $6, $7)");
        insert.bind(now).bind(self.run.0).bind(self.hook).bind(self.ticket);
        insert.bind(reported).bind(self.amount.saturating_sub(reported));
        insert.bind(i64::from(self.basis == Basis::Provisional)).execute(&mut *tx).await?;
        Entry { cost: self.amount, ..Entry::default() }.record(tx, self.run).await
    }
}

/// Removes what was assumed of a run while its worker was silent.
pub(crate) async fn take_back_provisional(tx: &mut Tx, run: RunId) -> Result<(), Error> {
    let mut delete = sql("DELETE FROM charges WHERE provisional = 1 AND run = $1 RETURNING assumed");
    let assumed: Vec<i64> = delete.bind(run.0).column(&mut *tx).await?;
    scorecard::take_back(tx, run, assumed.iter().sum()).await
}

/// Whether a command of this hook has reported a cost above 0, as far back as the ledger goes.
pub(crate) async fn has_spent(tx: &mut Tx, hook: &str) -> Result<bool, Error> {
    let mut select = sql("SELECT run FROM charges WHERE reported > 0 AND hook = $1 LIMIT 1");
    Ok(select.bind(hook).value::<i64>(tx).await?.is_some())
}
