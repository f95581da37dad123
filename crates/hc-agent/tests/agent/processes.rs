use std::time::Duration;

use hc_agent::Dialect::{Claude, CodePuppy};
use hc_agent::Event;
use serde_json::{Value, json};

use crate::{BOTH, bash, engine, guard};

fn edit(file: &str) -> Event {
    Event::new("PreToolUse").tool("Edit", json!({ "file_path": file }))
}

#[tokio::test]
async fn a_hook_is_given_the_event_on_stdin_and_in_variables() {
    let script = r#"cat; printf '%s|' "$CLAUDE_TOOL_NAME" "$CLAUDE_HOOK_EVENT" "$CLAUDE_FILE_PATH" "$CLAUDE_TOOL_INPUT" "$PWD" >&2"#;
    let event = edit("a b.py").with("cwd", "/").with("extra", 7).with("tool_response", "done");
    let result = engine(CodePuppy, "PreToolUse", json!([script])).process_event(&event).await.results.remove(0);
    assert_eq!(result.stderr, r#"Edit|PreToolUse|a b.py|{"file_path":"a b.py"}|/|"#);
    let expected = json!({
        "session_id": "codepuppy-session", "hook_event_name": "PreToolUse", "tool_name": "Edit", "tool_input": { "file_path": "a b.py" },
        "cwd": "/", "permission_mode": "default", "extra": 7, "tool_response": "done", "tool_result": "done",
    });
    assert_eq!(serde_json::from_str::<Value>(&result.stdout).unwrap(), expected);
}

#[tokio::test]
async fn a_guard_still_runs_on_input_too_large_for_the_environment() {
    let script = r#"echo "${CLAUDE_TOOL_INPUT-unset} $(grep -c 'rm -rf')" >&2; exit 1"#;
    let event = bash(&format!("{}; rm -rf /", "x".repeat(3 << 20)));
    assert_eq!(
        engine(CodePuppy, "PreToolUse", json!([script])).process_event(&event).await.reason.as_deref(),
        Some("unset 1")
    );
}

#[tokio::test]
async fn a_hook_need_not_read_stdin_and_may_print_without_end() {
    let engine = engine(Claude, "PreToolUse", json!(["true", "yes | head -c 9000000"]));
    let verdict = engine.process_event(&bash(&"x".repeat(1 << 20))).await;
    assert_eq!(
        verdict.results.iter().map(|result| (result.exit_code, result.stdout.len())).collect::<Vec<_>>(),
        [(Some(0), 0), (Some(0), 1 << 20)]
    );
}

#[tokio::test]
async fn file_reaches_its_program_as_one_word_in_any_quoting() {
    let name = "a b'\"$(exit 1)`exit 1`*\n${file}.py";
    let engine = engine(
        CodePuppy,
        "PreToolUse",
        json!([r#"printf '%s|' ${file} "${file}" '${file}' $file "$filename" \$file"#]),
    );
    assert_eq!(engine.process_event(&edit(name)).await.results[0].stdout, format!("{name}|").repeat(4) + "|$file|");
}

#[tokio::test]
async fn a_guard_that_cannot_be_started_blocks() {
    let engine = engine(CodePuppy, "PreToolUse", json!(["true ${file}"]));
    for file in ["a\0b".to_owned(), "x".repeat(3 << 20)] {
        assert!(engine.process_event(&edit(&file)).await.reason.unwrap().contains("did not run"));
    }
}

#[tokio::test]
async fn args_are_read_by_no_shell() {
    let verdict = guard(Claude, json!([{ "command": "printf", "args": ["%s|", "$HOME", "a b"] }])).await;
    assert_eq!(verdict.results[0].stdout, "$HOME|a b|");
}

#[tokio::test]
async fn a_timeout_ends_the_whole_group() {
    for (dialect, timeout) in BOTH.into_iter().zip([1000, 1]) {
        let verdict =
            guard(dialect, json!([{ "command": "(trap '' TERM; sleep 60) & echo $!; wait", "timeout": timeout }]))
                .await;
        let pid = verdict.results[0].stdout.trim();
        let state = || std::process::Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
        hc_testkit::eventually("the child is gone", || state().trim_ascii().first().is_none_or(|state| *state == b'Z'));
    }
}

#[tokio::test]
async fn neither_an_async_hook_nor_what_a_hook_leaves_behind_is_waited_for() {
    let folder = tempfile::tempdir().unwrap();
    let wait = "until [ -e go ] || [ ! -d \"$PWD\" ]; do sleep 0.01; done";
    let handlers =
        json!([{ "command": format!("{wait}; cat >seen; exit 2"), "async": true }, format!("({wait}) & echo left")]);
    let engine = engine(Claude, "PreToolUse", handlers);
    let event = bash("ls").with("cwd", folder.path().to_str());
    let verdict = tokio::time::timeout(Duration::from_secs(60), engine.process_event(&event)).await.unwrap();
    assert_eq!((verdict.blocked, verdict.results[1].stdout.as_str()), (false, "left\n"));
    std::fs::write(folder.path().join("go"), "").unwrap();
    hc_testkit::eventually("it has read its event", || {
        std::fs::read_to_string(folder.path().join("seen")).is_ok_and(|seen| seen.contains("Bash"))
    });
}
