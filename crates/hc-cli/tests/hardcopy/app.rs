//! Signing in as a GitHub App. OpenSSL makes the key and checks the signatures.

use std::time::Duration;

use hc_testkit::{GitHub, Project, Reply, eventually};
use serde_json::json;

use crate::support::*;

fn with_app(token_life: Duration, hooks: &str) -> (GitHub, Project) {
    let github = GitHub::start();
    github.install_app(&["acme", "other"], token_life);
    ["acme/web", "other/lib"].into_iter().for_each(|name| _ = github.repo(name).open("Old"));
    let project = project().env("GITHUB_API_URL", &github.url());
    project
        .shell("openssl genrsa -traditional -out app.pem 2048 && openssl rsa -in app.pem -pubout -out public.pem")
        .exits(0);
    project.config(&format!("{WRITING_SOURCE}hooks:\n{hooks}"));
    add_to_source(&project, "repos: [other/lib]\napp: { id: 12, private_key: app.pem }");
    (github, project)
}

#[test]
fn it_serves_several_owners_renews_in_the_middle_of_a_run_and_keeps_no_secret() {
    let hook = label_hook("go", "steps: [{ comment: Before }, { run: hold }, { comment: After }]");
    let (github, project) = with_app(Duration::from_secs(2), &hook);
    project.settle("");
    let issues = ["acme/web", "other/lib"].map(|name| github.repo(name).open_as("ada", "New", &["go"]));
    let mut watch = project.spawn("-vv sync --watch");
    let mut served = Vec::new();
    eventually("the first tokens have lapsed", || {
        served.extend(github.take_served());
        served.iter().filter(|served| served.request.url.path().ends_with("/access_tokens")).count() >= 10
    });
    project.write("go", "");
    eventually("both have commented", || issues.iter().all(|issue| comments(issue) == ["Before", "After"]));
    assert!(!watch.output().stderr.contains("ghs_secret"));
    project.shell("grep -r -e ghs_secret -e 'PRIVATE KEY' -e eyJhbGci .hardcopy").exits(1);
    assert_eq!(
        query(&project, "MATCH (i:github.Issue {title: 'Old'}) RETURN $me AS me LIMIT 1"),
        json!([{ "me": "helper[bot]" }])
    );

    let jwt = served.iter().find_map(|served| served.request.header("authorization")?.strip_prefix("Bearer ")).unwrap();
    let verify = r#"decode() { printf '%s====' "$1" | tr _- /+ | head -c $(((${#1} + 3) / 4 * 4)) | openssl base64 -d -A; }
        decode "${0##*.}" >signature; signed=${0%.*}; decode "${signed#*.}"
        printf %s "$signed" | openssl dgst -sha256 -verify public.pem -signature signature >&2"#;
    let claims = project.start(project.command("sh").args(["-c", verify, jwt])).wait().exits(0).json();
    assert_eq!((text(&claims["iss"]), claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap()), ("12", 540));
}

#[test]
fn a_new_token_that_does_not_work_yet_is_waited_for() {
    let (github, project) = with_app(Duration::from_secs(3600), "");
    let refusals = std::sync::atomic::AtomicUsize::new(0);
    github.intercept(move |request, proper| {
        let has_token = request.header("authorization").is_some_and(|given| given.contains("ghs_"));
        let is_refused = has_token && refusals.fetch_add(1, std::sync::atomic::Ordering::SeqCst) < 2;
        if is_refused { Reply::error(401, "Bad credentials") } else { proper() }
    });
    project.settle("");
    assert_eq!(project.nodes(), 2);
}

#[test]
fn each_mistake_is_named() {
    let (github, project) = with_app(Duration::from_secs(3600), "");
    github.install_app(&["acme"], Duration::from_secs(3600));
    project.run("sync").exits(1).says("the App 12 is not installed on other/lib");
    assert_eq!(project.nodes(), 1);

    let key = project.read("app.pem").replace('\n', "\\n");
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("app.pem", "'${APP_KEY}'"));
    project.run("check").exits(2).says("APP_KEY is not set");
    project.run("status").exits(0);
    let project = project.env("APP_KEY", &key);
    project.run("check").exits(0);
    let output = project.env("APP_KEY", &key.replace("MII", "XXX")).run("check").exits(2).says("no RSA private key");
    assert!(!output.stderr.contains("XXX"));
}
