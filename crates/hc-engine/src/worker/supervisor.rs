//! One step of an attempt or of a follow-up, from wherever it stands to its recorded end.
//!
//! A worker that takes the run over after a crash runs this same code from the top, so each part
//! of it is safe to repeat. The next step gets a supervisor of its own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hc_exec::{Job, Outcome as Exit, StopRequest};
use hc_sync::{NextStep, Run, Worker};

use super::conclusion::StepEnd;
use super::feedback::{FEEDBACK_ROUND, Feedback};
use super::step_error::StepError;
use crate::command::{Checkout, Invocation, Subject};
use crate::config::{Action, Config, Hook, Steps};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::plan::{Judged, NODE_GONE, TICKET_GONE, asks_about_ticket, review_waiting_runs, while_violation, writes_of};

/// How long a timeout waits for the store before it acts without it.
const STORE_TIMEOUT: Duration = Duration::from_secs(1);
pub(super) const HOOK_REMOVED: &str = "its hook was removed from the config";
/// Before the config's steps, which count from 1, the workspace is made ready.
pub(super) const WORKSPACE_STEP: u32 = 0;

pub(super) struct Supervisor {
    pub(super) context: Context,
    pub(super) worker: Arc<Worker>,
    /// As it stood when this worker took up the step.
    pub(super) config: Arc<Config>,
    /// The hook that the run began with, if that config no longer has it.
    pub(super) former_hook: Option<Hook>,
    pub(super) run: Run,
    /// Whether a further attempt stays with this worker.
    pub(super) is_foreground: bool,
}

impl Supervisor {
    /// Returns the run as it then is.
    pub(super) async fn supervise(mut self, mut stop: StopRequest) -> Result<Option<Run>> {
        self.sit_out_postponement(&mut stop).await?;
        if let Some(hook) = self.hook() {
            self.context.files(&self.run).keep_hook(|| hook.to_record());
        }
        let (steps, unreadable) = match self.enter_steps().await {
            Ok(steps) => (steps, None),
            Err(StepError::Store(error)) => return Err(error),
            Err(StepError::Failed(reason) | StepError::Cancelled(reason) | StepError::NotNow { reason, .. }) => {
                (None, Some(reason))
            }
        };
        let began = Instant::now();
        let leftovers = self.hook().map(|hook| hook.policy.leftovers).unwrap_or_default();
        let mut job = self.context.files(&self.run).job().leftovers(leftovers);

        let ended_at_once =
            if job.has_started()? { None } else { Box::pin(self.begin(&mut job, steps.as_deref(), &mut stop)).await? };
        let end = match ended_at_once {
            Some(end) => end,
            None => Box::pin(self.follow(&mut job, steps.as_deref(), &mut stop)).await?,
        };
        // A command that was under way has been seen to its end, but what should follow it is not known.
        let end = match (unreadable, end) {
            (Some(reason), StepEnd::Exited(Exit::Exited(0)) | StepEnd::Cancelled(_)) => StepEnd::Failed(reason),
            (_, end) => end,
        };
        let end = match &steps {
            Some(steps) => self.settle_workspace(steps, end).await?,
            None => end,
        };
        let end = Box::pin(self.after_command(end, steps.as_deref())).await?;
        let took = began.elapsed().max(job.elapsed());
        let run = Box::pin(self.conclude(end, steps.as_deref(), &job, took)).await?;
        // It may have made room for another.
        if self.hook().is_some_and(|hook| hook.policy.max_open_pull_requests.is_some())
            && run.as_ref().is_some_and(|run| run.outcome().is_some())
        {
            review_waiting_runs(&self.context.queue, &self.config).await?;
        }
        if run.as_ref().is_some_and(|run| run.wait().is_none() && !run.is_under_way()) {
            self.context.files(&self.run).discard_hook();
        }
        tokio::task::spawn_blocking(|| job.remove()).await.map_err(Error::system)??;
        Ok(run)
    }

    pub(super) fn hook(&self) -> Option<&Hook> {
        self.config.hook(&self.run.hook).or(self.former_hook.as_ref())
    }

    /// The number of the current step. A lone command is the first.
    pub(super) fn step(&self) -> u32 {
        self.run.position().step.unwrap_or(1)
    }

    /// Adds a line of hardcopy's own to the run's log.
    pub(super) fn log(&self, line: &str) {
        self.context.files(&self.run).append_to_log(&format!("hardcopy: {line}"));
    }

