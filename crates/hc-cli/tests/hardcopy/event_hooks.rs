//! `on.event`.

use hc_testkit::{Project, eventually};
use serde_json::json;

use crate::support::*;

fn add_hook(project: &Project, name: &str, on: &str, keys: &str) {
    let hook = format!("  - {{ name: {name}, on: {{ event: {on} }}, {keys} }}\n");
    project.write("hardcopy.yaml", project.read("hardcopy.yaml") + &hook);
}

#[test]
fn one_hook_tells_of_every_failure_and_never_of_its_own() {
    let project = with_job("run: exit 3");
    project.write("hardcopy.yaml", project.read("hardcopy.yaml") + &hook("other", "run: exit 4"));
    let run = "run: 'record {{attrs.event}} {{attrs.hook}} {{attrs.exitCode}} v{{ticket.v}} $HC_CHANGE_TYPE; exit 1'";
    add_hook(&project, "tell", "hook.failed", run);
    assert_eq!(project.settle(""), ["hook.failed job 3 v1 event", "hook.failed other 4 v1 event"]);
    let runs = project.runs();
    assert_eq!((runs.len(), &runs[2]["ticket"]), (4, &runs[0]["ticket"]));

    project.run("rerun 3 --wait");
    assert_eq!(project.ran()[2], project.ran()[0]);
}

#[test]
fn a_hook_that_follows_another_gets_the_text_that_was_approved() {
    let project = with_job("run: hold; hardcopy report --summary planned");
    add_hook(&project, "next", "hook.completed, match: { hook: job }", "run: 'record {{attrs.summary}} v{{ticket.v}}'");
    project.run("sync").exits(0);
    project.items(json!([{ "id": 1, "v": 2 }]));
    project.run("sync").exits(0);
    eventually("no worker lives", || project.kill_workers() == 0);
    project.write("go", "");
    project.settle("");
    assert_eq!(project.ran(), ["planned v1"]);
}

#[test]
fn a_cancel_is_an_event_too() {
    let project = with_job("run: hold");
    add_hook(&project, "tell", "hook.failed", "run: 'record {{attrs.state}}'");
    project.run("sync").exits(0);
    project.reaches(1, "running");
    eventually("no worker lives", || project.kill_workers() == 0);
    project.run("cancel 1").exits(0);
    eventually("it is told", || project.ran() == ["cancelled"]);
}

#[test]
fn limit_ends_a_circle_and_is_itself_an_event() {
    let project = with_job("run: exit 0");
    add_hook(
        &project,
        "ping",
        "hook.completed, match: { hook: { in: [job, pong] } }",
        "limit: { runs: 2 }, run: record ping",
    );
    add_hook(&project, "pong", "hook.completed, match: { hook: ping }", "run: record pong");
    add_hook(&project, "tell", "hook.skipped", "run: 'record skipped {{attrs.hook}} {{attrs.limit}}'");
    assert_eq!(project.settle(""), ["ping", "ping", "pong", "pong", "skipped ping true"]);
    project.run("stream tail hardcopy.alerts").says("hook.skipped");
}

#[test]
fn two_hooks_on_skips_do_not_skip_each_other_for_ever() {
    let project = with_job("while: { v: 2 }\nrun: exit 0");
    for name in ["a", "b"] {
        add_hook(&project, name, "hook.skipped", "while: { v: 2 }, run: exit 0");
    }
    project.settle("");
    assert_eq!(project.states(), ["skipped"; 3]);
}

#[test]
fn an_outage_is_told_once_and_one_bad_poll_is_not() {
    let project = project();
    project.config(&format!("{FILE_SOURCE}hooks:\n"));
    add_hook(&project, "tell", "[source.failing, source.recovered]", "run: 'record {{attrs.event}} {{attrs.source}}'");
    for (failures, told) in [(1, 0), (2, 0), (6, 2)] {
        project.write("items.json", "{");
        for _ in 0..failures {
            project.run("sync --wait").exits(1);
        }
        project.items(json!([]));
        project.settle("");
        assert_eq!(project.ran(), ["source.failing items", "source.recovered items"][..told]);
    }
}

#[test]
fn it_writes_to_the_ticket_of_the_run() {
    let (_github, issue, project) = with_issue(&label_hook("go", "run: exit 1"));
    add_hook(&project, "tell", "hook.failed", "steps: [comment: '{{attrs.hook}} failed on {{ticket.title}}']");
    issue.label("ada", "go");
    project.settle("");
    assert_eq!(comments(&issue), ["go failed on Dark mode"]);
}

#[test]
fn check_names_each_mistake() {
    let check = |on| {
        let project = with_job("run: exit 0");
        add_hook(&project, "tell", on, "run: exit 0");
        project.run("check")
    };
    check("hook.faild").exits(2).says("did you mean `hook.failed`");
    check("hook.failed, type: Item").exits(2).says("does not go with `event`");
    check("hook.failed, match: { hok: job }").exits(0).says("the event has no attr `hok`");
}

#[test]
fn the_default_limit_drops_no_alert_and_still_ends_a_circle() {
    let project = project();
    project.config("hooks:\n  - { name: job, run: exit 1 }\n");
    add_hook(&project, "tell", "hook.failed, match: { hook: job }", "run: record told");
    for _ in 0..12 {
        project.run("run job --wait").exits(1);
    }
    project.settle("");
    assert_eq!(project.ran().len(), 12);

    add_hook(&project, "ping", "hook.completed, match: { hook: { in: [tell, pong] } }", "run: record ping");
    add_hook(&project, "pong", "hook.completed, match: { hook: ping }", "run: exit 0");
    project.run("run job --wait").exits(1);
    project.settle("");
    assert_eq!(project.ran().iter().filter(|line| *line == "ping").count(), 10);
}
