//! What a run's `verify` steps have found, and where the run goes from there. Nothing here does any I/O.
//!
//! One such step may run its command three times: on the work, on the base with only the work's test files, and on
//! the base alone. Each is a [`Stage`] with a job of its own, so a crash repeats none.

mod account;
mod check;
mod excerpt;
mod prompt;
mod rounds;

use std::collections::BTreeMap;
use std::time::Duration;

use hc_sync::Run;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use self::check::{Check, Proof, Verdict};
pub(crate) use self::excerpt::{end_of, excerpt};
pub(crate) use self::rounds::Turn;

/// A test of a fix for an endless loop never ends without that fix. This is ample for a rebuild.
const EXTRA_TIME_FOR_A_PROOF: Duration = Duration::from_secs(5 * 60);

/// All that one attempt knows of its checks. It is the run's [memo](hc_sync::Position::memo).
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Verification {
    attempt: u32,
    /// The latest of each step.
    checks: BTreeMap<u32, Check>,
    /// How many repairs each step has asked for.
    repairs: BTreeMap<u32, u32>,
    pub(crate) stage: Stage,
    /// The latest repair.
    repair: Option<Message>,
    /// Why this attempt has given up, and why the one before did.
    failure: Option<Message>,
    earlier_failure: Option<Message>,
    /// The `pull_request` step that has sent the run back, since the files had changed.
    rechecks_for: Option<u32>,
    rechecks: u32,
    /// Where the run begins, if a person has done the agent's work.
    pub(crate) first_step: Option<u32>,
    /// What was last refused: the files, or else the reason.
    refused: Option<String>,
}

/// What the current `verify` step does next.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Stage {
    #[default]
    Work,
    Proof,
    Base,
    /// It tells the ticket, and then fails for this reason.
    GivingUp(String),
}

/// Text for the `run` step with this number.
#[derive(Serialize, Deserialize)]
struct Message {
    step: u32,
    text: String,
}

impl Verification {
    pub(crate) fn of(run: &Run) -> Self {
        let stored: Self = run.position().memo.and_then(|memo| serde_json::from_str(memo).ok()).unwrap_or_default();
        if stored.attempt == run.attempt {
            return stored;
        }
        Self { attempt: run.attempt, earlier_failure: stored.failure, first_step: stored.first_step, ..Self::default() }
    }

    /// What a run that repeats this one begins with.
    pub(crate) fn for_rerun(self) -> Self {
        Self { failure: self.failure, first_step: self.first_step, ..Self::default() }
    }

    pub(crate) fn beginning_at(step: u32) -> Self {
        Self { first_step: Some(step), ..Self::default() }
    }

    /// A follow-up has steps of its own, and none of them is a check.
    pub(crate) fn of_current_steps(run: &Run) -> Self {
        if run.outcome().is_some() { Self::default() } else { Self::of(run) }
    }

    pub(crate) fn to_memo(&self) -> String {
        json!(self).to_string()
    }

    pub(crate) fn check(&self, step: u32) -> Option<&Check> {
        self.checks.get(&step)
    }

    /// What the `run` step with this number gets in place of its own stdin, if it is run again for a repair.
    pub(crate) fn repair_for(&self, step: u32) -> Option<&str> {
        self.repair.as_ref().filter(|repair| repair.step == step).map(|repair| repair.text.as_str())
    }

    /// What it gets after its own stdin, if the attempt before has failed its check.
    pub(crate) fn earlier_failure_for(&self, step: u32) -> Option<&str> {
        self.earlier_failure.as_ref().filter(|failure| failure.step == step).map(|failure| failure.text.as_str())
    }

    /// How long the command of this step may take, if that is limited.
    pub(crate) fn time_limit(&self, step: u32) -> Option<Duration> {
        self.check(step).filter(|_| self.stage == Stage::Proof).map(|check| check.took * 3 + EXTRA_TIME_FOR_A_PROOF)
    }

    /// The files that each check was made on.
    pub(crate) fn checked_files(&self) -> Vec<String> {
        self.checks.values().map(|check| check.files.clone()).collect()
    }

    /// Whether all checks have passed, if there were any.
    pub(crate) fn has_passed(&self) -> Option<bool> {
        (!self.checks.is_empty()).then(|| self.checks.values().all(|check| check.verdict.has_passed()))
    }

    /// The checked files have become this commit.
    pub(crate) fn note_push(&mut self, commit: &str) {
        self.checks.values_mut().for_each(|check| commit.clone_into(&mut check.commit));
    }

    /// The run's `verified`.
    pub(crate) fn to_json(&self) -> Value {
        let describe = |(step, check): (&u32, &Check)| {
            json!({
                "command": check.command,
                "commit": check.commit,
                "passed": check.verdict.has_passed(),
                "repairs": self.repairs_of(*step),
                "fails_without_change": check.fails_without_change(),
            })
        };
        self.checks.iter().map(describe).collect()
    }

    fn repairs_of(&self, step: u32) -> u32 {
        self.repairs.get(&step).copied().unwrap_or_default()
    }
}
