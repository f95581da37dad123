//! The rollout: Codex's record of a thread.
//!
//! Codex's stdout omits most refused calls and patches that do not apply, and reports tokens only after a successful turn. The rollout has
//! both as they happen.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::Value;

use super::{edit_of, is_sandbox_error, sandbox_refusal, tokens_of};
use crate::Host;
use crate::run::agent::is_uuid;
use crate::run::driver::session_file::SessionFile;
use crate::run::driver::text;
use crate::run::tool_call::ToolCall;
use crate::run::transcript::{Refusal, Transcript};
use crate::run::{AgentRun, Tokens};

/// How the output begins of a call that Codex could not make.
const FAILURES: &[&str] = &[
    "apply_patch verification failed",
    "exec_command failed",
    "failed to parse function arguments",
    "unsupported call",
];

pub(super) struct Rollout<'a> {
    run: &'a AgentRun,
    thread: Option<String>,
    file: Option<SessionFile>,
    /// What the thread had spent before this run.
    earlier_tokens: Tokens,
    /// Calls that have no output yet and that stdout has not shown, by their id.
    unshown_calls: HashMap<String, ToolCall>,
}

impl<'a> Rollout<'a> {
    pub(super) fn new(run: &'a AgentRun) -> Self {
        Self { run, thread: None, file: None, earlier_tokens: Tokens::default(), unshown_calls: HashMap::new() }
    }

    /// Call this before the host starts, so that nothing of this run is skipped.
    pub(super) fn skip_earlier_runs(&mut self, thread: &str) {
        self.follow(thread);
        while let Some(record) = self.next_record() {
            self.earlier_tokens = total_tokens(&record["payload"]).unwrap_or(self.earlier_tokens);
        }
    }

    pub(super) fn follow(&mut self, thread: &str) {
        if self.thread.as_deref() != Some(thread) && is_uuid(thread) {
            *self = Self { thread: Some(thread.to_owned()), ..Self::new(self.run) };
        }
    }

    pub(super) fn spent_in_thread(&self, tokens: Tokens, transcript: &mut Transcript<'_>) {
        transcript.record_total_usage(tokens.minus(self.earlier_tokens), None);
    }

    pub(super) fn read(&mut self, transcript: &mut Transcript<'_>) {
        while let Some(record) = self.next_record() {
            let payload = &record["payload"];
            if let Some(model) = payload["model"].as_str().filter(|_| record["type"] == "turn_context") {
                transcript.answered_by(model);
            }
            let id = text(&payload["call_id"]);
            match text(&payload["type"]) {
                "function_call" | "custom_tool_call" => {
                    drop(self.unshown_calls.insert(id.to_owned(), self.call(payload)))
                }
                "item_started" | "item_completed" => drop(self.unshown_calls.remove(text(&payload["item"]["id"]))),
                "function_call_output" | "custom_tool_call_output" => {
                    if let Some(call) = self.unshown_calls.remove(id) {
                        self.show_if_not_made(id, call, text(&payload["output"]), transcript);
                    }
                }
                _ => {
                    if let Some(tokens) = total_tokens(payload) {
                        self.spent_in_thread(tokens, transcript);
                    }
                }
            }
        }
    }

    fn show_if_not_made(&self, id: &str, call: ToolCall, output: &str, transcript: &mut Transcript<'_>) {
        let refusal = self.refusal(output);
        if refusal.is_none() && !FAILURES.iter().any(|start| output.starts_with(start)) {
            return;
        }
        transcript.called(id, call.clone());
        transcript.take_call(id);
        match refusal {
            Some(refusal) => transcript.refused(call, refusal),
            None => transcript.failed(call, None, output),
        }
    }

    fn next_record(&mut self) -> Option<Value> {
        if self.file.is_none() {
            let pattern = format!("sessions/*/*/*/rollout-*-{}.jsonl", self.thread.as_ref()?);
            self.file = SessionFile::find(&codex_home()?, &pattern);
        }
        self.file.as_mut()?.next_record()
    }

    fn call(&self, payload: &Value) -> ToolCall {
        let name = text(&payload["name"]);
        if name == "apply_patch" {
            let headers = text(&payload["input"]).lines().filter(|line| line.starts_with("*** "));
            return edit_of(headers.filter_map(|header| Some(header.split_once(" File: ")?.1)), self.run);
        }
        let arguments: Value = hc_json::parse(text(&payload["arguments"]).as_bytes()).unwrap_or_default();
        match arguments["cmd"].as_str() {
            Some(command) => ToolCall::new("Bash", command),
            None => ToolCall::with_arguments(name, &arguments),
        }
    }

    fn refusal(&self, output: &str) -> Option<Refusal> {
        let first_line = output.lines().next()?;
        if first_line.contains(" blocked by PreToolUse hook: ") {
            let (_, reason) = output.split_once(" hook: ")?;
            // The host repeats the call after the guard's reason.
            let end = [". Command: ", ". Tool: "].iter().find_map(|label| reason.find(label));
            return Some(Refusal::by_guard(&reason[..end.unwrap_or(reason.len())]));
        }
        let is_rejected = first_line.starts_with("patch rejected") || first_line.contains("approval policy is Never");
        let has_failed = output.contains("Process exited with code") && !output.contains("Process exited with code 0");
        (is_rejected || (has_failed && is_sandbox_error(output))).then(|| sandbox_refusal(self.run))
    }
}

fn total_tokens(payload: &Value) -> Option<Tokens> {
    payload.pointer("/info/total_token_usage").filter(|_| payload["type"] == "token_count").map(tokens_of)
}

fn codex_home() -> Option<PathBuf> {
    Some(Host::Codex.user_settings_file(&std::env::home_dir()?).parent()?.to_owned())
}
