//! `hardcopy agent`, as each host calls it.

use std::os::unix::fs::PermissionsExt;

use hc_testkit::{Output, Project, eventually, wait_for};
use serde_json::{Value, json};

use crate::support::*;

/// Runs a shell command with this on stdin.
pub(crate) fn send(project: &Project, command: &str, payload: impl ToString) -> Output {
    project.write("payload", payload.to_string());
    project.shell(&format!("{command} <payload"))
}

pub(crate) fn settings(project: &Project, file: &str) -> Value {
    serde_json::from_str(&project.read(file)).expect("a settings file")
}

/// The last command that a host's file has for an event.
pub(crate) fn installed(project: &Project, file: &str, event: &str) -> String {
    let entry = settings(project, file)["hooks"][event]
        .as_array()
        .and_then(|entries| entries.last().cloned())
        .expect("an entry");
    text(entry.get("command").unwrap_or(&entry["hooks"][0]["command"])).to_owned()
}

pub(crate) fn with_hook(event: &str, matcher: &str, handler: Value) -> Project {
    let project = local_project();
    project.write("hooks.json", json!({ event: [{ "matcher": matcher, "hooks": [handler] }] }).to_string());
    project
}

pub(crate) fn hook(project: &Project, flags: &str, payload: impl ToString) -> Output {
    send(project, &format!("\"$HARDCOPY\" agent hook --settings hooks.json {flags}"), payload)
}

pub(crate) fn shell_call(event: &str, tool: &str, command: &str) -> Value {
    json!({ "hook_event_name": event, "session_id": "s", "tool_name": tool, "tool_input": { "command": command } })
}

#[test]
fn without_a_host_it_exits_0_or_1() {
    let project =
        with_hook("PreToolUse", "Bash", json!({ "command": "grep -q safe && echo fine || { echo no >&2; exit 1; }" }));
    assert_eq!(hook(&project, "", shell_call("PreToolUse", "Bash", "safe")).exits(0).stdout, "fine\n");
    let blocked = hook(&project, "--json PreToolUse", json!({ "tool_name": "agent_run_shell_command" })).exits(1);
    let verdict = blocked.json();
    let result = &blocked.json()["results"][0];
    assert_eq!(
        json!([verdict["blocked"], verdict["reason"], verdict["feedback"], blocked.stderr]),
        json!([true, "no", [], "no\n"])
    );
    assert_eq!(
        json!([result["exit_code"], result["stderr"], result["timed_out"], result["duration_ms"].is_number()]),
        json!([1, "no\n", false, true])
    );
    hook(&project, "--host claude", "{}").exits(2).says("--dialect");
    assert!(!project.path(".hardcopy").exists());
}

#[test]
fn each_dialect_reads_its_usual_files() {
    let project = local_project();
    for file in [
        "home/.claude/settings.json",
        ".claude/settings.json",
        ".claude/settings.local.json",
        "home/.code_puppy/hooks.json",
    ] {
        project.write(
            file,
            format!(
                "\u{feff}{}\r\n",
                json!({ "hooks": { "Stop": [{ "hooks": [{ "command": format!("echo {file}") }] }] } })
            ),
        );
    }
    let ran =
        |dialect| send(&project, &format!("\"$HARDCOPY\" agent hook Stop --dialect {dialect}"), "{}").exits(0).stdout;
    assert_eq!(ran("claude"), "home/.claude/settings.json\n.claude/settings.json\n.claude/settings.local.json\n");
    assert_eq!(ran("code-puppy"), ".claude/settings.json\nhome/.code_puppy/hooks.json\n");
}

#[test]
fn one_guard_serves_every_host_through_its_installed_bridge() {
    let guard = r#"grep -q '"tool_name":"Bash".*"command":"rm' || exit 0; echo no >&2; exit 1"#;
    for (host, file, event, tool, code, answer) in [
        ("claude", ".claude/settings.local.json", "PreToolUse", "Bash", 2, json!(null)),
        ("codex", ".codex/hooks.json", "PreToolUse", "Bash", 2, json!(null)),
        (
            "gemini",
            ".gemini/settings.json",
            "BeforeTool",
            "run_shell_command",
            0,
            json!({ "decision": "deny", "reason": "no" }),
        ),
        (
            "cursor",
            ".cursor/hooks.json",
            "preToolUse",
            "Shell",
            0,
            json!({ "permission": "deny", "user_message": "no", "agent_message": "no" }),
        ),
    ] {
        let project = with_hook("PreToolUse", "Bash", json!({ "command": guard }));
        project
            .run(&format!("agent install --host {host} --dialect code-puppy --settings hooks.json"))
            .exits(0)
            .says("blocks with exit 1");
        let bridge = format!("(cd / && {})", installed(&project, file, event));
        assert_eq!(send(&project, &bridge, shell_call(event, tool, "ls")).exits(0).json(), json!({}));
        let refusal = send(&project, &bridge, format!("\u{feff}{}", shell_call(event, tool, "rm x"))).exits(code);
        assert_eq!(if code == 0 { refusal.json() } else { json!(null) }, answer);
        assert_eq!(refusal.stderr, if code == 0 { "" } else { "no\n" });
    }
}

