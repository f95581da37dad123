//! A step that cannot be done now: when it is tried again, and when it gives up.

use std::time::Duration;

use hc_report::Usd;
use hc_sync::{Postponement, Run, Spending, StepResult, WaitCause};
use jiff::Timestamp;

use super::conclusion::in_words;
use super::supervisor::{Supervisor, WORKSPACE_STEP};
use crate::config::Steps;
use crate::error::Result;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(5 * 60);
const MAX_WAIT_FOR_SERVICE: Duration = Duration::from_secs(24 * 60 * 60);

/// Why a step has given up waiting, as its run's reason.
pub(super) struct GaveUp(pub(super) String);

impl Supervisor {
    /// For a step whose service is down or limiting. A time that the service has named is kept to, even past the deadline.
    pub(super) fn wait_for_service(
        &self,
        reason: String,
        until: Option<Timestamp>,
        steps: Option<&Steps>,
    ) -> Result<Postponement, GaveUp> {
        let policy = self.hook().map(|hook| &hook.policy);
        let mut limit = policy.map_or(MAX_WAIT_FOR_SERVICE, |policy| policy.max_hold.min(MAX_WAIT_FOR_SERVICE));
        // Work that is done and paid for is worth a longer wait than the `timeout`.
        let mut earlier_steps =
            steps.into_iter().flat_map(|steps| (1..self.step()).filter_map(|number| steps.get(number)));
        if self.run.outcome().is_none() && !earlier_steps.any(|step| step.is_command()) {
            limit = policy.and_then(|policy| policy.timeout).map_or(limit, |timeout| timeout.min(limit));
        }
        let Some(deadline) = self.deadline(WaitCause::Service, limit) else {
            return Err(GaveUp(format!("gave up after waiting for {}: {reason}", in_words(limit))));
        };
        let until = until.unwrap_or(self.after_backoff().min(deadline));
        let mut postponement = Postponement::new(WaitCause::Service, reason, until);
        postponement.deadline = Some(deadline.max(until));
        Ok(postponement)
    }

    /// For a command that has asked to be run again at `retry_at`.
    pub(super) fn wait_for_usage_limit(
        &self,
        reason: Option<String>,
        retry_at: Timestamp,
    ) -> Result<Postponement, GaveUp> {
        let reason = reason.unwrap_or_else(|| "its command asked to be run later".to_owned());
        let limit = self.hook().map(|hook| hook.policy.max_hold).unwrap_or_default();
        let Some(deadline) = self.deadline(WaitCause::UsageLimit, limit) else {
            return Err(GaveUp(format!("gave up after being held for {}: {reason}", in_words(limit))));
        };
        // A time that is already past must not start the command over and over.
        let until = retry_at.max(self.after_backoff()).min(deadline);
        let mut postponement = Postponement::new(WaitCause::UsageLimit, reason, until);
        postponement.deadline = Some(deadline);
        Ok(postponement)
    }

    /// The time that is `limit` after the step first met this cause, unless that has come.
    fn deadline(&self, cause: WaitCause, limit: Duration) -> Option<Timestamp> {
        let now = self.context.store.now();
        let since = self.run.latest_wait().filter(|wait| wait.cause == cause).map_or(now, |wait| wait.since);
        Some(since.saturating_add(limit).unwrap_or(Timestamp::MAX)).filter(|deadline| now < *deadline)
    }

    fn after_backoff(&self) -> Timestamp {
        let tries = self.run.latest_wait().map_or(0, |wait| wait.tries);
        let doubled = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(tries));
        self.context.store.now() + doubled.min(LONGEST_PAUSE)
    }

    /// The `result` of a try that a usage limit has turned away. If that came before any spending, it says nothing of
    /// the work to come.
    pub(super) fn turned_away(&self, mut result: StepResult) -> StepResult {
        let has_spent = self.run.report.of_step.cost_usd.is_some_and(|cost| cost > Usd::ZERO);
        if !has_spent && result.spending != Spending::Unknown {
            result.spending = Spending::Nothing;
        }
        result
    }

    pub(super) async fn postpone(
        &self,
        mut postponement: Postponement,
        steps: Option<&Steps>,
        result: StepResult,
    ) -> Result<Option<Run>> {
        postponement.reason = self.config.secrets(self.hook()).mask(&postponement.reason);
        postponement.result = result;
        postponement.stays_on_machine =
            steps.is_some_and(|steps| steps.workspace.is_some()) && self.step() != WORKSPACE_STEP;
        postponement.stays_with_worker = self.is_foreground;
        self.log(&format!("waiting until {:.0}: {}", postponement.until, postponement.reason));
        self.send_log(true).await?;
        Ok(self.worker.postpone(self.run.id, &postponement).await?)
    }
}
