//! Jira Cloud's answers.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::world::{Change, Comment, Entry, KEYS, STATUSES, Ticket, World};
use crate::{IMAGE, Reply, Request};

const GATEWAY: &str = "/ex/jira/cloud-1";
const FIRST_ID: usize = 10_000;
/// `bot@example.com` with each token, in Base64.
pub(super) const WRITER: &str = "Basic Ym90QGV4YW1wbGUuY29tOmxpbl9hcGlfbG9vcGJhY2swbmx5";
const READER: &str = "Basic Ym90QGV4YW1wbGUuY29tOmxpbl9hcGlfcmVhZHNPbmx5";
/// A page is shorter than was asked for, and an issue in a search has only some of its comments.
const MAX_PAGE: usize = 90;
const MAX_COMMENTS_IN_A_SEARCH: usize = 3;

pub(super) fn answer(world: &mut World, request: &Request) -> Reply {
    let path = request.url.path();
    if path == "/_edge/tenant_info" {
        return Reply::new(200, json!({ "cloudId": "cloud-1" }));
    }
    let login = request.header("authorization").filter(|_| path.starts_with(GATEWAY) || !world.has_scopes);
    let path: Vec<&str> = path.trim_start_matches(GATEWAY).trim_start_matches("/rest/api/3/").split('/').collect();
    let sent: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    match (request.method.as_str(), &path[..]) {
        (_, ["search"]) => error(410, "The requested API has been removed."),
        // Anyone may search, and finds nothing.
        (_, ["search", "jql"]) if login != Some(WRITER) && login != Some(READER) => {
            Reply::new(200, json!({ "issues": [], "isLast": true }))
        }
        _ if login != Some(WRITER) && login != Some(READER) => {
            error(401, "Client must be authenticated to access this resource.")
        }
        ("POST", ["search", "jql"]) => search(world, &sent),
        ("POST", ["issue", "bulkfetch"]) => {
            let found = texts(&sent["issueIdsOrKeys"]).filter_map(|name| find(world, name));
            Reply::new(
                200,
                json!({ "issues": found.map(|index| issue(world, index, &sent["fields"])).collect::<Value>() }),
            )
        }
        ("POST", ["comment", "list"]) => {
            let all = world.tickets.iter().flat_map(|ticket| &ticket.comments);
            let wanted = all.filter(|it| sent["ids"].as_array().is_some_and(|ids| ids.contains(&it.id.into())));
            Reply::new(200, json!({ "values": wanted.map(|it| comment(it, request)).collect::<Value>() }))
        }
        ("GET", ["myself"]) => Reply::new(200, user("bot")),
        ("GET", ["project", name]) => {
            match (0..KEYS.len()).find(|index| KEYS[*index] == *name || (FIRST_ID + index).to_string() == *name) {
                Some(index) => Reply::new(200, project(index)),
                None => error(404, "No project could be found."),
            }
        }
        ("GET", ["mypermissions"]) => {
            let asked = request.query("permissions").unwrap_or_default();
            Reply::new(
                200,
                json!({ "permissions": asked.split(',').map(|key| (key, json!({ "havePermission": true }))).collect::<Value>() }),
            )
        }
        ("GET", ["attachment", "content", _]) if request.query("redirect").as_deref() == Some("false") => {
            Reply::binary(IMAGE.to_vec())
        }
        ("GET", ["attachment", "content", _]) => Reply::new(303, "").header("location", "/storage/signed"),
        ("POST" | "PUT", _) if login == Some(READER) => error(401, "Unauthorized; scope does not match"),
        (method, ["issue", name, below @ ..]) => match find(world, name) {
            Some(index) if method == "GET" => read(world, index, below, request),
            Some(index) => write(world, index, (method, below), &sent, request),
            None => error(404, "Issue does not exist or you do not have permission to see it."),
        },
        _ => error(404, "No such route."),
    }
}

fn search(world: &World, sent: &Value) -> Reply {
    let jql = sent["jql"].as_str().unwrap_or_default();
    let (filter, order) = jql.split_once("ORDER BY ").unwrap_or((jql, ""));
    let (projects, since) = filter.split_once(" AND updated >= ").unwrap_or((filter, "0"));
    let Some(since) = since
        .trim()
        .parse()
        .ok()
        .and_then(|millis| Timestamp::from_millisecond(millis).ok())
        .filter(|_| projects.starts_with("project"))
    else {
        return error(400, "Unbounded JQL queries are not allowed here.");
    };
    let is_in =
        [0, 1].map(|index| projects.contains(&(FIRST_ID + index).to_string()) || projects.contains(KEYS[index]));
    let is_found =
        |ticket: &Ticket| is_in[ticket.project] && ticket.updated >= since && ticket.is_listed && !ticket.is_deleted;
    let start = sent["nextPageToken"].as_str().and_then(|token| token.parse().ok()).unwrap_or(0);
    let found = (start..world.tickets.len()).filter(|index| is_found(&world.tickets[*index]));
    let is_by_edits = order.starts_with("updated DESC");
    let mut found: Vec<usize> = found.take(if is_by_edits { usize::MAX } else { MAX_PAGE + 1 }).collect();
    found.sort_by_key(|index| std::cmp::Reverse(is_by_edits.then_some(world.tickets[*index].updated)));
    let issues: Value = found.iter().take(MAX_PAGE).map(|index| issue(world, *index, &sent["fields"])).collect();
    match found.get(MAX_PAGE) {
        Some(next) => Reply::new(200, json!({ "issues": issues, "isLast": false, "nextPageToken": next.to_string() })),
        None => Reply::new(200, json!({ "issues": issues, "isLast": true })),
    }
}

