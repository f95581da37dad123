//! The config of `init` on a private repository, with each kind of token that GitHub has.

use std::time::Duration;

use hc_testkit::{GitHub, PERMISSIONS, Project, Repo, TokenKind};
use serde_json::Value;

use crate::support::*;

/// Stands in for Claude Code. It adds its prompt to a file, and prints what the real one printed.
const AGENT: &str = r#"case "$*" in *--version*|*auth*) exit 0;; esac
cat >>prompts.txt
cat "$(dirname "$0")/recording.jsonl""#;

const MERGE: &str = "
  - name: merge
    on: { type: github.PullRequest, match: { ours: true, checks: success, review: approved } }
    steps: [{ merge: { method: squash } }]
";

/// A project whose config is what `init` writes, with a hook that merges.
fn initialised(kind: TokenKind, grants: &[&str]) -> (GitHub, Repo, Project) {
    let github = GitHub::start();
    let repo = github.repo("acme/web");
    repo.make_private();
    repo.host_code();
    repo.require_approval();
    repo.add_writer("alan");
    repo.open_as("ada", "Old", &["implement"]).close("ada");

    let mut project = project().env("GITHUB_API_URL", &github.url());
    project.program("claude", AGENT);
    let recording = std::fs::read(in_repository("fixtures/agent-runs/claude-work.jsonl")).expect("a recording");
    project.write(".bin/recording.jsonl", recording);
    project.shell("git init -q && git remote add origin git@github.com:acme/web.git").exits(0);
    project.run("init --agent claude").exits(0);
    let mut keys = "write_interval: 0".to_owned();
    match kind {
        TokenKind::GhLogin => project.program("gh", &format!("echo {}", github.token(kind, grants))),
        TokenKind::App => {
            github.install_app(&["acme"], Duration::from_secs(3600));
            github.set_app_permissions(grants);
            project.shell("openssl genrsa -out app.pem 2048").exits(0);
            keys += "\n    app: { id: 12, private_key: app.pem }";
        }
        _ => project = project.env("GITHUB_TOKEN", &github.token(kind, grants)),
    }
    project.config(&(project.read("hardcopy.yaml").replace("repos:", &format!("{keys}\n    repos:")) + MERGE));
    (github, repo, project)
}

/// What `check --online` does not call ok, each as its status and its ability.
#[track_caller]
fn findings(project: &Project, exit_code: i32) -> Vec<String> {
    let online = project.run("--json check --online").exits(exit_code).json()["online"].take();
    let not_ok = online.as_array().into_iter().flatten().filter(|finding| finding["status"] != "ok");
    not_ok.map(|finding| format!("{}: {}", text(&finding["status"]), text(&finding["ability"]))).collect()
}

fn from_label_to_merge(kind: TokenKind, grants: &[&str], expected_findings: &[&str]) {
    let (github, repo, project) = initialised(kind, grants);
    assert_eq!(findings(&project, 0), expected_findings);
    project.settle("");

    let issue = repo.open_as("eve", "Dark mode", &[]);
    issue.label("ada", "implement");
    project.settle("");
    assert_eq!(project.states(), ["succeeded"]);

    // Meanwhile the base changes a workflow, which these tokens may not do.
    repo.commit("main", ".github/workflows/ci.yml", "on: push");
    let pull = repo.issue(3);
    pull.start_workflow("CI", "pull_request").job("test", Some("FAILURE"));
    project.settle("");
    pull.review("alan", "CHANGES_REQUESTED", "Name it night mode");
    project.settle("");
    assert_eq!(project.states(), ["succeeded"; 3]);
    let prompts = repo.git(&["show", "hardcopy/issue-2:prompts.txt"]);
    assert!(["# Dark mode", "##[error]Job", "night mode"].iter().all(|words| prompts.contains(words)), "{prompts}");

    pull.start_workflow("CI", "pull_request").job("test", Some("SUCCESS"));
    pull.review("alan", "APPROVED", "");
    project.settle("");
    github.pass_minutes(1);
    project.settle("");
    assert_eq!(project.states(), ["succeeded"; 4]);
    assert_eq!(repo.pull_requests()[0]["merged"], true);
    assert_eq!(issue.json()["state"], "closed");
    assert_eq!(project.json("sync")["errors"], Value::Array(Vec::new()));
}

#[test]
fn the_whole_job_runs_with_ghs_login() {
    from_label_to_merge(TokenKind::GhLogin, &["gist", "read:org", "repo"], &["warning: review"]);
}

