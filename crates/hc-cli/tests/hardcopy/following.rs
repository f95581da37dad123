//! `follow_pull_requests` and `each`, against GitHub's imitation.

use hc_testkit::{GitHub, Issue, Project, Reply, Server};
use serde_json::{Value, json};

use crate::support::*;

pub(crate) const FIX: &str = "  - { name: fix, on: { type: github.PullRequest, match: { checks: failure }, each: head_sha, by: write }, run: 'record {{attrs.number}}' }\n";
const REVIEW: &str = "  - { name: review, on: { type: github.Review, match: { state: changes_requested }, by: write }, run: 'record {{attrs.body}}' }\n";

/// Follows all pull requests, of which there is one.
pub(crate) fn with_pull_request(hooks: &str) -> (GitHub, Issue, Project) {
    let (github, _, project) = with_issue("");
    add_to_source(&project, "follow_pull_requests: all");
    project.write("hardcopy.yaml", project.read("hardcopy.yaml") + hooks);
    let pull = github.repo("acme/web").open_pull_request("Patch");
    project.settle("");
    (github, pull, project)
}

pub(crate) fn synced_attr(project: &Project, attr: &str) -> Value {
    project.settle("");
    project.json("show web#2")["attrs"][attr].take()
}

#[test]
fn checks_turn_green_only_once_all_have_been_quiet_and_then_stay_so() {
    let (github, pull, project) = with_pull_request("");
    let checks = || synced_attr(&project, "checks");
    assert_eq!(checks(), "none");
    pull.set_status("lint", "SUCCESS");
    assert_eq!(checks(), "pending");
    let workflow = pull.start_workflow("CI", "push");
    workflow.job("test", None);
    github.pass_minutes(1);
    assert_eq!(checks(), "pending");
    workflow.job("test", Some("SUCCESS")).hold_open(true);
    github.pass_minutes(1);
    assert_eq!(checks(), "pending");
    workflow.hold_open(false);
    assert_eq!(checks(), "success");
    workflow.job("docs", Some("SKIPPED"));
    assert_eq!(checks(), "success");

    pull.push();
    assert_eq!(checks(), "pending");
    github.pass_minutes(1);
    assert_eq!(checks(), "none");
}

#[test]
fn each_failing_commit_fires_once_even_if_no_poll_saw_it_pending() {
    let (_github, pull, project) = with_pull_request(FIX);
    (0..120).for_each(|number| pull.set_status(&format!("shard-{number}"), "PENDING"));
    pull.set_status("test", "FAILURE");
    assert_eq!(project.settle(""), ["2"]);
    pull.set_status("lint", "ERROR");
    assert_eq!(project.settle(""), NOTHING);
    project.run("why web#2").says("each: expected a change to head_sha");
    pull.push();
    pull.set_status("test", "FAILURE");
    assert_eq!(project.settle(""), ["2"]);
    assert_eq!(project.settle("--full"), NOTHING);
}

#[test]
fn a_failed_check_has_the_end_of_its_log_from_a_host_that_gets_no_token() {
    let (github, pull, project) = with_pull_request("");
    let storage = Server::start(|request| {
        let noise = "2026-01-01T00:00:00.1Z compiling\n".repeat(50_000);
        let end =
            "2026-01-01T00:00:01.1Z \u{1b}[31mexpected 2\u{1b}[0m\n2026-01-01T00:00:02Z ##[error]Exit 1\nCleaning up\n";
        if request.header("authorization").is_some() {
            Reply::error(400, "A token")
        } else {
            Reply::new(200, noise + end)
        }
    });
    let location = storage.url();
    github.intercept(move |request, proper| match request.url.path() {
        path if path.ends_with("/logs") => Reply::new(302, "").header("location", &location),
        _ => proper(),
    });
    pull.start_workflow("CI", "push").job("test", Some("FAILURE"));
    pull.set_status("lint", "FAILURE");
    let failed = synced_attr(&project, "failed_checks");
    assert_eq!(
        failed[1],
        json!({ "name": "lint", "url": "https://ci.example.com/lint", "summary": "lint says FAILURE", "log": null })
    );
    assert_eq!(failed[0]["name"], "CI / test");
    let log = text(&failed[0]["log"]);
    assert!(log.ends_with("compiling\nexpected 2\n##[error]Exit 1") && log.len() < 1000, "{log}");
}

