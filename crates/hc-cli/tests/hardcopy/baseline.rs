//! What was there before the first pass fires nothing, and what came after always does.

use std::sync::{Arc, OnceLock};

use hc_testkit::{GitHub, Reply, eventually};

use crate::support::*;

#[test]
fn the_first_pass_says_what_it_would_have_fired_and_how_to() {
    let (_github, repo, project) = on_github(IMPLEMENT);
    repo.seed(2, &["implement"]);
    repo.seed(1, &[]);
    project.run("sync --wait").exits(0).says("implement would have fired for 2 nodes").says("run implement --matching");
    assert_eq!(project.settle("--full"), NOTHING);
    assert_eq!(project.states(), NOTHING);

    project.run("run implement --matching --wait").exits(0);
    assert_eq!(project.ran().len(), 2);
}

#[test]
fn initial_fire_fires_for_what_is_there() {
    let (_github, repo, project) = on_github("");
    project.config(&format!("sources: [{{ name: a, provider: github, repos: [acme/web], initial: fire }}]{IMPLEMENT}"));
    repo.seed(2, &["implement"]);
    assert_eq!(project.settle(""), ["acme/web#1", "acme/web#2"]);
    assert_eq!(project.settle("--full"), NOTHING);
}

#[test]
fn a_first_pass_that_fails_halfway_is_finished_by_the_next() {
    let (github, repo, project) = on_github(IMPLEMENT);
    repo.seed(250, &["implement"]);
    github.intercept(
        |request, proper| if request.listing_page() == Some(2) { Reply::error(404, "No") } else { proper() },
    );
    project.run("sync").exits(1);
    assert_eq!(project.nodes(), 100);

    github.behave();
    github.pass_minutes(1);
    repo.open_as("ada", "Opened since", &["implement"]);
    assert_eq!(project.settle(""), ["acme/web#251"]);
    assert_eq!(project.nodes(), 251);
}

#[test]
fn an_issue_that_a_first_pass_meets_twice_is_compared_with_its_first_copy() {
    let (github, repo, project) = on_github(IMPLEMENT);
    repo.seed(1050, &[]);
    let edits_made = Arc::new(OnceLock::new());
    let gate = edits_made.clone();
    github.intercept(move |request, proper| {
        if request.listing_page() == Some(10) {
            gate.wait();
        }
        proper()
    });
    let sync = project.spawn("--json sync --wait");
    eventually("nine pages are stored", || project.nodes() == 900);
    // The deletion makes it read the ninth page again.
    repo.issue(3).delete();
    repo.issue(850).label("ada", "implement");
    edits_made.get_or_init(|| ());
    assert_eq!(sync.wait().exits(0).json()["created"], 1050);
    assert_eq!(project.ran(), ["acme/web#850"]);
    assert_eq!(project.nodes(), 1050);
}

#[test]
fn a_repository_or_a_hook_that_is_added_fires_nothing_old() {
    let (github, repo, project) = on_github("");
    repo.seed(3, &["implement"]);
    github.repo("acme/api").seed(3, &["implement"]);
    project.settle("");
    project.config(&format!("sources: [{{ name: issues, provider: github, repos: [acme/web, acme/api] }}]{IMPLEMENT}"));
    assert_eq!(project.settle(""), NOTHING);
    assert_eq!(project.settle("--full"), NOTHING);
    assert_eq!(project.nodes(), 6);
}

#[test]
fn a_repository_that_is_new_in_an_org_fires_for_its_new_issues_only() {
    let github = GitHub::start();
    let old = github.repo("elsewhere/tool");
    let project = project().on(&github);
    old.seed(2, &["implement"]);
    github.repo("acme/web");
    project.config(&format!("sources: [{{ name: all, provider: github, orgs: [acme] }}]{IMPLEMENT}"));
    project.settle("");

    github.pass_minutes(1);
    github.repo("acme/fresh").open_as("ada", "First", &["implement"]);
    old.rename("acme/tool");
    github.pass_minutes(1);
    assert_eq!(project.settle(""), ["acme/fresh#1"]);
    assert_eq!(project.nodes(), 3);
}
