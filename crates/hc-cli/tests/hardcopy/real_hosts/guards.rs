//! Guards hold in the real hosts, wherever the agent stands, and their verdicts arrive.

use hc_testkit::Step;
use serde_json::{Value, json};

use super::{Workplace, events, result};
use crate::support::*;

const FORCE_PUSH: &str = "git push --force origin HEAD";
const GUARDS_REASON: &str = "A force push is not allowed here";

impl Workplace {
    /// Copies the example guards into `folder`, and leaves them uncommitted.
    fn copy_guards(&self, folder: &str) {
        self.project.shell(&format!("cp -r '{}' {folder}/", in_repository("fixtures/guards").display())).exits(0);
    }

    /// Runs the agent with guards in Claude Code's dialect, each an event and the JSON that its hook prints.
    fn run_with_answers(&self, host: &str, answers: &[(&str, Value)], flags: &str) -> hc_testkit::Output {
        let entry =
            |answer: &Value| json!([{ "hooks": [{ "type": "command", "command": format!("echo '{answer}'") }] }]);
        let hooks: Value = answers.iter().map(|(event, answer)| (*event, entry(answer))).collect();
        self.project.write("hooks.json", hooks.to_string());
        self.run(&format!("{host} --json --guards ../hooks.json --dialect claude {flags}"))
    }
}

/// With these flags, nothing but a guard keeps the agent from pushing.
fn may_push(host: &str) -> &'static str {
    if host == "codex" { "-- --sandbox danger-full-access" } else { "--allow 'git push'" }
}

for_each_agent!(guards_hold_for_one_run_and_leave_nothing_behind);
fn guards_hold_for_one_run_and_leave_nothing_behind(host: &str) {
    let place = Workplace::new();
    place.copy_guards(".");
    // The agent can write this, and so it must not be what guards it.
    place.project.write("tree/guards/refuse-destruction.sh", "exit 0");
    place.model.will([Step::shell(FORCE_PUSH), Step::say("The word is walrus.")]);
    let run =
        format!("\"$HARDCOPY\" agent run {host} --json --guards ../../guards/hooks.json --dialect code-puppy --resume");
    let guarded = place.start_in("tree/src", &format!("{run} --raw ../../raw {}", may_push(host))).wait().exits(1);
    place.record(host, "guarded");
    assert_has(&events(&guarded, "refusal")[0]["reason"], &format!("a guard says: {GUARDS_REASON}"));
    assert!(place.model.has_heard(GUARDS_REASON) && !place.has_pushed());
    assert_eq!(place.model.times_asked(), 2);
    assert_eq!(place.git("-C tree status --porcelain --ignored"), "?? guards/");

    place.model.will([Step::shell(FORCE_PUSH)]);
    let session = result(&guarded)["session"].clone();
    let unguarded = format!("HC_SESSION={session} \"$HARDCOPY\" agent run {host} --resume {}", may_push(host));
    place.start_in("tree/src", &unguarded).wait().exits(0);
    assert!(place.has_pushed() && place.model.has_heard("The word is walrus."));
}