#[test]
fn each_host_is_answered_in_its_own_words() {
    let specific = |specific: Value| format!("echo '{}'", json!({ "hookSpecificOutput": specific }));
    let ask = specific(json!({ "permissionDecision": "ask", "permissionDecisionReason": "sure?" }));
    let no = "echo no >&2; exit 2".to_owned();
    let rewrite = specific(json!({ "updatedInput": { "command": "ls" } }));
    let halt = r#"echo '{"continue": false}'"#.to_owned();
    for (event, command, host, own_name, pointer, expected) in [
        ("PreToolUse", &halt, "claude", "PreToolUse", "/hookSpecificOutput/permissionDecision", "deny"),
        ("PermissionRequest", &no, "claude", "PermissionRequest", "/hookSpecificOutput/decision/behavior", "deny"),
        ("PermissionRequest", &no, "codex", "PermissionRequest", "/hookSpecificOutput/decision/message", "no"),
        ("Stop", &no, "claude", "Stop", "/decision", "block"),
        ("Stop", &no, "cursor", "stop", "/followup_message", "no"),
        ("Stop", &no, "gemini", "AfterAgent", "/decision", "deny"),
        ("UserPromptSubmit", &no, "cursor", "beforeSubmitPrompt", "/user_message", "no"),
        ("PostToolUse", &no, "gemini", "AfterTool", "/hookSpecificOutput/additionalContext", "no"),
        (
            "SessionStart",
            &"echo hi".to_owned(),
            "claude",
            "SessionStart",
            "/hookSpecificOutput/additionalContext",
            "hi",
        ),
        ("PreToolUse", &ask, "claude", "PreToolUse", "/hookSpecificOutput/permissionDecision", "ask"),
        ("PreToolUse", &ask, "cursor", "beforeShellExecution", "/permission", "ask"),
        ("PreToolUse", &ask, "gemini", "BeforeTool", "/decision", "deny"),
        ("PreToolUse", &rewrite, "codex", "PreToolUse", "/hookSpecificOutput/permissionDecision", "allow"),
        ("PreToolUse", &rewrite, "gemini", "BeforeTool", "/hookSpecificOutput/tool_input/command", "ls"),
    ] {
        let project = with_hook(event, "", json!({ "command": command }));
        let answer = hook(&project, &format!("--host {host} --dialect claude"), json!({ "hook_event_name": own_name }))
            .exits(0)
            .json();
        assert_eq!(answer.pointer(pointer), Some(&json!(expected)), "{host} {own_name}: {answer}");
    }
}

