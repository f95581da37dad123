//! What runs have cost, and what has come of it. The queue adds to it, in the transactions of the changes that cost money.

mod budget;
mod charge;
mod cost;
mod scorecard;
mod stats;

pub use budget::{Balance, Budget};
pub(crate) use charge::{Basis, Charge, has_spent, take_back_provisional};
pub use cost::{Cost, CostBy};
pub(crate) use scorecard::Entry;
pub use stats::{Figures, Stats, StatsBy};

use crate::Store;

/// The costs in a store, and how they stand against budgets.
#[derive(Clone, Debug)]
pub struct Ledger {
    store: Store,
}

impl Ledger {
    /// The ledger that is kept in `store`.
    pub fn new(store: Store) -> Self {
        Self { store }
    }
}
