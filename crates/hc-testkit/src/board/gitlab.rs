//! GitLab's answers about projects, people, issues and notes.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::world::{Change, Comment, Entry, PEOPLE, STATUSES, Ticket, World};
use super::{READING_TOKEN, TOKEN, merge_requests};
use crate::{IMAGE, Reply, Request};

pub(super) const PATHS: [&str; 2] = ["acme/web", "acme/team/api"];
/// The first project's, before it was renamed.
const FORMER_PATH: &str = "acme%2Fold";
pub(super) const FIRST_ID: usize = 100;
const MAX_OFFSET: usize = 500;

pub(super) fn answer(world: &mut World, request: &Request) -> Reply {
    let token =
        request.header("private-token").or(request.header("authorization").and_then(|it| it.strip_prefix("Bearer ")));
    if token != Some(TOKEN) && token != Some(READING_TOKEN) {
        return Reply::error(401, "401 Unauthorized");
    }
    if request.method != "GET" && token == Some(READING_TOKEN) {
        return Reply::new(403, json!({ "error": "insufficient_scope", "scope": "api" }));
    }
    merge_requests::notice_pushes(world);
    let path: Vec<&str> = request.url.path().trim_start_matches("/api/v4/").split('/').collect();
    let project_named = |name: &str| {
        (0..PATHS.len()).find(|it| PATHS[*it].replace('/', "%2F") == name || (FIRST_ID + it).to_string() == name)
    };
    match path[..] {
        ["user"] => Reply::new(200, user("bot")),
        ["users"] => list(
            request,
            PEOPLE.into_iter().filter(|name| request.query("username").as_deref() == Some(name)).map(user),
        ),
        ["personal_access_tokens", "self"] => {
            Reply::new(200, json!({ "scopes": [if token == Some(TOKEN) { "api" } else { "read_api" }] }))
        }
        ["groups", "acme", "projects"] => {
            let has_subgroups = request.query("include_subgroups").as_deref() == Some("true");
            list(request, (0..=usize::from(has_subgroups)).map(|index| project(world, index)))
        }
        ["projects", FORMER_PATH, ..] if request.method != "GET" => {
            Reply::error(405, "Non GET methods are not allowed for moved projects")
        }
        ["projects", FORMER_PATH] => Reply::new(301, "").header("location", format!("/api/v4/projects/{FIRST_ID}")),
        ["projects", name, ref below @ ..] => {
            project_named(name).map_or_else(not_found, |index| of_project(world, index, below, request))
        }
        _ => not_found(),
    }
}

fn of_project(world: &mut World, index: usize, path: &[&str], request: &Request) -> Reply {
    let sent: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    match (request.method.as_str(), path) {
        ("GET", []) => Reply::new(200, project(world, index)),
        ("GET", ["members", "all"]) => list(request, PEOPLE.into_iter().map(user)),
        // Without `all`, someone who is a member through the group is not found.
        ("GET", ["members", "all", id]) => match id.parse().ok().and_then(|id: usize| PEOPLE.get(id)) {
            Some(name) => {
                Reply::new(200, json!({ "access_level": if *name == "eve" { 20 } else { 30 }, "state": "active" }))
            }
            None => not_found(),
        },
        ("GET", ["labels"]) => list(request, world.labels.iter().map(|name| json!({ "name": name }))),
        ("POST", ["labels"]) => {
            world.labels.extend(sent["name"].as_str().map(str::to_owned));
            Reply::new(201, sent)
        }
        ("GET", ["uploads", _, _]) => Reply::binary(IMAGE.to_vec()),
        ("GET", [kind @ ("issues" | "merge_requests")]) => listing(world, index, *kind == "merge_requests", request),
        (method, [kind @ ("issues" | "merge_requests"), iid, below @ ..]) => {
            let is_it = |it: &Ticket| is_of(it, index, *kind == "merge_requests") && it.number.to_string() == *iid;
            world
                .tickets
                .iter()
                .position(is_it)
                .map_or_else(not_found, |found| of_item(world, found, (method, below), &sent, request))
        }
        route => merge_requests::of_project(world, index, route, &sent, request),
    }
}

fn is_of(ticket: &Ticket, project: usize, is_merge_request: bool) -> bool {
    ticket.project == project && ticket.branches.is_some() == is_merge_request && !ticket.is_deleted
}

