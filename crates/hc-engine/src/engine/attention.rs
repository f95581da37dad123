//! The runs that go no further without a person.

use std::cmp::Reverse;

use hc_sync::{Outcome, Run, State};
use jiff::Timestamp;

use super::Engine;
use crate::error::Result;
use crate::observe::RunInfo;

impl Engine {
    /// The latest runs that `by` has skipped from `since` on, and that no one has approved. One is left out
    /// once its hook has had a later run on its node, or its ticket is closed.
    pub async fn runs_to_approve(&self, since: Timestamp, limit: u32) -> Result<Vec<RunInfo>> {
        Ok(self.run_infos(self.queue().unanswered_runs(Outcome::Skipped, since, limit).await?).await)
    }

    /// The latest runs whose question no one has answered.
    pub async fn open_questions(&self, limit: u32) -> Result<Vec<RunInfo>> {
        Ok(self.run_infos(self.queue().open_questions(limit).await?).await)
    }

    /// The latest runs that failed, timed out or were lost from `since` on, and that no one has run again.
    /// One is left out once its hook has had a later run on its node, or its ticket is closed.
    pub async fn open_failures(&self, since: Timestamp, limit: u32) -> Result<Vec<RunInfo>> {
        let mut runs = Vec::new();
        for outcome in [Outcome::Failed, Outcome::TimedOut, Outcome::Lost] {
            runs.extend(self.queue().unanswered_runs(outcome, since, limit).await?);
        }
        let ended_at = |run: &Run| if let State::Ended { at, .. } = run.state { at } else { run.queued_at };
        runs.sort_by_key(|run| Reverse(ended_at(run)));
        runs.truncate(limit as usize);
        Ok(self.run_infos(runs).await)
    }
}
