//! What either forge says of a pull request, in one form.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::review::Review;

const MAX_SUMMARY_CHARS: usize = 2000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pull {
    /// The same for as long as there is no need to ask for its checks and reviews again.
    pub(crate) fingerprint: String,
    pub(crate) is_open: bool,
    pub(crate) is_merged: bool,
    pub(crate) is_fork: bool,
    pub(crate) head: String,
    pub(crate) head_sha: String,
    pub(crate) base: String,
    pub(crate) mergeability: Mergeability,
    pub(crate) checks: Vec<Check>,
    /// Oldest first.
    pub(crate) reviews: Vec<Review>,
    /// Whatever else the forge's own code keeps from poll to poll.
    #[serde(default)]
    pub(crate) cache: serde_json::Value,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Mergeability {
    Clean,
    Conflicting,
    #[default]
    Unknown,
    /// It conflicts with this commit of its base, or the forge is still finding out.
    Doubtful(String),
}

/// A check run or a status.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Check {
    pub(crate) name: String,
    pub(crate) state: CheckState,
    pub(crate) url: Option<String>,
    pub(crate) summary: String,
    /// When it last changed.
    pub(crate) at: Option<Timestamp>,
    /// The id of its job, if the forge itself ran it and says so.
    pub(crate) job: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum CheckState {
    Pending,
    /// A workflow that someone has to allow before it starts.
    AwaitsApproval,
    Passed,
    Failed,
    Cancelled,
}

impl CheckState {
    /// `word` is any forge's for a status or a conclusion, in any letter case.
    pub(crate) fn of(word: &str) -> Self {
        match word.to_lowercase().as_str() {
            "success" | "neutral" | "skipped" | "warning" => Self::Passed,
            "failure" | "error" | "timed_out" | "startup_failure" | "action_required" => Self::Failed,
            "cancelled" => Self::Cancelled,
            _ => Self::Pending,
        }
    }
}

impl Check {
    /// `state` is as for [`CheckState::of`].
    pub(crate) fn new(name: String, state: &str, summary: &str) -> Self {
        let state = CheckState::of(state);
        let summary = if state == CheckState::Failed {
            summary.trim().chars().take(MAX_SUMMARY_CHARS).collect()
        } else {
            String::new()
        };
        Self { name, state, url: None, summary, at: None, job: None }
    }
}
