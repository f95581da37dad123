//! The main job, and what a `github` source covers.

use hc_testkit::{GitHub, Project, Repo, TOKEN, eventually, wait_for};
use serde_json::json;

use crate::support::*;

const AGENTS: &str = r#"
hooks:
  - name: plan-on-issue
    on: { type: github.Issue, source: issues, created: true, match: { labels: { contains: plan } } }
    run: |
      claude -p "Plan #{{attrs.number}}: {{attrs.title}}"
  - name: implement-on-label
    on: { type: github.Issue, updated: true, transition: { labels: { added: implement } } }
    run: claude -p 'Implement <<attrs.title>>' {{prior.labels}}
"#;
const HOSTILE: &str = "Fix `touch owned` $(touch owned) '; touch owned; ' \"\n{{id}}";

/// Waits for the stand-in `claude` of this run, and returns its arguments.
pub(crate) fn claude(project: &Project, run: usize) -> Vec<String> {
    let arguments =
        wait_for("claude has run", || Some(project.read(&format!("claude-{run}"))).filter(|a| !a.is_empty()));
    arguments.split_terminator('\0').map(str::to_owned).collect()
}

fn plan_and_then_implement(repo: &Repo, project: &Project, poll: impl Fn()) {
    let issue = repo.open_as("ada", HOSTILE, &["plan"]);
    poll();
    assert_eq!(claude(project, 1), ["-p", &format!("Plan #2: {HOSTILE}")]);
    issue.label("ada", "implement");
    poll();
    assert_eq!(claude(project, 2), ["-p", &format!("Implement {HOSTILE}"), r#"["plan"]"#]);

    issue.retitle("ada", "Renamed");
    poll();
    eventually("the new title is stored", || project.json("show web#2")["attrs"]["title"] == "Renamed");
    eventually("both runs have succeeded", || project.states() == ["succeeded"; 2]);
    assert!(!project.path("owned").exists());
}

#[test]
fn an_issue_is_planned_and_then_implemented_under_sync() {
    let (_github, repo, project) = on_github(AGENTS);
    repo.seed(1, &["plan"]);
    project.run("sync").exits(0);
    plan_and_then_implement(&repo, &project, || drop(project.run("sync").exits(0)));
}

#[test]
fn an_issue_is_planned_and_then_implemented_under_watch() {
    let (_github, repo, project) = on_github(AGENTS);
    repo.seed(1, &["plan"]);
    let mut watch = project.spawn("sync --watch");
    eventually("the baseline is taken", || watch.output().stdout.contains("baseline"));
    plan_and_then_implement(&repo, &project, || ());
    watch.interrupt().exits(0);
}

#[test]
fn entered_catches_an_issue_that_was_opened_and_labelled_between_two_polls() {
    let (_github, repo, project) = on_github(IMPLEMENT);
    project.settle("");
    repo.open("Quick").label("ada", "implement");
    assert_eq!(project.settle(""), ["acme/web#1"]);
}

#[test]
fn closed_issues_and_pull_requests_are_mirrored() {
    let (_github, repo, project) = on_github("");
    repo.open_as("bob", "Old", &["zeta", "alpha"]).close("ada");
    repo.open_pull_request("Patch");
    assert_eq!(project.json("sync")["created"], 2);

    let issue = project.json("show https://github.com/acme/web/issues/1");
    assert_eq!((&issue["id"], &issue["type"]), (&json!("github:acme/web#1"), &json!("github.Issue")));
    let attrs = ["labels", "state", "state_reason", "author", "body", "draft"].map(|attr| issue["attrs"][attr].clone());
    assert_eq!(json!(attrs), json!([["alpha", "zeta"], "closed", "completed", "bob", "", null]));
    let pull = project.json("show github:acme/web#2");
    assert_eq!((&pull["type"], &pull["attrs"]["draft"]), (&json!("github.PullRequest"), &json!(false)));
}

#[test]
fn a_comment_is_stored_and_is_no_change() {
    let (_github, repo, project) = on_github("");
    let issue = repo.open("Talk");
    project.settle("");
    issue.comment();
    assert_eq!(project.json("sync")["updated"], 0);
    assert_eq!(project.json("show web#1")["attrs"]["comments"], 1);
}

#[test]
fn a_poll_with_nothing_new_is_answered_by_304_alone() {
    let (github, repo, project) = on_github(IMPLEMENT);
    repo.seed(250, &[]);
    project.settle("");
    for edit in [|_: &Repo| (), |repo: &Repo| repo.issue(7).label("ada", "bug")] {
        edit(&repo);
        project.settle("");
        for minutes in [0, 1, 60] {
            github.pass_minutes(minutes);
            github.take_served();
            project.settle("");
            assert_eq!(github.take_served().iter().map(|served| served.status).collect::<Vec<_>>(), [304]);
        }
    }
}

#[test]
fn the_token_is_found_as_gh_finds_it_and_is_never_kept() {
    let github = GitHub::start();
    github.repo("acme/web").open("Public");
    let project = project().env("GITHUB_API_URL", &github.url());
    project.config(GITHUB_SOURCE);
    let sent = |variables: &str| {
        let output = project.shell(&format!("{variables} \"$HARDCOPY\" -vv sync")).exits(0);
        assert!(!output.stderr.contains(TOKEN));
        github.take_served()[0].request.header("authorization").map(|header| header.ends_with(TOKEN))
    };
    assert_eq!(sent(""), None);
    assert_eq!(sent(&format!("GH_TOKEN={TOKEN} GITHUB_TOKEN=other")), Some(true));
    project.program("gh", &format!("echo {TOKEN}"));
    assert_eq!(sent(""), Some(true));
    project.shell(&format!("grep -r {TOKEN} .hardcopy")).exits(1);
}

#[test]
fn orgs_cover_the_repositories_of_organisations_and_of_people() {
    let github = GitHub::start();
    ["ada", "alan"].iter().for_each(|login| github.make_person(login));
    for name in ["acme/web", "acme/api", "ada/notes", "alan/notes", "other/web"] {
        github.repo(name).open("One");
    }
    let project = project().on(&github);
    project.config("sources: [{ name: all, provider: github, orgs: [acme, ada, alan] }]");
    assert_eq!(project.json("sync")["created"], 4);
    // The token is Ada's, and only this listing has her private repositories.
    assert!(github.take_served().iter().any(|served| served.request.url.path() == "/user/repos"));
}

#[test]
fn a_short_name_that_fits_two_nodes_is_refused() {
    let github = GitHub::start();
    let project = project().on(&github);
    ["acme/web", "other/web"].iter().for_each(|name| drop(github.repo(name).open("One")));
    project.config("sources: [{ name: all, provider: github, repos: [acme/web, other/web] }]");
    project.settle("");
    project.run("show web#1").exits(2).says("github:acme/web#1").says("github:other/web#1");
    assert_eq!(project.json("show other/web#1")["id"], "github:other/web#1");
}

#[test]
fn two_sources_share_one_repository() {
    let github = GitHub::start();
    let issue = github.repo("acme/web").open("Shared");
    let project = project().on(&github);
    let sources =
        "sources:\n- { name: a, provider: github, repos: [acme/web] }\n- { name: b, provider: github, orgs: [acme]";
    let hooks = [("of-a", "source: a,"), ("of-b", "source: b,"), ("of-any", "")].map(|(name, source)| {
        format!("- {{ name: {name}, on: {{ {source} type: github.Issue, updated: true }}, run: 'record $HC_HOOK $HC_SOURCE' }}\n")
    });
    project.config(&format!("{sources} }}\nhooks:\n{}", hooks.concat()));
    project.settle("");
    issue.retitle("ada", "Edited");
    github.take_served();
    assert_eq!(project.settle(""), ["of-a a", "of-any a", "of-b b"]);
    assert_eq!(github.take_served().iter().filter(|served| served.request.listing_page().is_some()).count(), 1);

    issue.retitle("ada", "Edited again");
    assert_eq!(project.settle("--source b"), ["of-a a", "of-any a", "of-b b"]);
    assert_eq!(project.settle(""), NOTHING);

    for (setting, value) in [("ignore", "[title]"), ("initial", "fire")] {
        project.config(&format!("{sources}, {setting}: {value} }}"));
        project.run("sync").exits(2).says(&format!("differ in `{setting}`"));
    }
}

#[test]
fn many_repositories_are_read_at_most_eight_at_a_time() {
    let github = GitHub::start();
    (0..30).for_each(|n| github.repo(&format!("acme/r{n}")).seed(1, &[]));
    github.set_latency(std::time::Duration::from_millis(20));
    let project = project().on(&github);
    project.config("sources: [{ name: all, provider: github, orgs: [acme] }]");
    assert_eq!(project.json("sync")["created"], 30);
    assert!((2..=8).contains(&github.most_in_flight()), "{} at once", github.most_in_flight());
}