fn listing(world: &World, project: usize, is_merge_request: bool, request: &Request) -> Reply {
    let [created, updated] = ["created_after", "updated_after"]
        .map(|name| request.query(name).and_then(|it| it.parse().ok()).unwrap_or(Timestamp::MIN));
    let branch = request.query("source_branch");
    let is_found = |it: &&Ticket| {
        let has_branch = branch.is_none() || it.branches.as_ref().map(|branches| &branches.source) == branch.as_ref();
        is_of(it, project, is_merge_request) && it.is_listed && it.touched >= updated && has_branch
    };
    let found = world.tickets[world.tickets.partition_point(|it| it.created < created)..].iter().filter(is_found);
    if request.query("order_by").as_deref() != Some("updated_at") {
        return list(request, found.map(|ticket| item(world, ticket)));
    }
    let mut found: Vec<&Ticket> = found.collect();
    found.sort_by_key(|ticket| std::cmp::Reverse(ticket.touched));
    list(request, found.into_iter().map(|ticket| item(world, ticket)))
}

fn of_item(world: &mut World, index: usize, route: (&str, &[&str]), sent: &Value, request: &Request) -> Reply {
    let ticket = &world.tickets[index];
    let events = |event: fn(&Change) -> Option<Value>| {
        let with_person = |entry: &Entry| {
            let mut json = event(&entry.change)?;
            (json["user"], json["created_at"]) = (user(&entry.person), json!(entry.at));
            Some(json)
        };
        list(request, ticket.history.iter().filter_map(with_person))
    };
    match route {
        ("GET", []) if ticket.branches.is_some() => Reply::new(200, merge_requests::with_pipeline(world, ticket)),
        ("GET", []) => Reply::new(200, item(world, ticket)),
        ("GET", ["notes"]) => list(request, notes(ticket).into_iter()),
        ("GET", ["notes", id]) => notes(ticket)
            .into_iter()
            .find(|it| id.parse().ok() == it["id"].as_u64())
            .map_or_else(not_found, |it| Reply::new(200, it)),
        ("GET", ["resource_label_events"]) => events(|change| match change {
            Change::Label(name, is_added) => {
                Some(json!({ "label": { "name": name }, "action": if *is_added { "add" } else { "remove" } }))
            }
            _ => None,
        }),
        ("GET", ["resource_state_events"]) => events(|change| match change {
            Change::Status(name) => Some(json!({ "state": if name == STATUSES[0] { "reopened" } else { "closed" } })),
            _ => None,
        }),
        ("GET", ["links"]) => {
            let link = |kind: &str, other: &Ticket| {
                let mut json = item(world, other);
                json["link_type"] = kind.into();
                json
            };
            let blocked =
                world.tickets.iter().filter(|other| other.blockers.contains(&index)).map(|other| link("blocks", other));
            list(
                request,
                ticket.blockers.iter().map(|other| link("is_blocked_by", &world.tickets[*other])).chain(blocked),
            )
        }
        ("POST", ["notes"]) => {
            obey_quick_actions(world, index, &sent["body"]);
            Reply::new(201, note(world.comment(index, "bot", sent["body"].clone())))
        }
        ("PUT", ["notes", id]) => {
            let edited = id.parse().ok().and_then(|id| world.edit_comment(index, id, "bot", sent["body"].clone()));
            edited.map_or_else(not_found, |comment| Reply::new(200, note(comment)))
        }
        ("PUT", []) => {
            update(world, index, sent);
            Reply::new(200, item(world, &world.tickets[index]))
        }
        route => merge_requests::of_one(world, index, route, sent, request),
    }
}

pub(super) fn obey_quick_actions(world: &mut World, index: usize, text: &Value) {
    if text.as_str().unwrap_or_default().lines().any(|line| line == "/close") {
        world.change(index, "bot", Change::Status("Done".to_owned()));
    }
}

fn update(world: &mut World, index: usize, sent: &Value) {
    let text = |key: &str| sent[key].as_str().map(str::to_owned);
    let labels = |key: &str, is_added| {
        sent[key]
            .as_str()
            .unwrap_or_default()
            .split(',')
            .filter(|name| !name.is_empty())
            .map(move |name| Change::Label(name.to_owned(), is_added))
    };
    let people = |ids: &Value| {
        ids.as_array()
            .into_iter()
            .flatten()
            .filter_map(|id| Some((*PEOPLE.get(id.as_u64()? as usize)?).to_owned()))
            .collect::<Vec<_>>()
    };
    let mut changes: Vec<Change> = labels("add_labels", true).chain(labels("remove_labels", false)).collect();
    changes.extend(text("title").map(Change::Title).into_iter().chain(text("description").map(Change::Body)));
    changes.extend(
        text("state_event").map(|event| Change::Status(if event == "close" { "Done" } else { STATUSES[0] }.to_owned())),
    );
    changes.extend(sent.get("assignee_ids").map(|ids| Change::Assignee(people(ids).pop())));
    changes.into_iter().for_each(|change| world.change(index, "bot", change));
    if let Some((branches, ids)) = world.tickets[index].branches.as_mut().zip(sent.get("reviewer_ids")) {
        branches.reviewers = people(ids);
    }
}

