//! Tells the transcript what an agent's updates mean.

use std::collections::{HashMap, HashSet};

use agent_client_protocol_schema::v1::{SessionUpdate, ToolCallId, ToolCallStatus, ToolCallUpdate};
use hc_report::Usd;

use super::Profile;
use super::call::{Call, text_of};
use crate::run::AgentRun;
use crate::run::transcript::{Refusal, Transcript};

/// A longer message is passed on in parts.
const MAX_MESSAGE_BYTES: usize = 4 << 20;

pub(super) struct Updates<'a> {
    run: &'a AgentRun,
    profile: &'static Profile,
    /// The message that is arriving.
    words: String,
    /// An error of the agent's own, unless more follows it.
    error: Option<String>,
    pub(super) open_calls: HashMap<ToolCallId, Call>,
    refused_calls: HashSet<ToolCallId>,
    /// Whether the model has done nothing since a call was refused.
    pub(super) ends_in_refusal: bool,
    /// What the whole session has cost, by the agent's count.
    pub(super) session_cost: Option<Usd>,
}

impl<'a> Updates<'a> {
    pub(super) fn new(run: &'a AgentRun, profile: &'static Profile) -> Self {
        Self {
            run,
            profile,
            words: String::new(),
            error: None,
            open_calls: HashMap::new(),
            refused_calls: HashSet::new(),
            ends_in_refusal: false,
            session_cost: None,
        }
    }

    /// Returns the call that this update ends, if any.
    pub(super) fn read(&mut self, update: SessionUpdate, transcript: &mut Transcript<'_>) -> Option<Call> {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.read_words(text_of(&chunk.content)?, transcript),
            SessionUpdate::ToolCall(call) => {
                self.refused_calls.remove(&call.tool_call_id);
                return self.read_call(call.into(), transcript);
            }
            SessionUpdate::ToolCallUpdate(update) => return self.read_call(update, transcript),
            SessionUpdate::UsageUpdate(usage) => {
                let cost = usage.cost.filter(|cost| cost.currency.eq_ignore_ascii_case("usd"))?;
                self.session_cost = Usd::try_from(cost.amount).ok().or(self.session_cost);
            }
            _ => {}
        }
        None
    }

    fn read_words(&mut self, words: &str, transcript: &mut Transcript<'_>) {
        match words.split_once(": ").filter(|_| self.profile.has_status_lines) {
            Some(("Error", _)) => {
                self.end_message(transcript);
                self.error = Some(words.to_owned());
            }
            Some(("Warning", warning)) if self.words.is_empty() => transcript.notice(warning),
            Some(("Info", _)) if self.words.is_empty() => {}
            _ => {
                self.words.extend(self.error.take());
                self.words.push_str(words);
                self.ends_in_refusal &= words.trim().is_empty();
                if self.words.len() > MAX_MESSAGE_BYTES {
                    self.end_message(transcript);
                }
            }
        }
    }

    fn end_message(&mut self, transcript: &mut Transcript<'_>) {
        self.words.extend(self.error.take());
        transcript.said(&std::mem::take(&mut self.words));
    }

    /// Returns the agent's error, if the turn has ended in one.
    pub(super) fn end_turn(&mut self, transcript: &mut Transcript<'_>) -> Option<String> {
        let error = self.error.take();
        self.end_message(transcript);
        error.map(|error| error.trim_start_matches("Error: ").to_owned())
    }

    pub(super) fn read_call(&mut self, update: ToolCallUpdate, transcript: &mut Transcript<'_>) -> Option<Call> {
        let id = update.tool_call_id;
        if self.refused_calls.contains(&id) {
            return None;
        }
        if !self.open_calls.contains_key(&id) {
            self.end_message(transcript);
            self.ends_in_refusal = false;
        }
        let call = self.open_calls.entry(id.clone()).or_default();
        call.update(update.fields);
        let has_ended = matches!(call.status, ToolCallStatus::Completed | ToolCallStatus::Failed);
        if has_ended || call.has_arguments() {
            transcript.called(&id.0, call.for_transcript(self.run));
        }
        if !has_ended {
            return None;
        }
        let (call, shown) = self.open_calls.remove(&id).zip(transcript.take_call(&id.0))?;
        let exit_code = call.exit_code(self.profile).filter(|code| *code != 0);
        if call.has_failed() || exit_code.is_some() {
            transcript.failed(shown, exit_code, &call.output());
        } else {
            transcript.succeeded(&shown);
        }
        Some(call)
    }

    pub(super) fn refuse(&mut self, id: &ToolCallId, refusal: Refusal, transcript: &mut Transcript<'_>) {
        let Some(call) = self.open_calls.remove(id) else { return };
        self.refused_calls.insert(id.clone());
        self.ends_in_refusal = true;
        transcript.called(&id.0, call.for_transcript(self.run));
        if let Some(shown) = transcript.take_call(&id.0) {
            transcript.refused(shown, refusal);
        }
    }
}
