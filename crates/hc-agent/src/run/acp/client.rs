//! Hardcopy's side of the protocol: it sends a request, and serves the agent until the answer comes.

use std::collections::VecDeque;
use std::time::Duration;

use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES, CLIENT_METHOD_NAMES, CancelNotification, Error, PermissionOptionKind, PromptResponse,
    RequestId, RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    SelectedPermissionOutcome, SessionId, SessionNotification,
};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use super::call::Call;
use super::connection::{Connection, Incoming};
use super::permission::{self, Guarding, Judgement};
use super::spending::Spending;
use super::updates::Updates;
use super::{Profile, errors};
use crate::HookEngine;
use crate::run::AgentRun;
use crate::run::attempt::{POLL_INTERVAL, STOP_GRACE};
use crate::run::tool_call::one_line;
use crate::run::transcript::{Ending, Refusal, Transcript};

/// OpenCode may ask about a call just before it tells the call's arguments.
const WAIT_FOR_ARGUMENTS: Duration = Duration::from_secs(1);
/// An agent may sleep in silence for as long as its provider says. A longer wait counts as a usage limit.
const MAX_WAIT_FOR_PROVIDER: SignedDuration = SignedDuration::from_mins(5);
const MAX_QUOTED_INPUT_CHARS: usize = 200;

pub(super) struct Client<'a, 't> {
    pub(super) run: &'a AgentRun,
    pub(super) profile: &'static Profile,
    pub(super) guards: Option<&'a HookEngine>,
    pub(super) transcript: &'a mut Transcript<'t>,
    pub(super) connection: Connection<'a>,
    pub(super) updates: Updates<'a>,
    pub(super) spending: Spending<'a>,
    pub(super) session: Option<SessionId>,
    /// The prompt that has no answer yet. Updates outside a turn are a session's history.
    pub(super) turn: Option<RequestId>,
    /// The requests for permission that have no answer yet, each with its time.
    pub(super) questions: VecDeque<(RequestId, RequestPermissionRequest, Instant)>,
    /// Why calls were refused in this turn, and what guards have said.
    pub(super) remarks: Vec<String>,
    pub(super) has_guard_spoken: bool,
}

impl Client<'_, '_> {
    /// The inner error is the agent's refusal of this request. The outer one ends the run.
    pub(super) async fn request<T: DeserializeOwned>(
        &mut self,
        method: &str,
        params: impl Serialize,
    ) -> Result<Result<T, Error>, Ending> {
        let id = self.connection.request(method, params);
        if method == AGENT_METHOD_NAMES.session_prompt {
            self.turn = Some(id.clone());
            self.spending.begin_turn();
        }
        loop {
            match timeout(POLL_INTERVAL, self.connection.next(self.transcript)).await {
                Ok(Incoming::Response { id: answered, result })
                    if answered == id || (answered == RequestId::Null && result.is_err()) =>
                {
                    self.turn = None;
                    return Ok(result.and_then(|result| Ok(serde_json::from_value(result)?)));
                }
                Ok(incoming) => self.serve(incoming).await?,
                Err(_) => {}
            }
            self.answer_questions().await?;
            self.record_spending();
            self.check_limits()?;
        }
    }

    async fn serve(&mut self, incoming: Incoming) -> Result<(), Ending> {
        match incoming {
            Incoming::Notification { method, params } => {
                if let Some(call) = self.read_update(&method, params) {
                    self.guard_after(&call).await?;
                }
            }
            Incoming::Request { id, method, params } if method == CLIENT_METHOD_NAMES.session_request_permission => {
                match serde_json::from_value::<RequestPermissionRequest>(params) {
                    Ok(question) => {
                        let mut call = question.tool_call.clone();
                        call.fields.status = None;
                        self.updates.read_call(call, self.transcript);
                        self.questions.push_back((id, question, Instant::now()));
                    }
                    Err(cause) => self.connection.refuse(&id, &cause.into()),
                }
            }
            Incoming::Request { id, .. } => self.connection.refuse(&id, &Error::method_not_found()),
            Incoming::Stderr(line) => match errors::logged(&line, self.profile) {
                Some(error) if errors::is_usage_limit(error) => return Err(Ending::UsageLimit(error.to_owned(), None)),
                Some(error) => self.transcript.notice(format!("the API has failed: {error}")),
                None => {}
            },
            Incoming::Exited(code) => return Err(self.exited(code)),
            Incoming::Response { .. } => {}
        }
        Ok(())
    }

    fn read_update(&mut self, method: &str, params: Value) -> Option<Call> {
        let is_update = self.turn.is_some() && method == CLIENT_METHOD_NAMES.session_update;
        let notification: SessionNotification = serde_json::from_value(params).ok().filter(|_| is_update)?;
        self.updates.read(notification.update, self.transcript)
    }

    fn exited(&self, code: i32) -> Ending {
        let when = match self.session {
            Some(_) => "in the middle of its turn",
            None => "before it had begun a session of the Agent Client Protocol",
        };
        Ending::Failed(format!("{} exited with {code} {when}{}", self.name(), self.connection.stderr.cause()))
    }

    /// What messages call the agent.
    pub(super) fn name(&self) -> String {
        let program = self.run.program.as_ref().filter(|_| self.run.agent.program().is_none());
        program.map_or_else(|| self.profile.name.to_owned(), |program| program.display().to_string())
    }

