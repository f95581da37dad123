//! Linear's answers.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::world::{Change, Comment, Entry, KEYS, PEOPLE, STATUSES, Ticket, World};
use super::{READING_TOKEN, TOKEN};
use crate::graphql::{error, execute};
use crate::{IMAGE, Reply, Request};

const TYPES: [&str; 4] = ["unstarted", "started", "completed", "duplicate"];
const TIME_WITHOUT_HISTORY: SignedDuration = SignedDuration::from_mins(3);

pub(super) fn answer(world: &mut World, request: &Request) -> Reply {
    let refuse = |status, code: &str| {
        Reply::new(status, json!({ "errors": [{ "message": code, "extensions": { "code": code } }] }))
    };
    // A personal key is refused with `Bearer` before it.
    let token = request.header("authorization");
    if token != Some(TOKEN) && token != Some(READING_TOKEN) {
        return refuse(401, "AUTHENTICATION_ERROR");
    }
    if request.url.path().starts_with("/storage/") {
        return Reply::binary(IMAGE.to_vec());
    }
    if !request.is_read() && token == Some(READING_TOKEN) {
        return refuse(400, "FORBIDDEN");
    }
    let sent: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let mut resolve = |object: &Value, field: &str, arguments: &Value| match object["__typename"].as_str() {
        Some("Query") => query(world, field, arguments),
        Some("Mutation") => mutate(world, field, arguments).unwrap_or_else(|message| error("invalid input", message)),
        Some("Issue") => of_issue(world, object["index"].as_u64().unwrap_or_default() as usize, field),
        _ => Value::Null,
    };
    let mut answer = execute(sent["query"].as_str().unwrap_or_default(), &sent["variables"], &mut resolve);
    // No field that can fail may be null, so the whole answer is.
    if answer.get("errors").is_some() {
        answer["data"] = Value::Null;
    }
    Reply::new(200, answer)
}

fn query(world: &World, field: &str, arguments: &Value) -> Value {
    let passing = |all: Vec<Value>| json!({ "nodes": all.into_iter().filter(|it| passes(it, &arguments["filter"])).collect::<Value>() });
    let has_archived = arguments["includeArchived"] == true;
    let tickets = || world.tickets.iter().enumerate().filter(|(_, it)| has_archived || !it.is_deleted);
    match field {
        "viewer" => user("bot"),
        "users" => passing(PEOPLE.map(user).into()),
        "teams" => passing((0..KEYS.len()).map(team).collect()),
        "workflowStates" => passing(STATUSES.iter().rev().map(|name| state(name)).collect()),
        "issueLabels" => passing(world.labels.iter().map(|name| label(name)).collect()),
        "issue" => find(world, &arguments["id"])
            .map_or_else(|message| error("invalid input", message), |index| issue(world, index)),
        "issues" if arguments["orderBy"] == "updatedAt" => {
            let mut all: Vec<_> = tickets().filter(|(_, it)| it.is_listed).collect();
            all.sort_by_key(|(_, ticket)| std::cmp::Reverse(ticket.updated));
            page(all.into_iter().map(|(index, _)| (index, issue(world, index))), arguments)
        }
        "issues" => {
            let end = arguments["after"].as_str().and_then(|cursor| cursor.parse().ok()).unwrap_or(usize::MAX);
            let is_by_id = arguments["filter"]["id"].is_object();
            let newest_first = tickets().rev().filter(|(index, it)| *index < end && (it.is_listed || is_by_id));
            page(newest_first.map(|(index, _)| (index, issue(world, index))), arguments)
        }
        "comments" => {
            let all =
                tickets().flat_map(|(index, ticket)| ticket.comments.iter().map(move |it| comment(world, index, it)));
            let mut all: Vec<Value> = all.collect();
            all.sort_by_key(|it| {
                std::cmp::Reverse(it[arguments["orderBy"].as_str().unwrap_or("createdAt")].to_string())
            });
            passing(all)
        }
        _ => Value::Null,
    }
}

