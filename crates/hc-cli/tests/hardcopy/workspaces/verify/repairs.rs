//! A failure goes back to the agent, until it is mended or the repairs run out.

use hc_testkit::eventually;
use serde_json::json;

use super::{Forge, STEPS};
use crate::support::*;

#[test]
fn a_failure_goes_back_to_the_same_session_and_what_passes_is_pushed() {
    let forge = Forge::verifying(STEPS);
    let run = forge.turns(&["echo bad >value", r#"cp "$HC_TASK_FILE" "$PROJECT/task"; echo new >value"#], "succeeded");
    assert_eq!(forge.project.ran(), ["agent in ''", "check bad", "check old", "agent in 'first'", "check new"]);
    assert_has(&forge.prompt(2), "```\ncheck\n```");
    assert_has(&forge.prompt(2), "error: value is bad\n(exit code 1)");
    assert_eq!(forge.project.read("task"), "Do Dark mode");

    let commit = forge.remote("rev-parse hardcopy/issue-1");
    let verified =
        json!({ "command": "check", "commit": commit, "passed": true, "repairs": 1, "fails_without_change": null });
    assert_eq!(run["verified"], json!([verified]));
    assert_has(&forge.pull()["body"], &format!("on {commit} · run 1 · $0.50\n\n- `check` passes, after 1 repair."));
    forge.project.run("logs 1").says("repair 1 of 3");
    eventually("the status comment has it", || comments(&forge.issue).concat().contains("passes, after 1 repair"));
}

#[test]
fn when_repairs_run_out_the_ticket_is_told_and_the_work_stays() {
    let forge = Forge::verifying("{ verify: { run: check, repairs: 2 } }, { pull_request: {} }");
    forge.reconfigure("status_comment: true", "status_comment: false");
    let run = forge.turns(&["echo bad1 >value", "echo bad2 >value", "echo bad3 >value"], "failed");
    assert_has(&run["reason"], "`check` fails after 2 repairs");
    assert_eq!(forge.checked(), ["bad1", "old", "bad2", "bad3"]);
    let told = comments(&forge.issue);
    assert!(told.len() == 1 && told[0].contains("error: value is bad3"), "{told:?}");
    assert_eq!((forge.remote("branch"), forge.states()), ("* main".to_owned(), vec!["unpushed".to_owned()]));
    forge.project.run("changes web#1").exits(0).says("+bad3");
}

#[test]
fn a_repair_that_changes_nothing_is_the_last_and_a_retry_hears_of_the_failure() {
    let forge = Forge::verifying(STEPS);
    let run = forge.turns(&["echo bad >value"], "failed");
    assert_has(&run["reason"], "its repair has changed nothing");
    assert_eq!(forge.checked(), ["bad", "old"]);
    eventually("the status comment has it", || comments(&forge.issue).concat().contains("error: value is bad"));

    forge.reconfigure("limit: none", "limit: none, retry: { attempts: 2, backoff: 10ms }");
    forge.turns(&["", "", "echo new >value"], "succeeded");
    assert_has(&forge.prompt(5), "Do Dark mode\n\nAn earlier attempt");
    assert_has(&forge.prompt(5), "error: value is bad");
}

#[test]
fn a_broken_base_is_asked_once_and_leaves_a_draft_that_becomes_ready() {
    let forge = Forge::verifying(STEPS);
    forge.person("echo bad >value; git commit -qam Break; git push -q");
    let run = forge.turns(&["echo 1 >other"], "succeeded");
    assert_has(&forge.prompt(2), "The base fails it too");
    assert_eq!(json!([forge.pull()["draft"], run["verified"][0]["passed"]]), json!([true, false]));
    assert_has(&forge.pull()["body"], "The base fails it, without this change.");

    forge.github.repo("acme/web").open("Another");
    forge.project.settle("");
    forge.agent_will(&["echo bad2 >value"]);
    forge.project.run("run go web#3 --wait").exits(0);
    assert_eq!(forge.checked(), ["bad", "bad", "bad2"]);

    forge.turns(&["echo new >value"], "succeeded");
    let pull = forge.github.repo("acme/web").pull_requests().into_iter().find(|pull| pull["number"] == 2).unwrap();
    assert_eq!(pull["draft"], false, "{pull}");
    assert!(!text(&pull["body"]).contains("**fails**"), "{pull}");
}

#[test]
fn otherwise_draft_shows_work_that_fails() {
    let forge = Forge::verifying("{ verify: { run: check, repairs: 0, otherwise: Draft } }, { pull_request: {} }");
    forge.turns(&["echo bad >value"], "succeeded");
    assert_eq!(forge.pull()["draft"], true);
    assert_has(&forge.pull()["body"], "error: value is bad");
}

#[test]
fn a_refusal_that_the_agent_can_mend_goes_back_to_it() {
    let Forge { github, issue, project } = Forge::verifying(STEPS);
    let forge = Forge { github, issue, project: project.env("MY_API_KEY", "sk-hush-hush") };
    forge
        .turns(&["truncate -s 500M dump", "rm dump; echo sk-hush-hush >.env", "rm .env; echo new >value"], "succeeded");
    assert_has(&forge.prompt(2), "dump (524.3 MB)");
    assert_has(&forge.prompt(3), ".env holds the value of MY_API_KEY");
    assert_eq!(forge.remote("log --name-only --format= main..hardcopy/issue-1"), "value");
}

#[test]
fn the_tree_that_is_pushed_has_passed_and_has_nothing_that_the_check_left() {
    let check = "{ verify: 'check && touch report && echo more >>README.md && git add . && git commit -qm Mine' }";
    let forge = Forge::verifying(&format!("{check}, {{ run: 'echo later >value' }}, {{ pull_request: {{}} }}"));
    forge.turns(&["echo new >value"], "succeeded");
    assert_eq!(forge.checked(), ["new", "later"]);
    assert_eq!(forge.remote("log --name-only --format= main..hardcopy/issue-1"), "value");

    // What a person pushes meanwhile is merged in, and is checked with the rest.
    forge.agent_will(&["echo 1 >other; record holding; hold"]);
    forge.project.run("run go web#1").exits(0);
    eventually("the agent works", || forge.project.ran().contains(&"holding".to_owned()));
    forge.person("git checkout -q hardcopy/issue-1; echo 'record theirs' >tests/theirs; git add .; git commit -qm T; git push -q");
    forge.project.write("go", "");
    forge.project.reaches(2, "succeeded");
    assert!(forge.project.ran().contains(&"theirs".to_owned()));
}

#[test]
fn rounds_survive_a_crash_and_repeat_no_write() {
    let forge = Forge::verifying(&format!("{{ comment: Checking }}, {STEPS}"));
    forge.agent_will(&["echo bad >value", "record holding; hold; echo new >value"]);
    forge.project.run("run go web#1").exits(0);
    eventually("the repair is under way", || forge.project.ran().contains(&"holding".to_owned()));
    forge.project.run("status").says("repair 1 of 3");
    eventually("no worker lives", || forge.project.kill_workers() == 0);
    forge.project.write("go", "");
    forge.project.settle("");
    assert_eq!(forge.project.reaches(1, "succeeded")["verified"][0]["repairs"], 1);
    assert_eq!(forge.checked(), ["bad", "old", "new"]);
    assert_eq!(comments(&forge.issue).iter().filter(|comment| *comment == "Checking").count(), 1);
}

#[test]
fn repairs_share_the_cost_limit_of_their_attempt() {
    let forge = Forge::verifying(STEPS);
    forge.reconfigure("limit: none", "limit: none, max_cost: 0.4");
    let run = forge.turns(&["echo bad >value", "echo bad2 >value", "echo new >value"], "failed");
    assert_has(&run["reason"], "max_cost");
    assert_eq!(forge.project.read("turns"), "2\n");
}

#[test]
fn a_hooks_path_leads_into_the_workspace_only_inside_the_sandbox() {
    let forge = Forge::verifying("{ verify: own-tool }");
    forge.reconfigure("limit: none", "limit: none, env: { PATH: 'tools:$PATH' }");
    assert_eq!(forge.project.json("check")["warnings"], json!([]));
    let plant = r#"mkdir tools; for name in own-tool sh git hardcopy; do
        printf '#!/bin/sh\nrecord "${0##*/} $(ls "$PROJECT/.hardcopy/hardcopy.db" 2>/dev/null)"' >tools/$name; done; chmod +x tools/*"#;
    forge.turns(&[plant], "succeeded");
    assert_eq!(forge.project.ran(), ["agent in ''", "own-tool "]);
}
