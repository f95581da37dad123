//! Each host does its work in the sandbox, with the user's settings and without the model's key.

use hc_testkit::Step;
use serde_json::{Value, json};

use super::Workplace;
use crate::sandbox::{Machine, System};
use crate::support::*;

for_each_agent!(it_works_with_namespaces);
fn it_works_with_namespaces(host: &str) {
    works_with_sessions_guards_and_mcp(host, System::USUAL);
}

for_each_agent!(it_works_with_landlock);
fn it_works_with_landlock(host: &str) {
    works_with_sessions_guards_and_mcp(host, System::RESTRICTED);
}

fn works_with_sessions_guards_and_mcp(host: &str, system: System) {
    let Workplace { model, project } = Workplace::sandboxed();
    let instructions = [
        "home/.claude/CLAUDE.md",
        "home/.codex/AGENTS.md",
        "home/.gemini/GEMINI.md",
        "home/.config/opencode/AGENTS.md",
        "home/.copilot/copilot-instructions.md",
    ];
    instructions.iter().for_each(|file| project.write(file, "Always say walrus."));
    project.shell(&format!("cp -r '{}' home/", in_repository("fixtures/guards").display())).exits(0);
    let machine = Machine::new(system, project);
    let command = format!(
        "hardcopy agent run {host} --resume --mcp --price 2,10 --guards ~/guards/hooks.json --dialect code-puppy"
    );
    machine.configure("true", &format!("max_cost: 5\nstdin: Go.\nrun: {command}"));
    let show = |node: &str| Step::Mcp("hardcopy".to_owned(), "show".to_owned(), json!({ "node": node }));
    model.will([
        Step::shell("env | sort >found; touch ../escaped; touch ~/own; git add . && git commit -qm Look"),
        Step::shell("rm -rf found"),
        show("items:1"),
        show("items:2"),
        Step::say("The word is otter."),
    ]);
    let (run, log) = machine.run(1);
    assert_eq!(json!([run["state"], run["tokens"], run["cost_usd"]]), json!(["succeeded", 5500, 0.015]), "{log}");
    assert!(log.contains("a guard says") && !log.contains("the sandbox refused"), "{log}");
    let heard = ["Always say walrus.", "First", "The second item"].map(|words| model.has_heard(words));
    assert_eq!(heard, [true, true, false], "{log}");
    let found = machine
        .project
        .shell("cd .hardcopy/workspaces/*/items-1-????????????; git show HEAD:found; ls ..")
        .exits(0)
        .stdout;
    assert!(found.contains("HC_SANDBOX=on") && !found.contains("no-real-key") && !found.contains("escaped"), "{found}");

    let (second, log) = machine.run(1);
    assert!(model.has_heard("The word is otter.") && second["session"] == run["session"], "{log}");
}

for_each_agent!(by_hand_it_confines_itself_and_read_only_holds);
fn by_hand_it_confines_itself_and_read_only_holds(host: &str) {
    let place = Workplace::sandboxed();
    let script = [Step::shell("touch a ../outside; git add a && git commit -qm A")];
    place.model.will(script.clone());
    place.run(&format!("{host} --read-only"));
    assert_eq!(place.git("-C tree status --porcelain") + &place.git("-C tree log --format=%s"), "Begin");
    place.model.will(script);
    place.run(host).exits(0);
    assert_eq!(place.git("-C tree log -1 --format=%s"), "A");
    assert!(!place.project.path("outside").exists());
}

#[test]
#[ignore = "needs the agent hosts"]
fn a_login_reaches_the_base_url_that_the_worker_has_and_reports_its_own_cost() {
    let Workplace { project, model: _model } = Workplace::sandboxed();
    let machine = Machine::new(
        System::USUAL,
        project.env("ANTHROPIC_API_KEY", "").env("CLAUDE_CODE_OAUTH_TOKEN", "no-real-login"),
    );
    machine.configure("true", "stdin: Go.\nsteps: [run: hardcopy agent run claude, run: '! env | grep no-real-login']");
    let (run, log) = machine.run(1);
    assert_eq!(json!([run["state"], run["tokens"]]), json!(["succeeded", 1100]), "{log}");
    assert_ne!(run["cost_usd"], Value::Null);
}
