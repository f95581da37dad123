use hc_agent::Dialect::{Claude, CodePuppy};
use hc_agent::{Event, Permission};
use serde_json::{Value, json};

use crate::{BOTH, bash, engine, guard};

fn prints(output: Value) -> String {
    format!("echo '{output}'")
}

#[tokio::test]
async fn exit_codes_mean_what_the_dialect_says() {
    for (dialect, code, reason, feedback, warnings) in [
        (CodePuppy, 0, None, 0, 0),
        (CodePuppy, 1, Some("no"), 0, 0),
        (CodePuppy, 2, None, 1, 0),
        (CodePuppy, 3, None, 0, 1),
        (Claude, 1, None, 0, 1),
        (Claude, 2, Some("no"), 0, 0),
    ] {
        let verdict = guard(dialect, json!([format!("echo out; echo no >&2; exit {code}")])).await;
        let found = (verdict.blocked, verdict.reason.as_deref(), verdict.feedback.len(), verdict.warnings.len());
        assert_eq!(found, (reason.is_some(), reason, feedback, warnings), "{dialect:?} {code}");
        assert_eq!((verdict.results[0].exit_code, verdict.results[0].stdout.as_str()), (Some(code), "out\n"));
    }
}

#[tokio::test]
async fn a_timeout_blocks_only_in_code_puppy() {
    for (dialect, timeout) in [(CodePuppy, json!(50)), (Claude, json!(0.05))] {
        let verdict = guard(dialect, json!([{ "command": "sleep 60", "timeout": timeout }])).await;
        assert!(verdict.results[0].timed_out);
        assert_eq!((verdict.blocked, verdict.warnings.len()), (dialect == CodePuppy, usize::from(dialect == Claude)));
    }
}

#[tokio::test]
async fn code_puppy_goes_one_by_one_to_the_first_block() {
    let verdict =
        guard(CodePuppy, json!([{ "type": "prompt", "prompt": "Be careful" }, "true", "true", "exit 1", "echo never"]))
            .await;
    assert_eq!((verdict.results.len(), verdict.results[0].stdout.as_str()), (4, "Be careful"));
}

#[tokio::test]
async fn claude_runs_in_parallel_and_identical_commands_once() {
    let folder = tempfile::tempdir().unwrap();
    let meet = |own, other| format!("touch {own}; until [ -e {other} ]; do sleep 0.01; done; echo {own} >&2; exit 2");
    let engine = engine(Claude, "PreToolUse", json!([meet("a", "b"), meet("b", "a"), meet("a", "b")]));
    let verdict = engine.process_event(&bash("ls").with("cwd", folder.path().to_str())).await;
    assert_eq!(verdict.reason.as_deref(), Some("a\nb"));
}

#[tokio::test]
async fn deny_beats_ask_beats_allow() {
    let decides = |decision| {
        prints(
            json!({ "hookSpecificOutput": { "permissionDecision": decision, "permissionDecisionReason": decision } }),
        )
    };
    for (decisions, expected) in [
        (&["allow"][..], (false, Some(Permission::Allow), None)),
        (&["ask", "allow"], (false, Some(Permission::Ask), Some("ask"))),
        (&["ask", "deny", "allow"], (true, None, Some("deny"))),
    ] {
        let verdict = guard(Claude, decisions.iter().map(decides).collect()).await;
        assert_eq!((verdict.blocked, verdict.permission, verdict.reason.as_deref()), expected);
    }
}

#[tokio::test]
async fn the_rest_of_a_hooks_json_is_passed_on() {
    let specific = json!({ "additionalContext": "psst", "updatedInput": { "command": "ls -l" } });
    let verdict =
        guard(Claude, json!([prints(json!({ "systemMessage": "note", "hookSpecificOutput": specific }))])).await;
    assert_eq!(
        json!([verdict.feedback, verdict.warnings, verdict.updated_input]),
        json!([["psst"], ["note"], { "command": "ls -l" }])
    );
    let verdict = guard(Claude, json!([prints(json!({ "continue": false, "stopReason": "enough" }))])).await;
    assert_eq!((verdict.blocked, verdict.halts, verdict.reason.as_deref()), (true, true, Some("enough")));
    for dialect in BOTH {
        assert!(guard(dialect, json!([prints(json!({ "decision": "block", "reason": "no" }))])).await.blocked);
    }
}

#[tokio::test]
async fn a_session_start_is_matched_by_its_source() {
    let config = json!({ "SessionStart": [{ "matcher": "resume", "hooks": [{ "command": "echo welcome back" }] }] });
    let engine = hc_agent::HookEngine::new(Claude, &config).unwrap();
    for (source, feedback) in [("resume", &["welcome back"][..]), ("startup", &[])] {
        assert_eq!(engine.process_event(&Event::new("SessionStart").with("source", source)).await.feedback, feedback);
    }
}

#[tokio::test]
async fn once_is_spent_by_a_success_in_each_session() {
    let engine = engine(CodePuppy, "PreToolUse", json!([{ "command": "grep -q good", "once": true }]));
    let mut runs = Vec::new();
    for (session, command) in [("a", "bad"), ("a", "good"), ("a", "bad"), ("b", "good"), ("b", "good")] {
        runs.push(engine.process_event(&bash(command).with("session_id", session)).await.results.len());
    }
    assert_eq!(runs, [1, 1, 0, 1, 0]);
}

#[tokio::test]
async fn a_stop_is_never_blocked_for_ever() {
    let engine = engine(Claude, "Stop", json!(["exit 2"]));
    let stop = Event::new("Stop");
    assert!(!engine.process_event(&stop.clone().with("stop_hook_active", true)).await.blocked);
    let mut blocked = 0;
    while blocked < 100 && engine.process_event(&stop).await.blocked {
        blocked += 1;
    }
    assert_eq!(blocked, 8);
}

#[tokio::test]
async fn a_guard_that_could_not_run_blocks_a_tool_call_and_never_a_stop() {
    for dialect in BOTH {
        for command in ["no-such-program", "./gone.sh", "sh guards/gone.sh", "bash gone.sh", "/dev/null"] {
            let verdict = guard(dialect, json!([command])).await;
            assert!(verdict.blocked && verdict.reason.unwrap().contains("did not run"), "{dialect:?} {command}");
            let verdict = engine(dialect, "Stop", json!([command])).process_event(&Event::new("Stop")).await;
            assert_eq!((verdict.blocked, verdict.warnings.len()), (false, 1), "{dialect:?} {command}");
        }
    }
}

#[tokio::test]
async fn on_failure_block_makes_any_failure_a_refusal() {
    for command in ["exit 1", "echo '{'", "sleep 60"] {
        let timeout = if command == "sleep 60" { 0.05 } else { 60.0 };
        assert!(guard(Claude, json!([{ "command": command, "timeout": timeout, "onFailure": "block" }])).await.blocked);
    }
}
