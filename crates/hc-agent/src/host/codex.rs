//! Codex, which supports part of Claude Code's protocol. If an answer has one unsupported key, Codex ignores
//! the whole answer and makes the call. So this module sends only what Codex supports.

use super::claude::{CLAUDE, EVENTS, answer_with};
use super::{Answer, Protocol, as_text, refusal};
use crate::{Event, Permission, Verdict};

/// Codex warns at every start if `SessionEnd` or `Interrupt` has a longer timeout.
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
        // Codex accepts `allow` only together with new arguments, and new arguments only with `allow`.
        "PreToolUse" => supported.permission = verdict.updated_input.as_ref().map(|_| Permission::Allow),
        // Given no decision, Codex asks its user.
        "PermissionRequest" if verdict.permission == Some(Permission::Ask) => refusal = None,
        "PermissionRequest" if verdict.updated_input.is_some() && refusal.is_none() => {
            refusal = Some("a hook allows this only with other arguments, which Codex cannot take here".to_owned());
        }
        // Codex shows the agent a block's reason in place of the tool's output, so send replaced output as the reason.
        "PostToolUse" => {
            let parts: Vec<String> = verdict.updated_output.iter().map(as_text).chain(refusal).collect();
            refusal = super::joined(&parts);
        }
        _ => {}
    }
    answer_with(event, &supported, refusal)
}
