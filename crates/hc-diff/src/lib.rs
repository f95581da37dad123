#![doc = include_str!("../README.md")]

mod change;
mod comparison;
mod node;
mod node_change;
mod value;

pub use change::{Change, diff};
pub use comparison::Comparison;
pub use node::{Attrs, Node};
pub use node_change::{ChangeType, NodeChange};
pub use value::{compare, equal, lookup};
