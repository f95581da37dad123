//! A run on a comment belongs to the comment's issue.

use serde_json::json;

use crate::support::*;

fn comment_hook(keys: &str) -> String {
    format!("  - {{ name: reply, on: {{ type: github.Comment, by: write }}, {keys} }}\n")
}

#[test]
fn a_hook_on_a_comment_takes_turns_with_one_on_its_issue() {
    let hooks = label_hook("go", "group: tree, run: 'hold; record issue'")
        + &comment_hook("group: tree, run: 'record {{ticket.title}} $HC_TICKET'");
    let (github, issue, project) = with_issue(&hooks);
    issue.label("ada", "go");
    project.run("sync").exits(0);
    issue.say("ada", "Hurry");
    project.run("sync").exits(0);
    github.repo("acme/web").open("Other").say("ada", "Now");
    issue.retitle("ada", "Renamed since");
    project.run("sync").exits(0);
    project.reaches(3, "succeeded");
    assert_eq!(project.states(), ["running", "queued", "succeeded"]);

    project.write("go", "");
    project.settle("");
    assert_eq!(project.ran(), ["Other github:acme/web#2", "issue", "Dark mode github:acme/web#1"]);
    for runs in [project.json("runs --node web#1"), project.json("show web#1")["runs"].take()] {
        assert_eq!(json!([runs[0]["id"], runs[1]["id"], runs[0]["ticket"]]), json!([2, 1, "github:acme/web#1"]));
    }
}

#[test]
fn closing_the_ticket_ends_a_run_on_its_comment_and_keeps_the_next_from_starting() {
    let (_github, issue, project) = with_issue(&comment_hook("while: { ticket.state: open }, run: hold"));
    assert_eq!(project.run("check").exits(0).stderr, "");
    issue.say("ada", "Go");
    project.run("sync").exits(0);
    project.reaches(1, "running");
    issue.close("ada");
    project.settle("");
    issue.say("ada", "Again");
    project.settle("");
    assert_eq!(project.states(), ["cancelled", "skipped"]);
    assert_has(&project.runs()[0]["reason"], "ticket.state: expected");
}

#[test]
fn a_nodes_own_attr_called_ticket_keeps_its_meaning() {
    let project = with_job("while: { ticket.state: open }\nrun: record {{attrs.id}}");
    project.items(json!([{ "id": 1, "ticket": { "state": "open" } }, { "id": 2, "state": "open", "ticket": {} }]));
    assert_eq!(project.settle(""), ["1"]);
}