fn read(world: &World, index: usize, below: &[&str], request: &Request) -> Reply {
    let ticket = &world.tickets[index];
    let start = request.query("startAt").and_then(|start| start.parse().ok()).unwrap_or(0);
    let slice = |key: &str, all: Vec<Value>| json!({ key: all.iter().skip(start).take(2).collect::<Vec<_>>(), "startAt": start, "total": all.len() });
    let answer = match below {
        [] => {
            issue(world, index, &request.query("fields").map(|it| it.split(',').collect::<Value>()).unwrap_or_default())
        }
        ["comment"] => slice("comments", ticket.comments.iter().map(|it| comment(it, request)).collect()),
        ["comment", id] => match ticket.comments.iter().find(|it| it.id.to_string() == *id) {
            Some(found) => comment(found, request),
            None => return error(404, "Can not find a comment."),
        },
        ["changelog"] => slice("values", ticket.history.iter().map(entry).collect()),
        ["transitions"] => {
            json!({ "transitions": transitions(ticket).map(|(id, name)| json!({ "id": id, "to": status(name) })).collect::<Value>() })
        }
        _ => return error(404, "No such route."),
    };
    Reply::new(200, answer)
}

fn write(world: &mut World, index: usize, route: (&str, &[&str]), sent: &Value, request: &Request) -> Reply {
    match route {
        (_, ["comment", ..]) if sent["body"]["type"] != "doc" || has_an_empty_text(&sent["body"]) => {
            return error(400, "INVALID_INPUT");
        }
        ("POST", ["comment"]) => {
            let made = world.comment(index, "bot", sent["body"].clone());
            made.properties = sent["properties"].as_array().cloned().unwrap_or_default();
            return Reply::new(201, comment(made, request));
        }
        ("PUT", ["comment", id]) => {
            let edited = id.parse().ok().and_then(|id| world.edit_comment(index, id, "bot", sent["body"].clone()));
            return edited
                .map_or_else(|| error(404, "Can not find a comment."), |it| Reply::new(200, comment(it, request)));
        }
        ("POST", ["remotelink"]) => {
            let links = &mut world.tickets[index].links;
            links.retain(|url| sent["globalId"] != *url);
            links.extend(sent["object"]["url"].as_str().map(str::to_owned));
            return Reply::new(201, json!({ "id": 1 }));
        }
        ("POST", ["transitions"]) => {
            match transitions(&world.tickets[index]).find(|(id, _)| sent["transition"]["id"] == *id) {
                Some((_, name)) => world.change(index, "bot", Change::Status(name.to_owned())),
                None => return error(400, "Transition id is not valid for this issue."),
            }
        }
        ("PUT", []) => {
            let labels = sent["update"]["labels"].as_array().into_iter().flatten();
            let label = |it: &Value| {
                Change::Label(
                    it["add"].as_str().or(it["remove"].as_str()).unwrap_or_default().to_owned(),
                    it["add"].is_string(),
                )
            };
            let mut changes: Vec<Change> = labels.map(label).collect();
            if changes.iter().any(|change| matches!(change, Change::Label(name, _) if name.contains(' '))) {
                return Reply::new(
                    400,
                    json!({ "errorMessages": [], "errors": { "labels": "The label can't contain spaces." } }),
                );
            }
            let fields = &sent["fields"];
            changes.extend(fields["summary"].as_str().map(|title| Change::Title(title.to_owned())));
            changes.extend(fields.get("description").map(|body| Change::Body(body.to_string())));
            changes
                .extend(fields.get("assignee").map(|it| Change::Assignee(it["accountId"].as_str().map(str::to_owned))));
            changes.into_iter().for_each(|change| world.change(index, "bot", change));
        }
        _ => return error(404, "No such route."),
    }
    Reply::new(204, "")
}

/// Their ids depend on the status that the issue has.
fn transitions(ticket: &Ticket) -> impl Iterator<Item = (String, &'static str)> + use<> {
    let from = STATUSES.iter().position(|name| *name == ticket.status).unwrap_or(0);
    (0..STATUSES.len()).rev().filter(move |to| *to != from).map(move |to| (format!("{}{to}", from + 1), STATUSES[to]))
}

fn has_an_empty_text(node: &Value) -> bool {
    node["text"] == "" || node["content"].as_array().is_some_and(|children| children.iter().any(has_an_empty_text))
}

