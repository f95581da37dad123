//! The engine through its public API, with real processes.

mod config;
mod dialects;
mod matchers;
mod processes;
mod protocol;

use hc_agent::{Dialect, Event, HookEngine, Verdict};
use serde_json::{Value, json};

const BOTH: [Dialect; 2] = [Dialect::CodePuppy, Dialect::Claude];

/// An engine with these handlers for every `event`. A text stands for a command.
fn engine(dialect: Dialect, event: &str, handlers: Value) -> HookEngine {
    let handler = |handler: &Value| {
        if handler.is_string() { json!({ "type": "command", "command": handler }) } else { handler.clone() }
    };
    let handlers: Vec<Value> = handlers.as_array().into_iter().flatten().map(handler).collect();
    HookEngine::new(dialect, &json!({ event: [{ "hooks": handlers }] })).expect("a valid config")
}

fn bash(command: &str) -> Event {
    Event::new("PreToolUse").tool("Bash", json!({ "command": command }))
}

async fn guard(dialect: Dialect, handlers: Value) -> Verdict {
    engine(dialect, "PreToolUse", handlers).process_event(&bash("ls")).await
}
