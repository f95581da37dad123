//! What an attempt may spend. It is reserved when the attempt is claimed, shrinks with each report,
//! and is given back when the attempt ends, each in the transaction of that change.

use hc_provider::Error;

use super::lifecycle::{Event, Lifecycle, Stage};
use crate::store::{Param, Tx, sql};
use crate::{Run, Usd};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Allowance {
    pub(super) max_cost: Option<Usd>,
    /// What the attempt has been charged so far.
    pub(super) charged: Usd,
    /// Whether the rest counts against the budgets.
    pub(super) is_reserved: bool,
}

/// An entry of the ledger.
pub(super) enum Charge {
    Reported(Usd),
    Assumed(Usd),
}

impl Allowance {
    fn left(self) -> Usd {
        self.max_cost.unwrap_or_default().saturating_sub(self.charged)
    }

    pub(super) fn columns(self) -> [(&'static str, Param); 3] {
        [
            ("max_cost", self.max_cost.map(|max_cost| max_cost.0).into()),
            ("charged", self.charged.0.into()),
            ("reserves", i64::from(self.is_reserved).into()),
        ]
    }
}

impl Run {
    /// The [`Lane::max_cost`](crate::Lane::max_cost) of its latest attempt.
    pub fn max_cost(&self) -> Option<Usd> {
        self.allowance.max_cost
    }

    /// What its latest attempt has cost.
    pub fn cost_of_attempt(&self) -> Usd {
        self.allowance.charged
    }

    /// Brings the allowance in line with an `event` that leads to `next`. Returns what is assumed to be spent.
    pub(super) fn settle(&mut self, event: Event<'_>, next: &Lifecycle) -> Option<Charge> {
        let allowance = &mut self.allowance;
        let is_unaccounted = match event {
            Event::Claimed { max_cost, .. } => {
                if next.attempt > self.lifecycle.attempt {
                    *allowance = Allowance::default();
                }
                if !allowance.is_reserved && next.stage.stop().is_none() {
                    allowance.max_cost = max_cost;
                    allowance.is_reserved = max_cost.is_some();
                    // A try that a usage limit turned away has reported 0, which says nothing of the work to come.
                    self.report.has_cost = allowance.charged > Usd::ZERO;
                }
                return None;
            }
            Event::Postponed { postponement, .. } => {
                allowance.is_reserved &= !postponement.holds_hook;
                return None;
            }
            // No one knows what its process goes on to spend.
            Event::LeaseExpired => true,
            Event::AttemptEnded { .. } => !self.report.has_cost,
            Event::Cancelled { .. } if matches!(next.stage, Stage::Ended(_)) => !self.report.has_cost,
            Event::FollowUpEnded { .. } => false,
            _ => return None,
        };
        let assumed = if is_unaccounted && allowance.is_reserved { allowance.left() } else { Usd::ZERO };
        // A silent worker may come back, and its run must not be stopped for money that it never spent.
        if !matches!(event, Event::LeaseExpired) {
            allowance.charged = allowance.charged + assumed;
        }
        // A follow-up may spend what its attempt has left.
        allowance.is_reserved &= matches!(next.stage, Stage::Active { .. });
        (assumed > Usd::ZERO).then_some(Charge::Assumed(assumed))
    }
}

impl Charge {
    pub(super) async fn record(self, tx: &mut Tx, run: &Run, now: i64) -> Result<(), Error> {
        let (reported, assumed) = match self {
            Self::Reported(amount) => (amount, Usd::ZERO),
            Self::Assumed(amount) => (Usd::ZERO, amount),
        };
        let mut insert =
            sql("INSERT INTO charges (at, run, hook, ticket, reported, assumed) VALUES ($1, $2, $3, $4, $5, $6)");
        insert.bind(now).bind(run.id.0).bind(&run.hook).bind(&run.ticket_id).bind(reported.0).bind(assumed.0);
        insert.execute(tx).await.map(drop)
    }
}
