//! Records what has happened in a run, and works out the run's result.

use std::collections::HashMap;
use std::path::PathBuf;

use hc_report::Usd;
use jiff::{SignedDuration, Timestamp};

use super::meter::Meter;
use super::tool_call::{ToolCall, last_lines, one_line};
use super::{AgentRun, ReviewVerdict, RunEvent, RunOutcome, RunResult, Tokens};

/// How long to wait after a usage limit whose end the host does not name.
const DEFAULT_USAGE_LIMIT_WAIT: SignedDuration = SignedDuration::from_hours(1);
const MAX_MESSAGE_CHARS: usize = 500;
const MAX_QUOTED_INPUT_CHARS: usize = 100;

/// How the host's process has ended.
#[derive(Clone, Debug)]
pub(super) enum Ending {
    Finished,
    Failed(String),
    /// The model's API has refused the conversation itself, as one that is too long or has a tool call with no result.
    BadRequest(String),
    /// The host's words, and the time at which the limit is reset if it names one.
    UsageLimit(String, Option<Timestamp>),
    Stopped,
}

/// Why a tool call was not made.
#[derive(Debug)]
pub(super) struct Refusal {
    pub(super) reason: String,
    /// The flag that would allow it.
    pub(super) flag: Option<String>,
}

impl Refusal {
    pub(super) fn new(reason: impl Into<String>, flag: Option<String>) -> Self {
        Self { reason: reason.into(), flag }
    }

    pub(super) fn by_guard(reason: &str) -> Self {
        Self::new(format!("a guard says: {}", reason.trim()), None)
    }

    pub(super) fn read_only() -> Self {
        Self::new("this run is --read-only", None)
    }
}

pub(super) struct Transcript<'a> {
    run: &'a AgentRun,
    /// The run's folder as the host spells it.
    folder: PathBuf,
    observer: &'a mut (dyn FnMut(&RunEvent) + Send),
    session: Option<String>,
    /// The session that was given up for a fresh one.
    abandoned_session: Option<String>,
    last_words: Option<String>,
    /// Calls that have no result yet, by the host's id.
    open_calls: HashMap<String, ToolCall>,
    has_called_a_tool: bool,
    has_changed_something: bool,
    /// The first refused attempt to change something, in words.
    refused_change: Option<String>,
    refusals: usize,
    meter: Meter,
    /// Whether the host has ended in a way that let it tell all that it spent.
    is_cost_complete: bool,
}

impl<'a> Transcript<'a> {
    pub(super) fn new(run: &'a AgentRun, observer: &'a mut (dyn FnMut(&RunEvent) + Send)) -> Self {
        Self {
            run,
            folder: run.folder.canonicalize().unwrap_or_else(|_| run.folder.clone()),
            observer,
            session: None,
            abandoned_session: None,
            last_words: None,
            open_calls: HashMap::new(),
            has_called_a_tool: false,
            has_changed_something: false,
            refused_change: None,
            refusals: 0,
            meter: Meter::default(),
            is_cost_complete: false,
        }
    }

    /// The host's id for the session to resume. If the session is not this host's, emits a notice and returns `None`.
    pub(super) fn session_to_resume(&mut self) -> Option<String> {
        let session = self.run.resume.as_deref()?.trim();
        let host = self.run.agent.name();
        let (owner, id) = session.split_once(':').unwrap_or((host, session));
        if owner == host && self.run.agent.takes_session(id) {
            return Some(id.to_owned());
        }
        self.notice(match session {
            "" => "starting a new session".to_owned(),
            _ => format!("starting afresh, since `{session}` is no session of {host}"),
        });
        None
    }

    pub(super) fn has_started(&self) -> bool {
        self.session.is_some()
    }

    /// Whether the model has said or done anything.
    pub(super) fn has_answer(&self) -> bool {
        self.last_words.is_some() || self.has_called_a_tool
    }

