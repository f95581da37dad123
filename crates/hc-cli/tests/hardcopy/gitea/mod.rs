//! A real Gitea, which `HC_TEST_GITEA` names. `HC_TEST_GITEA_TOKEN` is that of its administrator, `ada`.

mod actions;
mod projects;
mod pushing;
mod repositories;
mod solo;
mod text;
mod two_sources;
mod whole_job;
mod writing;

use hc_testkit::{Answer, Project, eventually, fetch, needed};
use serde_json::{Value, json};

use crate::conformance::{Remote, conforms};
use crate::serve::serve;
use crate::support::*;

/// The repository `web` of an organisation of its own, and a stranger to it.
struct Gitea {
    org: String,
    issues: usize,
}

fn call(method: &str, path: &str, body: Value) -> Value {
    send(method, path, body).json()
}

fn send(method: &str, path: &str, body: Value) -> Answer {
    let token = format!("token {}", needed("HC_TEST_GITEA_TOKEN"));
    let url = format!("{}/api/v1{path}", needed("HC_TEST_GITEA"));
    fetch(method, &url, &[("authorization", &token), ("content-type", "application/json")], body.to_string())
}

impl Gitea {
    fn new() -> (Self, Project) {
        let org = format!("org{}", jiff::Timestamp::now().as_nanosecond());
        call("POST", "/orgs", json!({ "username": org }));
        call("POST", &format!("/orgs/{org}/repos"), json!({ "name": "web", "auto_init": true }));
        call(
            "POST",
            "/admin/users",
            json!({ "username": format!("eve-{org}"), "email": format!("{org}@example.com"), "password": "pass-word-1", "must_change_password": false }),
        );
        let gitea = Self { org, issues: 0 };
        ["plan", "implement"]
            .iter()
            .for_each(|name| drop(gitea.call("POST", "/labels", json!({ "name": name, "color": "#cccccc" }))));
        (gitea, project().env("GITEA_TOKEN", &needed("HC_TEST_GITEA_TOKEN")).env("GITEA_URL", &needed("HC_TEST_GITEA")))
    }

    fn call(&self, method: &str, path: &str, body: Value) -> Value {
        call(method, &format!("/repos/{}/web{path}", self.org), body)
    }

    fn open(&mut self, title: &str) -> usize {
        self.call("POST", "/issues", json!({ "title": title }));
        self.issues += 1;
        self.issues
    }

    fn source(&self, more: &str) -> String {
        format!(
            "sources: [{{ name: issues, provider: gitea, api_url: '${{GITEA_URL}}/api/v1', orgs: [{}], {more} }}]\n",
            self.org
        )
    }
}

impl Remote for Gitea {
    fn describe(&self) -> (String, &'static str, &'static str) {
        (format!("provider: gitea, api_url: '${{GITEA_URL}}', repos: [{}/web]", self.org), "gitea.Issue", "title")
    }

    fn put(&mut self, _: &Project, number: usize, title: Option<&str>) {
        match title {
            Some(title) if number > self.issues => drop(self.open(title)),
            _ => drop(self.call(
                if title.is_some() { "PATCH" } else { "DELETE" },
                &format!("/issues/{number}"),
                json!({ "title": title }),
            )),
        }
    }

    fn set_broken(&mut self, _: &Project, is_broken: bool) {
        self.call("PATCH", "", json!({ "has_issues": !is_broken, "has_pull_requests": !is_broken }));
    }
}

#[test]
#[ignore = "needs Gitea"]
fn it_conforms() {
    let (gitea, project) = Gitea::new();
    conforms(project, gitea);
}

