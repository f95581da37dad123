//! One attempt or follow-up, from wherever it stands to its recorded end.
//!
//! A worker that takes the run over after a crash runs this same code from the top, so each part
//! of it is safe to repeat.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hc_exec::{Job, Leftovers, Outcome as Exit, StopRequest};
use hc_sync::{Cause, Ended, Next, Outcome, Run, Stop, Worker};
use hc_view::RefreshMode;
use jiff::SignedDuration;

use crate::command::Invocation;
use crate::config::{Config, Hook, Script};
use crate::context::Context;
use crate::error::Result;
use crate::observe::Event;
use crate::plan::{NODE_GONE, while_violation};

/// From TERM to KILL.
const GRACE_PERIOD: Duration = Duration::from_secs(5);
/// How long a timeout waits for the store before it acts without it.
const STORE_TIMEOUT: Duration = Duration::from_secs(1);
const LEFTOVERS_NAMED: usize = 5;
const LOG_UPLOAD_INTERVAL: Duration = Duration::from_millis(500);
pub(super) const HOOK_REMOVED: &str = "its hook was removed from the config";

pub(super) struct Supervisor {
    pub(super) context: Context,
    pub(super) worker: Arc<Worker>,
    /// As it stood when this worker took the run.
    pub(super) config: Arc<Config>,
    pub(super) run: Run,
    /// Whether a further attempt stays with this worker.
    pub(super) is_foreground: bool,
}

impl Supervisor {
    /// Returns the run as it then is.
    pub(super) async fn supervise(mut self, mut stop: StopRequest) -> Result<Option<Run>> {
        let leftovers = self.hook().map(|hook| hook.policy.leftovers).unwrap_or_default();
        let mut job = self.context.files(&self.run).job().leftovers(leftovers);
        if !self.config.views.is_empty() && !job.has_started()? {
            tokio::select! {
                biased;
                () = stop.received() => {}
                () = self.refresh_views() => {}
            }
            // It may have been cancelled meanwhile.
            self.run.stop = self.context.store.run(self.run.id).await?.and_then(|run| run.stop);
        }
        let ended = match self.begin(&mut job).await? {
            Some(ended) => ended,
            None => {
                let pid = job.pid().filter(|_| self.run.pid.is_none());
                let exit = tokio::select! {
                    exit = self.await_exit(&mut job, stop) => exit?,
                    never = self.record_pid(pid) => match never {},
                    never = self.keep_sending_log(), if self.context.store.is_shared() => match never {},
                };
                self.send_log(true).await?;
                let mut ended = self.interpret(exit).await?;
                if let Some(left) = describe_leftovers(&job.left_running(), leftovers) {
                    ended.reason = Some(ended.reason.map_or(left.clone(), |reason| format!("{reason}; {left}")));
                }
                ended
            }
        };
        tracing::debug!(outcome = ended.outcome.name(), exit_code = ended.exit_code, reason = ended.reason, "ended");
        let run = match self.run.outcome() {
            None => self.finish_attempt(ended).await?,
            Some(outcome) => self.finish_follow_up(outcome, ended).await?,
        };
        job.remove()?;
        Ok(run)
    }

    fn hook(&self) -> Option<&Hook> {
        self.config.hook(&self.run.hook)
    }

    /// A view that cannot be written holds no run back, since the change would then be missed.
    async fn refresh_views(&self) {
        let outcome = self.context.refresh_views(&self.config, &self.config.views, RefreshMode::Changes).await;
        for trouble in outcome.errors.iter().chain(&outcome.warnings) {
            self.context.emit(Event::Warning(trouble));
        }
    }

    /// Keeps trying beside the command, so that a store that is down does not hold up the timeout.
    async fn record_pid(&self, pid: Option<u32>) -> Infallible {
        if let Some(pid) = pid {
            while self.worker.record_pid(self.run.id, pid).await.is_err() {
                tokio::time::sleep(STORE_TIMEOUT).await;
            }
        }
        std::future::pending().await
    }

    async fn keep_sending_log(&self) -> Infallible {
        loop {
            tokio::time::sleep(LOG_UPLOAD_INTERVAL).await;
            // The next try sends what this one could not.
            let _ = self.send_log(false).await;
        }
    }

    async fn send_log(&self, has_ended: bool) -> Result<()> {
        let files = self.context.files(&self.run);
        if self.context.store.is_shared() {
            files.send(files.current(), &self.context.store, has_ended).await
        } else {
            Ok(())
        }
    }

    /// Starts the job unless it has been. Returns how it ended if there is nothing to wait for.
    async fn begin(&self, job: &mut Job) -> Result<Option<Ended>> {
        if !job.has_started()? {
            let script = self.hook().and_then(|hook| Some((hook, script(hook, self.run.outcome())?)));
            let (hook, script) = match (self.run.pid, self.run.stop, script) {
                // It did start, and its folder is gone.
                (Some(_), ..) => return self.interpret(Exit::Lost).await.map(Some),
                (_, Some(_), _) => return self.interpret(Exit::Stopped(None)).await.map(Some),
                (.., None) => return Ok(Some(Ended::new(Outcome::Cancelled, None, Some(HOOK_REMOVED.to_owned())))),
                (.., Some(found)) => found,
            };
            if let Some(reason) = self.while_violation(hook).await? {
                return Ok(Some(Ended::new(Outcome::Cancelled, None, Some(reason))));
            }
            let cause = self.context.store.cause(self.run.id).await?;
            if let Err(error) = self.start(job, hook, script, &cause) {
                return Ok(Some(Ended::new(Outcome::Failed, None, Some(format!("it could not start: {error}")))));
            }
        }
        Ok(None)
    }

