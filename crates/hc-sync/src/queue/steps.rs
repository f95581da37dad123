//! A run that is more than one command. The queue keeps its place, and knows nothing of what a step does.

use std::time::Duration;

use hc_provider::Error;
use jiff::Timestamp;

use super::lifecycle::Event;
use crate::store::{millis, sql};
use crate::{Queue, Run, RunId, Worker};

/// Where a run stands within its attempt or, once it has ended, within its follow-up.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Position<'a> {
    /// The current step, from 0, once [`Worker::begin_steps`] has been called.
    pub step: Option<u32>,
    /// The step that its latest attempt is at, or ended at.
    pub step_of_attempt: Option<u32>,
    /// What people call the current step.
    pub step_name: Option<&'a str>,
    /// How many times a step has ended or been postponed. Each process of a run sees another number.
    pub jobs: u32,
    /// How long its earlier steps have taken.
    pub spent: Duration,
    /// Why its step is postponed, and until when.
    pub waits_for: Option<(&'a str, Timestamp)>,
    /// How often in a row that step has been postponed.
    pub waits: u32,
    /// When its attempt first met a [hold](Postponement::holds_hook).
    pub held_since: Option<Timestamp>,
}

/// Why a step cannot be done now. No attempt is spent on it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Postponement {
    /// For people.
    pub reason: String,
    /// When to try the step again.
    pub until: Timestamp,
    /// How long this try took.
    pub took: Duration,
    /// Whether only this machine may go on, since the run's work is on its disk.
    pub stays_on_machine: bool,
    /// Whether the run is reserved for this worker.
    pub stays_with_worker: bool,
    /// Whether the hook's other runs wait too, as for a usage limit. The run then keeps no money reserved.
    pub holds_hook: bool,
}

impl Postponement {
    /// One after which any worker may go on.
    pub fn new(reason: impl Into<String>, until: Timestamp) -> Self {
        Self {
            reason: reason.into(),
            until,
            took: Duration::ZERO,
            stays_on_machine: false,
            stays_with_worker: false,
            holds_hook: false,
        }
    }
}

impl Run {
    /// Where it stands within its steps.
    pub fn position(&self) -> Position<'_> {
        let steps = &self.lifecycle.steps;
        Position {
            step: if self.outcome().is_some() { steps.of_follow_up } else { steps.of_attempt },
            step_of_attempt: steps.of_attempt,
            step_name: steps.name.as_deref(),
            jobs: steps.jobs,
            spent: Duration::from_millis(steps.spent.unsigned_abs()),
            waits_for: steps.waits_for.as_deref().map(|reason| (reason, crate::store::time(self.lifecycle.due_at))),
            waits: steps.waits,
            held_since: steps.held_since.map(crate::store::time),
        }
    }
}

/// Each of these returns the run as it then is, unless it is not this worker's.
impl Worker {
    /// Stores the `steps` of the run's attempts or of its follow-up, in a form of the caller's own, and puts
    /// it at step 0. If it `has_on_cancel`, [`Next::FollowUp`](crate::Next::FollowUp) may follow a cancel.
    pub async fn begin_steps(&self, run: RunId, steps: &str, has_on_cancel: bool) -> Result<Option<Run>, Error> {
        // No one reads these before the event below, so the two need not be one transaction.
        let store = "UPDATE runs SET steps = $3 WHERE id = $1 AND holder = $2";
        sql(store).bind(run.0).bind(self.name()).bind(steps).execute(&self.queue.store.pool).await?;
        self.record(run, Event::StepsBegan { has_on_cancel }).await
    }

    /// Records that a step has succeeded, and that the one called `next` follows.
    pub async fn finish_step(&self, run: RunId, took: Duration, next: &str) -> Result<Option<Run>, Error> {
        self.record(run, Event::StepEnded { next, took: millis(took) }).await
    }

    /// Has the current step tried again later. Meanwhile the run holds no place under any concurrency.
    pub async fn postpone(&self, run: RunId, postponement: &Postponement) -> Result<Option<Run>, Error> {
        self.record(run, Event::Postponed { postponement, site: &self.queue.store.identity.site }).await
    }
}

impl Queue {
    /// What [`Worker::begin_steps`] was last given for this run.
    pub async fn steps(&self, run: RunId) -> Result<Option<String>, Error> {
        Ok(sql("SELECT steps FROM runs WHERE id = $1").bind(run.0).value(&self.store.pool).await?.flatten())
    }
}
