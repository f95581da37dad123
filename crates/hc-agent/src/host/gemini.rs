//! Gemini CLI, which reads nothing but one JSON object from stdout.

use std::io;

use serde_json::{Map, Value, json};

use super::{Answer, Protocol, as_text, joined, refusal, terminal};
use crate::{Event, Permission, Scratch, Verdict};

pub(super) const GEMINI: Protocol = Protocol {
    name: "gemini",
    file: ".gemini/settings.json",
    private_file: ".gemini/settings.json",
    moved_file: Some(("GEMINI_CLI_HOME", ".gemini/settings.json")),
    events: &[
        ("PreToolUse", "BeforeTool"),
        ("PostToolUse", "AfterTool"),
        ("UserPromptSubmit", "BeforeAgent"),
        ("Stop", "AfterAgent"),
        ("SessionStart", "SessionStart"),
        ("SessionEnd", "SessionEnd"),
        ("PreCompact", "PreCompress"),
        ("Notification", "Notification"),
    ],
    is_rare_event: |_| false,
    is_flat: false,
    timeout: |_, seconds| seconds.saturating_mul(1000),
    trust_advice: Some(
        "Gemini CLI runs no hook in a folder that you have not trusted, and `--skip-trust` leaves the project's \
         hooks out: trust the folder in `gemini`, or set GEMINI_CLI_TRUST_WORKSPACE=true, as `hardcopy agent run` does",
    ),
    read,
    answer,
};

/// Renames an MCP tool to `mcp__SERVER__TOOL`, since Gemini CLI's name does not show where the server's name ends.
fn read(_: &str, payload: &mut Map<String, Value>) -> Option<&'static str> {
    let mcp = payload.get("mcp_context")?;
    let name = format!("mcp__{}__{}", mcp["server_name"].as_str()?, mcp["tool_name"].as_str()?);
    let own = payload.insert("tool_name".to_owned(), name.into())?;
    payload.insert("host_tool_name".to_owned(), own);
    None
}

/// Saves feedback until after the tool call, since Gemini CLI never shows the agent `additionalContext` before a call.
pub(super) fn carry_feedback(event: &Event, verdict: &mut Verdict, scratch: &Scratch) -> io::Result<()> {
    let key = format!("feedback\0{}", event.session());
    if event.name() == "PreToolUse" && !verdict.blocked && !verdict.feedback.is_empty() {
        let note = scratch.open(&key)?;
        note.write(&(note.read()? + &verdict.feedback.join("\n") + "\n"))?;
    } else if event.name() == "PostToolUse" && scratch.has(&key) {
        let note = scratch.open(&key)?;
        verdict.feedback.splice(0..0, note.read()?.lines().map(str::to_owned));
        note.write("")?;
    }
    Ok(())
}

fn answer(event: &Event, verdict: &Verdict) -> Answer {
    if event.name() == "PreToolUse" && verdict.permission == Some(Permission::Ask) && terminal::is_interactive() {
        let specific = json!({ "hookEventName": event.native_name, "tool_input": verdict.updated_input });
        return Answer::json(
            json!({ "decision": "ask", "systemMessage": verdict.reason, "hookSpecificOutput": specific }),
        );
    }
    let mut refusal = refusal(verdict);
    let mut for_agent = verdict.feedback.clone();
    let mut for_user = verdict.warnings.clone();
    match event.name() {
        // A denial here hides the tool's output from the agent, so deny only if a hook has replaced the output.
        "PostToolUse" => {
            for_agent.extend(refusal.take());
            if let Some(output) = &verdict.updated_output {
                for_agent.insert(0, as_text(output));
                refusal = joined(&std::mem::take(&mut for_agent));
            }
        }
        "PreToolUse" if refusal.is_some() => {
            for_agent.splice(0..0, refusal.take());
            refusal = joined(&std::mem::take(&mut for_agent));
        }
        "UserPromptSubmit" | "SessionStart" => {}
        _ => for_user.append(&mut for_agent),
    }
    Answer::json(json!({
        "decision": refusal.as_ref().map(|_| "deny"),
        "reason": refusal,
        "continue": verdict.halts.then_some(false),
        "stopReason": verdict.reason.as_ref().filter(|_| verdict.halts),
        "systemMessage": joined(&for_user),
        "hookSpecificOutput": {
            "hookEventName": event.native_name,
            "additionalContext": joined(&for_agent),
            "tool_input": verdict.updated_input,
        },
    }))
}
