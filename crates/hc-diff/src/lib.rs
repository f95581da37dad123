//! Nodes, and the structural difference between two copies of one.
//!
//! ```
//! use hc_diff::{ChangeType, Node, NodeChange};
//! use serde_json::json;
//!
//! let issue = |attrs| Node::from_json("github:acme/web#7", "github.Issue", attrs);
//! let before = issue(json!({ "title": "Login fails", "labels": ["plan"] }));
//! let after = issue(json!({ "title": "Login fails", "labels": ["implement", "plan"] }));
//!
//! let change = NodeChange::between(Some(before), after, &[]).expect("the labels differ");
//! assert_eq!(change.change_type, ChangeType::Updated);
//! assert_eq!(change.changes[0].field, "labels");
//! assert_eq!(change.changes[0].old_value, json!(["plan"]));
//! ```
//!
//! None of these counts as a change: key order, `1` against `1.0`, and `null` against a missing key.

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