#[test]
fn the_whole_job_runs_with_a_classic_token() {
    from_label_to_merge(TokenKind::Classic, &["repo"], &["warning: review"]);
}

#[test]
fn the_whole_job_runs_with_a_fine_grained_token() {
    let findings = ["warning: read checks", "unknown: write", "warning: review"];
    from_label_to_merge(TokenKind::FineGrained, &PERMISSIONS, &findings);
}

#[test]
fn the_whole_job_runs_with_an_app() {
    from_label_to_merge(TokenKind::App, &PERMISSIONS, &[]);
}

#[test]
fn the_whole_job_runs_with_the_token_of_actions() {
    let findings = ["unknown: write", "unknown: open pull requests", "warning: start CI"];
    from_label_to_merge(TokenKind::Actions, &PERMISSIONS, &findings);
}

#[test]
fn check_online_fails_a_token_for_each_permission_that_it_lacks_and_changes_nothing() {
    for (kind, lacking, ability) in [
        (TokenKind::FineGrained, "pull_requests=write", "open pull requests"),
        (TokenKind::FineGrained, "contents=write", "push"),
        (TokenKind::FineGrained, "actions=read", "read checks"),
        (TokenKind::Actions, "statuses=read", "read checks"),
        (TokenKind::App, "issues=write", "write"),
    ] {
        let weaken = |permission: &'static str| match permission == lacking {
            true => permission.strip_suffix("=write").map(|resource| format!("{resource}=read")),
            false => Some(permission.to_owned()),
        };
        let grants: Vec<String> = PERMISSIONS.into_iter().filter_map(weaken).collect();
        let (_github, repo, project) = initialised(kind, &grants.iter().map(String::as_str).collect::<Vec<_>>());
        let failed: Vec<String> = findings(&project, 1).into_iter().filter(|it| it.starts_with("failed")).collect();
        assert_eq!(failed, [format!("failed: {ability}")]);
        assert_eq!(repo.count(), 1);
    }
}

/// A project whose hook `go` runs this script in a workspace with these settings, and opens a pull request.
fn pushing(workspace: &str, script: &str) -> (GitHub, Repo, Project) {
    let hook = label_hook("go", &format!("workspace: {workspace}, steps: [{{ run: '{script}' }}, pull_request: {{}}]"));
    let (github, _, project) = with_issue(&hook);
    let repo = github.repo("acme/web");
    repo.host_code();
    let token = github.token(TokenKind::GhLogin, &["repo"]);
    (github, repo, project.env("GITHUB_TOKEN", &token))
}

#[test]
fn a_push_that_holds_a_secret_names_the_file_and_the_way_out() {
    let (_github, repo, project) = pushing("true", "echo ghp_leaked >settings.env");
    repo.issue(1).label("ada", "go");
    project.settle("");
    let reason = project.reaches(1, "failed")["reason"].take();
    ["path: settings.env:1", "unblock-secret/2mY"].into_iter().for_each(|words| assert_has(&reason, words));
}

#[test]
fn a_push_that_is_refused_over_the_bases_workflow_says_what_to_do_if_the_base_conflicts() {
    let (_github, repo, project) = pushing("true", "echo Ours >README.md; hold");
    repo.issue(1).label("ada", "go");
    project.run("sync").exits(0);
    project.reaches(1, "running");
    repo.commit("main", ".github/workflows/ci.yml", "on: push");
    repo.commit("main", "README.md", "Theirs");
    project.write("go", "");
    assert_has(&project.reaches(1, "failed")["reason"], "run `git merge origin/main` in");
}

#[test]
fn a_pull_request_into_another_base_says_that_it_will_not_close_its_issue_and_a_hook_can() {
    let (_github, repo, project) = pushing("{ base: develop }", "echo >work");
    let close = "  - { name: close, on: { type: github.PullRequest, match: { ours: true, merged: true } }, steps: [set: { state: closed }] }\n";
    add_to_source(&project, "follow_pull_requests: ours");
    project.write("hardcopy.yaml", project.read("hardcopy.yaml") + close);
    repo.commit("develop", "next", "");
    repo.issue(1).label("ada", "go");
    project
        .run("check --online")
        .exits(0)
        .says("warning acme/web: close issues: a merge into `develop` closes no issue");
    (0..2).for_each(|_| drop(project.settle("")));
    assert_has(&repo.pull_requests()[0]["body"], "Closes #1 only if it is merged into the default branch.");
    repo.issue(2).merge();
    project.settle("");
    assert_eq!(repo.issue(1).json()["state"], "closed");
}
