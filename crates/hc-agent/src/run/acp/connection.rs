//! JSON-RPC in lines, on an agent's stdin and stdout.

use agent_client_protocol_schema::v1::{Error, ErrorCode, RequestId};
use hc_exec::{Output, Process};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::run::attempt::{RawFile, StderrTail};
use crate::run::transcript::Transcript;

pub(super) struct Connection<'a> {
    pub(super) process: Process,
    raw_file: &'a mut RawFile,
    /// With the lines of its stdout that are no message.
    pub(super) stderr: StderrTail,
    last_id: i64,
}

/// What has come from the agent.
pub(super) enum Incoming {
    Response { id: RequestId, result: Result<Value, Error> },
    Request { id: RequestId, method: String, params: Value },
    Notification { method: String, params: Value },
    Stderr(String),
    Exited(i32),
}

#[derive(Deserialize)]
struct Message {
    id: Option<RequestId>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
    #[serde(default)]
    result: Value,
    error: Option<Value>,
}

impl Incoming {
    pub(super) fn parse(line: &[u8]) -> Option<Self> {
        let Message { id, method, params, result, error } = hc_json::parse(line).ok()?;
        Some(match (id, method) {
            (Some(id), Some(method)) => Self::Request { id, method, params },
            (None, Some(method)) => Self::Notification { method, params },
            (id, None) => match error {
                Some(error) => Self::Response { id: id.unwrap_or(RequestId::Null), result: Err(error_of(&error)) },
                None => Self::Response { id: id?, result: Ok(result) },
            },
        })
    }
}

/// The message is often only "Internal error", with the cause in the `details` of its data.
fn error_of(error: &Value) -> Error {
    let data = &error["data"];
    let mut parts: Vec<&str> = [error, &error["message"], data, &data["details"], &data["message"]]
        .into_iter()
        .filter_map(Value::as_str)
        .collect();
    parts.dedup();
    let code = error["code"].as_i64().and_then(|code| code.try_into().ok());
    Error::new(code.unwrap_or(ErrorCode::InternalError.into()), parts.join(": "))
}

impl<'a> Connection<'a> {
    pub(super) fn new(process: Process, raw_file: &'a mut RawFile) -> Self {
        Self { process, raw_file, stderr: StderrTail::default(), last_id: 0 }
    }

    /// Safe to cancel.
    pub(super) async fn next(&mut self, transcript: &mut Transcript<'_>) -> Incoming {
        loop {
            match self.process.next().await {
                Output::Stdout(line) => {
                    self.raw_file.keep(&line, transcript);
                    match Incoming::parse(&line) {
                        Some(message) => return message,
                        None => drop(self.stderr.push(&line)),
                    }
                }
                Output::Stderr(line) => return Incoming::Stderr(self.stderr.push(&line).to_owned()),
                Output::Exited(code) => return Incoming::Exited(code),
                _ => transcript.skipped_a_line(),
            }
        }
    }

    pub(super) fn request(&mut self, method: &str, params: impl Serialize) -> RequestId {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": value_of(params) }));
        RequestId::Number(self.last_id)
    }

    pub(super) fn notify(&self, method: &str, params: impl Serialize) {
        self.send(json!({ "method": method, "params": value_of(params) }));
    }

    pub(super) fn respond(&self, id: &RequestId, result: impl Serialize) {
        self.send(json!({ "id": id, "result": value_of(result) }));
    }

    pub(super) fn refuse(&self, id: &RequestId, error: &Error) {
        self.send(json!({ "id": id, "error": error }));
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.process.write_stdin(format!("{message}\n"));
    }
}

/// A path that is no UTF-8 cannot be written as JSON. The agent then refuses the message, and says why.
fn value_of(params: impl Serialize) -> Value {
    serde_json::to_value(params).unwrap_or_default()
}
