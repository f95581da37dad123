//! Tokens, and what they cost.

use std::str::FromStr;

use serde::Serialize;

use crate::Error;

/// A count of tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tokens {
    /// Sent to the model, cached or not.
    pub input: u64,
    /// The part of `input` that was read from a cache.
    pub cached: u64,
    /// Written by the model, its reasoning included.
    pub output: u64,
}

impl Tokens {
    /// Input and output together.
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }

    pub(super) fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    pub(super) fn minus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }

    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            input: operation(self.input, other.input),
            cached: operation(self.cached, other.cached),
            output: operation(self.output, other.output),
        }
    }
}

/// Dollars for a million tokens, written `IN,OUT`. Cached input costs as much as any other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    input: f64,
    output: f64,
}

impl Price {
    pub(super) fn of(self, tokens: Tokens) -> f64 {
        (tokens.input as f64 * self.input + tokens.output as f64 * self.output) / 1e6
    }
}

impl FromStr for Price {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let dollars = |number: &str| {
            let number: f64 = number.trim().trim_start_matches('$').parse().ok()?;
            (number.is_finite() && number >= 0.0).then_some(number)
        };
        let price = text
            .split_once(',')
            .and_then(|(input, output)| Some(Self { input: dollars(input)?, output: dollars(output)? }));
        price.ok_or_else(|| {
            Error::new("a price", "write the dollars for a million input and output tokens, as in 1.25,10")
        })
    }
}
