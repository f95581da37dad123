//! Each write is made once, whatever the server does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use hc_testkit::{GitHub, Reply, eventually};
use serde_json::json;

use crate::support::*;

type Fault = fn(&dyn Fn() -> Reply) -> Reply;

const COMMENT: &str = "steps: [{ comment: Hello }, { run: record after }]";

fn fail_first_write(github: &GitHub, fault: Fault) {
    let has_failed = AtomicBool::new(false);
    github.intercept(
        move |request, proper| {
            if request.is_read() || has_failed.swap(true, SeqCst) { proper() } else { fault(proper) }
        },
    );
}

fn after(proper: &dyn Fn() -> Reply, instead: Reply) -> Reply {
    proper();
    instead
}

#[test]
fn a_comment_is_made_once_whether_or_not_the_failed_request_arrived() {
    let faults: [Fault; 7] = [
        |proper| after(proper, Reply::error(500, "Server Error")),
        |proper| after(proper, Reply::reset()),
        |proper| after(proper, Reply::stall()),
        |proper| after(proper, Reply::new(200, "<html>")),
        |proper| proper().cut_off(),
        |_| Reply::error(502, "Bad Gateway"),
        |_| Reply::error(403, "You have exceeded a secondary rate limit").header("retry-after", 1),
    ];
    for (index, fault) in faults.into_iter().enumerate() {
        let (github, issue, project) = with_issue(&label_hook("go", COMMENT));
        fail_first_write(&github, fault);
        issue.label("ada", "go");
        assert_eq!(project.settle(""), ["after"], "fault {index}: {:?}", project.runs());
        assert_eq!(comments(&issue), ["Hello"], "fault {index}");
    }
}

#[test]
fn a_listing_that_lags_or_fails_is_not_taken_for_absence() {
    let (github, issue, project) = with_issue(&label_hook("go", COMMENT));
    let looks = AtomicUsize::new(0);
    github.intercept(move |request, proper| match request.method.as_str() {
        "POST" => after(proper, Reply::error(500, "Server Error")),
        _ if !request.url.path().ends_with("/1/comments") => proper(),
        _ => match looks.fetch_add(1, SeqCst) {
            0 => Reply::new(200, "[]"),
            1..6 => Reply::error(502, "Bad Gateway"),
            _ => proper(),
        },
    });
    issue.label("ada", "go");
    assert_eq!(project.settle(""), ["after"]);
    assert_eq!(comments(&issue), ["Hello"]);
}

#[test]
fn a_worker_that_is_killed_before_the_answer_does_not_send_again() {
    let (github, issue, project) = with_issue(&label_hook("go", COMMENT));
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("timeout: 2s", "timeout: 1h"));
    fail_first_write(&github, |proper| after(proper, Reply::stall()));
    issue.label("ada", "go");
    project.run("sync").exits(0);
    eventually("it has arrived", || !issue.comments().is_empty());
    eventually("no worker lives", || project.kill_workers() == 0);
    assert_eq!(project.settle(""), ["after"]);
    assert_eq!(comments(&issue), ["Hello"]);
}

#[test]
fn a_step_that_waits_says_so_and_holds_no_place() {
    for waiting in [COMMENT, "run: 'true', on_success: [{ comment: Hello }]"] {
        let hooks = label_hook("go", waiting) + &label_hook("other", "run: record other");
        let (github, issue, project) = with_issue(&format!("{hooks}concurrency: 1\n"));
        let is_down = Arc::new(AtomicBool::new(true));
        let servers_is_down = is_down.clone();
        github.intercept(move |request, proper| match request.method.as_str() {
            "POST" if servers_is_down.load(SeqCst) => Reply::error(503, "Unavailable"),
            _ => proper(),
        });
        issue.label("ada", "go");
        project.run("sync").exits(0);
        eventually("it says that it waits", || project.run("status").stdout.contains("waits: "));
        issue.label("ada", "other");
        project.run("sync").exits(0);
        project.reaches(2, "succeeded");
        is_down.store(false, SeqCst);
        project.settle("");
        assert_eq!(comments(&issue), ["Hello"]);
    }
}

#[test]
fn a_write_follows_a_rename_as_a_write_and_follows_no_other_redirect() {
    let (github, issue, project) = with_issue(&label_hook("go", "steps: [{ run: hold }, { comment: Hello }]"));
    issue.label("ada", "go");
    project.run("sync").exits(0);
    github.repo("acme/web").rename("acme/site");
    project.write("go", "");
    project.reaches(1, "succeeded");
    assert_eq!(comments(&issue), ["Hello"]);

    fail_first_write(&github, |_| Reply::new(307, "").header("location", "http://localhost:1/comments"));
    project.run("rerun 1 --wait").exits(1).says("another origin");
}

#[test]
fn a_refusal_gives_its_reasons_wherever_the_service_puts_them() {
    let of_github = json!({
        "message": "Validation Failed",
        "errors": [{ "code": "custom", "message": "body is too long" }, { "field": "base", "code": "invalid" }],
    });
    let of_jira = json!({ "errorMessages": [], "errors": { "summary": "Field is required." } });
    for (body, words) in
        [(of_github, "Validation Failed: body is too long; base: invalid"), (of_jira, "summary: Field is required.")]
    {
        let (github, issue, project) = with_issue(&label_hook("go", "steps: [comment: Hello]"));
        github.intercept(move |request, proper| if request.is_read() { proper() } else { Reply::new(422, &body) });
        issue.label("ada", "go");
        project.settle("");
        assert_has(&project.reaches(1, "failed")["reason"], words);
    }
}

#[test]
fn a_throttle_that_looks_like_invalid_input_is_waited_out() {
    let (github, issue, project) = with_issue(&label_hook("go", "steps: [comment: Hello]"));
    let errors = json!([{ "resource": "IssueComment", "code": "abuse", "field": "data" }]);
    let throttle =
        Reply::new(422, json!({ "message": "Validation Failed", "errors": errors })).header("retry-after", 1);
    let is_first = std::sync::atomic::AtomicBool::new(true);
    github.intercept(move |request, proper| {
        let is_throttled = !request.is_read() && is_first.swap(false, std::sync::atomic::Ordering::SeqCst);
        if is_throttled { throttle.clone() } else { proper() }
    });
    issue.label("ada", "go");
    project.settle("");
    project.reaches(1, "succeeded");
    assert_eq!(comments(&issue), ["Hello"]);
}
