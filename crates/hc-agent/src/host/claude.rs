//! Claude Code. Hooks get every host's events in Claude Code's form.

use serde_json::{Value, json};

use super::{Answer, Protocol, cursor, joined, refusal};
use crate::hooks::event::Kind;
use crate::{Event, Permission, Verdict};

pub(super) const EVENTS: &[(&str, &str)] = &[
    ("PreToolUse", "PreToolUse"),
    ("PostToolUse", "PostToolUse"),
    ("UserPromptSubmit", "UserPromptSubmit"),
    ("SessionStart", "SessionStart"),
    ("Stop", "Stop"),
    ("SubagentStop", "SubagentStop"),
    ("PreCompact", "PreCompact"),
    ("SessionEnd", "SessionEnd"),
    ("Notification", "Notification"),
];
/// The events that take `additionalContext`. On any other, it is unsupported or would keep the agent from stopping.
const EVENTS_WITH_CONTEXT: &[&str] = &[
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "UserPromptSubmit",
    "UserPromptExpansion",
    "SessionStart",
    "Setup",
    "SubagentStart",
    "PostModelSwitch",
];
const EVENTS_WITH_PERMISSION: &[&str] = &["PreToolUse", "PreSkillShellCommand", "PreModelSwitch"];
/// The hooks of these events answer with a path or with text to show, which a verdict cannot express.
const CANNOT_BE_BRIDGED: &[&str] = &["WorktreeCreate", "MessageDisplay"];

pub(super) const CLAUDE: Protocol = Protocol {
    name: "claude",
    file: ".claude/settings.json",
    // A worktree loads this file even though it was never committed. That holds for no other file.
    private_file: ".claude/settings.local.json",
    moved_file: Some(("CLAUDE_CONFIG_DIR", "settings.json")),
    events: EVENTS,
    is_rare_event: |event| {
        !CANNOT_BE_BRIDGED.contains(&event) && Kind::of(event).is_some_and(|kind| kind.name == event)
    },
    is_flat: false,
    timeout: |_, seconds| seconds,
    trust_advice: None,
    read: |_, _| None,
    answer,
};

fn answer(event: &Event, verdict: &Verdict) -> Answer {
    if cursor::has_sent(&event.fields) {
        // Cursor runs the hooks in Claude Code's files too, and lets a call go ahead on `ask`.
        return answer_with(event, verdict, refusal(verdict));
    }
    if verdict.halts && event.name() == "PreToolUse" {
        // Deny the call too, since `continue: false` alone takes effect only after the call.
        let denial = json!({
            "hookEventName": event.name(),
            "permissionDecision": "deny",
            "permissionDecisionReason": verdict.reason,
        });
        return Answer::json(json!({ "continue": false, "stopReason": verdict.reason, "hookSpecificOutput": denial }));
    }
    let refusal = verdict.blocked.then(|| verdict.reason_or_default());
    if verdict.halts && event.name() == "PermissionRequest" {
        return decide(json!({ "behavior": "deny", "message": refusal, "interrupt": true }));
    }
    answer_with(event, verdict, refusal)
}

/// The answer in Claude Code's form, which is also Codex's.
pub(super) fn answer_with(event: &Event, verdict: &Verdict, refusal: Option<String>) -> Answer {
    // Before a tool call, Codex treats a halt as an invalid answer and makes the call.
    if verdict.halts && !event.is_tool_call() {
        return Answer::json(json!({ "continue": false, "stopReason": verdict.reason }));
    }
    match refusal {
        None => answer_unblocked(event, verdict),
        Some(reason) if event.is_stop() => Answer::json(json!({ "decision": "block", "reason": reason })),
        // Exit 2 does not count for this event.
        Some(reason) if event.name() == "PermissionRequest" => decide(json!({ "behavior": "deny", "message": reason })),
        // Block with JSON. With exit 2, the agent would get the original output instead of the hook's replacement.
        Some(reason) if verdict.updated_output.is_some() => Answer::json(json!({
            "decision": "block",
            "reason": reason,
            "hookSpecificOutput": { "hookEventName": event.name(), "updatedToolOutput": verdict.updated_output },
        })),
        Some(reason) => {
            Answer { stderr: joined(&[&[reason], &verdict.feedback[..]].concat()), exit_code: 2, stdout: None }
        }
    }
}

fn answer_unblocked(event: &Event, verdict: &Verdict) -> Answer {
    let mut specific = json!({ "hookEventName": event.name(), "updatedToolOutput": verdict.updated_output });
    let mut for_user = verdict.warnings.clone();
    match EVENTS_WITH_CONTEXT.contains(&event.name()) {
        true => specific["additionalContext"] = joined(&verdict.feedback).into(),
        false => for_user.extend_from_slice(&verdict.feedback),
    }
    if EVENTS_WITH_PERMISSION.contains(&event.name()) {
        specific["permissionDecision"] = verdict.permission.map(Permission::name).into();
        specific["permissionDecisionReason"] = verdict.reason.clone().into();
        specific["updatedInput"] = verdict.updated_input.clone().into();
    } else if event.name() == "PermissionRequest" && verdict.permission == Some(Permission::Allow) {
        let mut decision = json!({ "behavior": "allow" });
        if let Some(input) = &verdict.updated_input {
            decision["updatedInput"] = input.clone();
        }
        if !verdict.updated_permissions.is_empty() {
            decision["updatedPermissions"] = verdict.updated_permissions.clone().into();
        }
        specific["decision"] = decision;
    }
    Answer::json(json!({ "systemMessage": joined(&for_user), "hookSpecificOutput": specific }))
}

fn decide(decision: Value) -> Answer {
    Answer::json(json!({ "hookSpecificOutput": { "hookEventName": "PermissionRequest", "decision": decision } }))
}
