//! A scripted model on loopback, against which the real agent hosts run.

mod anthropic;
mod chat;
mod gemini;
mod openai;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::{Reply, Request, Server, lock};

/// What the model does when it is next asked.
#[derive(Clone, Debug)]
pub enum Step {
    /// Ends its turn with these words.
    Say(String),
    /// Calls the host's shell tool.
    Shell(String),
    /// Calls the host's tool for a new file, with its path and its one line.
    Write(String, String),
    /// Calls the tool that the host knows by this name.
    Tool(String, Value),
    /// Calls a tool of an MCP server: the server's name, the tool's, and the arguments.
    Mcp(String, String, Value),
    /// Answers with this HTTP status and message, from now on.
    Error(u16, String),
    /// Says that the account's usage limit is reached until this Unix time, from now on.
    UsageLimit(i64),
}

impl Step {
    /// A [`Step::Say`].
    pub fn say(words: &str) -> Self {
        Self::Say(words.to_owned())
    }

    /// A [`Step::Shell`].
    pub fn shell(command: &str) -> Self {
        Self::Shell(command.to_owned())
    }

    /// A [`Step::Write`].
    pub fn write(path: impl AsRef<std::path::Path>, line: &str) -> Self {
        Self::Write(path.as_ref().to_string_lossy().into_owned(), line.to_owned())
    }
}

/// A server that speaks the wire protocols of Anthropic, OpenAI and Gemini.
#[derive(Debug)]
pub struct Model {
    server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    script: VecDeque<Step>,
    /// Each with the words that a conversation must have for it.
    special_scripts: Vec<(String, VecDeque<Step>)>,
    requests: Vec<Value>,
}

impl Model {
    /// The input tokens of each answer.
    pub const INPUT_TOKENS: u64 = 1000;
    /// The output tokens of each answer.
    pub const OUTPUT_TOKENS: u64 = 100;

    /// Starts one with an empty script. Past the end of its script, it says "Done."
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let servers_state = state.clone();
        Self { server: Server::start(move |request| lock(&servers_state).answer(request)), state }
    }

    /// Its origin.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Replaces its script.
    pub fn will(&self, steps: impl IntoIterator<Item = Step>) {
        lock(&self.state).script = steps.into_iter().collect();
    }

    /// Adds a script for the conversation that has these words, so that several agents can work at once.
    pub fn will_on(&self, words: &str, steps: impl IntoIterator<Item = Step>) {
        lock(&self.state).special_scripts.push((words.to_owned(), steps.into_iter().collect()));
    }

    /// How often an agent has asked it what to do.
    pub fn times_asked(&self) -> usize {
        lock(&self.state).requests.len()
    }

    /// Whether the latest request had these words. Each request has the whole conversation.
    pub fn has_heard(&self, words: &str) -> bool {
        let quoted = Value::from(words).to_string();
        let latest = lock(&self.state).requests.last().map(Value::to_string).unwrap_or_default();
        latest.contains(&quoted[1..quoted.len() - 1])
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Reply {
        let answer_in_protocol = match request.url.path() {
            "/v1/messages" => anthropic::answer,
            "/v1/chat/completions" => chat::answer,
            "/v1/responses" => openai::answer,
            path if path.ends_with(":streamGenerateContent") => gemini::answer,
            _ => return Reply::error(404, "the scripted model has no such route"),
        };
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        // A host also asks for titles and the like, and offers no tools then.
        if body["tools"].as_array().is_none_or(Vec::is_empty) {
            return answer_in_protocol(&Step::say("ok"), 0, &body);
        }
        self.requests.push(body.clone());
        let conversation = body.to_string();
        let special =
            self.special_scripts.iter_mut().find(|(words, steps)| !steps.is_empty() && conversation.contains(words));
        let script = special.map_or(&mut self.script, |(_, steps)| steps);
        let step = match script.front() {
            Some(step @ (Step::Error(..) | Step::UsageLimit(_))) => step.clone(),
            _ => script.pop_front().unwrap_or_else(|| Step::say("Done.")),
        };
        answer_in_protocol(&step, self.requests.len(), &body)
    }
}

/// The name and the arguments of a step's tool, for Claude Code, OpenCode or Copilot CLI. The tools that it offers tell which.
fn tool_call(step: &Step, request: &Value) -> Option<(String, Value)> {
    let is_named = |tool: &Value, name: &str| tool["name"] == name || tool["function"]["name"] == name;
    let offers = |name: &str| request["tools"].as_array().into_iter().flatten().any(|tool| is_named(tool, name));
    let (shell, write, [path_key, content_key], [before, between]) = if offers("view") {
        ("bash", "create", ["path", "file_text"], ["", "-"])
    } else if offers("bash") {
        ("bash", "write", ["filePath", "content"], ["", "_"])
    } else {
        ("Bash", "Write", ["file_path", "content"], ["mcp__", "__"])
    };
    Some(match step {
        Step::Shell(command) if offers("view") => {
            (shell.to_owned(), json!({ "command": command, "description": "Run" }))
        }
        Step::Shell(command) => (shell.to_owned(), json!({ "command": command })),
        Step::Write(path, line) => (write.to_owned(), json!({ path_key: path, content_key: format!("{line}\n") })),
        Step::Tool(name, input) => (name.clone(), input.clone()),
        Step::Mcp(server, tool, input) => (format!("{before}{server}{between}{tool}"), input.clone()),
        _ => return None,
    })
}

/// Server-sent events, each named after its `type`.
fn event_stream(events: &[Value]) -> Reply {
    let frame = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    Reply::new(200, events.iter().map(frame).collect::<String>()).header("content-type", "text/event-stream")
}

fn error_reply(status: u16, body: Value) -> Reply {
    Reply::new(status, body).header("content-type", "application/json")
}
