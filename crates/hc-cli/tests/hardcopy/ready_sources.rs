//! The `http` sources that users have copied, each against a server that keeps to its service's docs.

use std::sync::{Arc, Mutex};

use hc_testkit::{Project, Reply, Request, Server, fetch, needed, wait_for};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::*;

const PAGE: usize = 2;

#[derive(Clone)]
struct Ticket {
    number: usize,
    labels: Vec<&'static str>,
    updated: Timestamp,
}

/// A page of the tickets changed since a time, from an offset, and the offset of the next page.
type List<'a> = &'a dyn Fn(Timestamp, usize) -> (Vec<Ticket>, Option<usize>);

/// Five tickets are a baseline. Then one gains a label, which one request finds.
fn follows(config: &str, variables: &[(&str, &str)], answer: fn(&Request, List<'_>) -> Reply) {
    let hours_ago =
        |hours| Timestamp::from_second(Timestamp::now().as_second()).expect("now") - SignedDuration::from_hours(hours);
    let tickets: Vec<Ticket> =
        (1..=5).map(|number| Ticket { number, labels: vec![], updated: hours_ago(10 - number as i64) }).collect();
    let state = Arc::new(Mutex::new((tickets, 0)));
    let shared = state.clone();
    let server = Server::start(move |request| {
        let (tickets, requests) = &mut *shared.lock().expect("no panic");
        *requests += 1;
        answer(request, &|since, offset| {
            let rest: Vec<Ticket> =
                tickets.iter().filter(|ticket| ticket.updated >= since).skip(offset).cloned().collect();
            (rest.iter().take(PAGE).cloned().collect(), (rest.len() > PAGE).then_some(offset + PAGE))
        })
    });
    let project = variables
        .iter()
        .fold(project(), |project, (name, value)| project.env(name, &value.replace("URL", &server.url())));
    project.config(&config.replace("https://api.linear.app", &server.url()));
    assert_eq!((project.settle("").len(), project.nodes(), project.runs().len()), (0, 5, 0));

    state.lock().expect("no panic").0[1] = Ticket { number: 2, labels: vec!["implement"], updated: hours_ago(1) };
    project.settle("");
    assert_eq!((project.run("logs 1").stdout.as_str(), state.lock().expect("no panic").1), ("Ticket 2\n", 4));
    project.settle("--full");
    assert_eq!(project.runs().len(), 1);
}

fn number(text: Option<&str>) -> usize {
    text.map_or(0, |text| text.parse().expect("a cursor of ours"))
}

#[test]
fn gitlab() {
    let variables = [("GITLAB_URL", "URL"), ("GITLAB_PROJECT", "acme%2Fweb"), ("GITLAB_TOKEN", "glpat-1")];
    follows(include_str!("../../../../fixtures/released/sources/gitlab.yaml"), &variables, |request, list| {
        if (request.url.path(), request.header("private-token"))
            != ("/api/v4/projects/acme%2Fweb/issues", Some("glpat-1"))
        {
            return Reply::error(404, "404 Project Not Found");
        }
        let since = request.query("updated_after").unwrap();
        let (tickets, next) = list(since.parse().unwrap(), number(request.query("page").as_deref()));
        let issue = |t: &Ticket| json!({ "id": t.number + 900, "iid": t.number, "title": format!("Ticket {}", t.number), "state": "opened", "labels": t.labels, "updated_at": t.updated });
        let link = next.map(|next| format!("<?updated_after={since}&page={next}>; rel=\"next\", ")).unwrap_or_default();
        Reply::new(200, tickets.iter().map(issue).collect::<Value>()).header("link", link + "<?page=0>; rel=\"first\"")
    });
}

#[test]
fn jira() {
    let variables = [("JIRA_URL", "URL"), ("JIRA_PROJECT", "WEB"), ("JIRA_AUTH", "YTpi")];
    follows(include_str!("../../../../fixtures/released/sources/jira.yaml"), &variables, |request, list| {
        assert_eq!(
            (request.url.path(), request.header("authorization")),
            ("/rest/api/3/search/jql", Some("Basic YTpi"))
        );
        let body: Value = serde_json::from_slice(&request.body).unwrap();
        let since = text(&body["jql"])
            .strip_prefix("project = \"WEB\" AND updated >= ")
            .and_then(|rest| rest.split(' ').next()?.parse().ok());
        let (tickets, next) =
            list(Timestamp::from_millisecond(since.unwrap()).unwrap(), number(body["nextPageToken"].as_str()));
        let issue = |t: &Ticket| {
            let mut fields = json!({ "summary": format!("Ticket {}", t.number), "labels": t.labels, "updated": t.updated.strftime("%FT%T.000+0000").to_string() });
            fields.as_object_mut().unwrap().retain(|name, _| body["fields"].as_array().unwrap().contains(&json!(name)));
            json!({ "id": format!("1000{}", t.number), "key": format!("WEB-{}", t.number), "fields": fields })
        };
        Reply::new(
            200,
            json!({ "issues": tickets.iter().map(issue).collect::<Value>(), "isLast": next.is_none(), "nextPageToken": next.map(|next| next.to_string()) }),
        )
    });
}

const LINEAR: &str = include_str!("../../../../fixtures/released/sources/linear.yaml");

#[test]
fn linear() {
    follows(LINEAR, &[("LINEAR_API_KEY", "lin_api_1"), ("LINEAR_TEAM", "ENG")], |request, list| {
        assert_eq!((request.method.as_str(), request.header("authorization")), ("POST", Some("lin_api_1")));
        let variables = serde_json::from_slice::<Value>(&request.body).unwrap()["variables"].take();
        let (tickets, next) =
            list(text(&variables["filter"]["updatedAt"]["gte"]).parse().unwrap(), number(variables["after"].as_str()));
        let issue = |t: &Ticket| {
            let labels: Value = t.labels.iter().map(|name| json!({ "name": name })).collect();
            json!({ "id": format!("uuid-{}", t.number), "title": format!("Ticket {}", t.number), "updatedAt": t.updated, "labels": { "nodes": labels } })
        };
        // The last page has a cursor too.
        let page = json!({ "hasNextPage": next.is_some(), "endCursor": next.unwrap_or(99).to_string() });
        Reply::new(
            200,
            json!({ "data": { "issues": { "nodes": tickets.iter().map(issue).collect::<Value>(), "pageInfo": page } } }),
        )
    });
}

#[test]
fn linears_throttle_is_waited_out() {
    let server = Server::start(|_| Reply::new(400, json!({ "errors": [{ "extensions": { "code": "RATELIMITED" } }] })));
    let project = project().env("LINEAR_API_KEY", "lin_api_1").env("LINEAR_TEAM", "ENG");
    project.config(&LINEAR.replace("https://api.linear.app", &server.url()));
    let mut sync = project.spawn("sync");
    hc_testkit::eventually("it waits", || sync.output().stderr.contains("rate-limited"));
}

#[test]
#[ignore = "needs the A2A SDK"]
fn the_a2a_sdks_own_server() {
    let host: Project = local_project();
    let mut server = host.start(
        host.command(needed("HC_TEST_A2A_PYTHON")).arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/a2a_server.py")),
    );
    let url = wait_for("it listens", || Some(server.output().stdout.strip_suffix('\n')?.to_owned()));
    let send = |n: usize, words: &str, task: &Value| {
        let message = json!({ "message": { "messageId": n.to_string(), "role": "ROLE_USER", "parts": [{ "text": words }], "taskId": task } });
        fetch(
            "POST",
            &format!("{url}/message:send"),
            &[("a2a-version", "1.0"), ("content-type", "application/json")],
            message.to_string(),
        )
        .json()["task"]["id"]
            .take()
    };
    let project = project().env("A2A_URL", &url);
    project.config(include_str!("../../../../fixtures/sources/a2a.yaml"));
    project.settle("");
    let tasks: Vec<Value> = (0..120).map(|n| send(n, "wait", &Value::Null)).collect();
    assert_eq!((project.settle("").len(), project.nodes(), project.runs().len()), (0, 120, 0));

    send(999, "done", &tasks[3]);
    ["", "--full"].iter().for_each(|flags| drop(project.settle(flags)));
    assert_eq!((project.runs().len(), project.run("logs 1").stdout.trim()), (1, text(&tasks[3])));
}