/// One page of them.
pub(super) fn list(request: &Request, all: impl Iterator<Item = Value>) -> Reply {
    let number = |name, default| request.query(name).and_then(|it| it.parse().ok()).unwrap_or(default);
    let (size, page): (usize, usize) = (number("per_page", 20).min(100), number("page", 1).max(1));
    if size * (page - 1) > MAX_OFFSET {
        return Reply::error(405, "Offset pagination has a maximum allowed offset");
    }
    let mut items: Vec<Value> = all.skip(size * (page - 1)).take(size + 1).collect();
    if items.len() <= size {
        return Reply::new(200, json!(items));
    }
    items.pop();
    let mut next = request.url.clone();
    next.query_pairs_mut()
        .clear()
        .extend_pairs(request.url.query_pairs().filter(|(name, _)| name != "page"))
        .append_pair("page", &(page + 1).to_string());
    Reply::new(200, json!(items)).header("link", format!("<{next}>; rel=\"next\""))
}

pub(super) fn item(world: &World, ticket: &Ticket) -> Value {
    let (path, sign) = if ticket.branches.is_some() { ("merge_requests", '!') } else { ("issues", '#') };
    let mut json = json!({
        "id": 1000 + ticket.number, "iid": ticket.number, "project_id": FIRST_ID + ticket.project, "title": ticket.title,
        "description": Some(&ticket.body).filter(|body| !body.is_empty()), "state": if ticket.is_open() { "opened" } else { "closed" },
        "author": user(&ticket.author), "labels": ticket.labels, "assignees": ticket.assignee.as_deref().map(user).as_slice(), "milestone": null,
        "user_notes_count": ticket.comments.len(), "created_at": ticket.created, "updated_at": ticket.touched,
        "web_url": format!("{}/{}/-/{path}/{}", world.url, PATHS[ticket.project], ticket.number),
        "references": { "full": format!("{}{sign}{}", PATHS[ticket.project], ticket.number) },
    });
    if let Some(branches) = &ticket.branches {
        branches.add_to(&mut json);
    }
    json
}

/// People's and GitLab's own, oldest first.
pub(super) fn notes(ticket: &Ticket) -> Vec<Value> {
    let told = |entry: &Entry| {
        let words = match &entry.change {
            Change::Title(title) => format!("changed title from **a** to **{title}**"),
            Change::Body(_) => "changed the description".to_owned(),
            Change::Assignee(login) => format!("assigned to @{}", login.as_deref()?),
            Change::Told(words) => (*words).to_owned(),
            _ => return None,
        };
        Some(
            json!({ "id": entry.id, "body": words, "author": user(&entry.person), "system": true, "created_at": entry.at, "updated_at": entry.at }),
        )
    };
    let mut notes: Vec<Value> =
        ticket.comments.iter().map(note).chain(ticket.history.iter().filter_map(told)).collect();
    notes.sort_by_key(|note| note["id"].as_u64());
    notes
}

pub(super) fn note(comment: &Comment) -> Value {
    json!({
        "id": comment.id, "body": comment.body, "author": user(&comment.author), "system": false, "internal": comment.is_restricted,
        "position": comment.thread.as_ref().map(|(_, line)| line), "created_at": comment.created, "updated_at": comment.updated,
    })
}

fn project(world: &World, index: usize) -> Value {
    json!({
        "id": FIRST_ID + index, "path_with_namespace": PATHS[index], "web_url": format!("{}/{}", world.url, PATHS[index]),
        "default_branch": "main", "issues_enabled": true, "merge_requests_enabled": true,
    })
}

pub(super) fn user(name: &str) -> Value {
    json!({ "id": PEOPLE.iter().position(|known| *known == name).unwrap_or(99), "username": name, "name": name })
}

pub(super) fn not_found() -> Reply {
    Reply::error(404, "404 Not found")
}