    /// A sync cancels runs by the `while` that it knows. The config may have gained a stricter one since.
    async fn while_violation(&self, hook: &Hook) -> Result<Option<String>> {
        if hook.policy.only_while.is_none() || self.run.outcome().is_some() || self.run.change == "deleted" {
            return Ok(None);
        }
        Ok(self.context.store.node_of(&self.run).await?.and_then(|stored| match stored.deleted_at {
            Some(_) => Some(NODE_GONE.to_owned()),
            None => while_violation(hook, &stored.node, self.run.source.as_deref().as_slice()),
        }))
    }

    fn start(&self, job: &mut Job, hook: &Hook, script: &Script, cause: &Cause) -> Result<()> {
        let run = &self.run;
        let mut command = Invocation::new(hook, cause, run.source.as_deref())
            .command(script, &self.context.root)?
            .env("HC_RUN_ID", run.id.to_string())
            .env("HC_ATTEMPT", run.attempt.to_string())
            .env("HC_CHANGE_FILE", job.attach("change.json", cause.to_json().to_string())?);
        if run.outcome().is_some() {
            command = command
                .env("HC_RUN_STATE", run.state.name())
                .env("HC_EXIT_CODE", run.exit_code().map(|code| code.to_string()).unwrap_or_default())
                .env("HC_LOG", self.context.files(run).latest_log().unwrap_or_default());
        }
        job.start(&command)?;
        tracing::debug!(pid = job.pid(), "started its command");
        Ok(())
    }

    async fn await_exit(&self, job: &mut Job, mut stop: StopRequest) -> Result<Exit> {
        let left =
            self.hook().and_then(|hook| hook.policy.timeout).map(|timeout| timeout.saturating_sub(job.elapsed()));
        tokio::select! {
            // A command that ended while no one watched has not timed out, however long ago it began.
            biased;
            exit = job.wait() => return Ok(exit?),
            () = stop.received() => {}
            () = tokio::time::sleep(left.unwrap_or_default()), if left.is_some() => {
                // This only lets people see why it is being stopped, so it is stopped even if the store is down.
                let _ = tokio::time::timeout(STORE_TIMEOUT, self.worker.record_timeout(self.run.id)).await;
            }
        }
        Ok(job.stop(GRACE_PERIOD).await?)
    }

    async fn interpret(&self, exit: Exit) -> Result<Ended> {
        Ok(match exit {
            Exit::Exited(0) => Ended::new(Outcome::Succeeded, Some(0), None),
            Exit::Exited(code) => Ended::new(Outcome::Failed, Some(code), Some(format!("exit code {code}"))),
            // A cancel is stored before its signal is sent, so any other stop was for the timeout.
            Exit::Stopped(code) => match self.context.store.run(self.run.id).await? {
                Some(Run { stop: Some(Stop::Cancel), reason, .. }) => Ended::new(Outcome::Cancelled, code, reason),
                _ => {
                    let limit = self
                        .hook()
                        .and_then(|hook| hook.policy.timeout)
                        .and_then(|timeout| SignedDuration::try_from(timeout).ok());
                    let limit = limit.map(|limit| format!(" after {limit:#}")).unwrap_or_default();
                    Ended::new(Outcome::TimedOut, code, Some(format!("timed out{limit}")))
                }
            },
            _ => {
                let reason = "its process is gone and left no exit code; part of its work may be done";
                Ended::new(Outcome::Lost, None, Some(reason.to_owned()))
            }
        })
    }

    async fn finish_attempt(&self, mut ended: Ended) -> Result<Option<Run>> {
        let mut next = Next::Nothing;
        if let Some(hook) = self.hook() {
            let may_retry = matches!(ended.outcome, Outcome::Failed | Outcome::TimedOut);
            let mut pause = hook.policy.pause_after(self.run.attempt).filter(|_| may_retry);
            if pause.is_some()
                && self.context.store.run(self.run.id).await?.is_some_and(|run| run.stop == Some(Stop::Cancel))
            {
                // The cancel came too late for this attempt, and makes it the last.
                pause = None;
            }
            next = match pause {
                Some(pause) if self.is_foreground => Next::RetryHere(pause),
                Some(pause) => Next::Retry(pause),
                None if script(hook, Some(ended.outcome)).is_some() => Next::FollowUp,
                None => Next::Nothing,
            };
            if may_retry && hook.policy.attempts > 1 {
                let count = format!("attempt {} of {}", self.run.attempt, hook.policy.attempts);
                ended.reason = ended.reason.map(|reason| format!("{reason} ({count})"));
            }
        }
        Ok(self.worker.finish(self.run.id, &ended, next).await?)
    }

    async fn finish_follow_up(&self, of: Outcome, ended: Ended) -> Result<Option<Run>> {
        let key = if of == Outcome::Succeeded { "on_success" } else { "on_failure" };
        let remark = match ended.outcome {
            Outcome::Succeeded => ended.reason.map(|leftovers| format!("{key}: {leftovers}")),
            Outcome::Cancelled => Some(format!("{key} was cancelled")),
            _ => Some(format!("{key} failed: {}", ended.reason.unwrap_or_default())),
        };
        self.worker.finish_follow_up(self.run.id, remark.as_deref()).await?;
        Ok(self.context.store.run(self.run.id).await?)
    }
}

/// What a run with this outcome, or with none yet, has to run.
fn script(hook: &Hook, outcome: Option<Outcome>) -> Option<&Script> {
    match outcome {
        None => Some(&hook.run),
        Some(Outcome::Succeeded) => hook.on_success.as_ref(),
        Some(outcome) => hook.on_failure.as_ref().filter(|_| outcome.is_failure()),
    }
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
