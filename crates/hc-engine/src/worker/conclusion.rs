//! What the end of a step means for its run: the next step, a wait, a retry, a follow-up, or the end.

use std::path::Path;
use std::time::Duration;

use hc_exec::{Job, Leftovers, Outcome as Exit};
use hc_sync::{Ended, Next, NextStep, Outcome, Run, Spending, StepResult, Stop};
use jiff::{SignedDuration, Timestamp};

use super::admission::Skip;
use super::feedback::FEEDBACK_ROUND;
use super::postponing::GaveUp;
use super::spending::EndedCommand;
use super::step_error::StepError;
use super::supervisor::{Supervisor, WORKSPACE_STEP};
use crate::config::{Steps, follow_up_key};
use crate::error::Result;
use crate::text::one_line;
use crate::verify::{Turn, Verification};

/// `EX_TEMPFAIL` of sysexits.h: not now, but later.
const TRY_AGAIN_LATER: i32 = 75;
const LEFTOVERS_NAMED: usize = 5;
const MAX_REASON_CHARS: usize = 300;

/// How a step ended.
pub(super) enum StepEnd {
    /// It had no command, and has succeeded.
    Done,
    Exited(Exit),
    /// Its command was stopped for `idle_timeout`.
    Stalled {
        silence: Duration,
        code: Option<i32>,
    },
    /// It has pushed this commit.
    Pushed(String),
    /// The work holds something that may not be pushed, which an agent can mend.
    Refused(String),
    /// The files are no longer those that were checked.
    Unchecked,
    /// People have said more, which the step with this number has to hear.
    Feedback(u32),
    /// The run ends here, as asked or as unchanged.
    Concluded(Outcome),
    Skipped(Skip),
    Failed(String),
    Cancelled(String),
    NotNow {
        reason: String,
        until: Option<Timestamp>,
    },
}

impl Supervisor {
    /// Records the end of the current step, and returns the run as it then is.
    pub(super) async fn conclude(
        &mut self,
        end: StepEnd,
        steps: Option<&Steps>,
        job: &Job,
        took: Duration,
    ) -> Result<Option<Run>> {
        let asked_for_retry = self.run.report.retry_at.filter(|_| self.run.outcome().is_none());
        let mut result = self.result_of(&end, steps, job, took);
        let (turn, verification) = match steps {
            Some(steps) => self.turn_after(&end, steps, took).await?.unzip(),
            None => (None, None),
        };
        let can_be_approved = matches!(end, StepEnd::Skipped(Skip { can_be_approved: true, .. }));
        let (end, detour) = match (turn, end) {
            (None, StepEnd::Feedback(step)) => (StepEnd::Done, Some((step, FEEDBACK_ROUND.to_owned()))),
            (None, end) => (end, None),
            (Some(Turn::Onward), _) => (StepEnd::Done, None),
            (Some(Turn::To(step, name)), _) => (StepEnd::Done, Some((step, name))),
            (Some(Turn::Fail(reason)), _) => (StepEnd::Failed(reason), None),
        };
        let mut ended = match end {
            StepEnd::NotNow { reason, until } => match self.wait_for_service(reason, until, steps) {
                Ok(postponement) => return self.postpone(postponement, steps, result).await,
                Err(GaveUp(reason)) => {
                    Ended::new(Outcome::TimedOut, None, Some(self.config.secrets(self.hook()).mask(&reason)))
                }
            },
            StepEnd::Exited(Exit::Exited(TRY_AGAIN_LATER)) if asked_for_retry.is_some() => {
                result = self.turned_away(result);
                let reason = self.take_error().await?;
                match self.wait_for_usage_limit(reason, asked_for_retry.unwrap_or_default()) {
                    Ok(postponement) => return self.postpone(postponement, steps, result).await,
                    Err(GaveUp(reason)) => Ended::new(Outcome::Failed, Some(TRY_AGAIN_LATER), Some(reason)),
                }
            }
            StepEnd::Stalled { silence, code } => Ended::new(
                Outcome::TimedOut,
                code,
                Some(format!("stalled: no output or report for {}", in_words(silence))),
            ),
            StepEnd::Done | StepEnd::Pushed(_) | StepEnd::Feedback(_) => Ended::new(Outcome::Succeeded, Some(0), None),
            StepEnd::Concluded(outcome) => {
                let report = &self.run.report;
                let words = report.question.as_ref().or(report.no_change.as_ref()).or(report.summary.as_ref());
                Ended::new(outcome, Some(0), words.map(|words| one_line(words, MAX_REASON_CHARS)))
            }
            StepEnd::Skipped(skip) => Ended::new(Outcome::Skipped, None, Some(skip.reason)),
            StepEnd::Exited(exit) => self.interpret(exit).await?,
            StepEnd::Unchecked => Ended::new(Outcome::Failed, None, Some("its files were not checked".to_owned())),
            StepEnd::Failed(reason) | StepEnd::Refused(reason) => {
                let reason = self.config.secrets(self.hook()).mask(&reason);
                if self.run.position().step.is_some() {
                    self.log(&reason);
                }
                Ended::new(Outcome::Failed, None, Some(reason))
            }
            StepEnd::Cancelled(reason) => Ended::new(Outcome::Cancelled, None, Some(reason)),
        };
        ended.last_step = result;
        ended.memo = verification.as_ref().map(Verification::to_memo);
        tracing::debug!(outcome = ended.outcome.name(), exit_code = ended.exit_code, reason = ended.reason, "ended");
        let leftovers = self.hook().map(|hook| hook.policy.leftovers).unwrap_or_default();
        let mut left_running = job.left_running();
        left_running.retain(|(name, _)| name != hc_sandbox::INIT_NAME);
        let leftovers = describe_leftovers(&left_running, leftovers);

        // Work that a person has handed back needs no agent.
        let first_step = Verification::of_current_steps(&self.run).first_step.filter(|_| self.step() == WORKSPACE_STEP);
        let following = first_step.unwrap_or(self.step() + 1);
        let next =
            detour.or(steps.and_then(|steps| steps.get(following)).map(|step| (following, step.name().to_owned())));
        if let Some((number, name)) = next.filter(|_| ended.outcome == Outcome::Succeeded) {
            leftovers.iter().for_each(|leftovers| self.log(leftovers));
            self.send_log(true).await?;
            self.take_error().await?;
            let next = NextStep { number, name: &name, memo: ended.memo.as_deref() };
            return Ok(self.worker.finish_step(self.run.id, Some(result), next).await?);
        }
        if ended.outcome == Outcome::Succeeded && self.run.outcome().is_none() {
            let why_draft = verification.unwrap_or_else(|| Verification::of(&self.run)).why_draft();
            ended.reason = why_draft.or(ended.reason);
        }
        if let Some(step) = steps.and_then(|steps| self.name_of_step(steps)).filter(|_| ended.outcome.is_failure()) {
            ended.reason = ended.reason.map(|reason| format!("{step}: {reason}"));
        }
        let folder = self.context.files(&self.run).folder_of_jobs();
        if ended.outcome.is_failure() && is_disk_full(&folder) {
            ended.reason = ended.reason.map(|reason| format!("{reason}; the disk of {} is full", folder.display()));
        }
        if let Some(leftovers) = leftovers {
            ended.reason = Some(ended.reason.map_or(leftovers.clone(), |reason| format!("{reason}; {leftovers}")));
        }
        self.send_log(true).await?;
        match self.run.outcome() {
            None => self.finish_attempt(ended, steps, can_be_approved).await,
            Some(outcome) => {
                self.leave_workspace(steps).await?;
                self.finish_follow_up(outcome, ended).await
            }
        }
    }

