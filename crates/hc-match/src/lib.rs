//! Triggers: conditions on a node's change, compiled once and able to explain a miss.
//!
//! ```
//! use hc_diff::{Node, NodeChange};
//! use hc_match::Trigger;
//! use serde_json::json;
//!
//! let trigger = Trigger::parse(&json!({
//!     "type": "github.Issue",
//!     "match": { "state": "open" },
//!     "transition": { "labels": { "added": "implement" } },
//! }))?;
//!
//! let issue = |attrs| Node::from_json("github:acme/web#7", "github.Issue", attrs);
//! let before = issue(json!({ "state": "closed", "labels": [] }));
//! let after = issue(json!({ "state": "closed", "labels": ["implement"] }));
//! let change = NodeChange::between(Some(before), after, &[]).expect("the labels differ");
//!
//! assert!(!trigger.matches(&change, &[]));
//! assert_eq!(
//!     trigger.explain(&change, &[])[0].to_string(),
//!     r#"match.state: expected "open", found "closed""#,
//! );
//! # Ok::<(), hc_match::Error>(())
//! ```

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
