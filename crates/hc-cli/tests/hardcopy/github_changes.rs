//! Each change fires once, however GitHub's listings show it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use hc_testkit::eventually;

use crate::support::*;

const EVERY_CHANGE: &str = "
hooks:
  - name: log
    on: { type: github.Issue, created: true, updated: true, deleted: true }
    run: record $HC_CHANGE_TYPE {{id}} {{attrs.title}}
    if_running: queue
";

#[test]
fn an_update_that_is_listed_five_minutes_late_fires_once() {
    let (github, repo, project) = on_github(IMPLEMENT);
    repo.seed(2, &[]);
    project.settle("");
    repo.issue(1).label("ada", "implement");
    repo.issue(1).list_behind(1);
    github.pass_minutes(5);
    repo.issue(2).label("ada", "implement");
    assert_eq!(project.settle(""), ["acme/web#2"]);
    repo.issue(1).catch_up();
    assert_eq!(project.settle(""), ["acme/web#1"]);
    assert_eq!(project.settle(""), NOTHING);
}

#[test]
fn two_edits_in_one_second_are_both_seen_and_never_undone() {
    let (github, repo, project) = on_github(EVERY_CHANGE);
    repo.seed(1, &[]);
    project.settle("");
    github.stop_clock();
    for title in ["one", "two"] {
        repo.issue(1).retitle("ada", title);
        assert_eq!(project.settle(""), [format!("updated github:acme/web#1 {title}")]);
    }
    repo.issue(1).list_behind(1);
    assert_eq!(project.settle(""), NOTHING);
}

#[test]
fn edits_and_deletions_during_paging_lose_and_double_nothing() {
    let (github, repo, project) = on_github(IMPLEMENT);
    repo.seed(320, &[]);
    project.settle("");
    (2..=320).for_each(|number| repo.issue(number).comment());
    // The first of page 2, which the deletions shift onto page 1 after that was read.
    repo.issue(102).label("ada", "implement");
    let meddler = repo.clone();
    let is_done = AtomicBool::new(false);
    github.intercept(move |request, proper| {
        if request.listing_page() == Some(2) && !is_done.swap(true, SeqCst) {
            (10..15).for_each(|number| meddler.issue(number).delete());
            [1, 50, 300].iter().for_each(|number| meddler.issue(*number).label("ada", "implement"));
        }
        proper()
    });
    let mut ran = [project.settle(""), project.settle("")].concat();
    ran.sort();
    assert_eq!(ran, ["acme/web#1", "acme/web#102", "acme/web#300", "acme/web#50"]);
    assert_eq!(project.settle("--full"), NOTHING);
}

#[test]
fn a_deletion_during_the_first_pass_hides_no_issue() {
    let (github, repo, project) = on_github(EVERY_CHANGE);
    repo.seed(250, &[]);
    let meddler = repo.clone();
    let is_done = AtomicBool::new(false);
    github.intercept(move |request, proper| {
        if request.listing_page() == Some(2) && !is_done.swap(true, SeqCst) {
            meddler.issue(5).delete();
        }
        proper()
    });
    assert_eq!([project.settle(""), project.settle("")].concat(), NOTHING);
    assert_eq!(project.json("show web#101")["attrs"]["title"], "Issue 101");
}

#[test]
fn pages_past_the_tenth_are_reached_by_their_links() {
    let (_github, repo, project) = on_github("");
    repo.seed(1250, &[]);
    assert_eq!(project.json("sync")["created"], 1250);
}

#[test]
fn a_change_on_page_two_fires_while_page_one_is_unchanged() {
    let (_github, repo, project) = on_github(IMPLEMENT);
    repo.seed(150, &[]);
    project.settle("");
    (1..=150).for_each(|number| repo.issue(number).comment());
    project.settle("");
    repo.issue(140).label("ada", "implement");
    assert_eq!(project.settle(""), ["acme/web#140"]);
}

#[test]
fn a_change_that_begins_a_new_page_fires_while_page_one_is_unchanged() {
    let (_github, repo, project) = on_github(IMPLEMENT);
    repo.seed(101, &[]);
    project.settle("");
    (1..=100).for_each(|number| repo.issue(number).comment());
    project.settle("");
    repo.issue(101).label("ada", "implement");
    assert_eq!(project.settle(""), ["acme/web#101"]);
}

#[test]
fn an_older_copy_in_a_listing_is_no_step_back() {
    let (_github, repo, project) = on_github(IMPLEMENT);
    let issue = repo.open("Flaky");
    project.settle("");
    issue.label("ada", "implement");
    assert_eq!(project.settle(""), ["acme/web#1"]);
    issue.list_behind(1);
    for flags in ["", "--full"] {
        assert_eq!(project.settle(flags), NOTHING);
        assert_eq!(project.json("show web#1")["attrs"]["labels"][0], "implement");
    }
    issue.catch_up();
    assert_eq!(project.settle(""), NOTHING);
}

