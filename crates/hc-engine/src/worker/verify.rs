//! The step `verify`: its command on the work or on the base, and what the run makes of the result.

use std::time::Duration;

use hc_exec::{Job, Outcome as Exit};
use hc_provider::Write;
use hc_workspace::{Caches, ErrorKind, Snapshot};
use serde_json::json;

use super::conclusion::{StepEnd, in_words};
use super::step_error::StepError;
use super::supervisor::Supervisor;
use super::ticket::Ticket;
use crate::command::{Checkout, Invocation, Subject};
use crate::config::{Hook, Script, Steps, Verify};
use crate::error::Result;
use crate::text::{Destination, TrackerText};
use crate::verify::{Check, Proof, Stage, Turn, Verdict, Verification, excerpt};

/// In the job's folder: where the command's output begins in the run's log.
const LOG_START_FILE: &str = "log-start";
/// The one exit status that is a failed check even if the command has reported an error.
const CHECK_FAILED: i32 = 1;

impl Supervisor {
    /// Starts the command, unless its result is known already.
    pub(super) async fn begin_check(
        &self,
        job: &mut Job,
        hook: &Hook,
        (steps, verify): (&Steps, &Verify),
        subject: &Subject,
    ) -> Result<StepEnd, StepError> {
        let verification = Verification::of(&self.run);
        if let Stage::GivingUp(reason) = &verification.stage {
            self.tell_ticket(hook, &verification, reason).await?;
            return Ok(StepEnd::Failed(reason.clone()));
        }
        let (mut workspace, limits) = self.open_workspace(steps).await?;
        let work = match workspace.snapshot(limits).await {
            Err(refusal) if refusal.kind() == ErrorKind::Refused => return Ok(StepEnd::Refused(refusal.to_string())),
            work => work?,
        };
        self.log_notes(&mut workspace);
        let invocation = self.invocation(hook, subject, Some(Checkout::of(&workspace)));
        let caches = if steps.has_command_after(self.step()) { Caches::PutAside } else { Caches::Shared };
        let without_work = self.script_without_work(&verification, steps, verify)?;
        let script = if verification.stage == Stage::Work { &verify.script } else { &without_work };
        match verification.stage {
            Stage::Base if workspace.recall::<Verdict>(&key_of_base(&invocation, steps, script, &work)?).is_some() => {
                return Ok(StepEnd::Done);
            }
            Stage::Base => workspace.take_out_work(None, caches).await?,
            Stage::Proof => workspace.take_out_work(Some(&verify.tests), caches).await?,
            _ if verification.check(self.step()).is_some_and(|check| check.files == work.files) => {
                return Ok(StepEnd::Done);
            }
            _ => {}
        }
        drop(workspace);

        self.log_step();
        let files = self.context.files(&self.run);
        let log_start = files.own_log(files.current()).metadata().map_or(0, |log| log.len());
        job.attach(LOG_START_FILE, log_start.to_string()).map_err(StepError::failed)?;
        let command = invocation.command(script, Some(&verify.stdin), &self.context.root);
        let command =
            command.map(|command| command.env("HC_BASE_COMMIT", work.base).env("HC_WORK_COMMIT", work.commit));
        self.start_command(job, &invocation, steps, script, command).await?;
        Ok(StepEnd::Done)
    }

    /// Without the work, what the earlier checks have built is gone, so they run first.
    fn script_without_work(&self, verification: &Verification, steps: &Steps, verify: &Verify) -> Result<Script> {
        let is_command = |number| verification.check(number).is_some_and(|check| !check.is_review);
        let earlier = steps.verifies_before(self.step()).filter(|(number, _)| is_command(*number));
        Ok(verify.script.after(earlier.map(|(_, earlier)| &earlier.script))?)
    }

    /// Where the run goes from the current step, with what is then known of its checks. There is no turn if
    /// the step ends as any other would.
    pub(super) async fn turn_after(
        &self,
        end: &StepEnd,
        steps: &Steps,
        took: Duration,
    ) -> Result<Option<(Turn, Verification)>> {
        if self.run.outcome().is_some() || steps.verifies().next().is_none() {
            return Ok(None);
        }
        let mut verification = Verification::of(&self.run);
        let step = self.step();
        let turn = match (end, steps.verify_at(step)) {
            (StepEnd::Refused(reason), _) => {
                let reason = self.config.secrets(self.hook()).mask(reason);
                let turn = verification.after_refusal(step, steps, &reason);
                if matches!(turn, Turn::To(..)) {
                    self.log(&format!("step {step}: {reason}"));
                }
                Some(turn)
            }
            (StepEnd::Unchecked, _) => {
                self.log(&format!("step {step}: the files have changed since they were checked"));
                Some(verification.after_change(step, steps))
            }
            (StepEnd::Pushed(commit), _) => {
                verification.note_push(commit);
                Some(Turn::Onward)
            }
            (end, Some(verify)) => match self.judge(&mut verification, end, (steps, verify), took).await {
                Ok(turn) => turn,
                Err(StepError::Store(error)) => return Err(error),
                Err(StepError::Failed(reason) | StepError::Cancelled(reason) | StepError::NotNow { reason, .. }) => {
                    Some(Turn::Fail(reason))
                }
            },
            _ => None,
        };
        Ok(turn.map(|turn| (turn, verification)))
    }

