//! What either forge says of a pull request, in one form.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::review::Review;
use super::without_checks_permission::Listings;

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
    /// Set if the token may not read Checks on GitHub.
    pub(super) listings: Option<Listings>,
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
    /// A workflow that someone has to allow before it starts.
    AwaitsApproval,
    Passed,
    Failed,
    Cancelled,
}

impl CheckState {
    /// `word` is any forge's for a status or a conclusion, in any letter case.
    pub(super) fn of(word: &str) -> Self {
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
    pub(super) fn new(name: String, state: &str, summary: &str) -> Self {
        let state = CheckState::of(state);
        let summary = if state == CheckState::Failed {
            summary.trim().chars().take(MAX_SUMMARY_CHARS).collect()
        } else {
            String::new()
        };
        Self { name, state, url: None, summary, at: None, job: None }
    }
}
