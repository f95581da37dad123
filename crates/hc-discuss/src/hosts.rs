//! How Claude Code and Cursor call the two hooks.

use std::path::Path;

use hc_agent::{Host, Installation};
use serde_json::{Map, Value};

/// The hosts that the hooks can be installed in.
pub const HOSTS: &[Host] = &[Host::Claude, Host::Cursor];

/// Which host sent a payload. Cursor also calls the hooks in Claude Code's settings.
pub fn host_of(payload: &Map<String, Value>) -> Host {
    let cursor_only_keys = ["cursor_version", "conversation_id", "loop_count", "status", "file_path"];
    if cursor_only_keys.iter().any(|key| payload.contains_key(*key)) { Host::Cursor } else { Host::Claude }
}

/// The settings entries that make a host call `program discuss track` and `program discuss check`.
pub fn installation(host: Host, program: &Path) -> Installation {
    let command = |hook| format!("{} discuss {hook}", hc_template::quote(&program.to_string_lossy()));
    let (edit, matcher, stop) = match host {
        Host::Cursor => ("afterFileEdit", None, "stop"),
        _ => ("PostToolUse", Some("Edit|Write|MultiEdit"), "Stop"),
    };
    Installation::new(host).hook(edit, matcher, &command("track")).hook(stop, None, &command("check"))
}

/// Whether `command` came from [`installation`], whatever the program's path was at the time.
pub fn is_installed_command(command: &str) -> bool {
    let program = command.strip_suffix("' discuss track").or(command.strip_suffix("' discuss check"));
    program.is_some_and(|program| program.starts_with("'/"))
}
