//! `hardcopy serve`: its webhooks, its token and its JSON.

use hc_testkit::{GitHub, Process, Project, Repo, deliver, eventually, fetch, wait_for};
use serde_json::json;

use crate::support::*;

pub(crate) const BEARER: (&str, &str) = ("authorization", "Bearer open-sesame");

/// Returns once the first poll is done, with the server's origin.
pub(crate) fn serve(project: &Project) -> (Process, String) {
    let mut server = project.start(project.hardcopy().env("HARDCOPY_TOKEN", "open-sesame").args([
        "serve",
        "--listen",
        "127.0.0.1:0",
    ]));
    let url = wait_for("it listens", || {
        assert!(server.is_running(), "{}", server.output().stderr);
        Some(server.output().stdout.split("serving ").nth(1)?.split_once("/\n")?.0.to_owned())
    });
    eventually("it has polled", || {
        fetch("GET", &format!("{url}/api/status"), &[BEARER], "").json()["sources"][0]["last_sync"].is_string()
    });
    (server, url)
}

pub(crate) fn with_webhook(name: &str, hooks: &str) -> (GitHub, Repo, Project) {
    let github = GitHub::start();
    let repo = github.repo(name);
    let project = project().on(&github).env("SECRET", "hush");
    github.repo("acme/other");
    project.config(&format!("sources: [{{ name: issues, provider: github, repos: [{name}, acme/other], sync: {{ interval: 1h }}, webhook: {{ secret: '${{SECRET}}' }} }}]{hooks}"));
    (github, repo, project)
}

#[test]
fn a_delivery_has_its_repository_read_now_and_fires_once() {
    let (github, repo, project) = with_webhook("acme/web", IMPLEMENT);
    repo.seed(1, &[]);
    let (_server, url) = serve(&project);
    repo.issue(1).label("ada", "implement");
    repo.issue(1).list_behind(1);
    github.take_served();
    let body =
        json!({ "repository": { "full_name": "Acme/Web" }, "issue": { "number": 1, "title": "Forged" } }).to_string();
    assert_eq!(
        [deliver(&url, "wrong", &body), fetch("POST", &format!("{url}/webhook/issues"), &[], &*body).status],
        [401, 401]
    );
    assert_eq!(github.take_served().len(), 0);

    github.set_latency(std::time::Duration::from_millis(200));
    (0..30).for_each(|_| assert_eq!(deliver(&url, "hush", &body), 202));
    project.reaches(1, "succeeded");
    let served = github.take_served();
    assert!(served.len() < 30 && served.iter().all(|served| served.request.url.path().contains("/web")));
    repo.issue(1).catch_up();
    assert_eq!(
        (project.settle("").len(), project.runs().len(), project.json("show web#1")["attrs"]["title"].clone()),
        (0, 1, json!("Issue 1"))
    );
}

#[test]
fn a_delivery_must_be_small_and_for_a_source_with_a_webhook() {
    let (_github, _repo, project) = with_webhook("acme/web", "");
    project.shell(r#"SECRET= "$HARDCOPY" serve"#).exits(2).says("SECRET is not set");
    let (_server, url) = serve(&project);
    assert_eq!([deliver(&url, "hush", "{}"), deliver(&url, "hush", &" ".repeat((25 << 20) + 1))], [202, 413]);
    assert_eq!(fetch("POST", &format!("{url}/webhook/other"), &[], "{}").status, 404);
}

#[test]
fn all_but_healthz_needs_the_token_which_is_traded_for_a_cookie() {
    let project = with_job("run: 'true'");
    let mut server = project.spawn("--json serve --listen 127.0.0.1:0");
    let printed = wait_for("it listens", || server.output().stdout.split('"').nth(3).map(str::to_owned));
    let (url, token) = printed.split_once("/?token=").unwrap();
    project.reaches(1, "succeeded");
    let get = |path: &str, headers: &[(&str, &str)]| fetch("GET", &format!("{url}{path}"), headers, "");
    let traded = get(&format!("/?token={token}"), &[]);
    let cookie = traded.header("set-cookie").split(';').next().unwrap();
    assert_eq!((traded.status, traded.header("location"), cookie.contains(token)), (303, "/", false));
    assert_eq!(get(&format!("/node?token={token}&id=items:1"), &[]).header("location"), "/node?id=items:1");

    for path in ["/", "/runs/1", "/node?id=items:1", "/api/status", "/api/runs", "/?token=wrong"] {
        let statuses = [&[][..], &[BEARER], &[("cookie", cookie)], &[("authorization", &format!("Bearer {token}"))]]
            .map(|headers| get(path, headers).status);
        assert_eq!(statuses, [401, 401, 200, 200], "{path}");
    }
    let refusal = |path: &str, headers: &[(&str, &str)]| {
        let answer = get(path, headers);
        (answer.status, serde_json::from_str::<serde_json::Value>(&answer.body).unwrap()["error"].take())
    };
    assert_eq!(get("/api/runs?hook=&node=&state=&limit=", &[("cookie", cookie)]).status, 200);
    for (filter, words) in [
        ("hook=jbo", "did you mean `job`?"),
        ("state=faild", "did you mean `failed`?"),
        ("limit=few", "a whole number"),
        ("limit=1&limit=2", "duplicate field `limit`"),
    ] {
        let (status, error) = refusal(&format!("/api/runs?{filter}"), &[("cookie", cookie)]);
        assert_eq!(status, 400, "{filter}");
        assert_has(&error, words);
    }
    assert_has(&refusal("/api/status", &[]).1, "needs the token");
    assert!(get("/healthz", &[]).header("content-security-policy").starts_with("default-src 'none'"));
    assert_eq!(get("/api/runs?state=succeeded&hook=job", &[("cookie", cookie)]).json(), project.json("runs"));
    assert_eq!((get("/healthz", &[]).status, get("/runs/9", &[("cookie", cookie)]).status), (200, 404));

    let rerun = |origin: &[(&str, &str)]| {
        fetch("POST", &format!("{url}/runs/1/rerun"), &[&[("cookie", cookie)], origin].concat(), "").status
    };
    assert_eq!(
        [rerun(&[]), rerun(&[("origin", "http://127.0.0.1:1")]), get("/runs/1/rerun", &[("cookie", cookie)]).status],
        [403, 403, 405]
    );
    assert_eq!((project.runs().len(), rerun(&[("origin", url)])), (1, 303));
    project.reaches(2, "succeeded");
}
