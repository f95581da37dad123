use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};

const UNITS_PER_DOLLAR: f64 = 1e9;

/// An amount of dollars, kept in whole billionths so that sums are exact. It serializes as a number of dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "f64")]
pub struct Usd(i64);

/// What was given for dollars is negative, or no number.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("expected a number from 0")]
pub struct NoAmount;

impl Usd {
    /// No money.
    pub const ZERO: Self = Self(0);

    /// A million dollars: far above any real amount, and small enough that sums cannot overflow.
    pub const MAX: Self = Self(1_000_000 * UNITS_PER_DOLLAR as i64);

    /// An amount as it is stored.
    pub const fn from_billionths(billionths: i64) -> Self {
        Self(billionths)
    }

    /// As it is stored.
    pub fn billionths(self) -> i64 {
        self.0
    }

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

impl TryFrom<f64> for Usd {
    type Error = NoAmount;

    fn try_from(dollars: f64) -> Result<Self, NoAmount> {
        if dollars.is_finite() && dollars >= 0.0 { Ok(Self::from_dollars(dollars)) } else { Err(NoAmount) }
    }
}

/// `1.25` or `$1.25`.
impl FromStr for Usd {
    type Err = NoAmount;

    fn from_str(text: &str) -> Result<Self, NoAmount> {
        text.trim().trim_start_matches('$').parse::<f64>().map_err(|_| NoAmount)?.try_into()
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
