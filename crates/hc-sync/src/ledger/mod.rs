//! What runs have cost. The queue adds to it, in the transactions of the changes that cost money.

mod budget;
mod charge;
mod cost;

pub use budget::{Balance, Budget};
pub(crate) use charge::{Basis, Charge, has_spent, take_back_provisional};
pub use cost::{Cost, CostBy};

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
