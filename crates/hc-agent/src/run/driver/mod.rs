//! What is particular to each host. A new host is one file here, and one arm in [`of`].

mod claude;
mod codex;
mod gemini;
mod session_file;

use hc_exec::Process;
use serde_json::Value;

use super::AgentRun;
use super::launch::Launch;
use super::transcript::{Ending, Transcript};
use crate::Host;

/// Hooks for one process of a host.
pub(super) struct Hooks {
    /// As under `hooks` in the host's settings.
    pub(super) events: Value,
    /// The arguments that make the host trust these hooks.
    pub(super) flags: Vec<String>,
}

/// Starts one process of a host, and understands its output.
pub(super) trait Driver: Send {
    fn npm_package(&self) -> &'static str;

    /// Whether the host knows what it spends, and stops at the run's `max_cost` by itself.
    fn limits_cost(&self) -> bool {
        false
    }

    /// How to start the host. If `session` is given, the host resumes it.
    fn launch(&mut self, session: Option<&str>, hooks: Option<&Hooks>) -> Result<Launch, String>;

    /// How a person goes on in this session.
    fn interactive_arguments(&self, session: &str) -> Vec<String> {
        vec!["--resume".to_owned(), session.to_owned()]
    }

    /// How to ask the host which of these hooks it would run, if it can be asked.
    fn list_hooks(&self, _hooks: &Hooks) -> Option<Launch> {
        None
    }

    /// Reads a line of the answer to [`list_hooks`](Self::list_hooks). `None` means that more is to come.
    fn trust_hooks(&mut self, _line: &str, _hooks: &mut Hooks) -> Option<Result<(), String>> {
        None
    }

    /// Handles a line of the host's stdout. An implementation must ignore events that it does not know.
    fn read(&mut self, event: &Value, transcript: &mut Transcript<'_>);

    fn read_stderr(&mut self, _line: &str, _transcript: &mut Transcript<'_>) {}

    /// Reads new records from the host's session file, which has details that its stdout lacks.
    fn read_files(&mut self, _transcript: &mut Transcript<'_>) {}

    /// Asks the host to stop, with a signal that still lets it report the cost.
    fn stop(&self, process: &Process) {
        process.terminate();
    }

    /// Called once, after the last line.
    fn finish(&mut self, _exit_code: i32, transcript: &mut Transcript<'_>) {
        self.read_files(transcript);
    }

    /// The host's own result, if it has given one.
    fn ending(&self) -> Option<Ending>;
}

pub(super) fn of(run: &AgentRun) -> Result<Box<dyn Driver + '_>, String> {
    match run.agent.host() {
        Some(Host::Claude) => Ok(Box::new(claude::Claude::new(run))),
        Some(Host::Codex) => Ok(Box::new(codex::Codex::new(run))),
        Some(Host::Gemini) => Ok(Box::new(gemini::Gemini::new(run))),
        _ => Err(format!("{} cannot be run headless", run.agent.name())),
    }
}

/// A string, or nothing if the host has sent something else.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The value in TOML, as it stands after a key and `=`. The settings that are passed here have no null, which TOML lacks.
fn toml(value: &Value) -> String {
    toml::Value::try_from(value).map(|value| value.to_string()).unwrap_or_default()
}
