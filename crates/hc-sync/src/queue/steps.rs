//! A run that is more than one command. The queue keeps its place, and knows nothing of what a step does.

use std::time::Duration;

use hc_provider::Error;

use super::event::Event;
use crate::store::sql;
use crate::{Postponement, Queue, Run, RunId, Spending, Worker};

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
    /// 1, and one more for each time that it has gone back to an earlier step.
    pub round: u32,
    /// What the worker has last noted, in a form of its own. It is stored together with the end of a step.
    pub memo: Option<&'a str>,
}

/// What follows a step.
#[derive(Clone, Copy, Debug)]
pub struct NextStep<'a> {
    /// Its number. The same step may go on, and an earlier one begins a new round.
    pub number: u32,
    /// What people call it.
    pub name: &'a str,
    /// A new [memo](Position::memo), if there is one.
    pub memo: Option<&'a str>,
}

/// How one step went.
#[derive(Clone, Copy, Debug, Default)]
pub struct StepResult {
    /// How long it took.
    pub took: Duration,
    /// Its command's exit status, if it had one.
    pub exit_code: Option<i32>,
    /// How well its cost is known.
    pub spending: Spending,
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
            round: steps.repeats + 1,
            memo: steps.memo.as_deref(),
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

    /// Records the end of a step, with no `result` if it had nothing to do.
    pub async fn finish_step(
        &self,
        run: RunId,
        result: Option<StepResult>,
        next: NextStep<'_>,
    ) -> Result<Option<Run>, Error> {
        self.record(run, Event::StepEnded { next, result }).await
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
