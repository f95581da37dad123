//! What either forge says of a pull request, in one form.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::review::Review;

const MAX_SUMMARY_CHARS: usize = 2000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Pull {
    /// The same for as long as there is no need to ask for its checks and reviews again.
    pub(super) fingerprint: String,
    pub(super) is_open: bool,
    pub(super) is_merged: bool,
    pub(super) is_fork: bool,
    pub(super) head: String,
    pub(super) head_sha: String,
    pub(super) base: String,
    pub(super) mergeability: Mergeability,
    pub(super) checks: Vec<Check>,
    /// Oldest first.
    pub(super) reviews: Vec<Review>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Mergeability {
    Clean,
    Conflicting,
    #[default]
    Unknown,
    /// It conflicts with this commit of its base, or the forge is still finding out.
    Doubtful(String),
}

/// A check run or a status.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Check {
    pub(super) name: String,
    pub(super) state: CheckState,
    pub(super) url: Option<String>,
    pub(super) summary: String,
    /// When it last changed.
    pub(super) at: Option<Timestamp>,
    /// The id of its job, if the forge itself ran it and says so.
    pub(super) job: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum CheckState {
    Pending,
    Passed,
    Failed,
}

impl Check {
    /// `state` is any forge's word for a status or a conclusion, in any letter case.
    pub(super) fn new(name: String, state: &str, summary: &str) -> Self {
        let state = match state.to_lowercase().as_str() {
            "success" | "neutral" | "skipped" | "warning" => CheckState::Passed,
            "failure" | "error" | "timed_out" | "cancelled" | "startup_failure" => CheckState::Failed,
            _ => CheckState::Pending,
        };
        let summary = if state == CheckState::Failed {
            summary.trim().chars().take(MAX_SUMMARY_CHARS).collect()
        } else {
            String::new()
        };
        Self { name, state, url: None, summary, at: None, job: None }
    }
}
