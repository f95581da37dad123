//! `dependencies` and `wait_for`, against GitHub's imitation.

use hc_testkit::{GitHub, Issue, Project, deliver, eventually};
use serde_json::json;

use crate::support::*;

const WAITS: &str =
    "wait_for: { ticket.blocked: false }, status_comment: true, group: tree, run: 'record {{attrs.title}}'";

/// Issue 1 is labelled, and waits for the returned issue, which is in a repository that is not mirrored.
fn blocked() -> (GitHub, Issue, Project) {
    let (github, issue, project) =
        with_issue(&(label_hook("go", WAITS) + &label_hook("plan", "group: tree, run: record plan")));
    add_to_source(&project, "dependencies: true");
    project.settle("");
    let blocker = github.repo("other/lib").open("First");
    issue.block_by(&blocker);
    issue.label("ada", "go");
    assert_eq!(project.settle(""), NOTHING);
    (github, blocker, project)
}

#[test]
fn a_run_says_what_it_waits_for_and_starts_on_the_text_that_was_approved() {
    let (github, blocker, project) = blocked();
    let issue = github.repo("acme/web").issue(1);
    let reason = "ticket.blocked: expected false, found true (github:other/lib#1)";
    ["status", "why web#1"].into_iter().for_each(|command| drop(project.run(command).exits(0).says(reason)));
    assert!(comments(&issue)[0].starts_with("**go** is waiting") && comments(&issue)[0].contains(reason));

    issue.retitle("eve", "Swapped");
    issue.label("ada", "plan");
    assert_eq!(project.settle(""), ["plan"]);
    github.pass_minutes(30);
    project.settle("--full");
    blocker.close("ada");
    assert_eq!(project.settle(""), ["Dark mode"]);
}

#[test]
fn taking_the_key_away_lets_it_go_and_a_cancel_ends_it() {
    let (_github, _, project) = blocked();
    project.run("cancel 1").exits(0);
    project.run("rerun 1 --wait").exits(0).says("`wait_for` does not hold");
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("wait_for: { ticket.blocked: false },", ""));
    assert_eq!(project.settle(""), ["Dark mode"]);
    assert_eq!(project.states(), ["cancelled", "succeeded"]);
}

#[test]
fn a_delivery_about_a_blocker_wakes_the_issue_that_it_blocks() {
    let (github, issue, project) = with_issue(&label_hook("go", WAITS));
    add_to_source(&project, "dependencies: true\nwebhook: { secret: hush }");
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("interval: 20ms", "interval: 1h"));
    let blocker = github.repo("acme/api").open("First");
    issue.block_by(&blocker);
    issue.label("ada", "go");
    let (_server, url) = crate::serve::serve(&project);
    eventually("it waits", || project.runs().first().is_some_and(|run| run["waits_for"].is_string()));
    let edge = "MATCH (a)-[:BLOCKED_BY]->(b) RETURN a.title AS a, b.title AS b";
    eventually("both are stored", || query(&project, edge) == json!([{ "a": "Dark mode", "b": "First" }]));

    blocker.close("ada");
    let payload = json!({ "action": "closed", "repository": { "full_name": "acme/api" }, "issue": { "number": 1 } });
    deliver(&url, "hush", &payload.to_string());
    project.reaches(1, "succeeded");
}
