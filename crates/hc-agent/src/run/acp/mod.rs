//! Running an agent through the Agent Client Protocol: a greeting, a session, and turns until the work is done.

mod call;
mod client;
mod connection;
mod errors;
mod permission;
mod profile;
mod prompt;
mod spending;
mod updates;

use std::collections::VecDeque;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES as METHODS, AgentCapabilities, ContentBlock, Error, ErrorCode, Implementation,
    InitializeRequest, InitializeResponse, LoadSessionRequest, LoadSessionResponse, NewSessionRequest,
    NewSessionResponse, PromptRequest, PromptResponse, SessionConfigKind, SessionConfigOption,
    SessionConfigOptionCategory, SessionId, SetSessionConfigOptionRequest, StopReason,
};
use serde_json::Value;
use tokio::time::timeout;

use self::client::Client;
use self::connection::Connection;
pub(super) use self::permission::check_guards;
pub(crate) use self::profile::{ANY, COPILOT, OPENCODE, Profile};
use self::spending::Spending;
use self::updates::Updates;
use super::attempt::Attempt;
use super::transcript::{Ending, Transcript};

/// Each turn but the first tells the agent why a call was refused, or what a guard has said.
const MAX_TURNS: usize = 25;

/// Starts the agent, and resumes `session` if given. An error is the reason why it could not start.
pub(super) async fn run(
    attempt: &mut Attempt<'_, '_>,
    profile: &'static Profile,
    session: Option<&str>,
    transcript: &mut Transcript<'_>,
) -> Result<Ending, String> {
    let run = attempt.run;
    let spending = Spending::new(run, profile);
    let process = profile.launch(run).spawn(attempt.program, &run.folder)?;
    let mut client = Client {
        run,
        profile,
        guards: attempt.guards.engine.as_ref(),
        transcript,
        connection: Connection::new(process, attempt.raw_file),
        updates: Updates::new(run, profile),
        spending,
        session: None,
        turn: None,
        questions: VecDeque::new(),
        remarks: Vec::new(),
        has_guard_spoken: false,
    };
    let ending = tokio::select! {
        outcome = client.converse(session) => outcome.err().unwrap_or(Ending::Finished),
        () = &mut attempt.stop => Ending::Stopped,
    };
    client.close().await;
    Ok(match ending {
        Ending::UsageLimit(words, None) => Ending::UsageLimit(words, client.spending.limited_until()),
        ending => ending,
    })
}

impl Client<'_, '_> {
    async fn converse(&mut self, resumed: Option<&str>) -> Result<(), Ending> {
        let patience = self.run.greeting_timeout;
        let Ok(opened) = timeout(patience, self.open_session(resumed)).await else {
            return Err(Ending::Failed(format!(
                "{} has not begun a session of the Agent Client Protocol in {patience:?}{}",
                self.name(),
                self.connection.stderr.cause()
            )));
        };
        let (session, capabilities) = opened?;
        let mut next = prompt::first(self.run, capabilities.prompt_capabilities.image);
        for _ in 0..MAX_TURNS {
            if !self.take_turn(&session, next).await? {
                return Ok(());
            }
            self.check_limits()?;
            next = prompt::follow_up(&std::mem::take(&mut self.remarks));
        }
        Err(Ending::Failed(format!("after {MAX_TURNS} turns, the agent still does what is refused")))
    }

    async fn open_session(&mut self, resumed: Option<&str>) -> Result<(SessionId, AgentCapabilities), Ending> {
        let capabilities = self.greet().await?;
        let servers = prompt::mcp_servers(self.run, self.profile);
        let (session, options) = match resumed {
            Some(_) if !capabilities.load_session => {
                return Err(Ending::Failed(format!("{} cannot load a session", self.name())));
            }
            Some(id) => {
                let request = LoadSessionRequest::new(id.to_owned(), &self.run.folder).mcp_servers(servers);
                let response = self.request::<Option<LoadSessionResponse>>(METHODS.session_load, request).await?;
                let response = response.map_err(|error| self.refused("load the session", &error))?;
                (SessionId::new(id), response.and_then(|response| response.config_options))
            }
            None => {
                let request = NewSessionRequest::new(&self.run.folder).mcp_servers(servers);
                let response = self.request::<NewSessionResponse>(METHODS.session_new, request).await?;
                let response = response.map_err(|error| self.refused("begin a session", &error))?;
                (response.session_id, response.config_options)
            }
        };
        let model = self.configure(&session, &options.unwrap_or_default()).await?;
        self.transcript.started(&session.0, model.as_deref(), resumed.is_some());
        self.spending.begin_session(&session.0, resumed.is_some());
        self.session = Some(session.clone());
        Ok((session, capabilities))
    }

