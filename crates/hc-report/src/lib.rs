#![doc = include_str!("../README.md")]

mod report;
mod usd;

pub use report::{Mistake, Report};
pub use usd::{NoAmount, Usd};
