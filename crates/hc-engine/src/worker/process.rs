//! A step that is a command: from its start, or from a crash, to its exit.

use std::time::Duration;

use hc_exec::{Job, Outcome as Exit, StopRequest};
use hc_sync::Run;
use hc_view::RefreshMode;
use tokio::sync::Notify;

use super::conclusion::StepEnd;
use super::reports::{Batch, MeterReading};
use super::supervisor::{Supervisor, WORKSPACE_STEP};
use crate::command::{HISTORY_FILE, Invocation, METER_FILE, REPORT_FILE, TASK_FILE};
use crate::config::{Script, Steps};
use crate::error::{Error, Result};
use crate::observe::Event;
use crate::verify::Verification;

/// From TERM to KILL.
const GRACE_PERIOD: Duration = Duration::from_secs(5);
/// How often a command's reports are stored, and its log is sent to a shared store.
const UPLOAD_INTERVAL: Duration = Duration::from_millis(250);

/// What the wait for a command and the reading of its reports tell each other.
#[derive(Default)]
struct Signals {
    has_exited: Notify,
    has_overspent: Notify,
}

impl Supervisor {
    /// A view that cannot be written holds no run back, since the change would then be missed.
    pub(super) async fn refresh_views(&self) {
        let outcome = self.context.refresh_views(&self.config, &self.config.views, RefreshMode::Changes).await;
        for trouble in outcome.errors.iter().chain(&outcome.warnings) {
            self.context.emit(Event::Warning(trouble));
        }
    }

    /// Starts the `command` that was made of `script`.
    pub(super) async fn start_command(
        &self,
        job: &mut Job,
        invocation: &Invocation<'_>,
        steps: &Steps,
        script: &Script,
        command: Result<hc_exec::Command>,
    ) -> Result<()> {
        let run = &self.run;
        let session = self.context.queue.session_for(run).await?;
        let start = || {
            let files = self.context.files(run);
            let requests = files.request_folder();
            std::fs::create_dir_all(&requests)?;
            let change_file = job.attach("change.json", invocation.subject.cause.to_json().to_string())?;
            let mut command = command?
                .env("HC_RUN_ID", run.id.to_string())
                .env("HC_ATTEMPT", run.attempt.to_string())
                .env("HC_CHANGE_FILE", &change_file)
                .env("HC_REPORT", job.attach(REPORT_FILE, "")?)
                .env("HC_REQUESTS", requests)
                .env("HC_CONFIG", &self.context.config_path)
                .env("HC_SESSION", session.unwrap_or_default());
            if let Some(max_cost) = run.max_cost() {
                command =
                    command.env("HC_MAX_COST", max_cost.saturating_sub(run.cost_of_attempt()).dollars().to_string());
            }
            if run.outcome().is_some() {
                command = command
                    .env("HC_RUN_STATE", run.state.name())
                    .env("HC_EXIT_CODE", run.exit_code().map(|code| code.to_string()).unwrap_or_default())
                    .env("HC_LOG", files.latest_log().unwrap_or_default());
            }
            if let Some(settings) = &steps.workspace {
                command = self.confine(
                    command,
                    invocation,
                    (settings, script),
                    job,
                    vec![change_file, files.attachment(TASK_FILE), files.attachment(HISTORY_FILE)],
                )?;
            }
            Ok::<_, Error>(job.start(&command)?)
        };
        start().map_err(|error| Error::system(format!("it could not start: {error}")))?;
        tracing::debug!(pid = job.pid(), "started its command");
        Ok(())
    }

    /// Waits for the job, and stores what it reports.
    pub(super) async fn follow(
        &mut self,
        job: &mut Job,
        steps: Option<&Steps>,
        stop: &mut StopRequest,
    ) -> Result<StepEnd> {
        let mut run = self.run.clone();
        let pid = job.pid().filter(|_| run.pid.is_none());
        let signals = Signals::default();
        let is_check = steps.is_some_and(|steps| steps.verify_at(self.step()).is_some());
        let wait = async {
            let end = tokio::select! {
                biased;
                end = self.await_exit_and_writes(job, stop, &signals.has_overspent) => end,
                never = self.make_requested_writes() => match never {},
                never = self.cancel_once_rejected(steps) => match never {},
                never = self.share_changes(steps) => match never {},
            };
            signals.has_exited.notify_one();
            end
        };
        // Neither is dropped halfway, or a write to the store could land after the one that ends the step.
        let (end, ()) = tokio::join!(wait, self.keep_uploading(&mut run, pid, is_check, &signals));
        let end = end?;
        self.warn_of_unmade_writes();
        while self.take_reports(&mut run, is_check, true).await? {}
        let overspending = self.overspending(&run);
        self.run = run;
        // It fails even if it has ended by itself, or the result would depend on which of the two was quicker.
        Ok(match overspending {
            Some(reason) if !self.is_cancelled().await? => StepEnd::Failed(reason),
            _ => end,
        })
    }

    /// A command that ends by itself may have asked for writes that are still to be made.
    async fn await_exit_and_writes(
        &self,
        job: &mut Job,
        stop: &mut StopRequest,
        has_overspent: &Notify,
    ) -> Result<StepEnd> {
        let end = self.await_exit(job, stop, has_overspent).await?;
        if matches!(end, StepEnd::Exited(Exit::Exited(_) | Exit::Lost)) {
            self.await_requested_writes(stop).await;
        }
        Ok(end)
    }