    async fn greet(&mut self) -> Result<AgentCapabilities, Ending> {
        let hardcopy = Implementation::new("hardcopy", env!("CARGO_PKG_VERSION"));
        let request = InitializeRequest::new(ProtocolVersion::V1).client_info(hardcopy);
        let cause = match self.request::<InitializeResponse>(METHODS.initialize, request).await? {
            Ok(response) if response.protocol_version == ProtocolVersion::V1 => return Ok(response.agent_capabilities),
            Ok(response) => format!("it has version {}", response.protocol_version),
            Err(error) => error.message,
        };
        Err(Ending::Failed(format!("{} does not speak version 1 of the Agent Client Protocol: {cause}", self.name())))
    }

    /// Has the session use the run's model, and ask before it acts. Returns the model, if it is known.
    async fn configure(
        &mut self,
        session: &SessionId,
        options: &[SessionConfigOption],
    ) -> Result<Option<String>, Ending> {
        let of_model = options.iter().find(|option| option.category == Some(SessionConfigOptionCategory::Model));
        let mut settings = self.profile.asking_in(self.run).map_or(Vec::new(), |asking| asking.options.to_vec());
        if let Some(model) = self.run.model.as_deref().filter(|_| self.profile.model_flag.is_none()) {
            let has_no_choice = || {
                Ending::Failed(format!("{} offers no choice of model; give it its own flag, after `--`", self.name()))
            };
            settings.push((&of_model.ok_or_else(has_no_choice)?.id.0, model));
        }
        for (option, value) in settings {
            let request = SetSessionConfigOptionRequest::new(session.clone(), option.to_owned(), value);
            let response = self.request::<Value>(METHODS.session_set_config_option, request).await?;
            response.map_err(|error| self.refused(&format!("set its {option} to {value}"), &error))?;
        }
        let present = of_model.and_then(|option| match &option.kind {
            SessionConfigKind::Select(select) => Some(select.current_value.to_string()),
            _ => None,
        });
        Ok(self.run.model.clone().or(present))
    }

    /// Returns whether the agent has to be told something before it is done.
    async fn take_turn(&mut self, session: &SessionId, prompt: Vec<ContentBlock>) -> Result<bool, Ending> {
        (self.has_guard_spoken, self.updates.ends_in_refusal) = (false, false);
        let request = PromptRequest::new(session.clone(), prompt);
        let response = self.request::<PromptResponse>(METHODS.session_prompt, request).await?;
        let own_error = self.updates.end_turn(self.transcript);
        response.iter().flat_map(|response| &response.usage).for_each(|usage| self.spending.add_turn(usage));
        self.record_spending();

        let stop_reason = match (response, own_error) {
            (Ok(response), None) => response.stop_reason,
            (Err(error), _) if error.code == ErrorCode::AuthRequired => {
                return Err(errors::no_login(&error.message, self.profile));
            }
            (Err(Error { message: error, .. }), _) | (_, Some(error)) => {
                // The proxy refuses each call once the limit is spent.
                self.transcript.check_cost_limit()?;
                return Err(errors::ending_of(&error, self.profile));
            }
        };
        let cause = match stop_reason {
            StopReason::EndTurn => return Ok(self.updates.ends_in_refusal || self.has_guard_spoken),
            StopReason::Cancelled if self.updates.ends_in_refusal => return Ok(true),
            StopReason::MaxTokens => "it has reached its limit of tokens",
            StopReason::MaxTurnRequests => "it has reached its limit of calls",
            StopReason::Refusal => "the model refuses to go on",
            _ => "it has cancelled its turn",
        };
        Err(Ending::Failed(format!("{} has stopped before the end: {cause}", self.name())))
    }

    fn refused(&self, what: &str, error: &Error) -> Ending {
        match error.code {
            ErrorCode::AuthRequired => errors::no_login(&error.message, self.profile),
            _ => Ending::Failed(format!("{} cannot {what}: {}", self.name(), error.message)),
        }
    }
}

/// Reads the updates in an agent's output, as a turn would.
#[cfg(any(test, fuzzing))]
pub(super) fn replay(run: &super::AgentRun, profile: &'static Profile, stream: &[u8], transcript: &mut Transcript<'_>) {
    let (mut updates, mut spending) = (Updates::new(run, profile), Spending::new(run, profile));
    for line in stream.split(|byte| *byte == b'\n') {
        if let Some(connection::Incoming::Notification { mut params, .. }) = connection::Incoming::parse(line)
            && let Some(Ok(update)) = params.get_mut("update").map(|update| serde_json::from_value(update.take()))
            && let Some(call) = updates.read(update, transcript)
        {
            let _ = (permission::by_settings(&call, run), call.inputs_for_guards(&run.folder));
        }
        spending.record(updates.session_cost, transcript);
    }
    updates.end_turn(transcript);
}