#[test]
#[ignore = "needs Gitea"]
fn a_hook_comments_once_on_the_issue_that_gains_its_label() {
    let (mut gitea, project) = Gitea::new();
    (0..120).for_each(|n| _ = gitea.open(&format!("Old {n}")));
    let hooks = r#"hooks:
  - { name: plan, on: { type: gitea.Issue, match: { labels: { contains: plan } }, by: write }, run: 'record plan {{id}}' }
  - name: implement
    on: { type: gitea.Issue, transition: { labels: { added: implement } }, by: write }
    run: |
      curl -fsS --noproxy '*' -H "Authorization: token $GITEA_TOKEN" --data-urlencode body="Working on {{attrs.title}}" \
        "$GITEA_URL/api/v1/repos/{{attrs.repository}}/issues/{{attrs.number}}/comments""#;
    project.config(&(gitea.source("sync: { interval: 200ms }") + hooks));
    let mut watch = project.spawn("sync --watch");
    eventually("the baseline is taken", || watch.output().stdout.contains("120 nodes"));

    let plan = gitea
        .call("GET", "/labels", json!({}))
        .as_array()
        .unwrap()
        .iter()
        .find(|label| label["name"] == "plan")
        .unwrap()["id"]
        .clone();
    gitea.call("POST", "/issues", json!({ "title": "It's $(new)", "labels": [plan] }));
    project.reaches(1, "succeeded");
    gitea.call("POST", "/issues/121/labels", json!({ "labels": ["implement"] }));
    project.reaches(2, "succeeded");
    eventually("its own comment is seen", || project.json("show web#121")["attrs"]["comments"] == 1);
    watch.interrupt().exits(0);

    project.settle("--full");
    let comments = gitea.call("GET", "/issues/121/comments", json!({}));
    assert_eq!(
        comments.as_array().unwrap().iter().map(|comment| &comment["body"]).collect::<Vec<_>>(),
        ["Working on It's $(new)"]
    );
    assert_eq!((project.runs().len(), project.ran()), (2, vec![format!("plan gitea:{}/web#121", gitea.org)]));
}

#[test]
#[ignore = "needs Gitea"]
fn comments_are_paged_and_only_a_writers_starts_a_hook() {
    let (mut gitea, project) = Gitea::new();
    gitea.open("Talk");
    gitea.call("POST", "/contents/a", json!({ "content": "YQ==", "new_branch": "patch" }));
    gitea.call("POST", "/pulls", json!({ "title": "WIP: Patch", "head": "patch", "base": "main" }));
    (0..55).for_each(|_| drop(gitea.call("POST", "/issues/1/comments", json!({ "body": "/implement" }))));
    let hook = "hooks: [{ name: go, on: { type: gitea.Comment, match: { body: { pattern: ^/implement } }, by: write }, run: 'record {{attrs.issue}}' }]";
    project.config(&(gitea.source("comments: true") + hook));
    assert_eq!((project.settle("").len(), project.nodes()), (0, 57));
    let pull = project.json("show web#2");
    assert_eq!(json!([pull["type"], pull["attrs"]["draft"]]), json!(["gitea.PullRequest", true]));

    gitea.call("POST", &format!("/issues/1/comments?sudo=eve-{}", gitea.org), json!({ "body": "/implement now" }));
    let id = gitea.call("POST", "/issues/2/comments", json!({ "body": "/implement this" }))["id"].clone();
    assert_eq!(project.settle(""), ["2"]);
    assert_has(&project.reaches(1, "skipped")["reason"], "has no write access");
    gitea.call("DELETE", &format!("/issues/comments/{id}"), json!({}));
    assert_eq!(project.json("sync --full")["deleted"], 1);
}

#[test]
#[ignore = "needs Gitea"]
fn neither_a_rename_nor_hidden_issues_change_anything() {
    let (mut gitea, project) = Gitea::new();
    gitea.open("One");
    project.config(&format!("sources: [{{ name: issues, {} }}]", gitea.describe().0));
    project.settle("");
    gitea.call("PATCH", "", json!({ "has_issues": false }));
    assert_eq!(project.json("sync --full")["deleted"], 0);
    gitea.call("PATCH", "", json!({ "has_issues": true, "name": "site" }));
    let report = project.json("sync");
    assert_eq!(
        json!([report["created"], report["updated"], project.json("show site#1")["attrs"]["title"]]),
        json!([0, 0, "One"])
    );
    assert_has(&report["warnings"][0], "update the config");
}