/// A cursor is the index of a page's last issue.
fn page(issues: impl Iterator<Item = (usize, Value)>, arguments: &Value) -> Value {
    let size = arguments["first"].as_u64().unwrap_or(50) as usize;
    let mut found: Vec<_> = issues.filter(|(_, issue)| passes(issue, &arguments["filter"])).take(size + 1).collect();
    let has_more = found.len() > size;
    found.truncate(size);
    let info = json!({ "hasNextPage": has_more, "endCursor": found.last().map(|(index, _)| index.to_string()) });
    json!({ "nodes": found.into_iter().map(|(_, issue)| issue).collect::<Value>(), "pageInfo": info })
}

fn passes(object: &Value, filter: &Value) -> bool {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_lowercase();
    filter.as_object().into_iter().flatten().all(|(key, wanted)| match key.as_str() {
        "eq" => object == wanted,
        "eqIgnoreCase" => text(object) == text(wanted),
        "in" => wanted.as_array().is_some_and(|all| all.contains(object)),
        "gte" => text(object) >= text(wanted),
        _ => passes(&object[key], wanted),
    })
}

fn mutate(world: &mut World, field: &str, arguments: &Value) -> Result<Value, &'static str> {
    let input = &arguments["input"];
    let text = |key: &str| input[key].as_str().map(str::to_owned);
    let mut payload = json!({ "success": true });
    match field {
        "commentCreate" => {
            let index = find(world, &input["issueId"])?;
            if input["id"].is_string() && find_comment(world, &input["id"]).is_some() {
                return Err("conflict on insert of Comment");
            }
            world.comment(index, "bot", input["body"].clone()).uuid = text("id");
            payload["comment"] = json!(world.tickets[index].comments.last().map(|made| comment(world, index, made)));
        }
        "commentUpdate" => {
            let (index, id) = find_comment(world, &arguments["id"]).ok_or("Entity not found: Comment")?;
            world.edit_comment(index, id, "bot", input["body"].clone());
        }
        "attachmentCreate" => {
            let index = find(world, &input["issueId"])?;
            world.tickets[index].links.retain(|url| input["url"] != *url);
            world.tickets[index].links.extend(text("url"));
        }
        "issueLabelCreate" => world.labels.extend(text("name")),
        "issueUpdate" => {
            let index = find(world, &arguments["id"])?;
            // An id is a name after `id-`.
            let name = |id: &Value| id.as_str().map(|id| id.trim_start_matches("id-").to_owned());
            let labels = |key: &str, is_added| {
                input[key].as_array().into_iter().flatten().filter_map(name).map(move |it| Change::Label(it, is_added))
            };
            let mut changes: Vec<Change> =
                labels("addedLabelIds", true).chain(labels("removedLabelIds", false)).collect();
            changes.extend(text("title").map(Change::Title).into_iter().chain(text("description").map(Change::Body)));
            changes.extend(
                name(&input["stateId"])
                    .map(Change::Status)
                    .into_iter()
                    .chain(input.get("assigneeId").map(name).map(Change::Assignee)),
            );
            changes.into_iter().for_each(|change| world.change(index, "bot", change));
        }
        _ => return Err("Unknown mutation"),
    }
    Ok(payload)
}

fn find(world: &World, name: &Value) -> Result<usize, &'static str> {
    let is_it = |(index, ticket): &(usize, &Ticket)| {
        *name == format!("issue-{index}") || ticket.has_key(name.as_str().unwrap_or_default())
    };
    world.tickets.iter().enumerate().find(is_it).map(|(index, _)| index).ok_or("Entity not found: Issue")
}

fn find_comment(world: &World, id: &Value) -> Option<(usize, usize)> {
    let mut all =
        world.tickets.iter().enumerate().flat_map(|(index, ticket)| ticket.comments.iter().map(move |it| (index, it)));
    all.find(|(_, comment)| *id == id_of(comment)).map(|(index, comment)| (index, comment.id))
}

fn issue(world: &World, index: usize) -> Value {
    let ticket = &world.tickets[index];
    json!({ "__typename": "Issue", "index": index, "id": format!("issue-{index}"), "team": team(ticket.project), "updatedAt": time(ticket.updated) })
}

