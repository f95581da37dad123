//! Gemini CLI, with a prompt on stdin.

mod files;

use std::collections::HashMap;
use std::path::Path;

use hc_template::quote;
use serde_json::Value;

use super::session_file::SessionFile;
use super::{Driver, Hooks, count, items, text};
use crate::run::agent::is_uuid;
use crate::run::launch::Launch;
use crate::run::tool_call::ToolCall;
use crate::run::transcript::{Ending, Refusal, Transcript};
use crate::run::{AgentRun, Tokens, commands};

const EXIT_NOT_LOGGED_IN: i32 = 41;
/// An API error's exit code is its HTTP status modulo 256.
const EXIT_UNAUTHORIZED: i32 = 401 % 256;
const EXIT_BAD_REQUEST: i32 = 400 % 256;

pub(super) struct Gemini<'a> {
    run: &'a AgentRun,
    is_resumed: bool,
    /// What the agent is saying, which comes in pieces.
    unfinished_text: String,
    session: Option<String>,
    chat: Option<SessionFile>,
    /// The tokens of each answer in the chat file, by the answer's id, since the host appends a changed answer again.
    answers: HashMap<String, Tokens>,
    /// The tokens in `answers` that earlier runs of the session spent.
    earlier_tokens: Tokens,
    /// The model that gave the latest answer. The host may choose another for each.
    latest_model: Option<String>,
    /// Commands that have ended: the id, the call and the output. The chat file gets their exit codes a moment later.
    ended_commands: Vec<(String, ToolCall, String)>,
    /// Those other than 0, by the call's id.
    exit_codes: HashMap<String, i32>,
    /// The last error event, which explains a result that has no error of its own.
    last_error: String,
    ending: Option<Ending>,
}

impl<'a> Gemini<'a> {
    pub(super) fn new(run: &'a AgentRun) -> Self {
        Self {
            run,
            is_resumed: false,
            unfinished_text: String::new(),
            session: None,
            chat: None,
            answers: HashMap::new(),
            earlier_tokens: Tokens::default(),
            latest_model: None,
            ended_commands: Vec::new(),
            exit_codes: HashMap::new(),
            last_error: String::new(),
            ending: None,
        }
    }

    /// The session's tokens so far, from the chat file. Stdout has them only in the result, which a stopped host omits.
    fn read_chat(&mut self) -> Tokens {
        if self.chat.is_none()
            && let Some(id) = self.session.as_deref().filter(|id| is_uuid(id))
        {
            let pattern = format!("tmp/*/chats/session-*-{}.jsonl", &id[..8]);
            self.chat = files::user_folder().and_then(|folder| SessionFile::find(&folder, &pattern));
        }
        while let Some(record) = self.chat.as_mut().and_then(SessionFile::next_record) {
            let exit_codes = items(&record["toolCalls"]).iter().map(|call| (text(&call["id"]), exit_code_of(call)));
            self.exit_codes.extend(exit_codes.filter_map(|(id, code)| Some((id.to_owned(), code?))));
            if let Some(tokens) = record.get("tokens").filter(|tokens| tokens.is_object()) {
                self.latest_model = record["model"].as_str().map(str::to_owned);
                self.answers.insert(
                    text(&record["id"]).to_owned(),
                    tokens_of(&tokens["input"], &tokens["cached"], &tokens["total"]),
                );
            }
        }
        self.answers.values().copied().fold(Tokens::default(), Tokens::plus)
    }

    fn read_tool_result(&mut self, event: &Value, transcript: &mut Transcript<'_>) {
        let id = text(&event["tool_id"]);
        let Some(call) = transcript.take_call(id) else { return };
        match self.refusal(&call, &event["error"]) {
            Some(refusal) => transcript.refused(call, refusal),
            None if event["status"] != "success" => transcript.failed(call, None, text(&event["error"]["message"])),
            // The tool reports success even if its command has failed.
            None if call.is_command() => {
                self.ended_commands.push((id.to_owned(), call, text(&event["output"]).to_owned()))
            }
            None => transcript.succeeded(&call),
        }
    }

    fn finish_commands(&mut self, transcript: &mut Transcript<'_>) {
        if !self.ended_commands.is_empty() {
            self.read_chat();
        }
        for (id, call, output) in self.ended_commands.drain(..) {
            match self.exit_codes.remove(&id) {
                Some(code) => transcript.failed(call, Some(code), &output),
                None => transcript.succeeded(&call),
            }
        }
    }

    fn refusal(&self, call: &ToolCall, error: &Value) -> Option<Refusal> {
        let words = text(&error["message"]);
        if let Some(reason) = words.strip_prefix("Tool execution blocked: ") {
            return Some(Refusal::by_guard(reason));
        }
        if words.contains("Path not in workspace") {
            let folder = Path::new(&call.input).parent().filter(|folder| folder.is_absolute() && !call.is_command());
            let folder = folder.map_or_else(|| "FOLDER".to_owned(), |folder| quote(&folder.to_string_lossy()));
            let flag = format!("-- --include-directories {folder}");
            return Some(Refusal::new("it is outside the agent's folder", Some(flag)));
        }
        // A tool that the policy denies altogether is not offered to the model.
        if !["policy_violation", "tool_not_registered"].contains(&text(&error["type"])) {
            return None;
        }
        Some(if call.is_edit() && self.run.read_only {
            Refusal::read_only()
        } else if call.is_command() {
            Refusal::new("this command is not allowed", commands::flags_to_allow(&call.input, self.run))
        } else {
            Refusal::new("this tool is not allowed", Some("-- --policy FILE".to_owned()))
        })
    }