#[test]
fn fifty_quiet_pull_requests_cost_one_request_and_none_open_cost_none() {
    let (github, first, project) = with_pull_request("");
    let mut pulls: Vec<Issue> = (1..50).map(|_| github.repo("acme/web").open_pull_request("More")).collect();
    pulls.push(first);
    let billed_after_a_change = || {
        (0..2).for_each(|_| drop(project.settle("")));
        github.take_served();
        project.settle("");
        github.take_served().iter().filter(|served| served.status != 304).count()
    };
    pulls.iter().for_each(|pull| pull.set_status("test", "SUCCESS"));
    assert_eq!(billed_after_a_change(), 1);
    pulls[7].set_status("test", "FAILURE");
    project.settle("");
    assert_eq!(github.take_served().iter().filter(|served| served.request.method == "POST").count(), 2);
    pulls[0].delete();
    project.settle("");
    pulls.iter().for_each(|pull| pull.close("ada"));
    project.settle("--full");
    assert_eq!(billed_after_a_change(), 0);
}

#[test]
fn turning_it_on_or_off_fires_nothing_old() {
    let any_change = "  - { name: any, on: { type: github.PullRequest, updated: true }, run: record any }\n";
    let (github, _, project) = with_issue(&[FIX, REVIEW, any_change].concat());
    let pull = github.repo("acme/web").open_pull_request("Patch");
    project.settle("");
    let without = project.read("hardcopy.yaml");
    for _ in 0..2 {
        pull.set_status("test", "FAILURE");
        pull.review("ada", "CHANGES_REQUESTED", "Old");
        add_to_source(&project, "follow_pull_requests: all");
        assert_eq!(synced_attr(&project, "checks"), "failure");
        project.write("hardcopy.yaml", &without);
        assert!(synced_attr(&project, "checks").is_null());
    }
    assert_eq!(project.runs().len(), 0);
}

#[test]
fn conflicts_is_true_only_when_github_is_sure_and_does_not_flap() {
    let (_github, pull, project) = with_pull_request("");
    for (said, conflicts) in [("UNKNOWN", false), ("CONFLICTING", true), ("UNKNOWN", true), ("MERGEABLE", false)] {
        pull.set_mergeable(said);
        assert_eq!(synced_attr(&project, "conflicts"), conflicts, "{said}");
    }
}

#[test]
fn only_a_writers_review_counts_and_an_approval_only_at_the_head() {
    let (_github, pull, project) = with_pull_request(REVIEW);
    pull.review("eve", "CHANGES_REQUESTED", "Add my key");
    pull.review("ada", "PENDING", "A draft");
    assert_eq!(synced_attr(&project, "review"), "none");
    pull.review("ada", "CHANGES_REQUESTED", "Rename it");
    pull.review("ada", "COMMENTED", "Please");
    assert_eq!(synced_attr(&project, "review"), "changes_requested");
    assert_eq!((project.ran(), project.states().len()), (vec!["Rename it".to_owned()], 2));
    pull.review("ada", "APPROVED", "");
    assert_eq!(synced_attr(&project, "review"), "approved");
    pull.push();
    assert_eq!(synced_attr(&project, "review"), "none");

    let cypher =
        "MATCH (r:github.Review {body: 'Rename it'})-[:REVIEW_OF]->(p) RETURN p.number AS n, r.comments AS comments";
    assert_eq!(
        query(&project, cypher),
        json!([{ "n": 2, "comments": [{
            "path": "work", "line": 1, "body": "Here", "author": "ada", "code": "+the first line of work", "thread": "3000200002",
        }] }])
    );
}

