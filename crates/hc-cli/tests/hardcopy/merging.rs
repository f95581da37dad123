//! The step `merge`, against GitHub's imitation. Its token is an administrator's.

use hc_testkit::{GitHub, Issue, Project, Reply};

use crate::following::{synced_attr, with_pull_request};
use crate::support::*;

const MERGE: &str = "  - name: merge
    on: { type: github.PullRequest, match: { review: approved }, by: write }
    while: { state: open }
    steps: [{ run: hold }, { merge: { method: squash } }, { run: 'record merged; hold end' }]
  - { name: unmerged, on: { type: github.PullRequest, match: { state: closed, merged: false } }, run: record unmerged }
";

fn approved() -> (GitHub, Issue, Project) {
    let (github, pull, project) = with_pull_request(MERGE);
    pull.review("ada", "APPROVED", "");
    project.run("sync").exits(0);
    project.reaches(1, "running");
    (github, pull, project)
}

#[test]
fn a_merge_is_made_once_and_does_not_cancel_its_own_run() {
    let (github, _, project) = approved();
    github.intercept(|request, proper| match (request.method.as_str(), proper()) {
        ("PUT", _) => Reply::error(502, "Bad Gateway"),
        (_, reply) => reply,
    });
    project.write("go", "");
    hc_testkit::eventually("it has merged", || !project.ran().is_empty());
    project.run("sync").exits(0);
    project.write("end", "");
    assert_eq!(synced_attr(&project, "merged"), true);
    assert_eq!(project.states(), ["succeeded"]);
    assert_eq!(github.take_served().iter().filter(|served| served.request.method == "PUT").count(), 1);
}

#[test]
fn a_merge_that_is_refused_says_why() {
    type Trouble = fn(&Issue);
    let troubles: [(Trouble, &str); 4] = [
        (|pull| pull.set_merge_state(Some("BLOCKED")), "the rules of its base are not met"),
        (|pull| pull.set_merge_state(Some("BEHIND")), "require it to be up to date"),
        (Issue::push, "a commit that came after the trigger"),
        (|pull| pull.set_mergeable("CONFLICTING"), "not mergeable"),
    ];
    for (trouble, words) in troubles {
        let (_github, pull, project) = approved();
        trouble(&pull);
        project.write("go", "");
        assert_has(&project.reaches(1, "failed")["reason"], words);
        assert_eq!(pull.json()["state"], "open");
    }
}

#[test]
fn a_merge_waits_while_github_is_finding_out_whether_the_rules_allow_it() {
    let (_github, pull, project) = approved();
    pull.set_merge_state(Some("UNKNOWN"));
    project.write("end", "");
    project.write("go", "");
    hc_testkit::eventually("it waits", || project.runs()[0].to_string().contains("still finding out"));
    assert_eq!(pull.json()["state"], "open");
    pull.set_merge_state(None);
    project.reaches(1, "succeeded");
    assert_eq!(pull.json()["state"], "closed");
}

#[test]
fn a_merge_queue_is_joined_once_and_never_passed() {
    let (github, pull, project) = approved();
    github.repo("acme/web").require_merge_queue();
    let is_mutation = |request: &hc_testkit::Request| String::from_utf8_lossy(&request.body).contains("mutation");
    github.intercept(move |request, proper| {
        let reply = proper();
        if is_mutation(request) { Reply::error(502, "Bad Gateway") } else { reply }
    });
    project.write("end", "");
    project.write("go", "");
    project.reaches(1, "succeeded");
    project.run("logs 1").says("pull/2 to the merge queue");
    assert!(pull.is_in_merge_queue() && pull.json()["state"] == "open");
    assert_eq!(github.take_served().iter().filter(|served| is_mutation(&served.request)).count(), 1);
}

#[test]
fn a_commit_that_is_pushed_at_the_last_moment_does_not_join_the_merge_queue() {
    let (github, pull, project) = approved();
    github.repo("acme/web").require_merge_queue();
    let pusher = pull.clone();
    github.intercept(move |request, proper| {
        if String::from_utf8_lossy(&request.body).contains("mutation") {
            pusher.push();
        }
        proper()
    });
    project.write("go", "");
    assert_has(&project.reaches(1, "failed")["reason"], "head sha does not match");
    assert!(!pull.is_in_merge_queue());
}
