//! The `writes` of the `http` sources that users have copied, against servers that keep to their services' docs.

use std::sync::{Arc, Mutex};

use hc_testkit::{Project, Reply, Request, Server};
use serde_json::{Value, json};

use crate::support::*;

const TITLE: &str = "A \"quoted\" ${HOME} {{marker}}";

/// What a request does.
enum Route {
    Issues(Value),
    Comment(Value),
    Comments,
    Set(Value),
}

/// The comment is stored and answered with a 500. Returns each write that the server got.
fn writes(preset: &str, variables: &[&str], route: fn(&Request, &Value) -> Route) -> (Project, Vec<Value>) {
    let stored = Arc::new(Mutex::new(Vec::new()));
    let servers_stored = stored.clone();
    let server = Server::start(move |request| {
        let mut stored = servers_stored.lock().expect("no panic");
        match route(request, &serde_json::from_slice(&request.body).unwrap_or_default()) {
            Route::Issues(answer) => Reply::new(200, answer),
            Route::Comments => Reply::new(200, json!({ "comments": *stored })),
            Route::Comment(sent) => {
                stored.push(sent);
                Reply::error(500, "Server Error")
            }
            Route::Set(sent) => {
                stored.push(sent);
                Reply::new(200, json!({ "state": "closed", "data": { "issueUpdate": { "success": true } } }))
            }
        }
    });
    let value = |name: &str| if name.ends_with("URL") { server.url() } else { "1".to_owned() };
    let project = variables.iter().fold(project(), |project, name| project.env(name, &value(name)));
    let source = preset.split("hooks:").next().unwrap_or_default().replace("https://api.linear.app", &server.url());
    let steps = "[{ comment: '{{attrs.title}}' }, { set: { state: closed } }]";
    project.config(&format!("{source}hooks: [{{ name: go, steps: {steps} }}]"));
    assert_eq!(project.run("check").exits(0).stderr, "");
    project.settle("");
    project.run("run go 7 --wait");
    let stored = stored.lock().expect("no panic").clone();
    (project, stored)
}

fn gitlab_route(request: &Request, sent: &Value) -> Route {
    match (request.method.as_str(), request.url.path().trim_start_matches("/api/v4/projects/1/issues")) {
        ("GET", "/7/notes") => Route::Comments,
        ("POST", "/7/notes") => Route::Comment(sent["body"].clone()),
        ("PUT", "/7") => Route::Set(sent.clone()),
        _ => Route::Issues(json!([{ "iid": 7, "title": TITLE, "updated_at": "2026-01-01T00:00:00Z" }])),
    }
}

const GITLAB: &str = include_str!("../../../../fixtures/released/sources/gitlab.yaml");
const GITLAB_VARIABLES: &[&str] = &["GITLAB_URL", "GITLAB_PROJECT", "GITLAB_TOKEN"];

#[test]
fn gitlab() {
    let (project, stored) = writes(GITLAB, GITLAB_VARIABLES, gitlab_route);
    assert_eq!((project.states(), stored.len()), (vec!["succeeded".to_owned()], 2));
    assert_has(&stored[0], &format!("{TITLE}\n\n<!-- hardcopy:"));
    assert_eq!(stored[1], json!({ "state_event": "close" }));
}

#[test]
fn with_no_way_to_look_a_write_in_doubt_is_reported_and_not_sent_again() {
    let (project, stored) = writes(&GITLAB.replace(" find:", " #"), GITLAB_VARIABLES, gitlab_route);
    assert_has(&project.reaches(1, "failed")["reason"], "it was not sent again");
    assert_eq!(stored.len(), 1);
}

#[test]
fn jira() {
    let preset = include_str!("../../../../fixtures/released/sources/jira.yaml");
    let (project, stored) = writes(preset, &["JIRA_URL", "JIRA_PROJECT", "JIRA_AUTH"], |request, sent| {
        match (request.method.as_str(), request.url.path().trim_start_matches("/rest/api/3/issue/7")) {
            ("GET", "/comment") if request.query("expand").is_some() => Route::Comments,
            ("POST", "/comment") => Route::Comment(sent.clone()),
            ("POST", "/transitions") => Route::Set(sent.clone()),
            _ => Route::Issues(
                json!({ "issues": [{ "id": "7", "title": TITLE, "fields": { "updated": "2026-01-01T00:00:00Z" } }] }),
            ),
        }
    });
    assert_eq!((project.states(), stored.len()), (vec!["succeeded".to_owned()], 2));
    assert_eq!(stored[0]["body"]["content"][0]["content"][0]["text"], TITLE);
    assert_eq!(stored[1], json!({ "transition": { "id": "closed" } }));
}

#[test]
fn linear() {
    let preset = include_str!("../../../../fixtures/released/sources/linear.yaml");
    let (project, stored) = writes(preset, &["LINEAR_API_KEY", "LINEAR_TEAM"], |_, sent| match text(&sent["query"]) {
        query if query.contains("commentCreate") => Route::Comment(sent["variables"]["input"].clone()),
        query if query.contains("comments(") => Route::Comments,
        query if query.contains("issueUpdate") => Route::Set(sent["variables"].clone()),
        _ => {
            let nodes = json!([{ "id": "7", "title": TITLE, "updatedAt": "2026-01-01T00:00:00Z" }]);
            Route::Issues(json!({ "data": { "issues": { "nodes": nodes, "pageInfo": { "hasNextPage": false } } } }))
        }
    });
    assert_eq!((project.states(), stored.len()), (vec!["succeeded".to_owned()], 2));
    assert_eq!((text(&stored[0]["body"]), text(&stored[0]["id"]).len()), (TITLE, 36));
    assert_eq!(stored[1], json!({ "id": "7", "state": "closed" }));
}