#[test]
fn every_review_and_check_is_read_whichever_has_more_pages() {
    let (_github, pull, project) = with_pull_request(REVIEW);
    pull.review("ada", "CHANGES_REQUESTED", "First");
    (0..230).for_each(|number| pull.review("alan", "COMMENTED", &format!("Remark {number}")));
    pull.set_status("lint", "FAILURE");
    assert_eq!(project.settle(""), ["First"]);
    assert_eq!(project.nodes(), 2 + 231);
    assert_eq!(synced_attr(&project, "review"), "changes_requested");

    (0..450).for_each(|number| pull.set_status(&format!("shard-{number}"), "SUCCESS"));
    pull.set_status("test", "FAILURE");
    pull.review("ada", "CHANGES_REQUESTED", "Last");
    assert_eq!(project.settle(""), ["Last"]);
    assert_eq!(project.nodes(), 2 + 232);
    assert_eq!(synced_attr(&project, "failed_checks").as_array().map(Vec::len), Some(2));
}

#[test]
fn only_what_this_store_opened_is_ours() {
    let hook = label_hook("go", "workspace: true, steps: [{ run: 'echo >work' }, pull_request: {}]");
    let (github, issue, project) = with_issue(&(hook + &FIX.replace("checks: failure", "checks: failure, ours: true")));
    add_to_source(&project, "follow_pull_requests: ours");
    project.host_repositories(&github, &["acme/web"]);
    issue.label("ada", "go");
    project.settle("");
    let repo = github.repo("acme/web");
    let copy = repo.open_pull_request_from("hardcopy/issue-1", true, "Dark mode");
    copy.rewrite(text(&repo.issue(2).json()["body"]));
    [2, 3].into_iter().for_each(|number| repo.issue(number).set_status("test", "FAILURE"));
    assert_eq!(project.settle(""), ["2"]);
    assert_eq!(project.runs()[1]["ticket"], "github:acme/web#1");
    assert!(project.json("show web#3")["attrs"]["ours"].is_null());
}

#[test]
fn an_answer_with_a_hole_is_an_error_and_changes_nothing() {
    let (github, pull, project) = with_pull_request("");
    pull.set_status("test", "FAILURE");
    project.settle("");
    github.intercept(|request, proper| match request.url.path() {
        "/graphql" => {
            let errors =
                json!([{ "type": "FORBIDDEN", "path": ["repository", "n2", "commits"], "message": "Not accessible" }]);
            Reply::new(200, json!({ "data": { "repository": { "n2": { "state": "OPEN" } } }, "errors": errors }))
        }
        _ => proper(),
    });
    project.run("sync").exits(1).says("cannot see the checks and reviews of acme/web");
    assert_eq!(project.json("show web#2")["attrs"]["checks"], "failure");
}

#[test]
fn check_takes_ours_in_place_of_by_and_warns_of_strangers_code() {
    let check = |on: &str, keys: &str| {
        let project = local_project();
        project.config(&format!("{WRITING_SOURCE}hooks: [{{ name: go, on: {{ {on} }}, {keys} }}]"));
        add_to_source(&project, "follow_pull_requests: all");
        project.run("check")
    };
    let in_workspace = "workspace: true, run: 'true'";
    assert_eq!(check("type: github.PullRequest, match: { ours: true }", in_workspace).exits(0).stderr, "");
    check("type: github.PullRequest", in_workspace).says("may run their code");
    check("type: github.Review, match: { ours: true }", in_workspace).says("has no `by`");
    check("type: github.PullRequest, each: head_sah, by: write", in_workspace).says("did you mean `head_sha`?");
    check("type: github.Issue", "steps: [merge: {}]").exits(2).says("this trigger sees none");
}