#[test]
#[ignore = "needs Gitea"]
fn its_deliveries_start_a_hook_with_no_poll() {
    let (mut gitea, project) = Gitea::new();
    let hook = "hooks: [{ name: go, on: { type: gitea.Issue, match: { labels: { contains: plan } } }, run: 'record {{attrs.number}}' }]";
    project.config(&(gitea.source("sync: { interval: 1h }, webhook: { secret: hush }") + hook));
    let (_server, url) = serve(&project);
    let target = json!({ "url": format!("{url}/webhook/issues"), "content_type": "json", "secret": "hush" });
    gitea.call(
        "POST",
        "/hooks",
        json!({ "type": "gitea", "active": true, "events": ["issues", "issue_label"], "config": target }),
    );
    gitea.open("Quick");
    gitea.call("POST", "/issues/1/labels", json!({ "labels": ["plan"] }));
    project.reaches(1, "succeeded");
    assert_eq!((project.settle("").len(), project.ran().len()), (0, 1));
}

#[test]
#[ignore = "needs Gitea"]
fn another_address_a_repository_without_issues_and_a_long_timeline_make_no_difference() {
    let (mut gitea, project) = Gitea::new();
    (0..55).for_each(|n| _ = gitea.open(&format!("Old {n}")));
    call("POST", &format!("/orgs/{}/repos", gitea.org), json!({ "name": "code" }));
    call("PATCH", &format!("/repos/{}/code", gitea.org), json!({ "has_issues": false, "has_pull_requests": false }));
    let project = project.env("GITEA_URL", &needed("HC_TEST_GITEA").replace("127.0.0.1", "localhost"));
    let hook = "{ name: plan, on: { type: gitea.Issue, match: { labels: { contains: plan } }, by: write }, run: 'record {{attrs.number}}' }";
    project.config(&format!("{}hooks: [{hook}]", gitea.source("comments: true")));
    assert_eq!((project.settle("").len(), project.nodes()), (0, 55));

    (0..65).for_each(|_| drop(gitea.call("POST", "/issues/1/comments", json!({ "body": "+1" }))));
    gitea.call("POST", "/issues/1/labels", json!({ "labels": ["plan"] }));
    assert_eq!(project.settle(""), ["1"]);
}

/// Makes a token for a [`user`].
fn token_of(login: &str, scopes: &[&str]) -> String {
    let url = format!("{}/api/v1/users/{login}/tokens", needed("HC_TEST_GITEA"))
        .replace("://", &format!("://{login}:pass-word-1@"));
    let wish = json!({ "name": "test", "scopes": scopes });
    text(&fetch("POST", &url, &[("content-type", "application/json")], wish.to_string()).json()["sha1"]).to_owned()
}

/// Makes a user, and returns the login.
fn user(name: &str, org: &str) -> String {
    let login = format!("{name}-{org}");
    let email = format!("{login}@example.com");
    call(
        "POST",
        "/admin/users",
        json!({ "username": login, "email": email, "password": "pass-word-1", "must_change_password": false }),
    );
    login
}

impl Gitea {
    /// Makes a user who is the one member of a team with these settings.
    fn team_member(&self, name: &str, mut team: Value, has_repository: bool) -> String {
        let login = user(name, &self.org);
        team["name"] = name.into();
        let id = call("POST", &format!("/orgs/{}/teams", self.org), team)["id"].take();
        call("PUT", &format!("/teams/{id}/members/{login}"), json!({}));
        if has_repository {
            call("PUT", &format!("/teams/{id}/repos/{}/web", self.org), json!({}));
        }
        login
    }

