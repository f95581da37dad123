//! Why a run cannot go on for now.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::StepResult;
use crate::Run;

/// What a run waits for, since when, and for how long at most.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Wait {
    /// The kind of thing that it waits for.
    pub cause: WaitCause,
    /// For people.
    pub reason: String,
    /// When it first met this cause, at this step.
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub since: Timestamp,
    /// When it gives up, if it ever does.
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::optional")]
    pub deadline: Option<Timestamp>,
    /// How often in a row its step has been turned away.
    pub tries: u32,
}

/// The kinds of thing that a run waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitCause {
    /// A condition keeps it from beginning. It is no work for a worker, and stands in no other run's way.
    Condition,
    /// A service that its step needs is down or limiting. It keeps its money reserved.
    Service,
    /// Its command has met a usage limit. Its hook's other runs wait too, and it keeps no money reserved.
    UsageLimit,
}

impl WaitCause {
    /// Such as `usage_limit`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Condition => "condition",
            Self::Service => "service",
            Self::UsageLimit => "usage_limit",
        }
    }
}

/// Whether a run waits.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Waiting {
    #[default]
    No,
    For(Wait),
    /// Its step is being tried again. If that is turned away too, the same wait goes on.
    TryingAgain(Wait),
}

impl Waiting {
    pub(super) fn for_condition(reason: Option<&str>, now: Timestamp) -> Self {
        let Some(reason) = reason.map(str::to_owned) else { return Self::No };
        Self::For(Wait { cause: WaitCause::Condition, reason, since: now, deadline: None, tries: 0 })
    }

    pub(super) fn current(&self) -> Option<&Wait> {
        if let Self::For(wait) = self { Some(wait) } else { None }
    }

    pub(super) fn latest(&self) -> Option<&Wait> {
        match self {
            Self::No => None,
            Self::For(wait) | Self::TryingAgain(wait) => Some(wait),
        }
    }

    /// After its step has been turned away, for the first time or again.
    pub(super) fn after(&self, postponement: &Postponement, now: Timestamp) -> Self {
        let earlier = self.latest().filter(|wait| wait.cause == postponement.cause);
        Self::For(Wait {
            cause: postponement.cause,
            reason: postponement.reason.clone(),
            since: earlier.map_or(now, |wait| wait.since),
            deadline: postponement.deadline,
            tries: earlier.map_or(0, |wait| wait.tries) + 1,
        })
    }
}

/// Why a step cannot be done now. No attempt is spent on it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Postponement {
    /// The kind of thing that it waits for.
    pub cause: WaitCause,
    /// For people.
    pub reason: String,
    /// When to try the step again.
    pub until: Timestamp,
    /// When its worker will give up.
    pub deadline: Option<Timestamp>,
    /// How this try went.
    pub result: StepResult,
    /// Whether only this machine may go on, since the run's work is on its disk.
    pub stays_on_machine: bool,
    /// Whether the run is reserved for this worker.
    pub stays_with_worker: bool,
}

impl Postponement {
    /// One with no deadline, after which any worker may go on.
    pub fn new(cause: WaitCause, reason: impl Into<String>, until: Timestamp) -> Self {
        Self {
            cause,
            reason: reason.into(),
            until,
            deadline: None,
            result: StepResult::default(),
            stays_on_machine: false,
            stays_with_worker: false,
        }
    }

    pub(super) fn holds_hook(&self) -> bool {
        self.cause == WaitCause::UsageLimit
    }
}

impl Run {
    /// What it waits for now.
    pub fn wait(&self) -> Option<&Wait> {
        self.lifecycle.waiting.current()
    }

    /// What it waits for, or else what it waited for until its step was tried again.
    pub fn latest_wait(&self) -> Option<&Wait> {
        self.lifecycle.waiting.latest()
    }

    /// Whether it waits for this kind of thing now.
    pub fn waits_for(&self, cause: WaitCause) -> bool {
        self.wait().is_some_and(|wait| wait.cause == cause)
    }

    /// When its step is tried again, if that is postponed.
    pub fn postponed_until(&self) -> Option<Timestamp> {
        let is_postponed = self.wait().is_some_and(|wait| wait.cause != WaitCause::Condition);
        is_postponed.then(|| crate::store::time(self.lifecycle.due_at))
    }
}
