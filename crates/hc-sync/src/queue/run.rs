use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::RunReport;
use super::allowance::Allowance;
use super::lifecycle::Lifecycle;
use crate::store::{ChangeId, NodeRef, RunId};

/// One firing of one hook, through all of its attempts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// Its number.
    pub id: RunId,
    /// The name of its hook.
    pub hook: String,
    /// Its node, unless it was started by hand without one.
    pub node: Option<NodeRef>,
    /// That node's id when the run was queued.
    pub node_id: Option<String>,
    /// The node that the work is about: its own node, unless the request named another.
    pub ticket: Option<NodeRef>,
    /// That node's id when the run was queued.
    pub ticket_id: Option<String>,
    /// Whose change queued it.
    pub started_by: Starter,
    /// What its commands have reported.
    pub report: RunReport,
    /// How many bytes of the current command's reports are in `report`.
    pub report_offset: u64,
    /// The URL of the pull request that it opened or pushed to.
    pub pull_request: Option<String>,
    /// The name of the source that the node came through.
    pub source: Option<String>,
    /// `created`, `updated`, `deleted`, `manual`, `schedule` or `event`.
    pub change: String,
    /// The change that queued it, unless a person did.
    pub change_id: Option<ChangeId>,
    /// How far it is.
    pub state: State,
    /// Why it is in that state, where that needs saying.
    pub reason: Option<String>,
    /// How many attempts have begun.
    pub attempt: u32,
    /// The pid, and process group, of its command or follow-up, while there is one.
    pub pid: Option<u32>,
    /// The machine and the pid of the worker that last looked after it.
    pub worker: Option<String>,
    /// Whether that worker has gone silent while its command or follow-up may still be running.
    pub is_in_doubt: bool,
    /// Set once that process is to be stopped.
    pub stop: Option<Stop>,
    /// When it was queued.
    pub queued_at: Timestamp,
    /// When its latest attempt began.
    pub started_at: Option<Timestamp>,
    /// The run that it repeats or approves.
    pub rerun_of: Option<RunId>,
    /// The latest run that repeats or approves it.
    pub rerun_as: Option<RunId>,
    /// Its [`Request::rank`](crate::Request::rank).
    pub rank: i32,
    /// Its [`Request::has_status`](crate::Request::has_status).
    pub has_status: bool,
    /// Whether a person has taken it off the list of what needs them.
    pub is_dismissed: bool,
    /// Whether its follow-up has failed.
    pub has_failed_follow_up: bool,
    pub(super) allowance: Allowance,
    pub(super) status_due: Option<i64>,
    pub(super) hit_limit: bool,
    pub(super) lifecycle: Lifecycle,
}

/// Who is behind a run, and so behind whatever it writes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Starter {
    /// No one can tell, or no one has asked.
    #[default]
    Unknown,
    /// Someone who can run hardcopy itself started it by hand.
    Operator,
    /// The people with these logins made its change.
    People(Vec<String>),
}

/// How far a run is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It waits for its first or next attempt.
    #[non_exhaustive]
    Queued {
        /// It does not start before this.
        due_at: Timestamp,
    },
    /// An attempt is under way.
    Running,
    /// No further attempt will be made.
    #[non_exhaustive]
    Ended {
        /// How the last one went.
        outcome: Outcome,
        /// Its command's exit status, if it had one.
        exit_code: Option<i32>,
        /// When it ended.
        at: Timestamp,
        /// Whether a follow-up command has yet to end.
        following_up: bool,
    },
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Its command exited with 0.
    Succeeded,
    /// Its command has a question, and has ended it.
    Asked,
    /// Nothing needed changing.
    Unchanged,
    /// Its command exited otherwise, or could not start.
    Failed,
    /// It was stopped for taking too long.
    TimedOut,
    /// It was stopped or withdrawn.
    Cancelled,
    /// Its command is gone and left no status.
    Lost,
    /// It matched, and was never queued, or was turned away before its first step.
    Skipped,
}

/// Why a process is to be stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// Its run was cancelled.
    Cancel,
    /// It has taken too long.
    Timeout,
}

impl State {
    /// Every name that [`name`](Self::name) gives.
    pub const NAMES: &[&str] = &[
        "queued",
        "running",
        "succeeded",
        "asked",
        "unchanged",
        "failed",
        "timed_out",
        "cancelled",
        "lost",
        "skipped",
    ];

    /// `queued`, `running`, or the name of the outcome.
    pub fn name(self) -> &'static str {
        match self {
            Self::Queued { .. } => "queued",
            Self::Running => "running",
            Self::Ended { outcome, .. } => outcome.name(),
        }
    }
}

impl Outcome {
    const ALL: [Self; 8] = [
        Self::Succeeded,
        Self::Asked,
        Self::Unchanged,
        Self::Failed,
        Self::TimedOut,
        Self::Cancelled,
        Self::Lost,
        Self::Skipped,
    ];

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|outcome| outcome.name() == name)
    }

    /// Such as `timed_out`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Asked => "asked",
            Self::Unchanged => "unchanged",
            Self::Failed => "failed",
            Self::TimedOut => "timed_out",
            Self::Cancelled => "cancelled",
            Self::Lost => "lost",
            Self::Skipped => "skipped",
        }
    }

    /// Whether it went wrong, which a run that was cancelled or skipped did not.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut | Self::Lost)
    }
}

impl Run {
    /// How it ended, if it has.
    pub fn outcome(&self) -> Option<Outcome> {
        if let State::Ended { outcome, .. } = self.state { Some(outcome) } else { None }
    }

    /// Its last attempt's exit status, once it has ended with one.
    pub fn exit_code(&self) -> Option<i32> {
        if let State::Ended { exit_code, .. } = self.state { exit_code } else { None }
    }

    /// Whether anything of it is still to come, a follow-up included.
    pub fn is_active(&self) -> bool {
        !matches!(self.state, State::Ended { following_up: false, .. })
    }

    /// Whether an attempt or a follow-up is under way.
    pub fn is_under_way(&self) -> bool {
        matches!(self.state, State::Running | State::Ended { following_up: true, .. })
    }

    /// Whether it is postponed with work that may be half done in its ticket's workspace, which no other run may use.
    pub fn keeps_workspace(&self) -> bool {
        matches!(self.state, State::Queued { .. }) && self.postponed_until().is_some() && self.lifecycle.uses_workspace
    }

    /// Whether it is over, and has ended in a way that may need a person.
    pub fn can_be_dismissed(&self) -> bool {
        let needs_a_person =
            |outcome: Outcome| outcome.is_failure() || matches!(outcome, Outcome::Skipped | Outcome::Asked);
        !self.is_active()
            && !self.is_in_doubt
            && (self.has_failed_follow_up || self.outcome().is_some_and(needs_a_person))
    }

    /// Whether it was skipped for its [`Limit`](crate::Limit).
    pub fn hit_limit(&self) -> bool {
        self.hit_limit
    }
}