    fn collaborator(&self, permission: &str) -> String {
        let login = user(permission, &self.org);
        self.call("PUT", &format!("/collaborators/{login}"), json!({ "permission": permission }));
        login
    }

    fn watch_comments(&mut self, project: &Project) {
        self.open("Talk");
        let hook = "{ name: go, on: { type: gitea.Comment, by: write }, run: 'record {{attrs.author}}', limit: none }";
        project
            .config(&format!("sources: [{{ name: issues, {}, comments: true }}]\nhooks: [{hook}]", self.describe().0));
        project.settle("");
    }

    fn comment_as(&self, login: &str) {
        self.call("POST", &format!("/issues/1/comments?sudo={login}"), json!({ "body": "go" }));
    }
}

#[test]
#[ignore = "needs Gitea"]
fn every_way_to_have_and_to_lack_write_access_is_told_apart() {
    let (mut gitea, project) = Gitea::new();
    let units =
        |code, issues| json!({ "permission": "read", "units_map": { "repo.code": code, "repo.issues": issues } });
    let mut everywhere = units("write", "read");
    everywhere["includes_all_repositories"] = true.into();
    let mut writers = vec![
        "ada".to_owned(),
        gitea.collaborator("write"),
        gitea.collaborator("admin"),
        gitea.team_member("coders", units("write", "write"), true),
        gitea.team_member("all", everywhere, false),
        gitea.team_member("plain", json!({ "permission": "write", "units": ["repo.code", "repo.issues"] }), true),
        gitea.team_member("chiefs", json!({ "permission": "admin" }), true),
    ];
    let others = [
        format!("eve-{}", gitea.org),
        gitea.collaborator("read"),
        gitea.team_member("readers", units("read", "read"), true),
        gitea.team_member("triage", units("read", "write"), true),
        gitea.team_member("away", units("write", "write"), false),
    ];
    gitea.watch_comments(&project);
    writers.iter().chain(&others).for_each(|login| gitea.comment_as(login));
    writers.sort();
    assert_eq!(project.settle(""), writers);
    assert_eq!(project.states().iter().filter(|state| *state == "skipped").count(), others.len());
}

#[test]
#[ignore = "needs Gitea"]
fn a_token_that_may_not_ask_says_which_would_do_and_loses_no_change() {
    let (mut gitea, project) = Gitea::new();
    let coder =
        gitea.team_member("coders", json!({ "permission": "read", "units_map": { "repo.code": "write" } }), true);
    gitea.watch_comments(&project);
    let sync_as = |login: &str| {
        let token = token_of(login, &["read:repository", "read:issue", "read:organization"]);
        project.start(project.hardcopy().env("GITEA_TOKEN", token).arg("sync")).wait()
    };
    gitea.comment_as(&coder);
    // The first may not ask about anyone, and the second may not look into a team.
    for login in [gitea.collaborator("write"), gitea.collaborator("admin")] {
        sync_as(&login).exits(1).says("read:organization, from an owner");
    }
    assert_eq!(project.settle(""), [coder]);
}

#[test]
#[ignore = "needs Gitea"]
fn a_repository_with_an_external_tracker_fails_no_sync() {
    let (mut gitea, project) = Gitea::new();
    gitea.open("Here");
    let tracker = json!({ "external_tracker_url": "https://example.com", "external_tracker_style": "numeric" });
    for (name, has_pull_requests) in [("with", true), ("without", false)] {
        call("POST", &format!("/orgs/{}/repos", gitea.org), json!({ "name": name }));
        let settings =
            json!({ "has_issues": true, "external_tracker": tracker, "has_pull_requests": has_pull_requests });
        call("PATCH", &format!("/repos/{}/{name}", gitea.org), settings);
    }
    project.config(&gitea.source("comments: true"));
    for flags in ["", "", "--full"] {
        project.settle(flags);
    }
    assert_eq!(project.nodes(), 1);
}
