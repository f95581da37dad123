//! The one comment that shows how a hook's runs on a ticket are doing.

use hc_testkit::{GitHub, Issue, Project, Reply, eventually};

use crate::support::*;

fn running(command: &str) -> (GitHub, Issue, Project) {
    let (github, issue, project) = with_issue(&label_hook("go", &format!("status_comment: true, run: {command:?}")));
    issue.label("ada", "go");
    project.run("sync").exits(0);
    (github, issue, project)
}

#[track_caller]
fn shows(issue: &Issue, words: &str) {
    eventually(&format!("the comment has {words:?}"), || comments(issue).concat().contains(words));
    assert_eq!(comments(issue).len(), 1);
}

#[test]
fn it_shows_progress_and_then_the_result_with_few_edits() {
    let (github, issue, project) = running(
        "for n in $(seq 100); do hardcopy report --progress \"file $n\"; done; hold
         hardcopy report --summary 'Ask @ada' --cost-usd 1.5",
    );
    shows(&issue, "**go** is running: file 100");
    project.write("go", "");
    shows(&issue, "**go** succeeded");
    shows(&issue, "s · $1.50</sub>\n\nAsk @\u{200b}ada");
    assert!(github.take_served().iter().filter(|served| served.request.method == "PATCH").count() < 30);

    project.run("rerun 1 --wait").exits(0);
    shows(&issue, "succeeded\n\n<sub>run 2");
}

#[test]
fn it_is_final_after_a_cancel_with_no_worker() {
    let (_github, issue, project) = running("hold");
    shows(&issue, "is running");
    eventually("no worker lives", || project.kill_workers() == 0);
    project.run("cancel 1").exits(0);
    shows(&issue, "was cancelled: stopped by");
}

#[test]
fn it_is_final_after_a_run_is_lost() {
    let (_github, issue, project) = running("hold");
    let pid = project.reaches(1, "running")["pid"].clone();
    shows(&issue, "is running");
    eventually("no worker lives", || project.kill_workers() == 0);
    project.shell(&format!("kill -9 -{pid}")).exits(0);
    project.settle("");
    shows(&issue, "was lost");
}

#[test]
fn an_outage_fails_no_run_and_is_made_up_for() {
    let (github, issue, project) = running("hold");
    shows(&issue, "is running");
    github.intercept(|request, proper| if request.is_read() { proper() } else { Reply::error(503, "Down") });
    project.write("go", "");
    project.reaches(1, "succeeded");
    eventually("no worker lives", || project.kill_workers() == 0);
    github.behave();
    project.run("sync").exits(0);
    shows(&issue, "succeeded");
}

#[test]
fn a_refusal_fails_no_run_and_is_told() {
    let (github, issue, project) = with_issue(&label_hook("go", "status_comment: true, run: 'true'"));
    github.intercept(|request, proper| if request.is_read() { proper() } else { Reply::error(403, "Locked") });
    issue.label("ada", "go");
    project.run("sync --wait").exits(0).says("the status comment of run 1 cannot be written");
    assert_eq!(project.states(), ["succeeded"]);
}

#[test]
fn one_that_someone_deleted_is_made_anew() {
    let (github, issue, project) = running("hold");
    shows(&issue, "is running");
    github.repo("acme/web").delete_comment(1);
    project.write("go", "");
    shows(&issue, "succeeded");
}

#[test]
fn a_strangers_skipped_run_writes_nothing() {
    let keys = "status_comment: true, run: 'true', on_failure: [{ comment: Sorry }], on_cancel: [{ comment: Bye }]";
    let (github, issue, project) = with_issue(&label_hook("go", keys));
    issue.label("eve", "go");
    project.settle("");
    assert_eq!(project.states(), ["skipped"]);
    assert!(github.take_served().iter().all(|served| served.request.is_read()));
}