    async fn await_exit(&self, job: &mut Job, stop: &mut StopRequest, has_overspent: &Notify) -> Result<StepEnd> {
        let elapsed = job.elapsed();
        let silence = tokio::select! {
            // A command that ended while no one watched has not timed out, however long ago it began.
            biased;
            exit = job.wait() => return Ok(StepEnd::Exited(exit?)),
            () = self.must_stop(stop, elapsed) => None,
            () = has_overspent.notified() => None,
            silence = self.falls_silent(elapsed) => Some(silence),
            limit = self.outlasts_its_limit(elapsed) => Some(limit),
        };
        Ok(match (job.stop(GRACE_PERIOD).await?, silence) {
            (Exit::Stopped(code), Some(silence)) if !self.is_cancelled().await? => StepEnd::Stalled { silence, code },
            (exit, _) => StepEnd::Exited(exit),
        })
    }

    /// Why the run may not go on, if it has reported more than its `max_cost`. A follow-up is not
    /// stopped for what its attempt has spent.
    fn overspending(&self, run: &Run) -> Option<String> {
        let (cost, max_cost) = (run.cost_of_attempt(), run.max_cost()?);
        let is_to_blame = run.outcome().is_none() || cost > self.run.cost_of_attempt();
        (cost > max_cost && is_to_blame)
            .then(|| format!("it has spent {cost}, which is over its `max_cost` of {max_cost}"))
    }

    /// Returns the `idle_timeout` once the command, which has run for `elapsed`, has written nothing for so long.
    /// This goes by the files' times, and so holds for a worker that takes over.
    async fn falls_silent(&self, elapsed: Duration) -> Duration {
        let Some(limit) = self.hook().and_then(|hook| hook.policy.idle_timeout) else {
            return std::future::pending().await;
        };
        let files = self.context.files(&self.run);
        let outputs = [files.own_log(files.current()), files.report_file()];
        let mut silence = elapsed;
        loop {
            let ages = outputs.iter().filter_map(|file| file.metadata().ok()?.modified().ok());
            silence = ages.map(|written| written.elapsed().unwrap_or_default()).fold(silence, Ord::min);
            if silence >= limit {
                return limit;
            }
            tokio::time::sleep(limit - silence).await;
            silence = limit;
        }
    }

    async fn outlasts_its_limit(&self, elapsed: Duration) -> Duration {
        let limit = Verification::of_current_steps(&self.run).time_limit(self.step());
        let Some(limit) = limit else { return std::future::pending().await };
        tokio::time::sleep(limit.saturating_sub(elapsed)).await;
        limit
    }

    /// This goes on beside the command, so that a store that is down does not hold up the timeout.
    /// Each round makes up for what the one before could not store.
    async fn keep_uploading(&self, run: &mut Run, mut unrecorded_pid: Option<u32>, is_check: bool, signals: &Signals) {
        loop {
            if let Some(pid) = unrecorded_pid
                && self.worker.record_pid(run.id, pid).await.is_ok()
            {
                unrecorded_pid = None;
            }
            if tokio::time::timeout(UPLOAD_INTERVAL, signals.has_exited.notified()).await.is_ok() {
                return;
            }
            let _ = self.take_reports(run, is_check, false).await;
            if self.overspending(run).is_some() {
                signals.has_overspent.notify_one();
            }
            let _ = self.send_log(false).await;
        }
    }

    /// Stores the next reports, and returns whether there were any.
    async fn take_reports(&self, run: &mut Run, is_check: bool, has_ended: bool) -> Result<bool> {
        let path = self.context.files(run).report_file();
        let offset = run.report_offset;
        let batch = tokio::task::spawn_blocking(move || {
            (Batch::read(&path, offset, has_ended), MeterReading::of(&path.with_file_name(METER_FILE)))
        })
        .await;
        let (batch, meter) = batch.map_err(Error::system)?;
        let mut report = run.report.clone();
        let warnings = batch.as_ref().map(|batch| batch.add_to(&mut report, &self.config.secrets(self.hook())));
        meter.iter().for_each(|meter| meter.top_up(&mut report));
        if batch.is_none() && report == run.report {
            return Ok(false);
        }
        if run.outcome().is_some() {
            // A follow-up does not rewrite why its run failed.
            report.error.clone_from(&run.report.error);
        }
        if is_check || run.outcome().is_some() || self.step() == WORKSPACE_STEP {
            // Only a `run` step of an attempt can end its run.
            report.question.clone_from(&run.report.question);
            report.no_change.clone_from(&run.report.no_change);
        }
        if is_check {
            // A reviewer has a session and last words of its own, which only its step's record keeps.
            report.session.clone_from(&run.report.session);
            report.summary.clone_from(&run.report.summary);
        }
        self.worker.record_report(run, report, batch.map_or(offset, |batch| batch.end)).await?;
        for warning in warnings.unwrap_or_default() {
            self.log(&format!("warning: a report is left out: {warning}"));
        }
        Ok(true)
    }

    pub(super) async fn send_log(&self, has_ended: bool) -> Result<()> {
        let files = self.context.files(&self.run);
        if self.context.store.is_shared() {
            files.send(files.current(), &self.context.store, has_ended).await
        } else {
            Ok(())
        }
    }
}