#[test]
fn of_two_overlapping_syncs_the_slower_takes_no_step_back() {
    let (github, repo, project) = on_github(EVERY_CHANGE);
    repo.seed(1, &[]);
    project.settle("");
    repo.issue(1).retitle("ada", "older");
    let gate = Arc::new(Barrier::new(2));
    let is_holding = Arc::new(AtomicBool::new(false));
    let shared = (gate.clone(), is_holding.clone());
    github.intercept(move |_, proper| {
        let reply = proper();
        if !shared.1.swap(true, SeqCst) {
            shared.0.wait();
        }
        reply
    });
    let slow = project.spawn("sync --wait");
    eventually("the older copy is on its way", || is_holding.load(SeqCst));
    repo.issue(1).retitle("ada", "newer");
    let fast = project.spawn("sync --wait");
    eventually("the second sync has begun", || project.workers().contains(&fast.pid()));
    gate.wait();
    for sync in [slow, fast] {
        sync.wait().exits(0);
    }
    assert_eq!(project.ran(), ["updated github:acme/web#1 older", "updated github:acme/web#1 newer"]);
    assert_eq!(project.settle(""), NOTHING);
}

#[test]
fn a_renamed_repository_keeps_its_nodes() {
    let (_github, repo, project) = on_github(EVERY_CHANGE);
    repo.seed(2, &[]);
    project.settle("");
    repo.rename("acme/site");
    project.run("sync --wait").exits(0).says("is called acme/site on GitHub; update the config");
    assert_eq!(project.json("show site#2")["attrs"]["repository"], "acme/site");

    repo.issue(1).retitle("ada", "later");
    assert_eq!(project.settle(""), ["updated github:acme/site#1 later"]);
    project.config(&format!("{}{EVERY_CHANGE}", GITHUB_SOURCE.replace("web", "site")));
    repo.issue(2).retitle("ada", "meanwhile");
    assert_eq!(project.settle("--full"), ["updated github:acme/site#2 meanwhile"]);
    assert_eq!((project.nodes(), project.ran().len()), (2, 2));
}

#[test]
fn another_letter_case_is_the_same_repository() {
    let (_github, repo, project) = on_github(EVERY_CHANGE);
    repo.seed(2, &[]);
    project.settle("");
    project.config(&format!("{}{EVERY_CHANGE}", GITHUB_SOURCE.replace("acme/web", "ACME/Web")));
    repo.issue(1).retitle("ada", "later");
    project.run("sync --wait").exits(0).says("update the config");
    assert_eq!((project.nodes(), project.ran()), (2, vec!["updated github:acme/web#1 later".to_owned()]));
}

#[test]
fn a_full_pass_sees_what_leaves_no_trace() {
    let (github, repo, project) = on_github(EVERY_CHANGE);
    repo.seed(1, &["doomed"]);
    repo.seed(3, &[]);
    project.settle("");
    repo.delete_label("doomed");
    repo.issue(2).delete();
    repo.issue(3).transfer(&github.repo("acme/api"));
    assert_eq!(project.settle(""), NOTHING);
    let seen =
        ["deleted github:acme/web#2 Issue 2", "deleted github:acme/web#3 Issue 3", "updated github:acme/web#1 Issue 1"];
    assert_eq!(project.settle("--full"), seen);
    assert_eq!(project.settle("--full"), NOTHING);
    assert_eq!(project.nodes(), 2);
}

#[test]
fn a_full_pass_comes_by_itself() {
    let (_github, repo, project) = on_github("");
    project.config(&format!("{}{EVERY_CHANGE}", GITHUB_SOURCE.replace("interval", "full_interval")));
    repo.seed(2, &[]);
    project.settle("");
    repo.issue(2).delete();
    eventually("a plain sync sees the deletion", || project.settle("") == ["deleted github:acme/web#2 Issue 2"]);
}

#[test]
fn an_issue_that_a_listing_merely_lacks_is_not_deleted() {
    let (_github, repo, project) = on_github(EVERY_CHANGE);
    repo.seed(2, &[]);
    project.settle("");
    repo.issue(2).list_behind(1);
    assert_eq!(project.settle("--full"), NOTHING);
    assert_eq!(project.nodes(), 2);
}

#[test]
fn the_local_clock_may_be_an_hour_off() {
    for minutes in [-60, 60] {
        let (github, repo, project) = on_github(IMPLEMENT);
        github.pass_minutes(minutes);
        repo.open_as("ada", "Before", &["implement"]);
        github.pass_minutes(1);
        assert_eq!(project.settle(""), NOTHING);
        repo.open_as("ada", "After", &["implement"]);
        assert_eq!(project.settle(""), ["acme/web#2"]);
    }
}

#[test]
fn the_runs_of_one_poll_are_queued_in_the_order_of_their_changes() {
    let (_github, repo, project) = on_github(&format!("{IMPLEMENT}    concurrency: 1"));
    repo.seed(3, &[]);
    project.settle("");
    [2, 3, 1].iter().for_each(|number| repo.issue(*number).label("ada", "implement"));
    project.settle("");
    assert_eq!(project.ran(), ["acme/web#2", "acme/web#3", "acme/web#1"]);
}