    async fn judge(
        &self,
        verification: &mut Verification,
        end: &StepEnd,
        (steps, verify): (&Steps, &Verify),
        took: Duration,
    ) -> Result<Option<Turn>, StepError> {
        let step = self.step();
        let verdict = match end {
            StepEnd::Done if verification.stage == Stage::Work => {
                return Ok(Some(verification.after_no_change(step, verify, steps)));
            }
            StepEnd::Done => None,
            end => match self.verdict_of(end) {
                None => return Ok(None),
                verdict => verdict,
            },
        };
        let hook = self.hook().ok_or_else(|| StepError::failed(super::supervisor::HOOK_REMOVED))?;
        let subject = Subject::of(&self.run, &self.context.queue).await?;
        let (workspace, _) = self.open_workspace(steps).await?;
        let work = workspace.latest_snapshot().ok_or_else(|| StepError::failed("its workspace is gone"))?;
        let invocation = self.invocation(hook, &subject, Some(Checkout::of(&workspace)));
        let key = key_of_base(&invocation, steps, &self.script_without_work(verification, steps, verify)?, &work)?;

        if let Some(verdict) = verdict.map(|verdict| verdict.with_paths_from(workspace.path())) {
            let result = if verdict.has_passed() { "passes" } else { "fails" };
            let place = match verification.stage {
                Stage::Base => " on the base",
                Stage::Proof => " without the change",
                _ => "",
            };
            self.log(&format!("step {step}: it {result}{place}"));
            match verification.stage {
                Stage::Base => workspace.remember(&key, &verdict)?,
                Stage::Proof if matches!(end, StepEnd::Stalled { .. }) => {
                    verification.note_proof(step, Proof::DidNotEnd)
                }
                Stage::Proof if verdict.has_passed() => verification.note_proof(step, Proof::Passed),
                Stage::Proof => verification.note_proof(step, Proof::Failed),
                _ => {
                    let command = self.config.secrets(Some(hook)).mask(&invocation.preview(&verify.script)?);
                    let mut check = Check::new(command, verdict, took, &work, &verify.tests);
                    workspace.rewritten_by_check().iter().for_each(|path| check.rewritten.add(path));
                    verification.note_check(step, check.by_a_model(self.has_asked_a_model()));
                }
            }
        }
        if let Some(base) = workspace.recall(&key) {
            verification.note_base(step, base);
        }
        let turn = verification.after_check(step, verify, steps);
        if let Some(proof) = verification.settled_proof(step) {
            self.log(&format!("step {step}: {proof}"));
        }
        Ok(Some(turn))
    }

    /// There is none if the command was stopped or lost, wants to be run later, or says that it could not check.
    fn verdict_of(&self, end: &StepEnd) -> Option<Verdict> {
        let report = &self.run.report;
        let last_line = match *end {
            StepEnd::Exited(Exit::Exited(0)) => return Some(Verdict::Passed),
            StepEnd::Exited(Exit::Exited(code))
                if code == CHECK_FAILED || report.error.is_none() && report.retry_at.is_none() =>
            {
                format!("(exit code {code})")
            }
            StepEnd::Stalled { silence, .. } if !self.has_asked_a_model() => {
                format!("(it hung for {}, and was stopped)", in_words(silence))
            }
            _ => return None,
        };
        let output = report.of_step.summary.clone().unwrap_or_else(|| self.own_output());
        let output = excerpt(self.config.secrets(self.hook()).mask(&output).as_bytes());
        Some(Verdict::Failed(format!("{output}\n{last_line}").trim_start_matches('\n').to_owned()))
    }

    fn has_asked_a_model(&self) -> bool {
        let report = &self.run.report.of_step;
        report.session.is_some()
            || report.tokens.is_some_and(|tokens| tokens > 0)
            || report.cost_usd.is_some_and(|cost| cost.dollars() > 0.0)
    }

    /// A log that has passed its limit has lost its beginning, and is then all the command's own.
    fn own_output(&self) -> String {
        let files = self.context.files(&self.run);
        let start = std::fs::read_to_string(files.attachment(LOG_START_FILE));
        let start = start.ok().and_then(|start| start.parse().ok()).unwrap_or(0);
        let log = std::fs::read(files.own_log(files.current())).unwrap_or_default();
        String::from_utf8_lossy(log.get(start..).unwrap_or(&log)).into_owned()
    }

    /// A status comment has the same, and a ticket that takes no comment has only the run's reason.
    async fn tell_ticket(&self, hook: &Hook, verification: &Verification, reason: &str) -> Result<(), StepError> {
        let Some(ticket) = Ticket::of(&self.run, &self.context.store, &self.config).await? else { return Ok(()) };
        let is_last_attempt = hook.policy.pause_after(self.run.attempt).is_none();
        let place = ticket.place_of_change(&self.run, &self.context.queue).await?;
        let Some(tracker) = place.tracker().ok().filter(|_| is_last_attempt && !hook.has_status_comment) else {
            return Ok(());
        };
        let secrets = self.config.secrets(Some(hook));
        let mut text = TrackerText::new(&secrets);
        text.push_fixed(&format!(
            "**{}** has pushed nothing, since a check fails. Its work stays in its workspace.\n",
            hook.name
        ));
        verification.describe(&mut text);
        let comment = Write::Comment(text.into_markdown(Destination::of(Some(tracker))));
        match self.send(&place, comment).await {
            Err(StepError::Failed(cause)) => {
                Err(StepError::Failed(format!("{reason}; the ticket was not told: {cause}")))
            }
            sent => sent.map(drop),
        }
    }
}

/// All that the base's verdict depends on, as far as the config shows it. No ticket's own path is part of it.
fn key_of_base(invocation: &Invocation<'_>, steps: &Steps, script: &Script, work: &Snapshot) -> Result<String> {
    let own_path = invocation.checkout.as_ref().map(|checkout| checkout.path.to_string_lossy()).unwrap_or_default();
    let command = invocation.preview(script)?.replace(&*own_path, "");
    let settings = steps.workspace.as_ref().map(|settings| settings.to_record());
    Ok(json!([work.base, command, settings, invocation.hook.surroundings()]).to_string())
}
