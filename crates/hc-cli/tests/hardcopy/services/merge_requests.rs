//! GitLab's pipelines and approvals.

use hc_testkit::{Board, Job, MergeRequest, Project, Service};
use serde_json::Value;

use super::whole_job::initialised;
use crate::support::*;

/// No check is handed back, and nothing is merged, until its hook is resumed.
fn opened() -> (Project, MergeRequest) {
    let (gitlab, project) = initialised(&Board::start(Service::GitLab));
    gitlab.open("ada", "Dark mode", &["implement"]);
    project.settle("");
    project.run("pause").exits(0);
    (project, gitlab.merge_requests().remove(0))
}

#[track_caller]
fn attr(project: &Project, name: &str) -> Value {
    project.settle("");
    project.json("show web!1")["attrs"][name].take()
}

fn push(project: &Project) {
    let script = "git clone -q -b hardcopy/issue-1 remotes/acme/web.git person; cd person
        git -c user.name=Ada -c user.email=ada@example.com commit -qm More --allow-empty; git push -q; cd ..; rm -rf person";
    project.shell(script).exits(0);
}

#[test]
fn checks_are_those_of_the_heads_own_pipeline_and_its_children() {
    let (project, request) = opened();
    let cases: [(bool, &[Job], &str); 6] = [
        (false, &[Job::Plain("test", "running")], "pending"),
        (false, &[Job::Plain("test", "success"), Job::AllowedToFail("lint")], "success"),
        (false, &[Job::Plain("test", "success"), Job::InChild("slow", "running")], "pending"),
        (false, &[Job::Plain("test", "canceled")], "cancelled"),
        (true, &[Job::Plain("test", "success")], "success"),
        (true, &[Job::Plain("test", "failed")], "failure"),
    ];
    for (is_for_merged_results, jobs, checks) in cases {
        request.run_pipeline(is_for_merged_results, jobs);
        assert_eq!(attr(&project, "checks"), checks);
    }
    let failed = attr(&project, "failed_checks");
    assert!(
        text(&failed[0]["log"]).starts_with("Running\nJob ") && !text(&failed[0]["log"]).contains("section"),
        "{failed}"
    );

    // The old pipeline is still shown as the head's.
    push(&project);
    assert_eq!(attr(&project, "checks"), "none");
}

#[test]
fn an_approval_counts_only_from_a_developer_and_for_the_head_that_it_saw() {
    let (project, request) = opened();
    request.approve("eve");
    assert_eq!(attr(&project, "review"), "none");
    request.request_changes("alan");
    assert_eq!(attr(&project, "review"), "changes_requested");
    request.approve("alan");
    assert_eq!(attr(&project, "review"), "approved");
    push(&project);
    assert_eq!(attr(&project, "review"), "none");
}

#[test]
fn a_merge_waits_for_gitlab_and_is_never_of_a_later_commit() {
    let (project, request) = opened();
    let approve = || {
        request.run_pipeline(false, &[Job::Plain("test", "success")]);
        request.approve("alan");
        project.settle("");
    };
    approve();
    push(&project);
    project.run("resume").exits(0);
    assert_has(&project.reaches(2, "failed")["reason"], "a commit that came after the trigger");

    request.recheck(3);
    approve();
    project.reaches(3, "succeeded");
    assert_eq!(request.json()["state"], "merged");
}

#[test]
fn a_pipeline_with_nothing_to_mend_is_retried_once() {
    let (project, request) = opened();
    project.run("resume").exits(0);
    project.write("turn", "hardcopy report --no-change Flaky.");
    request.run_pipeline(false, &[Job::Plain("test", "failed")]);
    project.settle("");
    project.run("rerun 2").exits(0);
    project.reaches(3, "unchanged");
    assert_eq!(request.retries(), 1);
}
