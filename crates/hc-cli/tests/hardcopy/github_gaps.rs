//! What GraphQL cannot tell never holds up the listing.

use hc_testkit::{GitHub, Reply, Request};
use serde_json::json;

use crate::following::{FIX, synced_attr, with_pull_request};
use crate::support::*;

fn is_graphql(request: &Request) -> bool {
    request.url.path() == "/graphql"
}

fn refuse_graphql(github: &GitHub) {
    github.intercept(|request, proper| if is_graphql(request) { Reply::error(403, "Forbidden") } else { proper() });
}

#[test]
fn a_label_starts_and_a_close_cancels_however_graphql_fails() {
    let troubles: [fn(&GitHub); 4] = [
        refuse_graphql,
        |github| github.spend_graphql_allowance(30),
        |github| {
            github.intercept(|request, proper| if is_graphql(request) { Reply::error(502, "No") } else { proper() })
        },
        |github| {
            let limited = Reply::new(200, json!({ "errors": [{ "message": "Slow down" }] })).header("retry-after", 600);
            github.intercept(move |request, proper| if is_graphql(request) { limited.clone() } else { proper() });
        },
    ];
    for trouble in troubles {
        let keys = "run: hold, while: { state: open }, wait_for: { ticket.blocked: false }";
        let (github, pull, project) = with_pull_request(&label_hook("go", keys));
        add_to_source(&project, "dependencies: true");
        pull.set_status("test", "FAILURE");
        project.settle("");

        trouble(&github);
        let repo = github.repo("acme/web");
        pull.retitle("ada", "Listed beside the label");
        let issue = repo.open_as("ada", "New", &["go"]);
        repo.open_as("ada", "Blocked", &["go"]).block_by(&repo.issue(1));
        project.run("sync").exits(1).says("cannot see the checks and reviews of acme/web");
        project.reaches(1, "running");
        assert_eq!(project.json("show web#2")["attrs"]["checks"], "failure");
        assert_has(&project.json("status")["sources"][0]["error"], "cannot see");

        issue.close("ada");
        project.run("sync").exits(1);
        project.reaches(1, "cancelled");
        assert_eq!(project.states(), ["cancelled", "queued"]);
    }
}

#[test]
fn what_happened_meanwhile_fires_once_graphql_is_back() {
    let closed = "  - { name: closed, on: { type: github.PullRequest, match: { state: closed, merged: false }, by: write }, run: 'record unmerged {{attrs.number}}' }\n";
    let (github, merged, project) = with_pull_request(&[FIX, closed].concat());
    let repo = github.repo("acme/web");
    let dropped = repo.open_pull_request("Dropped");
    project.settle("");

    refuse_graphql(&github);
    merged.merge();
    dropped.close("ada");
    repo.open_pull_request("New").set_status("test", "FAILURE");
    project.run("sync --wait").exits(1);
    assert_eq!(project.ran(), NOTHING);

    github.behave();
    assert_eq!(project.settle(""), ["4", "unmerged 3"]);
    assert_eq!(synced_attr(&project, "merged"), true);
}

#[test]
fn a_batch_that_times_out_is_halved_and_stays_small() {
    let (github, pull, project) = with_pull_request("");
    (0..19).for_each(|_| drop(github.repo("acme/web").open_pull_request("More")));
    github.intercept(|request, proper| match String::from_utf8_lossy(&request.body).matches("...Fields").count() {
        11.. => Reply::error(502, "We couldn't respond to your request in time"),
        6.. => {
            Reply::new(200, json!({ "data": null, "errors": [{ "message": "This may be the result of a timeout" }] }))
        }
        _ => proper(),
    });
    pull.set_status("test", "FAILURE");
    assert_eq!(synced_attr(&project, "checks"), "failure");
    project.settle("");
    github.take_served();
    project.settle("");
    assert_eq!(github.take_served().iter().filter(|served| is_graphql(&served.request)).count(), 4);
}

#[test]
fn with_no_token_the_listing_is_mirrored_and_graphql_is_not_asked() {
    let (github, _, project) = with_pull_request("");
    let project = project.env("GITHUB_TOKEN", "");
    github.repo("acme/web").issue(1).retitle("ada", "Light mode");
    github.take_served();
    project
        .run("sync")
        .exits(1)
        .says("cannot see the checks and reviews of acme/web: that needs a token; set GH_TOKEN");
    assert_eq!(project.json("show web#1")["attrs"]["title"], "Light mode");
    assert!(!github.take_served().iter().any(|served| is_graphql(&served.request)));
    project
        .run("check --online")
        .exits(1)
        .says("the limit is 60 requests an hour")
        .says("failed  acme/web: read checks");
}
