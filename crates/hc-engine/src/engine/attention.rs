//! What goes no further without a person.

use std::collections::HashSet;

use hc_sync::{Outcome, Run, RunId, StoredNode, Trouble};
use jiff::Timestamp;

use super::Engine;
use crate::error::{Error, Result};
use crate::observe::RunInfo;

/// The runs that need a person, newest first. None is in two of the lists.
///
/// One is left out once it is dismissed or run again, its hook has had a later run on its node, or its ticket is closed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attention {
    /// Those whose question no one has answered.
    pub questions: Vec<RunId>,
    /// Those that were refused, and that no one has approved.
    pub to_approve: Vec<RunId>,
    /// Those that failed, timed out or were lost, or whose follow-up failed.
    pub failed: Vec<RunId>,
}

impl Engine {
    /// The runs that need a person. Apart from questions, they are those that have ended from `since` on.
    pub async fn attention(&self, since: Timestamp) -> Result<Attention> {
        let queue = self.queue();
        let questions = queue.open_questions().await?;
        let to_approve = queue.unanswered_runs(Trouble::Ended(Outcome::Skipped), since).await?;
        let mut failed = queue.unanswered_runs(Trouble::FollowUpFailed, since).await?;
        for outcome in [Outcome::Failed, Outcome::TimedOut, Outcome::Lost] {
            failed.extend(queue.unanswered_runs(Trouble::Ended(outcome), since).await?);
        }
        let mut listed: HashSet<RunId> = questions.iter().chain(&to_approve).copied().collect();
        failed.retain(|run| listed.insert(*run));
        failed.sort_by_key(|run| std::cmp::Reverse(run.0));
        Ok(Attention { questions, to_approve, failed })
    }

    /// The runs with these numbers that the store still has, in the same order.
    pub async fn runs_numbered(&self, ids: &[RunId]) -> Result<Vec<RunInfo>> {
        Ok(self.run_infos(self.queue().runs_numbered(ids).await?).await)
    }

    /// How many open pull requests of runs await a review, and the first `limit` of them, oldest first.
    pub async fn awaiting_review(&self, limit: usize) -> Result<(usize, Vec<StoredNode>)> {
        let all = self.queue().pull_requests_awaiting_review().await?;
        let mut first = Vec::new();
        for node in all.iter().take(limit) {
            first.extend(self.store().node(*node).await?);
        }
        Ok((all.len(), first))
    }

    /// Takes a run off the list of what needs a person.
    pub async fn dismiss(&self, run: &Run) -> Result<()> {
        if !run.can_be_dismissed() {
            let state = if run.is_active() { "still active" } else { run.state.name() };
            let state = if run.is_in_doubt { "perhaps still running, so cancel it first" } else { state };
            return Err(Error::usage(format!(
                "run {} is {state}; only one that needs a person can be dismissed",
                run.id
            )));
        }
        Ok(self.queue().dismiss(run).await?)
    }
}