#[test]
fn a_halt_refuses_codexs_tool_call_and_an_aborted_turn_of_cursors_stays_ended() {
    let project =
        with_hook("PreToolUse", "", json!({ "command": r#"echo '{"continue": false, "stopReason": "no"}'"# }));
    assert_eq!(hook(&project, "PreToolUse --host codex --dialect claude", "{}").exits(2).stderr, "no\n");
    let project = with_hook("Stop", "", json!({ "command": "exit 2" }));
    let answer = hook(&project, "stop --host cursor --dialect claude", json!({ "status": "aborted" }));
    assert_eq!(answer.exits(0).json(), json!({}));
}

#[test]
fn mcp_tools_match_by_claude_codes_name_and_by_their_hosts() {
    let context = json!({ "server_name": "git_hub", "tool_name": "merge" });
    for (host, event, own, matchers) in [
        ("gemini", "BeforeTool", "mcp_git_hub_merge", ["mcp__git_hub__*", "mcp_git_hub_merge"]),
        ("cursor", "preToolUse", "MCP:merge", ["mcp__*__merge", "MCP:merge"]),
        ("cursor", "beforeMCPExecution", "merge", ["mcp__*", "merge"]),
    ] {
        for matcher in matchers {
            let project = with_hook("PreToolUse", matcher, json!({ "command": "exit 1" }));
            let payload = json!({ "tool_name": own, "mcp_context": context });
            hook(&project, &format!("{event} --host {host} --dialect code-puppy"), payload).exits(0).says("deny");
        }
    }
}

#[test]
fn install_says_what_a_host_will_not_run() {
    let project = with_hook("WorktreeCreate", "", json!({ "command": "echo /tmp/tree" }));
    let install = |host| project.run(&format!("agent install --host {host} --dialect claude --settings hooks.json"));
    install("claude").exits(0).says("the hooks for WorktreeCreate will not run");
    let bridge = project.read(".claude/settings.local.json");
    assert!(bridge.contains("PreToolUse") && !bridge.contains("WorktreeCreate"));
    install("codex").exits(0).says("until you trust them");
}

#[test]
fn cursors_own_events_reach_hooks_in_claude_codes_form() {
    let project = with_hook("PostToolUse", "Edit && .py", json!({ "command": "cat >seen" }));
    let payload = json!({ "hook_event_name": "afterFileEdit", "conversation_id": "c", "workspace_roots": [project.path("")], "file_path": "/x/a.py" });
    hook(&project, "--host cursor --dialect code-puppy", payload).exits(0);
    let seen = settings(&project, "seen");
    assert_eq!(
        json!([seen["hook_event_name"], seen["session_id"], seen["tool_input"]]),
        json!(["PostToolUse", "c", { "file_path": "/x/a.py" }])
    );
}

#[test]
fn what_cannot_be_read_blocks_a_tool_call_and_never_a_stop() {
    let project = local_project();
    for (hooks, payload, complaint) in [("{}", "{", "cannot read the event"), ("{,}", "{}", "hooks.json: invalid JSON")]
    {
        project.write("hooks.json", hooks);
        hook(&project, "PreToolUse", payload).exits(1).says(complaint);
        hook(&project, "PreToolUse --host claude --dialect claude", payload).exits(2).says(complaint);
        assert_eq!(
            hook(&project, "Stop --host claude --dialect claude", payload)
                .exits(0)
                .says(complaint)
                .json()
                .get("decision"),
            None
        );
    }
}

#[test]
fn once_holds_across_processes_that_run_together() {
    let project = with_hook("SessionStart", "", json!({ "command": "record ran", "once": true }));
    project.write("payload", json!({ "session_id": "../../a" }).to_string());
    project
        .shell(
            r#"for n in 1 2 3 4; do "$HARDCOPY" agent hook SessionStart --settings hooks.json <payload & done; wait"#,
        )
        .exits(0);
    assert_eq!(project.ran().len(), 1);
    hook(&project, "SessionStart", json!({ "session_id": "b" })).exits(0);
    assert_eq!(project.ran().len(), 2);
}

#[test]
fn the_engine_never_calls_itself_without_end() {
    let project = with_hook("Stop", "", json!({ "command": "again" }));
    project.program("again", r#"record once; exec "$HARDCOPY" agent hook Stop --settings hooks.json"#);
    hook(&project, "Stop", "{}").exits(0);
    assert_eq!(project.ran(), ["once"]);

    project.write(
        ".claude/settings.json",
        json!({ "hooks": { "Stop": [{ "hooks": [{ "command": "record own" }] }] } }).to_string(),
    );
    project
        .run("agent install --host claude --dialect claude --settings .claude/settings.json")
        .exits(0)
        .says("run twice");
    send(&project, &installed(&project, ".claude/settings.local.json", "Stop"), "{}").exits(0);
    assert_eq!(project.ran(), ["once", "own"]);
}

#[test]
fn a_hook_ends_when_its_host_gives_up() {
    let project = with_hook("Stop", "", json!({ "command": "record $$; hold", "timeout": 600_000 }));
    let engine = project.start(
        project
            .command("sh")
            .args(["-c", r#"echo {} >event; exec "$HARDCOPY" agent hook Stop --settings hooks.json <event"#]),
    );
    let pid = wait_for("the hook has begun", || project.ran().pop());
    engine.interrupt().exits(130);
    eventually("the hook is gone", || !is_alive(&pid));
}

#[test]
fn install_and_uninstall_leave_all_else_as_it_is() {
    let project = with_hook("Stop", "", json!({ "command": "true" }));
    let theirs = json!({ "zeta": 1, "hooks": { "Stop": [{ "hooks": [{ "type": "command", "command": "theirs" }] }] }, "alpha": [] });
    let original = format!("{theirs:#}\n").replace("  ", "\t");
    project.write("dotfiles/claude.json", &original);
    project.shell("chmod 600 dotfiles/claude.json && mkdir -p home/.claude && ln -s ../../dotfiles/claude.json home/.claude/settings.json").exits(0);
    let install = "agent install --host claude --user --dialect claude --settings hooks.json";

    project.run(&format!("{install} --dry-run")).exits(0).says("agent hook PreToolUse");
    assert_eq!(project.read("dotfiles/claude.json"), original);
    project.run(install).exits(0);
    let once = project.read("dotfiles/claude.json");
    project.run(install).exits(0).says("needs no change");
    assert_eq!(project.read("dotfiles/claude.json"), once);
    assert_eq!(settings(&project, "dotfiles/claude.json")["hooks"]["Stop"][0], theirs["hooks"]["Stop"][0]);

    project.run(&install.replace("claude --settings", "code-puppy --settings")).exits(0);
    assert_eq!(settings(&project, "dotfiles/claude.json")["hooks"]["Stop"].as_array().unwrap().len(), 2);
    project.run("agent uninstall --host claude --user").exits(0);
    assert_eq!(project.read("dotfiles/claude.json"), original);
    assert!(project.path("home/.claude/settings.json").is_symlink());
    assert_eq!(project.path("dotfiles/claude.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_hosts_file_that_cannot_be_parsed_is_refused() {
    let project = with_hook("Stop", "", json!({ "command": "true" }));
    for content in ["{ // mine\n}", "[]", r#"{"hooks": []}"#, r#"{"hooks": {"AfterAgent": 1}}"#] {
        project.write(".gemini/settings.json", content);
        project
            .run("agent install --host gemini --dialect claude --settings hooks.json")
            .exits(1)
            .says("left as it is");
        assert_eq!(project.read(".gemini/settings.json"), content);
    }
    project.run("agent uninstall --host cursor").exits(0);
    assert!(!project.path(".cursor").exists());
}

#[test]
fn check_lists_the_hooks_and_hook_warns_of_a_timeout_too() {
    let project = with_hook("PreToolUse", "Bash(git commit*)", json!({ "command": "bash lint.sh", "timeout": 30 }));
    let output = project.run("agent check --settings hooks.json").exits(0);
    insta::assert_snapshot!(output.stdout + &output.stderr);
    hook(&project, "Stop", "{}").exits(0).says("looks like seconds");
    project.run("agent check --settings gone.json").exits(2);
}

#[test]
fn check_says_once_how_to_list_the_hooks_behind_a_bridge() {
    let project = with_hook("PreToolUse", "Bash", json!({ "command": "echo guarding" }));
    project.run("agent install --host claude --dialect code-puppy --settings hooks.json").exits(0);
    let said = project.run("agent check --dialect claude").exits(0).stderr;
    let [_, advice, "\n"] = said.split('`').collect::<Vec<_>>()[..] else { panic!("{said}") };
    project.shell(&advice.replacen("hardcopy", "\"$HARDCOPY\"", 1)).exits(0).says("echo guarding");
}

#[test]
fn the_example_guards_work() {
    let project = local_project();
    project.write("hooks.json", include_str!("../../../../fixtures/guards/hooks.json"));
    project.write("guards/refuse-destruction.sh", include_str!("../../../../fixtures/guards/refuse-destruction.sh"));
    let refused = [
        "rm -rf /",
        "cd x\nsudo /bin/rm -r -f y",
        "rm -fR \"$a\"",
        "git push -f",
        "git -C x push origin main --force",
        "git push o +main",
    ];
    let allowed =
        ["rm -r build", "rm -f a; ls -R", "git push origin feature-fix", "git push && rm -f x", "confirm -rf"];
    for (commands, code) in [(&refused[..], 1), (&allowed, 0)] {
        for command in commands {
            assert_eq!(hook(&project, "", shell_call("PreToolUse", "Bash", command)).code, Some(code), "{command}");
        }
    }
    project.program("rustfmt", r#"record "$2""#);
    hook(&project, "PostToolUse", json!({ "tool_name": "Write", "tool_input": { "file_path": "my file.rs" } }))
        .exits(0);
    assert_eq!(project.ran(), ["my file.rs"]);
    assert_eq!(project.json("agent check --settings hooks.json")["warnings"], json!([]));
}
