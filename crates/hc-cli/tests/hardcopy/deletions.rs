//! A listing that is wrongly empty deletes nothing.

use std::ops::Range;

use hc_testkit::{Project, Reply};
use serde_json::{Value, json};

use crate::http_source::api;
use crate::support::*;

const SINCE: &str = "url: 'URL?since={{since}}', since: at";

fn records(ids: Range<u32>) -> Value {
    ids.map(|id| json!({ "id": id, "at": "2026-01-01T00:00:00Z" })).collect()
}

fn from_a_command(keys: &str, count: u32) -> Project {
    let project = project();
    project.config(&format!("sources: [{{ name: items, provider: exec, run: cat items.json, type: Item, {keys} }}]"));
    project.items(records(0..count));
    project.settle("");
    project
}

#[test]
fn a_deletion_is_refused_when_it_is_ten_nodes_or_more_and_over_half() {
    for (stored, listed, is_refused) in [(30, 0, true), (10, 0, true), (9, 0, false), (20, 10, false), (19, 9, true)] {
        let project = from_a_command("", stored);
        project.items(records(0..listed));
        project.run("sync").exits(is_refused.into());
        assert_eq!(project.nodes(), u64::from(if is_refused { stored } else { listed }), "{listed} of {stored}");
    }
}

#[test]
fn the_source_fails_until_someone_allows_the_deletion_though_new_nodes_arrive() {
    let project = from_a_command("", 30);
    project.items(records(100..140));
    for _ in 0..2 {
        project.run("sync").exits(1).says("30 of 30 nodes").says("sync --allow-deletes").says("allow_deletes: true");
    }
    project.run("status --check").exits(1).says("failing");
    assert_eq!(project.json("sync --allow-deletes")["deleted"], 30);
    assert_eq!(project.nodes(), 40);
    project.run("status --check").exits(0);
}

#[test]
fn a_source_may_allow_it_for_good_and_a_file_does_by_default() {
    let project = from_a_command("allow_deletes: true", 30);
    project.items(json!([]));
    assert_eq!(project.json("sync")["deleted"], 30);

    project.config(FILE_SOURCE);
    project.items(records(0..30));
    project.settle("");
    project.items(json!([]));
    assert_eq!(project.json("sync")["deleted"], 30);
}

#[test]
fn nothing_fires_when_a_server_lists_nothing_and_then_everything_again() {
    for settings in ["url: 'URL'", SINCE] {
        let api = api(settings, |sync, _| Reply::new(200, records(0..if matches!(sync, 1 | 2) { 0 } else { 30 })));
        api.sync("", 0);
        api.sync("--full", 1);
        api.sync("", 1);
        api.sync("", 0);
        assert_eq!((api.project.nodes(), api.project.runs().len()), (30, 0), "{settings}");
    }
}

#[test]
fn a_deletion_that_is_costly_to_check_keeps_the_source_failing_between_full_passes() {
    let api = api(SINCE, |sync, _| Reply::new(200, records(0..if sync == 1 { 0 } else { 101 })));
    api.sync("", 0);
    api.sync("--full", 1);
    let (output, requests) = api.sync("", 1);
    output.says("`hardcopy sync --full` looks again");
    assert!(requests[0].query("since").is_some_and(|since| since.starts_with("2025")));
    api.sync("--full", 0);
}

#[test]
fn a_deleted_record_that_returns_with_its_old_time_is_back() {
    let api = api(SINCE, |sync, _| Reply::new(200, records(0..if sync == 1 { 1 } else { 2 })));
    for _ in 0..3 {
        api.sync("--full", 0);
    }
    assert_eq!(api.project.ran(), ["deleted 1", "created 1"]);
}

#[test]
fn jiras_header_for_a_refused_login_is_an_error_whatever_the_status() {
    let reasons = ["OK", "OUT, AUTHENTICATED_FAILED", "AUTHENTICATION_DENIED"];
    let api = api("url: 'URL'", move |sync, _| {
        Reply::new(200, records(0..u32::from(sync == 0))).header("X-Seraph-LoginReason", reasons[sync])
    });
    api.sync("", 0);
    api.sync("", 1).0.says("AUTHENTICATED_FAILED").says("expired");
    api.sync("", 1).0.says("AUTHENTICATION_DENIED");
    assert_eq!(api.project.nodes(), 1);
}

#[test]
fn a_forge_that_says_most_issues_are_gone_is_not_believed_unasked() {
    let (_github, repo, project) = on_github("");
    repo.seed(12, &[]);
    project.settle("");
    (1..=11).for_each(|number| repo.issue(number).delete());
    project.run("sync --full").exits(1).says("acme/web: 11 of 12 nodes");
    assert_eq!(project.json("sync --allow-deletes")["deleted"], 11);
}
