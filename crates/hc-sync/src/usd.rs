use std::fmt;

use serde::{Serialize, Serializer};

const UNITS_PER_DOLLAR: f64 = 1e9;

/// An amount of dollars, kept in whole billionths so that sums are exact. It serializes as a number of dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usd(pub(crate) i64);

impl Usd {
    /// No money.
    pub const ZERO: Self = Self(0);

    /// The nearest amount.
    pub fn from_dollars(dollars: f64) -> Self {
        Self((dollars * UNITS_PER_DOLLAR).round() as i64)
    }

    /// As a number.
    pub fn dollars(self) -> f64 {
        self.0 as f64 / UNITS_PER_DOLLAR
    }

    /// What is left of this after `spent`, which is never less than nothing.
    #[must_use]
    pub fn saturating_sub(self, spent: Self) -> Self {
        Self(self.0.saturating_sub(spent.0).max(0))
    }
}

impl std::ops::Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl std::iter::Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, |sum, amount| sum + amount)
    }
}

/// `$1.25`. An amount that would read as `$0.00` gets more digits.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dollars = self.dollars();
        let digits = if dollars > 0.0 && dollars < 0.005 { 4 } else { 2 };
        write!(f, "${dollars:.digits$}")
    }
}

impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.dollars())
    }
}