    /// Returns once the run is cancelled, or has used up its timeout with the time that this step has `taken`.
    pub(super) async fn must_stop(&self, stop: &mut StopRequest, taken: Duration) {
        let timeout = self.hook().and_then(|hook| hook.policy.timeout);
        let left = timeout.map(|timeout| timeout.saturating_sub(self.run.position().spent + taken));
        tokio::select! {
            () = stop.received() => {}
            () = tokio::time::sleep(left.unwrap_or_default()), if left.is_some() => {
                // This only lets people see why it is being stopped, so it is stopped even if the store is down.
                let _ = tokio::time::timeout(STORE_TIMEOUT, self.worker.record_timeout(self.run.id)).await;
            }
        }
    }

    /// An attempt that has to wait goes back to the queue. A follow-up cannot, and waits here.
    async fn sit_out_postponement(&mut self, stop: &mut StopRequest) -> Result<()> {
        if let Some(until) = self.run.postponed_until() {
            let left = Duration::try_from(until.duration_since(self.context.store.now())).unwrap_or_default();
            let _ = tokio::time::timeout(left, stop.received()).await;
            self.read_stop().await?;
        }
        Ok(())
    }

    async fn read_stop(&mut self) -> Result<()> {
        self.run.stop = self.context.queue.run(self.run.id).await?.and_then(|run| run.stop);
        Ok(())
    }

    /// The steps that the run began with. If it has not begun, it begins now with those of the config.
    /// There are none for a lone command that has started, and none if the config no longer has them.
    async fn enter_steps(&mut self) -> Result<Option<Arc<Steps>>, StepError> {
        let queue = &self.context.queue;
        let not_held = || StepError::Store(Error::system("another worker has taken over a run"));
        let steps = if self.run.position().step.is_some() {
            let record = queue.steps(self.run.id).await?.unwrap_or_default();
            let unreadable = |cause| StepError::Failed(format!("the steps that it began with cannot be read: {cause}"));
            Some(Arc::new(Steps::from_record(&record, &self.context.root).map_err(unreadable)?))
        } else if self.run.pid.is_some()
            || self.context.files(&self.run).job().has_started().map_err(|error| StepError::Store(error.into()))?
        {
            None
        } else {
            self.hook().and_then(|hook| hook.steps_after(self.run.outcome())).cloned()
        };
        let Some((steps, record)) = steps.as_ref().and_then(|steps| Some((steps, steps.record.as_ref()?))) else {
            return Ok(steps);
        };
        if self.run.position().step.is_none() {
            let has_on_cancel = self.hook().is_some_and(Hook::has_on_cancel);
            self.run = self.worker.begin_steps(self.run.id, record, has_on_cancel).await?.ok_or_else(not_held)?;
        }
        let prepares_workspace = steps.workspace.is_some() && self.run.outcome().is_none();
        if let Some(first) = steps.get(1).filter(|_| self.step() == WORKSPACE_STEP && !prepares_workspace) {
            let next = NextStep { number: 1, name: first.name(), memo: None };
            self.run = self.worker.finish_step(self.run.id, None, next).await?.ok_or_else(not_held)?;
        }
        Ok(Some(steps.clone()))
    }

    /// Does the step, or starts its command. Returns how it ended if there is no command to wait for.
    async fn begin(&mut self, job: &mut Job, steps: Option<&Steps>, stop: &mut StopRequest) -> Result<Option<StepEnd>> {
        if self.run.pid.is_some() {
            // It did start, and its folder is gone.
            return Ok(Some(StepEnd::Exited(Exit::Lost)));
        }
        let is_command = steps.and_then(|steps| steps.get(self.step())).is_some_and(|step| step.is_command());
        if is_command && !self.config.views.is_empty() {
            tokio::select! {
                biased;
                () = stop.received() => {}
                () = self.refresh_views() => {}
            }
            self.read_stop().await?;
        }
        let (hook, steps) = match self.hook().zip(steps) {
            _ if self.run.stop.is_some() => return Ok(Some(StepEnd::Exited(Exit::Stopped(None)))),
            None => return Ok(Some(StepEnd::Cancelled(HOOK_REMOVED.to_owned()))),
            Some(found) => found,
        };
        if let Some(reason) = self.while_violation(hook).await? {
            return Ok(Some(StepEnd::Cancelled(reason)));
        }
        // To drop a step halfway is no worse than a crash there. A command is stopped only once it has started.
        let done = tokio::select! {
            biased;
            done = self.act(job, hook, steps) => done,
            () = self.must_stop(stop, Duration::ZERO), if !is_command => return Ok(Some(StepEnd::Exited(Exit::Stopped(None)))),
        };
        match done {
            Ok(end) => Ok((!job.has_started()?).then_some(end)),
            Err(StepError::Failed(reason)) => Ok(Some(StepEnd::Failed(reason))),
            Err(StepError::Cancelled(reason)) => Ok(Some(StepEnd::Cancelled(reason))),
            Err(StepError::NotNow { reason, until }) => Ok(Some(StepEnd::NotNow { reason, until })),
            Err(StepError::Store(error)) => Err(error),
        }
    }