    /// For a second process of the host, with a new session.
    pub(super) fn start_afresh(&mut self, session: &str, cause: &str) {
        self.notice(format!("starting afresh, since session {session} cannot be resumed: {cause}"));
        self.abandoned_session = self.session.take();
        self.is_cost_complete = false;
        self.meter.begin_process();
    }

    pub(super) fn cost(&self) -> Option<Usd> {
        self.meter.cost
    }

    pub(super) fn check_cost_limit(&self) -> Result<(), Ending> {
        match self.run.max_cost.filter(|limit| self.cost() >= Some(*limit)) {
            Some(limit) => Err(Ending::Failed(format!("the run has reached its cost limit of ${}", limit.dollars()))),
            None => Ok(()),
        }
    }

    pub(super) fn set_cost_complete(&mut self) {
        self.is_cost_complete = true;
    }

    /// Tokens are priced for this model from now on.
    pub(super) fn answered_by(&mut self, model: &str) {
        self.meter.model = Some(model.to_owned());
    }

    pub(super) fn started(&mut self, id: &str, model: Option<&str>, resumed: bool) {
        let session = format!("{}:{id}", self.run.agent.name());
        if self.session.as_ref() != Some(&session) {
            self.session = Some(session.clone());
            let model = model.or(self.run.model.as_deref()).map(str::to_owned);
            self.meter.model = self.meter.model.take().or(model.clone());
            (self.observer)(&RunEvent::Started { session, model, resumed });
        }
    }

    pub(super) fn said(&mut self, text: &str) {
        let text = text.trim();
        if !text.is_empty() {
            self.last_words = Some(text.to_owned());
            (self.observer)(&RunEvent::Text { text: text.to_owned() });
        }
    }

    pub(super) fn notice(&mut self, message: impl AsRef<str>) {
        (self.observer)(&RunEvent::Notice { message: one_line(message.as_ref(), MAX_MESSAGE_CHARS) });
    }

    pub(super) fn skipped_a_line(&mut self) {
        self.notice(format!("skipped a line of over {} MiB", hc_exec::Process::MAX_LINE_BYTES >> 20));
    }

    /// Does nothing if the call with this id is open already.
    pub(super) fn called(&mut self, id: &str, call: ToolCall) {
        if !self.open_calls.contains_key(id) {
            let call = call.relative_to(&self.folder);
            (self.observer)(&RunEvent::Tool { tool: call.tool.clone(), input: call.input.clone() });
            self.has_called_a_tool = true;
            self.open_calls.insert(id.to_owned(), call);
        }
    }

    /// Closes a call, so that its end can be passed to `succeeded`, `failed` or `refused`.
    pub(super) fn take_call(&mut self, id: &str) -> Option<ToolCall> {
        self.open_calls.remove(id)
    }

    pub(super) fn succeeded(&mut self, call: &ToolCall) {
        self.has_changed_something |= self.may_change_something(call);
    }

    pub(super) fn failed(&mut self, ToolCall { tool, input }: ToolCall, exit_code: Option<i32>, output: &str) {
        (self.observer)(&RunEvent::Failure { tool, input, exit_code, output: last_lines(output) });
    }

    fn may_change_something(&self, call: &ToolCall) -> bool {
        let is_passive = self.run.mcp_server.as_ref().is_some_and(|server| server.changes_nothing(&call.tool));
        call.may_change_something() && !is_passive
    }

    pub(super) fn refused(&mut self, call: ToolCall, Refusal { reason, flag }: Refusal) {
        self.refusals += 1;
        let reason = one_line(&reason, MAX_MESSAGE_CHARS);
        // In a read-only run, only a refused edit counts. A plan is still useful if the agent could not run the tests.
        let is_change = if self.run.read_only { call.is_edit() } else { self.may_change_something(&call) };
        if is_change && self.refused_change.is_none() {
            let advice = flag.as_ref().map_or_else(|| reason.clone(), |flag| format!("add {flag}"));
            let input = one_line(&call.input, MAX_QUOTED_INPUT_CHARS);
            self.refused_change = Some(format!("{} `{input}`: {advice}", call.tool));
        }
        (self.observer)(&RunEvent::Refusal { tool: call.tool, input: call.input, reason, flag });
    }