    fn result_of(&self, end: &StepEnd, steps: Option<&Steps>, job: &Job, took: Duration) -> StepResult {
        let exit = match *end {
            StepEnd::Exited(exit) => exit,
            StepEnd::Stalled { code, .. } => Exit::Stopped(code),
            _ => job.exit_status().map_or(Exit::Lost, Exit::Exited),
        };
        let exit_code = match exit {
            Exit::Exited(code) | Exit::Stopped(Some(code)) => Some(code),
            _ => None,
        };
        let is_a_check = steps.is_some_and(|steps| steps.verify_at(self.step()).is_some());
        let is_free_by_default = self.run.outcome().is_some() || self.step() == WORKSPACE_STEP || is_a_check;
        let command = EndedCommand { report: &self.run.report.of_step, exit, took, is_free_by_default };
        let has_started = job.pid().or(self.run.pid).is_some();
        StepResult { took, exit_code, spending: if has_started { command.spending() } else { Spending::Nothing } }
    }

    /// What a failure's reason calls the current step, unless there is only the one.
    fn name_of_step(&self, steps: &Steps) -> Option<String> {
        match self.step() {
            WORKSPACE_STEP => Some("workspace".to_owned()),
            _ if steps.list.len() == 1 => None,
            number => Some(format!("step {number} ({})", steps.get(number)?.name())),
        }
    }

    /// Removes the error that a command has reported, which must not be held against a later command.
    async fn take_error(&mut self) -> Result<Option<String>> {
        let mut report = self.run.report.clone();
        let Some(error) = report.error.take().filter(|_| self.run.outcome().is_none()) else { return Ok(None) };
        let offset = self.run.report_offset;
        self.worker.record_report(&mut self.run, report, offset).await?;
        Ok(Some(error))
    }

    pub(super) async fn is_cancelled(&self) -> Result<bool> {
        Ok(self.context.queue.run(self.run.id).await?.is_some_and(|run| run.stop == Some(Stop::Cancel)))
    }