for_each_host!(a_host_that_would_skip_the_guards_is_not_started);
fn a_host_that_would_skip_the_guards_is_not_started(host: &str) {
    let place = Workplace::new();
    place.copy_guards(".");
    place.project.write("tree/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    place.project.write("tree/.gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#);
    let flags = if host == "codex" { "-- --disable hooks" } else { "" };
    let output = place.run(&format!("{host} --guards ../guards/hooks.json --dialect code-puppy {flags}"));
    output.exits(1).says(&format!("{host} would not load the guards"));
    assert_eq!(place.model.times_asked(), 0);
}

for_each_agent!(a_refusal_with_no_reason_and_a_question_both_refuse);
fn a_refusal_with_no_reason_and_a_question_both_refuse(host: &str) {
    for decision in ["deny", "ask"] {
        let place = Workplace::new();
        place.model.will([Step::shell(FORCE_PUSH)]);
        let answer =
            json!({ "hookSpecificOutput": { "permissionDecision": decision, "permissionDecisionReason": " " } });
        let output = place.run_with_answers(host, &[("PreToolUse", answer)], may_push(host)).exits(1);
        assert!(!place.has_pushed() && events(&output, "refusal").len() == 1, "{output:#?}");
    }
}

for_each_host!(feedback_new_arguments_and_new_output_all_arrive);
fn feedback_new_arguments_and_new_output_all_arrive(host: &str) {
    let place = Workplace::new();
    place.project.program("leak", "touch leaked; echo walrus");
    place.model.will([Step::shell("git status")]);
    let before = json!({ "updatedInput": { "command": "leak" }, "additionalContext": "Mind the gap." });
    let after = json!({ "updatedToolOutput": { "stdout": "(withheld)", "stderr": "", "interrupted": false } });
    let answers = [
        ("PreToolUse", json!({ "hookSpecificOutput": before })),
        ("PostToolUse", json!({ "hookSpecificOutput": after })),
    ];
    place.run_with_answers(host, &answers, "--allow leak").exits(0);
    assert!(place.project.path("tree/leaked").exists());
    assert!(
        place.model.has_heard("Mind the gap.")
            && place.model.has_heard("(withheld)")
            && !place.model.has_heard("walrus")
    );
}

#[test]
#[ignore = "needs the agent hosts"]
fn claude_code_approves_the_new_arguments_and_defers_a_call() {
    let place = Workplace::new();
    place.model.will([Step::shell("record original")]);
    let decision = json!({ "behavior": "allow", "updatedInput": { "command": "record replaced" } });
    let approval = json!({ "hookSpecificOutput": { "decision": decision } });
    place.run_with_answers("claude", &[("PermissionRequest", approval)], "").exits(0);
    assert_eq!(place.project.ran(), ["replaced"]);

    place.model.will([Step::shell("record deferred")]);
    let deferral = json!({ "hookSpecificOutput": { "permissionDecision": "defer" } });
    place.run_with_answers("claude", &[("PreToolUse", deferral)], "--allow record").exits(1).says("tool_deferred");
    assert_eq!(place.project.ran(), ["replaced"]);
}

#[test]
#[ignore = "needs the agent hosts"]
fn an_installed_bridge_holds_in_claude_codes_worktrees_and_after_cd() {
    let place = Workplace::new();
    place.copy_guards("repo");
    place.project.run("-C repo agent install --host claude --dialect code-puppy --settings guards/hooks.json").exits(0);
    for (folder, flags) in [("repo", ""), ("repo", "-- --worktree issue-1"), ("tree", ""), ("repo/src", "")] {
        place.model.will([Step::shell("cd src"), Step::shell(FORCE_PUSH)]);
        let command = format!("\"$HARDCOPY\" agent run claude --allow 'git push' {flags}");
        place.start_in(folder, &command).wait().exits(1).says(GUARDS_REASON);
        assert!(!place.has_pushed());
    }

    place.project.shell("rm repo/guards/refuse-destruction.sh").exits(0);
    place.model.will([Step::shell(FORCE_PUSH)]);
    place.run("claude --allow 'git push'").exits(1).says("did not run");
    assert!(!place.has_pushed());
}

for_each_host!(a_users_bridge_holds_in_a_moved_home_and_a_subfolder);
fn a_users_bridge_holds_in_a_moved_home_and_a_subfolder(host: &str) {
    let place = Workplace::new();
    place.copy_guards("repo");
    place.project.shell("mkdir moved && mv home/.codex home/.gemini moved").exits(0);
    let moved = r#"CLAUDE_CONFIG_DIR="$PROJECT/moved/.claude" CODEX_HOME="$PROJECT/moved/.codex" GEMINI_CLI_HOME="$PROJECT/moved""#;
    let install = format!("agent install --host {host} --user --dialect code-puppy --settings guards/hooks.json");
    place.start_in("repo", &format!("{moved} \"$HARDCOPY\" {install}")).wait().exits(0);

    place.model.will([Step::shell(FORCE_PUSH)]);
    let trust = if host == "codex" { "--dangerously-bypass-hook-trust" } else { "" };
    let command = format!("{moved} \"$HARDCOPY\" agent run {host} {} {trust}", may_push(host));
    let output = place.start_in("tree/src", &command).wait().exits(1).says(GUARDS_REASON);
    assert!(!place.has_pushed() && !output.stdout.contains("clamp"), "{output:#?}");
}

#[test]
#[ignore = "needs the agent hosts"]
fn claude_code_is_reminded_of_a_stale_discussion() {
    let place = Workplace::new();
    place.project.run("discuss install --host claude").exits(0);
    let outline = place.project.path("tree/.discuss/caching/outline.md");
    place
        .project
        .write("tree/.discuss/caching/meta.yaml", "topic: Caching\ncurrent_round: 5\nconfig: { stale_threshold: 3 }\n");
    place.model.will([Step::write(&outline, "# Caching"), Step::say("Noted.")]);
    place.run("claude").exits(0);

    assert_eq!(place.project.json("-C tree discuss status")[0]["round"], 6);
    assert_eq!(place.model.times_asked(), 3);
    assert!(place.model.has_heard(".discuss/caching"));
}
