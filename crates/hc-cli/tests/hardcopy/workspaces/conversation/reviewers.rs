//! What spares a reviewer: no second pull request for a ticket, and not too many at once.

use super::{EDIT, Forge};
use crate::support::*;

#[test]
fn a_ticket_that_another_pull_request_would_close_waits_for_approval() {
    let forge = Forge::talking();
    let repo = forge.github.repo("acme/web");
    repo.open_pull_request_from("near", true, "Near").rewrite("See #1, and fixes #11");
    let given_up = repo.open_pull_request_from("old", true, "Old");
    given_up.rewrite("Fixes #1");
    given_up.close("ada");
    repo.open_pull_request_from("rival", true, "Rival").rewrite("This closes #1.");
    forge.project.settle("");
    forge.issue.label("alan", "implement");
    assert_eq!(forge.go_on(&[]), ["skipped"]);
    assert_eq!(forge.project.ran(), NOTHING);
    assert!(!Forge::said(&forge.issue, "/pull/4 would close this ticket").is_empty(), "{:?}", comments(&forge.issue));

    forge.agent_will(&[EDIT]);
    forge.project.run("rerun 1").exits(0);
    forge.project.reaches(2, "succeeded");
}

#[test]
fn no_more_pull_requests_are_open_than_the_limit_and_those_go_on() {
    let forge = Forge::talking();
    let (project, repo) = (&forge.project, forge.github.repo("acme/web"));
    project.program("agent", "echo $HC_RUN_ID >>work");
    forge.reconfigure("    status_comment:", "    max_open_pull_requests: 2\n    concurrency: 4\n    status_comment:");
    for issue in [forge.issue.clone(), repo.open("Second"), repo.open("Third"), repo.open("Fourth")] {
        issue.label("alan", "implement");
    }
    let workers = [project.spawn("worker"), project.spawn("worker")];
    project.settle("");
    let count = |state| project.states().iter().filter(|it| *it == state).count();
    assert_eq!((count("succeeded"), count("queued"), repo.pull_requests().len()), (2, 2, 2));
    project.run("status").says("`max_open_pull_requests` is 2");

    project.settle("");
    repo.issue(5).say("alan", "/agent More");
    project.settle("");
    assert_eq!((count("succeeded"), count("queued")), (3, 2));

    repo.issue(6).merge();
    project.settle("");
    assert_eq!((count("succeeded"), count("queued"), repo.pull_requests().len()), (4, 1, 3));
    workers.into_iter().for_each(|worker| drop(worker.terminate()));
}
