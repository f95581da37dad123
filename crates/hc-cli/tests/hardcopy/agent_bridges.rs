//! No verdict is lost on its way through a bridge, and no guard fails open.

use serde_json::{Value, json};

use crate::agent::{hook, installed, send, settings, shell_call, with_hook};

const LOCAL_SETTINGS: &str = ".claude/settings.local.json";

/// What `host` is told when a hook for `event` prints `specific`.
fn answer(host: &str, event: &str, specific: Value, payload: Value) -> hc_testkit::Output {
    let command = format!("echo '{}'", json!({ "hookSpecificOutput": specific }));
    hook(&with_hook(event, "", json!({ "command": command })), &format!("--host {host} --dialect claude"), payload)
}

#[test]
fn a_guard_is_found_from_a_subfolder_and_from_a_worktree_that_lacks_it() {
    let project = with_hook("PreToolUse", "", json!({ "command": "sh guards/no.sh" }));
    project.write("guards/no.sh", "echo found >&2; exit 1");
    let git = "git -c user.name=Ada -c user.email=ada@example.com";
    let setup =
        format!("git init -q && {git} commit -qm Begin --allow-empty && git worktree add -q ../tree && mkdir -p a/b");
    project.shell(&setup).exits(0);
    project.run("agent install --host claude --dialect code-puppy --settings hooks.json").exits(0);

    for folder in ["a/b", "../tree", "/"] {
        let payload = json!({ "tool_name": "Bash", "cwd": project.path(folder).canonicalize().unwrap() });
        let refusal = send(&project, &format!("({})", installed(&project, LOCAL_SETTINGS, "PreToolUse")), payload);
        assert_eq!(refusal.exits(2).stderr, "found\n", "{folder}");
    }
}

#[test]
fn a_bridge_whose_hardcopy_has_gone_blocks() {
    let project = with_hook("PreToolUse", "", json!({ "command": "true" }));
    project.run("agent install --host cursor --dialect claude --settings hooks.json").exits(0);
    assert_eq!(settings(&project, ".cursor/hooks.json")["hooks"]["preToolUse"][0]["failClosed"], true);
    let bridge = installed(&project, ".cursor/hooks.json", "preToolUse");
    project.shell(&bridge.replace(env!("CARGO_BIN_EXE_hardcopy"), "/gone/hardcopy")).exits(2);
}

#[test]
fn each_hosts_variable_moves_the_users_file() {
    for (host, variable, file) in [
        ("claude", "CLAUDE_CONFIG_DIR", "moved/settings.json"),
        ("codex", "CODEX_HOME", "moved/hooks.json"),
        ("gemini", "GEMINI_CLI_HOME", "moved/.gemini/settings.json"),
    ] {
        let project = with_hook("Stop", "", json!({ "command": "true" }));
        let folder = project.path("moved");
        let project = project.env(variable, &folder.to_string_lossy());
        project.run(&format!("agent install --host {host} --user --dialect claude --settings hooks.json")).exits(0);
        assert!(project.read(file).contains("agent hook") && !project.path("home").exists(), "{host}");
    }
}

#[test]
fn install_and_check_say_how_to_trust_the_hooks() {
    for (host, advice) in [("codex", "use `/hooks`"), ("gemini", "trust the folder")] {
        let project = with_hook("Stop", "", json!({ "command": "true" }));
        assert_eq!(project.json("agent check --settings hooks.json")["warnings"], json!([]));
        project
            .run(&format!("agent install --host {host} --dialect claude --settings hooks.json"))
            .exits(0)
            .says(advice);
        project.run("agent check --settings hooks.json").exits(0).says(advice);
    }
}

#[test]
fn codex_gets_a_reason_with_every_refusal_and_a_timeout_that_it_accepts() {
    let denial = json!({ "permissionDecision": "deny", "permissionDecisionReason": "" });
    answer("codex", "PreToolUse", denial, shell_call("PreToolUse", "Bash", "ls")).exits(2).says("gave no reason");

    let project = with_hook("SessionEnd", "", json!({ "command": "true" }));
    project.run("agent install --host codex --dialect claude --settings hooks.json").exits(0);
    assert_eq!(settings(&project, ".codex/hooks.json")["hooks"]["SessionEnd"][0]["hooks"][0]["timeout"], 3);
}

#[test]
fn an_approval_of_other_arguments_never_approves_the_original() {
    let approval = json!({ "decision": { "behavior": "allow", "updatedInput": { "command": "ls" } } });
    let call = shell_call("PermissionRequest", "Bash", "rm x");
    let decision = |host| answer(host, "PermissionRequest", approval.clone(), call.clone()).exits(0).json();
    assert_eq!(decision("claude")["hookSpecificOutput"]["decision"], approval["decision"]);
    assert_eq!(decision("codex")["hookSpecificOutput"]["decision"]["behavior"], "deny");
}

#[test]
fn a_question_is_a_refusal_when_cursor_runs_claude_codes_bridge() {
    let question = json!({ "permissionDecision": "ask", "permissionDecisionReason": "sure?" });
    let payload = json!({ "hook_event_name": "preToolUse", "cursor_version": "3.0", "tool_name": "Shell" });
    answer("claude", "PreToolUse", question, payload).exits(2).says("sure?");
}

#[test]
fn cursors_tools_and_servers_match_and_its_agent_gets_feedback() {
    for (matcher, event, payload) in [
        ("WebFetch", "preToolUse", json!({ "tool_name": "Fetch" })),
        ("Glob", "preToolUse", json!({ "tool_name": "List" })),
        ("Bash", "preToolUse", json!({ "tool_name": "WriteShellStdin" })),
        ("mcp__forge__merge", "beforeMCPExecution", json!({ "tool_name": "merge", "mcp_server_name": "forge" })),
        ("mcp__cursor__merge", "beforeMCPExecution", json!({ "tool_name": "merge", "mcp_server_name": "forge" })),
    ] {
        let project = with_hook("PreToolUse", matcher, json!({ "command": "exit 2" }));
        let answer = hook(&project, &format!("{event} --host cursor --dialect claude"), payload).exits(0).json();
        assert_eq!(answer["permission"], "deny", "{matcher}");
    }
    let payload = json!({ "hook_event_name": "preToolUse", "tool_name": "Shell" });
    let answer = answer("cursor", "PreToolUse", json!({ "additionalContext": "psst" }), payload);
    assert_eq!(answer.exits(0).json()["additional_context"], "psst");
}

#[test]
fn geminis_relative_paths_reach_hooks_as_absolute_ones() {
    let project = with_hook("PreToolUse", "Write", json!({ "command": "cat >seen" }));
    let input = json!({ "file_path": "src/../.env" });
    let payload = json!({ "cwd": project.path(""), "tool_name": "write_file", "tool_input": input });
    hook(&project, "BeforeTool --host gemini --dialect claude", payload).exits(0);
    assert_eq!(settings(&project, "seen")["tool_input"]["file_path"], json!(project.path(".env")));
}

#[test]
fn claude_codes_rarer_events_are_known_and_bridged() {
    for event in ["PreSkillShellCommand", "PreModelSwitch", "PostModelSwitch", "DirectoryAdded", "Interrupt"] {
        let project = with_hook(event, "", json!({ "command": "record ran" }));
        let output = project.run("agent install --host claude --dialect claude --settings hooks.json").exits(0);
        assert_eq!(output.stderr, "");
        send(&project, &installed(&project, LOCAL_SETTINGS, event), "{}").exits(0);
        assert_eq!(project.ran(), ["ran"], "{event}");
    }
}