fn of_issue(world: &World, index: usize, field: &str) -> Value {
    let ticket = &world.tickets[index];
    match field {
        "identifier" => ticket.key().into(),
        "number" => (ticket.number as f64).into(),
        "title" => json!(ticket.title),
        "description" => json!(Some(&ticket.body).filter(|body| !body.is_empty())),
        "url" => url(ticket).into(),
        "trashed" => json!(ticket.is_deleted.then_some(true)),
        "createdAt" => time(ticket.created),
        "completedAt" if !ticket.is_open() => time(ticket.updated),
        "priorityLabel" => "No priority".into(),
        "state" => state(&ticket.status),
        // What a stranger sends in is filed under the member who set that up.
        "creator" => user(if PEOPLE.contains(&ticket.author.as_str()) { &ticket.author } else { "ada" }),
        "externalUserCreator" if !PEOPLE.contains(&ticket.author.as_str()) => json!({ "id": "outside" }),
        "assignee" => json!(ticket.assignee.as_deref().map(user)),
        "labels" => json!({ "nodes": ticket.labels.iter().map(|name| label(name)).collect::<Value>() }),
        "inverseRelations" => {
            json!({ "nodes": ticket.blockers.iter().map(|it| json!({ "type": "blocks", "issue": issue(world, *it) })).collect::<Value>() })
        }
        "history" => {
            let kept = ticket
                .history
                .iter()
                .rev()
                .filter(|entry| entry.at.duration_since(ticket.created) > TIME_WITHOUT_HISTORY);
            json!({ "nodes": kept.map(entry).collect::<Value>() })
        }
        "reactions" => json!([]),
        "sharedAccess" => json!({ "sharedWithUsers": [] }),
        _ => Value::Null,
    }
}

fn entry(Entry { person, at, change, .. }: &Entry) -> Value {
    let mut json = match change {
        Change::Label(name, true) => json!({ "addedLabels": [label(name)] }),
        Change::Label(name, false) => json!({ "removedLabels": [label(name)] }),
        Change::Title(title) => json!({ "toTitle": title }),
        Change::Body(_) | Change::Told(_) => {
            json!({ "updatedDescription": true, "descriptionUpdatedBy": [user(person)] })
        }
        Change::Status(name) => json!({ "toState": state(name) }),
        Change::Assignee(login) => json!({ "toAssignee": login.as_deref().map(user) }),
    };
    (json["createdAt"], json["updatedAt"], json["actor"]) = (time(*at), time(*at), user(person));
    json
}

fn comment(world: &World, index: usize, comment: &Comment) -> Value {
    json!({
        "id": id_of(comment), "body": comment.body, "user": user(&comment.author), "issue": issue(world, index),
        "url": format!("{}#comment-{}", url(&world.tickets[index]), comment.id), "createdAt": time(comment.created),
        "updatedAt": time(comment.updated), "editedAt": comment.editor.as_ref().map(|_| time(comment.updated)),
    })
}

fn id_of(comment: &Comment) -> String {
    comment.uuid.clone().unwrap_or_else(|| comment.id.to_string())
}

fn url(ticket: &Ticket) -> String {
    format!("https://linear.app/acme/issue/{}/{}", ticket.key(), ticket.title.to_lowercase().replace(' ', "-"))
}

fn team(index: usize) -> Value {
    json!({ "id": format!("team-{index}"), "key": KEYS[index] })
}

/// Both teams have the same, and a filter finds them under the first.
fn state(name: &str) -> Value {
    let position = STATUSES.iter().position(|known| *known == name).unwrap_or(0);
    json!({ "id": format!("id-{name}"), "name": name, "type": TYPES[position], "position": position as f64, "team": team(0) })
}

fn label(name: &str) -> Value {
    json!({ "id": format!("id-{name}"), "name": name })
}

fn user(name: &str) -> Value {
    json!({ "id": format!("id-{name}"), "displayName": name, "active": true, "guest": name == "eve", "app": false })
}

fn time(time: Timestamp) -> Value {
    format!("{time:.3}").into()
}