    async fn interpret(&self, exit: Exit) -> Result<Ended> {
        Ok(match exit {
            Exit::Exited(0) => Ended::new(Outcome::Succeeded, Some(0), None),
            Exit::Exited(code) => {
                let mut reason = match self.run.report.error.as_ref().filter(|_| self.run.outcome().is_none()) {
                    Some(error) => format!("{error} (exit code {code})"),
                    None => format!("exit code {code}"),
                };
                if self.step() == WORKSPACE_STEP {
                    reason.insert_str(0, "`setup` failed: ");
                }
                Ended::new(Outcome::Failed, Some(code), Some(reason))
            }
            // A cancel is stored before its signal is sent, so any other stop was for the timeout.
            Exit::Stopped(code) => match self.context.queue.run(self.run.id).await? {
                Some(Run { stop: Some(Stop::Cancel), reason, .. }) => Ended::new(Outcome::Cancelled, code, reason),
                _ => {
                    let limit = self.hook().and_then(|hook| hook.policy.timeout);
                    let limit = limit.map(|limit| format!(" after {}", in_words(limit))).unwrap_or_default();
                    Ended::new(Outcome::TimedOut, code, Some(format!("timed out{limit}")))
                }
            },
            _ => {
                let reason = "its process is gone and left no exit code; part of its work may be done";
                Ended::new(Outcome::Lost, None, Some(reason.to_owned()))
            }
        })
    }

    async fn finish_attempt(
        &self,
        mut ended: Ended,
        steps: Option<&Steps>,
        can_be_approved: bool,
    ) -> Result<Option<Run>> {
        let mut next = Next::Nothing;
        if let Some(hook) = self.hook() {
            let may_retry = matches!(ended.outcome, Outcome::Failed | Outcome::TimedOut) && self.former_hook.is_none();
            let mut pause = hook.policy.pause_after(self.run.attempt).filter(|_| may_retry);
            if pause.is_some() && self.is_cancelled().await? {
                // The cancel came too late for this attempt, and makes it the last.
                pause = None;
            }
            next = match pause {
                Some(pause) if self.is_foreground => Next::RetryHere(pause),
                Some(pause) => Next::Retry(pause),
                None if hook.steps_after(Some(ended.outcome)).is_some() => Next::FollowUp,
                None => Next::Nothing,
            };
            if may_retry && hook.policy.attempts > 1 {
                let count = format!("attempt {} of {}", self.run.attempt, hook.policy.attempts);
                ended.reason = ended.reason.map(|reason| format!("{reason} ({count})"));
            }
            if pause.is_none() {
                match self.answer_at_end(hook, &ended, can_be_approved).await {
                    Err(StepError::Store(error)) => return Err(error),
                    Err(StepError::Failed(reason)) => self.log(&format!("warning: no one is answered: {reason}")),
                    _ => {}
                }
            }
        }
        if can_be_approved {
            self.worker.mark_refused(self.run.id).await?;
        }
        if next != Next::FollowUp {
            self.leave_workspace(steps).await?;
        }
        Ok(self.worker.finish(self.run.id, &ended, next).await?)
    }

    async fn finish_follow_up(&self, of: Outcome, ended: Ended) -> Result<Option<Run>> {
        let key = follow_up_key(of);
        let remark = match ended.outcome {
            Outcome::Succeeded => ended.reason.map(|leftovers| format!("{key}: {leftovers}")),
            Outcome::Cancelled => Some(format!("{key} was cancelled")),
            _ => Some(format!("{key} failed: {}", ended.reason.unwrap_or_default())),
        };
        if ended.outcome.is_failure() {
            self.worker.mark_follow_up_failed(self.run.id).await?;
        }
        self.worker.finish_follow_up(self.run.id, remark.as_deref(), ended.last_step).await?;
        Ok(self.context.queue.run(self.run.id).await?)
    }
}

pub(super) fn in_words(duration: Duration) -> String {
    format!("{:#}", SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX))
}

fn is_disk_full(folder: &Path) -> bool {
    // Some file systems have no fixed number of inodes, and give 0 for both figures.
    rustix::fs::statvfs(folder)
        .is_ok_and(|disk| (disk.f_blocks > 0 && disk.f_bavail == 0) || (disk.f_files > 0 && disk.f_favail == 0))
}

/// `it left sleep (pid 7) running`.
fn describe_leftovers(processes: &[(String, u32)], leftovers: Leftovers) -> Option<String> {
    let mut names: Vec<String> =
        processes.iter().take(LEFTOVERS_NAMED).map(|(name, pid)| format!("{name} (pid {pid})")).collect();
    if processes.len() > LEFTOVERS_NAMED {
        names.push(format!("{} more", processes.len() - LEFTOVERS_NAMED));
    }
    let fate = if leftovers == Leftovers::Kill { ", which hardcopy ended" } else { "" };
    (!names.is_empty()).then(|| format!("it left {} running{fate}", names.join(", ")))
}
