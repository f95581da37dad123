//! Cursor, which has general tool events such as `preToolUse`, and also specific ones such as `beforeShellExecution`.

use serde_json::{Map, Value, json};

use super::{Answer, Protocol, joined, refusal};
use crate::{Event, Permission, Verdict};

/// Cursor drops a longer `additional_context`. It counts UTF-16 units, and text never has more of those than bytes.
const MAX_CONTEXT_BYTES: usize = 10_000;

pub(super) const CURSOR: Protocol = Protocol {
    name: "cursor",
    file: ".cursor/hooks.json",
    private_file: ".cursor/hooks.json",
    moved_file: None,
    events: &[
        ("PreToolUse", "preToolUse"),
        ("PostToolUse", "postToolUse"),
        ("UserPromptSubmit", "beforeSubmitPrompt"),
        ("Stop", "stop"),
        ("SubagentStop", "subagentStop"),
        ("SessionStart", "sessionStart"),
        ("SessionEnd", "sessionEnd"),
        ("PreCompact", "preCompact"),
    ],
    is_rare_event: |_| false,
    is_flat: true,
    timeout: |_, seconds| seconds,
    trust_advice: None,
    read,
    answer,
};

pub(super) fn has_sent(payload: &Map<String, Value>) -> bool {
    payload.contains_key("cursor_version")
}

fn read(name: &str, payload: &mut Map<String, Value>) -> Option<&'static str> {
    let (event, tool, arguments): (_, _, &[&str]) = match name {
        "beforeShellExecution" => (Some("PreToolUse"), Some("Bash"), &["command"]),
        "afterShellExecution" => (Some("PostToolUse"), Some("Bash"), &["command"]),
        "beforeReadFile" => (Some("PreToolUse"), Some("Read"), &["file_path"]),
        "afterFileEdit" => (Some("PostToolUse"), Some("Write"), &["file_path", "edits"]),
        "beforeMCPExecution" => (Some("PreToolUse"), None, &[]),
        "afterMCPExecution" => (Some("PostToolUse"), None, &[]),
        _ => (None, None, &[]),
    };
    let field = |key: &str| payload.get(key).filter(|value| *value != "").cloned();
    let input = match tool {
        Some(_) => Some(arguments.iter().filter_map(|key| Some((*key, field(key)?))).collect()),
        // An MCP tool's arguments come as JSON in a string.
        None => field("tool_input").and_then(|input| hc_json::parse(input.as_str()?.as_bytes()).ok()),
    };
    // Only Cursor's two MCP events name a tool's server.
    let server = payload.get("mcp_server_name").and_then(Value::as_str).unwrap_or("cursor");
    let own_name = field("tool_name");
    let mcp_tool = own_name
        .as_ref()
        .and_then(Value::as_str)
        .and_then(|own| own.strip_prefix("MCP:").or(name.ends_with("MCPExecution").then_some(own)));
    let translated = [
        ("session_id", field("conversation_id")),
        ("cwd", field("cwd").or_else(|| field("workspace_roots")?.get(0).cloned())),
        ("stop_hook_active", field("loop_count").map(|count| (count != 0).into())),
        ("host_tool_name", mcp_tool.and(own_name.clone())),
        ("tool_name", tool.map(Value::from).or(mcp_tool.map(|tool| format!("mcp__{server}__{tool}").into()))),
        ("tool_alias", mcp_tool.filter(|_| server != "cursor").map(|tool| format!("mcp__cursor__{tool}").into())),
        ("tool_input", input),
    ];
    payload.extend(translated.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
    event
}

fn answer(event: &Event, verdict: &Verdict) -> Answer {
    let refusal = refusal(verdict);
    // Before any call but a shell command, Cursor treats `ask` as `allow`.
    let can_ask = event.native_name == "beforeShellExecution";
    Answer::json(match event.name() {
        "PreToolUse" if can_ask && verdict.permission == Some(Permission::Ask) => {
            json!({ "permission": "ask", "user_message": verdict.reason })
        }
        "PreToolUse" if refusal.is_some() => {
            json!({ "permission": "deny", "user_message": refusal, "agent_message": refusal })
        }
        "PreToolUse" => json!({
            "permission": verdict.permission.map(Permission::name),
            "user_message": joined(&verdict.warnings),
            "agent_message": joined(&verdict.feedback),
            "additional_context": context(&verdict.feedback).filter(|_| event.native_name == "preToolUse"),
            "updated_input": verdict.updated_input,
        }),
        "UserPromptSubmit" => json!({
            "continue": refusal.is_none(),
            "user_message": refusal,
            "additional_context": context(&verdict.feedback),
        }),
        // If the user aborted the turn, do not send the agent back to work.
        _ if event.is_stop() => json!({ "followup_message": refusal.filter(|_| event.text("status") != "aborted") }),
        _ => json!({
            "additional_context": context(&[refusal.as_slice(), &verdict.feedback].concat()),
            "updated_mcp_tool_output": verdict.updated_output,
        }),
    })
}

fn context(lines: &[String]) -> Option<String> {
    let mut text = joined(lines)?;
    text.truncate(text.floor_char_boundary(MAX_CONTEXT_BYTES));
    Some(text)
}
