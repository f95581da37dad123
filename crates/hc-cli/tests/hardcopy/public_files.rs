//! Files that others published: GitHub's recorded responses, and the config that was asked for.
//! They are kept outside the repository, in the folder that `HC_TEST_DATA` names.

use std::path::PathBuf;

use hc_testkit::{GitHub, Project, Reply, Server};
use serde_json::{Value, json};

use crate::github_source::claude;
use crate::support::*;

pub(crate) fn public_file(name: &str) -> String {
    let folder = PathBuf::from(hc_testkit::needed("HC_TEST_DATA"));
    std::fs::read_to_string(folder.join(name)).unwrap_or_else(|error| panic!("cannot read {name}: {error}"))
}

fn recorded(name: &str) -> Value {
    serde_json::from_str(&public_file(&format!("recorded/{name}.json"))).expect("recorded JSON")
}

/// Syncs a repository whose listing has these pages, each with its headers.
fn sync_from(repository: Value, pages: Vec<Value>) -> Project {
    let name = text(&repository["full_name"]).to_owned();
    let server = Server::start(move |request| {
        let Some(page) = request.listing_page() else { return Reply::new(200, &repository) };
        let origin = request.url.origin().ascii_serialization();
        let headers = pages[page - 1]["headers"].as_object().into_iter().flatten();
        headers.fold(Reply::new(200, &pages[page - 1]["body"]), |reply, (name, value)| {
            reply.header(name, text(value).replace("https://api.github.com", &origin))
        })
    });
    let project = project();
    project.config(&format!(
        "sources: [{{ name: real, provider: github, repos: [{name}], api_url: '{}' }}]",
        server.url()
    ));
    project.settle("");
    project
}

#[test]
#[ignore = "reads HC_TEST_DATA"]
fn recorded_pages_are_followed_to_their_end() {
    let name = "octokit-fixture-org/tmp-scenario-paginate-issues-20220719043836917-izyoe";
    let repository = json!({ "id": 515_435_940, "full_name": name, "created_at": "2022-07-19T04:38:37Z" });
    let project = sync_from(repository, recorded("issue-pages").as_array().unwrap().clone());
    assert_eq!(project.nodes(), 13);
    for number in 1..=13 {
        let attrs = &project.json(&format!("show github:{name}#{number}"))["attrs"];
        let expected = json!([format!("Test issue {number}"), "", "octokit-fixture-user-a", "open"]);
        assert_eq!(json!([attrs["title"], attrs["body"], attrs["author"], attrs["state"]]), expected);
    }
}

#[test]
#[ignore = "reads HC_TEST_DATA"]
fn recorded_issues_have_the_right_attrs() {
    let node = |name: &str| {
        let delivery = recorded(&format!("webhooks/issues.{name}"));
        let project = sync_from(delivery["repository"].clone(), vec![json!({ "body": [delivery["issue"]] })]);
        project.json(&format!("show {}", text(&delivery["issue"]["html_url"])))
    };
    insta::assert_snapshot!(format!("{:#}", node("labeled")["attrs"]));
    assert_eq!(node("opened.with-empty-body")["attrs"]["body"], "");
    let locked = &node("locked")["attrs"];
    assert_eq!(json!([locked["locked"], locked["milestone"]]), json!([true, null]));
    assert_eq!(node("milestoned")["type"], "github.PullRequest");
}

#[test]
#[ignore = "reads HC_TEST_DATA"]
fn the_config_that_was_asked_for_works_unchanged() {
    let requirement = public_file("requirements/sync-hooks.md");
    let hooks = requirement.split("```yaml\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let github = GitHub::start();
    let repo = github.repo("AprovanLabs/projects");
    let project = project().on(&github);
    project
        .config(&format!("sources: [{{ name: projects, provider: github, repos: [AprovanLabs/projects] }}]\n{hooks}"));
    project.write("docs/prompts/plan.md", "Plan it");
    project.write("docs/prompts/implement.md", "Build it");
    project.program("gemini", r#"record "$@""#);
    project.settle("");

    let issue = repo.open_as("ada", "It's \"$HOME\"", &["plan"]);
    issue.rewrite("`id`");
    project.settle("");
    let context = r#"Issue #1: It's "$HOME"\n\n`id`"#;
    assert_eq!(claude(&project, 1), ["--worktree", "--prompt", "Plan it", "--context", context]);
    issue.label("ada", "implement");
    project.settle("");
    let url = "https://api.github.com/repos/AprovanLabs/projects/issues/1/comments";
    assert_eq!(claude(&project, 2), ["--worktree", "--prompt", "Build it", "--context", context, "--notify-url", url]);
    project.run("run investigate --wait").exits(0);
    assert_eq!(project.ran(), ["--prompt Build it"]);
}

#[test]
#[ignore = "reads HC_TEST_DATA"]
fn each_recorded_delivery_has_the_repository_read() {
    let hook = "\nhooks: [{ name: log, on: { type: github.Issue, updated: true }, run: 'true', limit: none, if_running: queue }]";
    let (_github, repo, project) = crate::serve::with_webhook("Codertocat/Hello-World", hook);
    repo.seed(2, &[]);
    let (_server, url) = crate::serve::serve(&project);
    let folder = std::fs::read_dir(hc_testkit::needed("HC_TEST_DATA") + "/recorded/webhooks").unwrap();
    for (file, run) in folder.map(|file| file.unwrap().path()).zip(1..) {
        repo.issue(1).retitle("ada", &run.to_string());
        assert_eq!(hc_testkit::deliver(&url, "hush", &std::fs::read_to_string(file).unwrap()), 202);
        project.reaches(run, "succeeded");
    }
    assert_eq!(project.json("sync")["queued"], 0);
}

#[test]
#[ignore = "needs the recordings"]
fn gitlabs_own_answers_are_read() {
    let server = Server::start(|request| {
        let name = match request.url.path().rsplit('/').next() {
            Some("issues") => "issues",
            Some("merge_requests") => "merges",
            Some("notes") => "issue_notes",
            _ => "repo",
        };
        Reply::new(200, recorded(&format!("gitlab/{name}")))
    });
    let project = project();
    project.config(&format!(
        "sources: [{{ name: it, provider: gitlab, api_url: '{}', repos: [diaspora/diaspora], comments: true }}]",
        server.url()
    ));
    project.settle("");
    let issue = project.json("show diaspora#1")["attrs"].take();
    assert_eq!([&issue["state"], &issue["author"]], ["closed", "root"]);
    assert_eq!(project.json("show diaspora!1")["type"], "gitlab.PullRequest");
}
