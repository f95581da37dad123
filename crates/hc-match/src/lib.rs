#![doc = include_str!("../README.md")]

mod case;
mod condition;
mod conditions;
mod error;
mod lint;
mod miss;
mod transition;
mod trigger;

pub use conditions::Conditions;
pub use error::{Error, closest};
pub use lint::Lint;
pub use miss::Miss;
pub use trigger::Trigger;