    /// Takes the process's total usage so far, and emits the increase since the last call.
    pub(super) fn record_total_usage(&mut self, tokens: Tokens, hosts_cost: Option<Usd>) {
        let was_assumed = self.meter.is_cost_assumed;
        let Some(usage) = self.meter.advance(self.run, tokens, hosts_cost) else { return };
        if self.meter.is_cost_assumed && !was_assumed {
            let model = self.meter.model.as_deref().unwrap_or("this model");
            self.notice(format!("the price of {model} is not known, so the dearest is assumed; give it with --price"));
        }
        (self.observer)(&usage);
    }

    /// As [`record_total_usage`](Self::record_total_usage), with the count of the sandbox's proxy.
    pub(super) fn record_metered_usage(&mut self, tokens: Tokens, cost: Usd, is_assumed: bool) {
        self.meter.is_cost_assumed |= is_assumed;
        self.record_total_usage(tokens, Some(cost));
    }

    pub(super) fn finish(self, ending: Ending) -> RunResult {
        let mut retry_at = None;
        let mut retry_at_is_guess = false;
        let mut verdict = None;
        let (outcome, error) = match ending {
            Ending::Finished if self.run.is_review => {
                let read = ReviewVerdict::read(self.last_words.as_deref().unwrap_or_default());
                verdict = read.ok();
                read.map_or_else(|cause| (RunOutcome::Failed, Some(cause.to_owned())), |_| (RunOutcome::Finished, None))
            }
            Ending::Finished => match self.why_nothing_was_done() {
                Some(cause) => (RunOutcome::Failed, Some(cause)),
                None => (RunOutcome::Finished, None),
            },
            Ending::Failed(cause) | Ending::BadRequest(cause) => (RunOutcome::Failed, Some(cause)),
            Ending::Stopped => (RunOutcome::Stopped, Some("the agent was stopped".to_owned())),
            Ending::UsageLimit(words, reset) => {
                let now = Timestamp::now();
                let reset = reset.filter(|reset| *reset > now);
                retry_at_is_guess = reset.is_none();
                retry_at =
                    reset.or_else(|| Timestamp::from_second(now.as_second() + DEFAULT_USAGE_LIMIT_WAIT.as_secs()).ok());
                (RunOutcome::Limited, Some(format!("usage limit: {words}")))
            }
        };
        // If a new session gets no answer either, the fault was not the old one's, and that is still worth resuming.
        let is_old_session_better = outcome != RunOutcome::Finished && !self.has_answer();
        RunResult {
            outcome,
            has_answer: self.has_answer(),
            shares: Vec::new(),
            error: error.map(|error| one_line(&error, MAX_MESSAGE_CHARS)),
            summary: self.last_words,
            verdict,
            tokens: self.meter.tokens,
            cost_usd: self.meter.cost,
            cost_is_assumed: self.meter.is_cost_assumed,
            // A host calls no model before it has begun a session.
            cost_is_final: self.is_cost_complete || self.session.is_none(),
            session: self.abandoned_session.filter(|_| is_old_session_better).or(self.session),
            refusals: self.refusals,
            retry_at,
            retry_at_is_guess,
        }
    }

    /// Why a run that the host calls a success has failed. Every host reports success even if it refused everything.
    fn why_nothing_was_done(&self) -> Option<String> {
        match &self.refused_change {
            Some(first) if !self.has_changed_something => {
                Some(format!("every attempt to change something was refused, first {first}"))
            }
            _ if !self.has_answer() => {
                Some("the agent neither said nor did anything; a hook may have refused the prompt".to_owned())
            }
            _ => None,
        }
    }
}
