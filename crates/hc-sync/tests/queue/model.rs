//! What should become of one run, in as few words as will do.

use hc_sync::{Outcome, Spending, StepResult, Stop, WaitCause};

use crate::MAX_COSTS;

/// What the model knows of a run. The hooks are one group, so they take turns on a node.
#[derive(Clone, Debug, Default)]
pub(crate) struct ModelRun {
    pub(crate) hook: usize,
    pub(crate) node: usize,
    pub(crate) attempts: u32,
    pub(crate) outcome: Option<Outcome>,
    /// Set while its attempt, or its follow-up if it has an outcome, is under way.
    pub(crate) holder: Option<Holder>,
    pub(crate) stop: Option<Stop>,
    pub(crate) is_in_doubt: bool,
    pub(crate) was_lost: bool,
    /// Set if its next claim goes on with its attempt.
    pub(crate) waits_for: Option<WaitCause>,
    pub(crate) step: u32,
    pub(crate) round: u32,
    /// How many steps have a record.
    pub(crate) records: usize,
    /// What its attempt has been charged, in dollars, like the other amounts.
    pub(crate) charged: u32,
    pub(crate) is_reserved: bool,
    pub(crate) spending: Spending,
    /// What it has in the ledger: for good, and while its worker is silent.
    pub(crate) cost: u32,
    pub(crate) provisional_cost: u32,
}

/// A usage limit that a hook has met at a step, whose time to try again has come.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ModelHold {
    pub(crate) step: u32,
    pub(crate) probe: Option<usize>,
}

/// A worker, and how often it had crashed when it took the run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Holder {
    pub(crate) worker: usize,
    pub(crate) crashes: u32,
}

impl ModelRun {
    pub(crate) fn is_queued(&self) -> bool {
        self.outcome.is_none() && self.holder.is_none()
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.stop == Some(Stop::Cancel)
    }

    pub(crate) fn is_active(&self) -> bool {
        self.holder.is_some() && !self.is_in_doubt
    }

    pub(crate) fn occupies_node(&self) -> bool {
        self.holder.is_some() && !(self.is_in_doubt && self.is_cancelled())
    }

    pub(crate) fn state(&self) -> &'static str {
        match self.outcome {
            Some(outcome) => outcome.name(),
            None if self.is_in_doubt => "lost",
            None if self.holder.is_some() => "running",
            None => "queued",
        }
    }

    pub(crate) fn left(&self) -> u32 {
        MAX_COSTS[self.hook].saturating_sub(self.charged)
    }

    pub(crate) fn end_step(&mut self, result: StepResult) {
        self.records += 1;
        self.spending = self.spending.max(result.spending);
    }

    pub(crate) fn close_account(&mut self) {
        if matches!(std::mem::take(&mut self.spending), Spending::Unreported | Spending::Unknown) {
            self.cost += self.left();
            self.charged += self.left();
        }
    }

    pub(crate) fn hear_from_worker(&mut self) {
        if std::mem::take(&mut self.is_in_doubt) {
            self.provisional_cost = 0;
            self.is_reserved = true;
        }
    }

    pub(crate) fn lose_touch(&mut self) {
        if std::mem::take(&mut self.is_reserved) {
            self.provisional_cost = self.left();
        }
        self.is_in_doubt = true;
        self.was_lost |= self.outcome.is_none();
    }

    pub(crate) fn cancel(&mut self, stops_follow_up: bool) {
        if self.is_queued() {
            self.close_account();
            self.is_reserved = false;
            self.outcome = Some(Outcome::Cancelled);
        } else if self.holder.is_some() && (self.outcome.is_none() || self.is_in_doubt || stops_follow_up) {
            self.stop = Some(Stop::Cancel);
        }
    }
}