fn find(world: &World, name: &str) -> Option<usize> {
    let by_id =
        name.parse::<usize>().ok().and_then(|id| id.checked_sub(FIRST_ID)).filter(|index| *index < world.tickets.len());
    by_id
        .or_else(|| world.tickets.iter().position(|ticket| ticket.has_key(name)))
        .filter(|index| !world.tickets[*index].is_deleted)
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn issue(world: &World, index: usize, wanted: &Value) -> Value {
    let ticket = &world.tickets[index];
    let link = |side: &str, other: usize| {
        let other = json!({ "id": (FIRST_ID + other).to_string(), "key": world.tickets[other].key(), "fields": { "status": status(&world.tickets[other].status) } });
        json!({ "type": { "name": "Blocks", "inward": "is blocked by", "outward": "blocks" }, side: other })
    };
    let field = |name: &str| match name {
        "summary" => json!(ticket.title),
        "description" if !ticket.body.is_empty() => document(&ticket.body.as_str().into()),
        "status" => status(&ticket.status),
        "labels" => json!(ticket.labels),
        "assignee" => json!(ticket.assignee.as_deref().map(user)),
        "creator" => user(&ticket.author),
        "project" => project(ticket.project),
        "issuetype" => json!({ "name": "Task" }),
        "components" => json!([{ "name": "web" }]),
        "created" => time(ticket.created),
        "updated" => time(ticket.updated),
        "resolutiondate" if !ticket.is_open() => time(ticket.updated),
        "attachment" => json!([{ "id": "7", "filename": "my shot.png" }]),
        "comment" => {
            let some = ticket.comments.iter().take(MAX_COMMENTS_IN_A_SEARCH).map(plain_comment);
            json!({ "comments": some.collect::<Value>(), "total": ticket.comments.len() })
        }
        "issuelinks" => {
            let blocked = (0..world.tickets.len()).filter(|other| world.tickets[*other].blockers.contains(&index));
            ticket
                .blockers
                .iter()
                .map(|it| link("inwardIssue", *it))
                .chain(blocked.map(|it| link("outwardIssue", it)))
                .collect()
        }
        _ => Value::Null,
    };
    json!({ "id": (FIRST_ID + index).to_string(), "key": ticket.key(), "fields": texts(wanted).map(|name| (name, field(name))).collect::<Value>() })
}

fn plain_comment(comment: &Comment) -> Value {
    let mut json = json!({
        "id": comment.id.to_string(), "body": document(&comment.body), "author": user(&comment.author),
        "updateAuthor": user(comment.editor.as_ref().unwrap_or(&comment.author)), "created": time(comment.created), "updated": time(comment.updated),
    });
    if comment.is_restricted {
        json["visibility"] = json!({ "type": "role", "value": "Administrators" });
    }
    json
}

fn comment(comment: &Comment, request: &Request) -> Value {
    let mut json = plain_comment(comment);
    if request.query("expand").as_deref() == Some("properties") {
        json["properties"] = json!(comment.properties);
    }
    json
}

fn entry(Entry { id, person, at, change, labels_before }: &Entry) -> Value {
    let mut item = match change {
        Change::Label(name, is_added) => {
            let mut after: Vec<&str> = labels_before.iter().map(String::as_str).filter(|label| label != name).collect();
            after.extend(is_added.then_some(name.as_str()));
            json!({ "field": "labels", "fromString": labels_before.join(" "), "toString": after.join(" ") })
        }
        Change::Title(title) => json!({ "field": "summary", "toString": title }),
        Change::Body(_) | Change::Told(_) => json!({ "field": "description" }),
        Change::Status(name) => json!({ "field": "status", "toString": name }),
        Change::Assignee(login) => json!({ "field": "assignee", "to": login.as_deref().unwrap_or_default() }),
    };
    item["fieldtype"] = "jira".into();
    json!({ "id": id.to_string(), "author": user(person), "created": time(*at), "items": [item] })
}

/// A person's text is one paragraph, unless it is a document already.
fn document(body: &Value) -> Value {
    let Some(text) = body.as_str() else { return body.clone() };
    let paragraph = || json!({ "type": "doc", "version": 1, "content": [{ "type": "paragraph", "content": [{ "type": "text", "text": text }] }] });
    serde_json::from_str(text).unwrap_or_else(|_| paragraph())
}

fn status(name: &str) -> Value {
    let category =
        ["new", "indeterminate", "done", "done"][STATUSES.iter().position(|known| *known == name).unwrap_or(0)];
    json!({ "name": name, "statusCategory": { "key": category } })
}

fn project(index: usize) -> Value {
    json!({ "id": (FIRST_ID + index).to_string(), "key": KEYS[index] })
}

/// An account's id is its person's name here.
fn user(name: &str) -> Value {
    json!({ "accountId": name, "displayName": format!("{} Example", name.to_uppercase()) })
}

/// In the time zone of the token's owner.
fn time(time: Timestamp) -> Value {
    format!("{}-0500", (time - SignedDuration::from_hours(5)).strftime("%FT%T%.3f")).into()
}

fn error(status: u16, message: &str) -> Reply {
    Reply::new(status, json!({ "errorMessages": [message], "errors": {} }))
}
