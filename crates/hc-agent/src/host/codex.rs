//! Codex, which follows Claude Code in part. It ignores a whole answer for one key that it does not
//! support, and then makes the call, so it is told only what it can do.

use super::claude::{CLAUDE, EVENTS, answer_with};
use super::{Answer, Protocol, as_text, refusal};
use crate::{Event, Permission, Verdict};

/// It complains of a longer timeout for these events each time that it starts.
const MAX_EXIT_EVENT_TIMEOUT_SECS: u64 = 3;

pub(super) const CODEX: Protocol = Protocol {
    name: "codex",
    file: ".codex/hooks.json",
    private_file: ".codex/hooks.json",
    moved_file: Some(("CODEX_HOME", "hooks.json")),
    events: EVENTS.split_at(8).0,
    is_rare_event: |event| matches!(event, "PermissionRequest" | "SubagentStart" | "PostCompact" | "Interrupt"),
    timeout: |event, seconds| match event {
        "SessionEnd" | "Interrupt" => seconds.min(MAX_EXIT_EVENT_TIMEOUT_SECS),
        _ => seconds,
    },
    trust_advice: Some(
        "Codex skips these hooks in silence until you trust them: start `codex` here and use `/hooks`, and again \
         after each change. `hardcopy agent run codex --guards FILE` needs no such step",
    ),
    answer,
    ..CLAUDE
};

fn answer(event: &Event, verdict: &Verdict) -> Answer {
    let mut supported = Verdict { updated_output: None, updated_permissions: Vec::new(), ..verdict.clone() };
    let mut refusal = refusal(verdict);
    match event.name() {
        // It takes `allow` only together with new arguments, and new arguments only with `allow`.
        "PreToolUse" => supported.permission = verdict.updated_input.as_ref().map(|_| Permission::Allow),
        // With no decision, it asks its user.
        "PermissionRequest" if verdict.permission == Some(Permission::Ask) => refusal = None,
        "PermissionRequest" if verdict.updated_input.is_some() && refusal.is_none() => {
            refusal = Some("a hook allows this only with other arguments, which Codex cannot take here".to_owned());
        }
        // The agent gets the reason for a block in place of the tool's output.
        "PostToolUse" => {
            let parts: Vec<String> = verdict.updated_output.iter().map(as_text).chain(refusal).collect();
            refusal = super::joined(&parts);
        }
        _ => {}
    }
    answer_with(event, &supported, refusal)
}