    fn read_result(&mut self, result: &Value, transcript: &mut Transcript<'_>) {
        let stats = &result["stats"];
        transcript
            .record_total_usage(tokens_of(&stats["input_tokens"], &stats["cached"], &stats["total_tokens"]), None);
        let words = result["error"]["message"].as_str().unwrap_or(&self.last_error).to_owned();
        self.ending = Some(if result["status"] == "success" && self.last_error.is_empty() {
            Ending::Finished
        } else if words.contains("exhausted your daily quota") || result["error"]["type"] == "TerminalQuotaError" {
            Ending::UsageLimit(words, None)
        } else {
            Ending::Failed(words)
        });
    }

    fn finish_text(&mut self, transcript: &mut Transcript<'_>) {
        transcript.said(&std::mem::take(&mut self.unfinished_text));
    }
}

impl Driver for Gemini<'_> {
    fn npm_package(&self) -> &'static str {
        "@google/gemini-cli"
    }

    fn launch(&mut self, session: Option<&str>, hooks: Option<&Hooks>) -> Result<Launch, String> {
        let mut launch = Launch::default();
        // Trust the folder with this variable. With `--skip-trust` instead, the host would skip the project's hooks.
        launch.env.push(("GEMINI_CLI_TRUST_WORKSPACE", "true".into()));
        launch.add(["--output-format=stream-json"]);
        launch.add([if self.run.read_only { "--approval-mode=default" } else { "--approval-mode=auto_edit" }]);
        files::provide(self.run, hooks, &mut launch)
            .map_err(|cause| format!("cannot write gemini's settings: {cause}"))?;
        launch.add(self.run.model.iter().map(|model| format!("--model={model}")));
        launch.add(self.run.images.iter().map(|folder| format!("--include-directories={}", folder.display())));
        if let Some(id) = session {
            self.is_resumed = true;
            self.session = Some(id.to_owned());
            self.earlier_tokens = self.read_chat();
            launch.add([format!("--resume={id}")]);
        }
        launch.add(&self.run.flags);
        // The host runs a prompt that begins with a slash as one of its own commands.
        let padding = if self.run.prompt.starts_with('/') { " " } else { "" };
        launch.stdin = format!("{padding}{}", self.run.prompt);
        Ok(launch)
    }

    fn read(&mut self, event: &Value, transcript: &mut Transcript<'_>) {
        if event["type"] != "tool_result" {
            self.finish_commands(transcript);
        }
        if event["type"] == "message" && event["role"] == "assistant" {
            return self.unfinished_text.push_str(text(&event["content"]));
        }
        self.finish_text(transcript);
        match text(&event["type"]) {
            "init" => {
                self.session = Some(text(&event["session_id"]).to_owned());
                transcript.started(text(&event["session_id"]), event["model"].as_str(), self.is_resumed);
            }
            "tool_use" => {
                let call = ToolCall::with_arguments(text(&event["tool_name"]), &event["parameters"]);
                transcript.called(text(&event["tool_id"]), call);
            }
            "tool_result" => self.read_tool_result(event, transcript),
            "error" if event["severity"] == "error" => text(&event["message"]).clone_into(&mut self.last_error),
            "error" => transcript.notice(text(&event["message"])),
            "result" => self.read_result(event, transcript),
            _ => {}
        }
    }

    /// Gemini CLI reports its retries, and an MCP server that has failed, only on stderr.
    fn read_stderr(&mut self, line: &str, transcript: &mut Transcript<'_>) {
        if line.starts_with("Attempt ") {
            transcript.notice(line.split(". ").next().unwrap_or(line));
        }
        if let Some(server) = self.run.mcp_server.as_ref().filter(|_| line.contains("MCP issues detected")) {
            transcript.notice(format!("an MCP server has failed, so the agent may lack the tools of {}", server.name));
        }
    }

    fn read_files(&mut self, transcript: &mut Transcript<'_>) {
        if transcript.has_started() {
            let tokens = self.read_chat().minus(self.earlier_tokens);
            if let Some(model) = &self.latest_model {
                transcript.answered_by(model);
            }
            transcript.record_total_usage(tokens, None);
        }
    }

    fn finish(&mut self, exit_code: i32, transcript: &mut Transcript<'_>) {
        self.finish_commands(transcript);
        self.finish_text(transcript);
        self.read_files(transcript);
        if [EXIT_NOT_LOGGED_IN, EXIT_UNAUTHORIZED].contains(&exit_code) {
            let advice = "gemini is not logged in; start `gemini` to log in, or set GEMINI_API_KEY";
            self.ending = Some(Ending::Failed(match &self.ending {
                Some(Ending::Failed(words)) => format!("{advice} ({words})"),
                _ => advice.to_owned(),
            }));
        } else if let (EXIT_BAD_REQUEST, Some(Ending::Failed(words))) = (exit_code, &self.ending) {
            self.ending = Some(Ending::BadRequest(words.clone()));
        }
    }

    fn ending(&self) -> Option<Ending> {
        self.ending.clone()
    }
}

/// What the model is told of a command that has failed has `Exit Code: 1` among its last lines.
fn exit_code_of(call: &Value) -> Option<i32> {
    let told = text(&call["result"][0]["functionResponse"]["response"]["output"]);
    told.lines().rev().take(5).find_map(|line| line.strip_prefix("Exit Code: ")?.parse().ok()).filter(|code| *code != 0)
}

/// Output is `total - input`, since Gemini CLI's own output count omits reasoning, which is billed as output.
fn tokens_of(input: &Value, cached: &Value, total: &Value) -> Tokens {
    Tokens { input: count(input), cached: count(cached), output: count(total).saturating_sub(count(input)) }
}
