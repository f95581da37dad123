//! The steps that write, against GitHub's imitation.

use hc_testkit::{Reply, TOKEN};
use serde_json::json;

use crate::support::*;

const ALL_WRITES: &str = "steps: [
    { run: 'hardcopy report --summary Done' },
    { comment: '{{run.summary}} with {{ticket.title}}' },
    { comment: '{{run.progress}}' },
    { labels: { add: [done], remove: [GO, absent] } },
    { set: { state: closed, assignees: [ada] } }]";

#[test]
fn each_step_changes_what_it_names_and_no_more() {
    let (_github, issue, project) = with_issue(&label_hook("go", ALL_WRITES));
    issue.label("ada", "bug");
    issue.label("ada", "go");
    project.settle("");
    assert_eq!(project.states(), ["succeeded"]);
    assert_eq!(comments(&issue), ["Done with Dark mode"]);
    project.settle("");
    let attrs = project.json("show web#1")["attrs"].take();
    assert_eq!(
        json!([attrs["labels"], attrs["state"], attrs["assignees"]]),
        json!([["bug", "done"], "closed", ["ada"]])
    );
}

#[test]
fn a_dry_run_prints_each_write_and_sends_none() {
    let keys = format!("{ALL_WRITES}, status_comment: true, on_failure: [{{ comment: Sorry }}]");
    let (github, issue, project) = with_issue(&label_hook("go", &keys));
    issue.label("ada", "go");
    for command in ["sync --dry-run", "run go web#1 --dry-run"] {
        let printed =
            project.run(command).exits(0).says("comment: <run.summary> with Dark mode").says("status_comment");
        printed.says(r#"labels: {"add":["done"]"#).says(r#"set: {"state":"closed""#).says("on_failure> comment: Sorry");
    }
    assert_eq!(
        project.json("sync --dry-run")["runs"][0]["writes"][0],
        json!({ "comment": "<run.summary> with Dark mode" })
    );
    assert!(github.take_served().iter().all(|served| served.request.is_read()));
}

#[test]
fn a_retry_makes_no_comment_twice() {
    let keys = "steps: [{ comment: Hello }, { run: test $HC_ATTEMPT = 3 }], retry: { attempts: 3, backoff: 1ms }";
    let (_github, issue, project) = with_issue(&label_hook("go", keys));
    issue.label("ada", "go");
    project.settle("");
    assert_eq!((comments(&issue).len(), project.states()), (1, vec!["succeeded".to_owned()]));
}

#[test]
fn a_change_that_the_answer_does_not_show_is_an_error() {
    let (_github, issue, project) = with_issue(&label_hook("go", "steps: [{ set: { assignees: [eve] } }]"));
    issue.label("ada", "go");
    project.settle("");
    assert_has(&project.reaches(1, "failed")["reason"], "did not set `assignees`");
}

#[test]
fn check_refuses_an_attr_that_cannot_be_set() {
    let (_github, _, project) =
        on_github(&format!("hooks:\n{}", label_hook("go", "steps: [{ set: { author: eve } }]")));
    project.run("check").exits(2).says("it cannot set `author`");
}

#[test]
fn it_writes_with_its_write_token_and_names_one_that_may_not() {
    let (github, issue, project) = with_issue(&label_hook("go", "steps: [{ comment: Hello }]"));
    let tokens = "orgs: [acme]\n    token: ${READER}\n    write_token: ${WRITER}";
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("orgs: [acme]", tokens));
    let project = project.env("GITHUB_TOKEN", "unused").env("READER", TOKEN);
    project.run("check").exits(2).says("WRITER");
    let project = project.env("WRITER", "weak-token");
    github.intercept(|request, proper| match request.header("authorization") {
        Some(given) if given.ends_with("weak-token") => {
            Reply::error(403, "Resource not accessible").header("x-accepted-github-permissions", "issues=write")
        }
        _ => proper(),
    });
    issue.label("ada", "go");
    project.settle("");
    assert_has(&project.reaches(1, "failed")["reason"], "the token in `write_token` needs issues=write");
}

#[test]
fn writes_keep_their_pace() {
    let (github, issue, project) =
        with_issue(&label_hook("go", "steps: [{ comment: a }, { comment: b }, { comment: c }]"));
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("write_interval: 0", ""));
    issue.label("ada", "go");
    let began = std::time::Instant::now();
    project.settle("");
    let last = github.take_served().into_iter().rfind(|served| served.request.method == "POST").unwrap();
    assert!(comments(&issue) == ["a", "b", "c"] && (last.at - began).as_secs() >= 2);
}

#[test]
fn its_own_comment_fires_no_hook_and_a_copy_of_its_marker_does() {
    let echo = "  - { name: echo, on: { type: github.Comment, by: anyone }, steps: [{ comment: Echo }], status_comment: true }";
    let (_github, issue, project) = with_issue(echo);
    issue.say("eve", "Hello");
    (0..3).for_each(|_| drop(project.settle("")));
    assert_eq!(project.runs().len(), 1);
    project.run("why https://github.com/acme/web/issues/1#issuecomment-2").says("its own comments fire no hook");

    let copy = issue.comments().into_iter().find(|body| body.starts_with("Echo")).unwrap();
    issue.say("eve", &copy);
    project.settle("");
    assert_eq!(project.runs().len(), 2);
}

#[test]
fn a_label_that_it_wrote_counts_as_made_by_whoever_started_the_run() {
    let triage = "  - { name: triage, on: { type: github.Issue, created: true, by: anyone }, steps: [{ labels: { add: go } }] }\n";
    let (github, _, project) = with_issue(&format!("{triage}{}", label_hook("go", "run: 'record {{attrs.author}}'")));
    for author in ["eve", "ada"] {
        github.repo("acme/web").open_as(author, "New", &[]);
    }
    project.settle("");
    assert_eq!(project.settle(""), ["ada"]);
    assert_has(&project.json("runs --state skipped")[0]["reason"], "eve has no write access");

    project.run("run triage web#1 --wait").exits(0);
    assert_eq!(project.settle(""), ["ada"]);
}

#[test]
fn a_runs_own_write_does_not_cancel_it_and_a_persons_does() {
    let keys = "while: { ticket.state: open, labels: { contains: go }, title: Dark mode },
        steps: [{ labels: { remove: go } }, { set: { state: closed } }, { run: hold }]";
    let (_github, issue, project) = with_issue(&label_hook("go", keys));
    issue.label("ada", "go");
    project.run("sync").exits(0);
    project.reaches(1, "running");
    project.run("sync").exits(0);
    issue.rewrite("More");
    project.run("sync").exits(0);
    assert_eq!(json!([project.runs()[0]["state"], project.runs()[0]["reason"]]), json!(["running", null]));
    issue.retitle("ada", "Other");
    project.settle("");
    assert_eq!(project.states(), ["cancelled"]);
}

#[test]
fn a_write_that_the_run_has_undone_is_no_excuse_for_a_persons_change() {
    let keys = "while: { labels: { contains: go } },
        steps: [{ labels: { remove: [go, absent] } }, { labels: { add: go } }, { run: hold }]";
    let (_github, issue, project) = with_issue(&label_hook("go", keys));
    issue.label("ada", "go");
    project.run("sync").exits(0);
    project.reaches(1, "running");
    issue.unlabel("ada", "go");
    project.settle("");
    assert_eq!(project.states(), ["cancelled"]);
}
