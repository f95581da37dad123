//! What runs have cost. The queue adds to it, in the transactions of the changes that cost money.

mod budget;
mod cost;

pub use budget::{Balance, Budget};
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
