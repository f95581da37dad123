use std::time::Duration;

use hc_provider::Error;

use super::event::Event;
use crate::store::sql;
use crate::{Outcome, Run, RunId, StepResult, Worker};

/// How an attempt ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ended {
    /// In a word.
    pub outcome: Outcome,
    /// Its command's exit status.
    pub exit_code: Option<i32>,
    /// In a sentence.
    pub reason: Option<String>,
    /// How the step went that it ended at.
    pub last_step: StepResult,
    /// A new [memo](crate::Position::memo), if there is one.
    pub memo: Option<String>,
}

impl Ended {
    /// An end with these details.
    pub fn new(outcome: Outcome, exit_code: Option<i32>, reason: Option<String>) -> Self {
        Self { outcome, exit_code, reason, last_step: StepResult::default(), memo: None }
    }
}

/// What should come after an attempt. A run that has been cancelled is never retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next {
    /// The run is over.
    Nothing,
    /// Another attempt, after this pause.
    Retry(Duration),
    /// As `Retry`, but reserved for this worker.
    RetryHere(Duration),
    /// The run has ended, and stays with its worker until [`Worker::finish_follow_up`].
    FollowUp,
}

impl Worker {
    /// Records the end of an attempt. Returns the run as it then is, unless it is not this worker's.
    pub async fn finish(&self, run: RunId, ended: &Ended, next: Next) -> Result<Option<Run>, Error> {
        self.record(run, Event::AttemptEnded { ended, next }).await
    }

    /// For a run that is about to end as skipped: a person may want to approve it.
    pub async fn mark_refused(&self, run: RunId) -> Result<(), Error> {
        let mut update = sql("UPDATE runs SET refused = 1 WHERE id = $1 AND holder = $2");
        update.bind(run.0).bind(self.name()).execute(&self.queue.store.pool).await.map(drop)
    }

    /// For a run whose follow-up is about to end as a failure: a person has to see to that.
    pub async fn mark_follow_up_failed(&self, run: RunId) -> Result<(), Error> {
        let mut update = sql("UPDATE runs SET follow_up_failed = 1 WHERE id = $1 AND holder = $2");
        update.bind(run.0).bind(self.name()).execute(&self.queue.store.pool).await.map(drop)
    }

    /// Records the end of a follow-up, with a remark to add to the run's reason.
    pub async fn finish_follow_up(&self, run: RunId, remark: Option<&str>, result: StepResult) -> Result<(), Error> {
        self.record(run, Event::FollowUpEnded { remark, result }).await.map(drop)
    }

    /// Records that the run's process is about to be stopped for taking too long.
    pub async fn record_timeout(&self, run: RunId) -> Result<(), Error> {
        self.record(run, Event::TimedOut).await.map(drop)
    }
}
