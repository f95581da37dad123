//! Writes that no step has spelt out: a run's command asks for them, or a caller outside any run.
//!
//! Neither is trusted. `checks` makes such a write fit to send, and `folder` carries it to the run's worker.

mod checks;
mod folder;

use serde::{Deserialize, Serialize};

pub(crate) use self::checks::{checked, digest};
pub use self::folder::RequestFolder;

/// What has come of a write that was asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "lowercase")]
#[non_exhaustive]
pub enum WriteOutcome {
    /// It has been made.
    #[non_exhaustive]
    Made {
        /// The URL of the comment, or else the id of the node.
        at: String,
    },
    /// It is not known to have been made, and may yet be.
    #[non_exhaustive]
    Waiting {
        /// What it waits for.
        reason: String,
    },
    /// It will not be made.
    #[non_exhaustive]
    Refused {
        /// Why not.
        reason: String,
    },
}