    async fn answer_questions(&mut self) -> Result<(), Ending> {
        while let Some((id, question, since)) = self.questions.front().cloned() {
            let call_id = &question.tool_call.tool_call_id;
            let call = self.updates.open_calls.get(call_id);
            if call.is_some_and(|call| !call.has_arguments()) && since.elapsed() < WAIT_FOR_ARGUMENTS {
                break;
            }
            let mut decision = call.map(|call| permission::by_settings(call, self.run));
            if let (Some(Ok(())), Some(call), Some(guarding)) = (&decision, call, self.guarding()) {
                let judgement = guarding.before(call).await;
                decision = Some(self.heed(judgement)?.map_or(Ok(()), |reason| Err(Refusal::by_guard(&reason))));
            }
            let is_permitted = matches!(decision, Some(Ok(())));
            if let Some(call) = self.updates.open_calls.get_mut(call_id) {
                call.is_permitted = is_permitted;
                if let Some(Err(refusal)) = decision {
                    let call = call.for_transcript(self.run);
                    let input = one_line(&call.input, MAX_QUOTED_INPUT_CHARS);
                    self.remarks.push(format!("{} `{input}` was refused: {}", call.tool, refusal.reason));
                    self.updates.refuse(call_id, refusal, self.transcript);
                }
            }
            self.questions.pop_front();
            self.connection.respond(&id, RequestPermissionResponse::new(outcome(&question, is_permitted)));
        }
        Ok(())
    }

    async fn guard_after(&mut self, call: &Call) -> Result<(), Ending> {
        let Some(guarding) = self.guarding() else { return Ok(()) };
        let has_acted = !call.has_failed() || call.exit_code(self.profile).is_some();
        if has_acted && !call.is_permitted && (call.is_edit() || call.command().is_some()) {
            let (name, tool) = (self.name(), call.tool(self.run));
            return Err(Ending::Failed(format!("{name} has used {tool} without asking, so the guards cannot hold")));
        }
        if call.has_failed() {
            return Ok(());
        }
        let judgement = guarding.after(call).await;
        let objection = self.heed(judgement)?;
        self.remarks.extend(objection.map(|objection| format!("A guard says: {objection}")));
        Ok(())
    }

    fn guarding(&self) -> Option<Guarding<'_>> {
        Some(Guarding { engine: self.guards?, run: self.run, session: &self.session.as_ref()?.0 })
    }

    /// Passes on what the guards have said, and returns their objection.
    fn heed(&mut self, judgement: Judgement) -> Result<Option<String>, Ending> {
        let Judgement { objection, feedback, warnings, halts } = judgement;
        warnings.iter().for_each(|warning| self.transcript.notice(warning));
        if halts {
            return Err(Ending::Failed(format!("a guard has stopped the agent: {}", objection.unwrap_or_default())));
        }
        self.has_guard_spoken |= objection.is_some() || !feedback.is_empty();
        self.remarks.extend(feedback.iter().map(|feedback| format!("A guard says: {feedback}")));
        Ok(objection)
    }

    pub(super) fn record_spending(&mut self) {
        self.spending.read_tally();
        self.spending.record(self.updates.session_cost, self.transcript);
    }

    pub(super) fn check_limits(&self) -> Result<(), Ending> {
        let is_far_off = |until: &Timestamp| until.duration_since(Timestamp::now()) > MAX_WAIT_FOR_PROVIDER;
        if let Some(until) = self.spending.limited_until().filter(is_far_off) {
            return Err(Ending::UsageLimit("the model's provider refuses further calls".to_owned(), Some(until)));
        }
        self.transcript.check_cost_limit()
    }

    /// Cancels a turn that is under way, so that the agent can tell its cost, and ends all of its processes.
    pub(super) async fn close(&mut self) {
        let deadline = Instant::now() + STOP_GRACE;
        if let Some(session) = self.session.clone().filter(|_| self.turn.is_some()) {
            self.connection.notify(AGENT_METHOD_NAMES.session_cancel, CancelNotification::new(session));
            let _ = timeout_at(deadline, self.read_rest_of_turn()).await;
        }
        self.updates.end_turn(self.transcript);
        self.connection.process.close_stdin();
        // An agent that has never begun a session has nothing to save.
        if self.session.is_none() || timeout_at(deadline, self.read_until_exit()).await.is_err() {
            self.connection.process.kill();
            self.read_until_exit().await;
        }
        self.record_spending();
        if self.spending.is_complete(self.turn.is_none(), self.transcript.has_answer()) {
            self.transcript.set_cost_complete();
        }
    }

    async fn read_rest_of_turn(&mut self) {
        let cancelled = || RequestPermissionResponse::new(RequestPermissionOutcome::Cancelled);
        self.questions.drain(..).for_each(|(id, ..)| self.connection.respond(&id, cancelled()));
        loop {
            match self.connection.next(self.transcript).await {
                Incoming::Response { id, result } if self.turn.as_ref() == Some(&id) => {
                    let response = result.ok().and_then(|result| serde_json::from_value::<PromptResponse>(result).ok());
                    response.and_then(|response| response.usage).inspect(|usage| self.spending.add_turn(usage));
                    return self.turn = None;
                }
                Incoming::Notification { method, params } => drop(self.read_update(&method, params)),
                Incoming::Request { id, .. } => self.connection.respond(&id, cancelled()),
                Incoming::Exited(_) => return,
                _ => {}
            }
        }
    }

    async fn read_until_exit(&mut self) {
        while !matches!(self.connection.next(self.transcript).await, Incoming::Exited(_)) {}
    }
}

/// Never "always", after which the agent would no longer ask.
fn outcome(question: &RequestPermissionRequest, is_permitted: bool) -> RequestPermissionOutcome {
    let wanted = if is_permitted { PermissionOptionKind::AllowOnce } else { PermissionOptionKind::RejectOnce };
    match question.options.iter().find(|option| option.kind == wanted) {
        Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone())),
        None => RequestPermissionOutcome::Cancelled,
    }
}
