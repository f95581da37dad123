//! What an attempt may spend. It is reserved when the attempt is claimed, shrinks with each report,
//! and is given back when the attempt ends, each in the transaction of that change.

use hc_provider::Error;
use hc_report::Usd;

use super::event::Event;
use super::lifecycle::{Lifecycle, Stage};
use crate::Run;
use crate::ledger::{Basis, Charge, take_back_provisional};
use crate::store::{Param, Tx};

/// How well it is known what a step has spent. An attempt takes the greatest of its steps' values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spending {
    /// It cannot have spent anything.
    #[default]
    Nothing,
    /// Its command said nothing of a cost. If another step does, this one is taken to be free.
    Unreported,
    /// Its command has given its final figure.
    Reported,
    /// Its command may have spent more than it has reported.
    Unknown,
}

impl Spending {
    /// In the order of the numbers that stand for them in the store.
    const ALL: [Self; 4] = [Self::Nothing, Self::Unreported, Self::Reported, Self::Unknown];

    pub(super) fn from_stored(number: i64) -> Self {
        Self::ALL.into_iter().find(|spending| *spending as i64 == number).unwrap_or(Self::Unknown)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Allowance {
    pub(super) max_cost: Option<Usd>,
    /// What the attempt has been charged so far.
    pub(super) charged: Usd,
    /// Whether the rest counts against the budgets.
    pub(super) is_reserved: bool,
    /// Of the steps that have ended, since the attempt or the follow-up began.
    pub(super) spending: Spending,
}

impl Allowance {
    fn left(self) -> Usd {
        self.max_cost.unwrap_or_default().saturating_sub(self.charged)
    }

    /// Ends the account of an attempt or a follow-up, and returns what it is assumed to have spent.
    fn close(&mut self) -> Usd {
        let assumed = match std::mem::take(&mut self.spending) {
            Spending::Nothing | Spending::Reported => Usd::ZERO,
            Spending::Unreported | Spending::Unknown => self.left(),
        };
        self.charged = self.charged + assumed;
        assumed
    }

    pub(super) fn columns(self) -> [(&'static str, Param); 4] {
        [
            ("max_cost", self.max_cost.into()),
            ("charged", self.charged.into()),
            ("reserves", i64::from(self.is_reserved).into()),
            ("spending", (self.spending as i64).into()),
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

    pub(super) fn charge(&self, amount: Usd, basis: Basis) -> Charge<'_> {
        Charge { run: self.id, hook: &self.hook, ticket: self.ticket_id.as_deref(), amount, basis }
    }

    /// Brings the allowance and the ledger in line with an `event` that leads to `next`.
    pub(super) async fn settle(
        &mut self,
        tx: &mut Tx,
        event: Event<'_>,
        next: &Lifecycle,
        now: i64,
    ) -> Result<(), Error> {
        let allowance = &mut self.allowance;
        if let Some(result) = event.step_result() {
            allowance.spending = allowance.spending.max(result.spending);
        }
        match event {
            Event::Claimed { max_cost, .. } => {
                if next.attempt > self.lifecycle.attempt {
                    *allowance = Allowance::default();
                }
                if !allowance.is_reserved && next.stage.stop().is_none() {
                    allowance.max_cost = max_cost;
                    allowance.is_reserved = max_cost.is_some();
                }
            }
            Event::Postponed { postponement, .. } => allowance.is_reserved &= !postponement.holds_hook(),
            // No one knows what its process goes on to spend. The attempt itself is not charged, or it would be
            // stopped for money that it never spent if its worker came back.
            Event::LeaseExpired if allowance.is_reserved => {
                allowance.is_reserved = false;
                let left = allowance.left();
                self.charge(left, Basis::Provisional).record(tx, now).await?;
            }
            Event::Adopted { .. } if matches!(self.lifecycle.stage, Stage::InDoubt { .. }) => {
                allowance.is_reserved = allowance.max_cost.is_some();
                take_back_provisional(tx, self.id).await?;
            }
            Event::Cancelled { .. } if !matches!(next.stage, Stage::Ended(_)) => {}
            Event::AttemptEnded { .. } | Event::FollowUpEnded { .. } | Event::Cancelled { .. } => {
                let assumed = allowance.close();
                // A follow-up may spend what its attempt has left.
                allowance.is_reserved &= matches!(next.stage, Stage::Active { .. });
                self.charge(assumed, Basis::Assumed).record(tx, now).await?;
            }
            _ => {}
        }
        Ok(())
    }
}
