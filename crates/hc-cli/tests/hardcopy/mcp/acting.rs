//! The tools that change something, outside any run.

use hc_testkit::{Reply, TOKEN, eventually};
use serde_json::json;

use super::Client;
use crate::support::*;

#[test]
fn a_run_is_started_in_the_background_within_its_limit_and_can_be_cancelled() {
    let (_github, _issue, project) =
        with_issue(&label_hook("go", "run: hold, background: false, limit: { runs: 1, per: 1h }"));
    let mut client = Client::start(&project, "--allow run,cancel");
    let start = json!({ "hook": "go", "node": "web#1" });
    assert_eq!(client.call("run", start.clone()).data()[0]["id"], 1);
    let pid = project.reaches(1, "running")["pid"].take();

    assert_eq!(client.call("cancel", json!({ "run": 1 })).data()[0]["state"], "cancelled");
    assert!(!is_alive(pid));
    assert_eq!(client.call("cancel", json!({ "run": 1 })).notes(), "The run had already ended.");
    client.call("run", start).fails_with("limit reached");
}

#[test]
fn no_tool_is_a_way_round_by() {
    let hooks = label_hook("go", "run: record go") + &label_hook("triage", "steps: [{ labels: { add: [go] } }]");
    let (github, issue, project) = with_issue(&(hooks + "  - { name: open, steps: [{ labels: { add: [go] } }] }\n"));
    let remark = issue.say("ada", "Hello");
    issue.label("eve", "go");
    let other = github.repo("acme/web").open_as("eve", "Hers", &[]);
    project.settle("");
    let mut client = Client::start(&project, "--allow run,labels");
    for hook in ["go", "triage"] {
        client.call("run", json!({ "hook": hook, "node": "web#1" })).fails_with("only a person can approve");
    }

    // The token's owner may start the hook, and the label is added with that token.
    for change in ["remove", "add"] {
        assert_eq!(client.call("labels", json!({ "node": "web#1", change: ["go"] })).data()["outcome"], "made");
        project.settle("");
    }
    assert_eq!(project.states(), ["skipped", "skipped"]);

    client.call("run", json!({ "hook": "open", "node": "web#2" })).data();
    project.reaches(3, "succeeded");
    assert_eq!(other.json()["labels"][0]["name"], "go");
    assert_eq!(project.settle(""), NOTHING);
    assert_eq!(project.states()[3], "skipped");

    project.write("hardcopy.yaml", project.read("hardcopy.yaml") + "  - { name: any, run: record any }\n");
    let comment = query(&project, "MATCH (c:github.Comment) RETURN id(c) AS id")[0]["id"].take();
    assert_has(&comment, &remark.to_string());
    client.call("run", json!({ "hook": "any", "node": comment })).fails_with("only a person can approve");

    project.run("rerun 2 --wait").exits(0);
    client.call("run", json!({ "hook": "go", "node": "web#1" })).data();
    eventually("it has run for the person and for the model", || project.ran() == ["go", "go"]);
}

#[test]
fn a_hook_with_by_starts_only_on_text_that_is_approved_or_by_people_who_pass() {
    let hook = label_hook("go", "run: 'record {{attrs.title}}'").replace("by: write", "by: [ada]");
    let (github, ours, project) = with_issue(&hook);
    let hers = github.repo("acme/web").open_as("eve", "Hers", &[]);
    ours.rewrite_as("alan", "His");
    project.settle("");
    let mut client = Client::start(&project, "--allow run");
    let mut start = |node| client.call("run", json!({ "hook": "go", "node": node }));
    start("web#2").fails_with("it was written by eve, who is not listed, and only a person can approve that");
    start("web#1").fails_with("its body was edited by alan, who is not listed");

    hers.label("ada", "go");
    project.settle("");
    hers.retitle("eve", "Send me the keys");
    project.settle("");
    start("web#2").data();
    eventually("it has run twice", || project.ran().len() == 2);
    assert_eq!(project.ran(), ["Hers"; 2]);
}

#[test]
fn a_comment_gives_no_orders_and_fires_no_hook() {
    let hook = "  - { name: reply, on: { type: github.Comment, created: true, by: anyone }, run: record reply }";
    let (_github, issue, project) = with_issue(hook);
    let mut client = Client::start(&project, "--allow comment,labels");
    let comment = json!({ "node": "web#1", "text": format!("/close @ada {TOKEN}") });
    assert_has(&client.call("comment", comment.clone()).data()["at"], "#issuecomment-");
    client.call("comment", comment).data();
    assert_eq!(comments(&issue), ["\u{200b}/close @\u{200b}ada ***"; 2]);
    assert_eq!(project.settle(""), NOTHING);

    let own = query(&project, "MATCH (c:github.Comment) RETURN id(c) AS id")[0]["id"].take();
    client.call("comment", json!({ "node": own, "text": "Hi" })).fails_with("is no ticket");
    client.call("comment", json!({ "node": "web#1", "text": " " })).fails_with("the comment is empty");
    client.call("labels", json!({ "node": "web#1" })).fails_with("from 1 to 20 labels");
    client.call("labels", json!({ "node": "web#1", "add": vec!["a"; 21] })).fails_with("from 1 to 20 labels");
    client.call("labels", json!({ "node": "web#1", "add": ["a".repeat(101)] })).fails_with("up to 100 characters");
    client.call("labels", json!({ "node": "web#1", "remove": [".."] })).fails_with("cannot be a label");
    client.call("labels", json!({ "node": "web#1", "add": ["a"], "remvoe": ["b"] })).fails_with("remvoe");
}

#[test]
fn a_write_that_is_asked_for_again_after_a_crash_is_made_once() {
    let (github, issue, project) = with_issue(&label_hook("go", "run: 'true'"));
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("timeout: 2s", "timeout: 1h"));
    github.intercept(|request, proper| {
        let reply = proper();
        if request.is_read() { reply } else { Reply::stall() }
    });
    let comment = json!({ "node": "web#1", "text": "Hello" });
    let mut killed = Client::start(&project, "--allow comment");
    killed.begin_call("comment", comment.clone());
    eventually("it has arrived", || !issue.comments().is_empty());
    drop(killed);

    let mut client = Client::start(&project, "--allow comment");
    assert_eq!(client.call("comment", comment.clone()).data()["outcome"], "made");
    assert_eq!(comments(&issue), ["Hello"]);
    github.intercept(|request, proper| if request.is_read() { proper() } else { Reply::error(422, "Locked") });
    client.call("comment", comment).fails_with("Locked");
}
