//! Writes that no step has spelt out: a run's command asks for them, or a caller outside any run.
//!
//! Neither is trusted. `checks` makes such a write fit to send, and `folder` carries it to the run's worker.

mod checks;
mod folder;

use hc_provider::Write;
use serde::{Deserialize, Serialize};

pub(crate) use self::checks::{checked, digest};
pub use self::folder::RequestFolder;

/// A kind of write that a run's command can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RequestKind {
    /// A comment on the run's ticket.
    Comment,
    /// A change to the ticket's labels.
    Labels,
}

impl RequestKind {
    fn of(write: &Write) -> Option<Self> {
        match write {
            Write::Comment(_) => Some(Self::Comment),
            Write::Labels { .. } => Some(Self::Labels),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Comment => "comment",
            Self::Labels => "labels",
        }
    }
}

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