    /// What this returns counts only if it has started no command.
    async fn act(&self, job: &mut Job, hook: &Hook, steps: &Steps) -> Result<StepEnd, StepError> {
        let mut subject = Subject::of(&self.run, &self.context.queue).await?;
        let first_step = if steps.workspace.is_some() { WORKSPACE_STEP } else { 1 };
        let is_beginning = self.step() == first_step && self.run.outcome().is_none();
        if is_beginning && let Some(skip) = Box::pin(self.needless(hook, steps, &subject)).await? {
            return Ok(StepEnd::Skipped(skip));
        }
        let Some(step) = steps.get(self.step()) else {
            return Box::pin(self.prepare_workspace(job, hook, steps, &subject)).await;
        };
        let feedback = if hook.reads_feedback_in(step) {
            Box::pin(self.feedback(hook, &subject)).await?
        } else {
            Feedback::default()
        };
        subject.feedback = feedback.text();
        match &step.action {
            Action::Run { script, stdin } => {
                let invocation = self.invocation(hook, &subject, self.checkout(steps).await?);
                let is_first_command = steps.run_before(self.step()).is_none() && self.run.position().round == 1;
                if is_first_command && self.run.outcome().is_none() {
                    self.log_withheld_text(hook, &invocation).await?;
                }
                if steps.list.len() > 1 || self.run.position().step_name == Some(FEEDBACK_ROUND) {
                    self.log_step();
                }
                Box::pin(self.begin_run(job, &invocation, steps, (script, stdin.as_ref()), &feedback)).await?;
            }
            Action::Verify(verify) => return Box::pin(self.begin_check(job, hook, (steps, verify), &subject)).await,
            Action::PullRequest { .. } => return Box::pin(self.open_pull_request(hook, steps, step, &subject)).await,
            Action::Merge(method) => self.merge(method, &subject).await?,
            _ => self.write(&self.invocation(hook, &subject, self.checkout(steps).await?), step).await?,
        }
        Ok(StepEnd::Done)
    }

    /// Says that the current step's command begins.
    pub(super) fn log_step(&self) {
        match self.run.position().step_name.filter(|name| *name != "run") {
            Some(name) => self.log(&format!("step {}: {name}", self.step())),
            None => self.log(&format!("step {}", self.step())),
        }
    }

    /// Says where the run's text differs from what the tracker has.
    async fn log_withheld_text(&self, hook: &Hook, invocation: &Invocation<'_>) -> Result<()> {
        invocation.left_out().iter().for_each(|line| self.log(line));
        let (Some(ticket), Some(own)) = (self.run.ticket.filter(|_| hook.guards_text()), invocation.subject.ticket())
        else {
            return Ok(());
        };
        let Context { store, queue, .. } = &self.context;
        let Some((approval, today)) = queue.approval(ticket).await?.zip(store.node(ticket).await?) else {
            return Ok(());
        };
        for attr in approval.text.keys().filter(|attr| own.attr(attr) != today.node.attr(attr)) {
            self.log(&format!(
                "the {attr} of {} has been edited, and this run has the one that was approved",
                today.node.id
            ));
        }
        Ok(())
    }

    pub(super) fn invocation<'a>(
        &'a self,
        hook: &'a Hook,
        subject: &'a Subject,
        checkout: Option<Checkout>,
    ) -> Invocation<'a> {
        Invocation::new(&self.config, hook, subject, self.context.files(&self.run).run_json(), checkout)
    }

    /// A sync cancels runs by the `while` that it knows. The config may have gained a stricter one since.
    async fn while_violation(&self, hook: &Hook) -> Result<Option<String>> {
        let run = &self.run;
        if hook.policy.only_while.is_none() || run.outcome().is_some() || run.change == "deleted" {
            return Ok(None);
        }
        let Context { store, queue, .. } = &self.context;
        let Some(stored) = queue.node_of(run).await? else { return Ok(None) };
        let ticket_ref = run.ticket.unwrap_or(stored.node_ref);
        let ticket = if ticket_ref == stored.node_ref { None } else { store.node(ticket_ref).await? };
        if stored.deleted_at.is_some() {
            return Ok(Some(NODE_GONE.to_owned()));
        }
        if asks_about_ticket(hook) && ticket.as_ref().is_some_and(|ticket| ticket.deleted_at.is_some()) {
            return Ok(Some(TICKET_GONE.to_owned()));
        }
        let edits = store.own_edits(ticket_ref).await?;
        let judged = Judged::All { node: &stored.node, ticket: ticket.as_ref().map(|ticket| &ticket.node) };
        Ok(while_violation(hook, judged, run.source.as_deref().as_slice(), &writes_of(run.id, &edits)))
    }
}
