//! The objects that GraphQL has. CI runs each of hardcopy's queries against GitHub's schema, and compares the answers.

use serde_json::{Value, json};

use super::tokens::Caller;
use super::world::{Content, Fate, Repository, World};
use super::{allowances, checks, merging};
use crate::graphql::{error, execute};
use crate::{Reply, Request};

pub(super) fn answer(world: &mut World, request: &Request, caller: &Caller) -> Reply {
    if caller.kind.is_none() {
        return Reply::error(401, "This endpoint requires you to be authenticated.");
    }
    if let Some(refusal) = allowances::graphql_refusal(world) {
        return refusal;
    }
    let sent: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let mut resolve = |parent: &Value, field: &str, arguments: &Value| resolve(world, caller, parent, field, arguments);
    Reply::new(200, execute(sent["query"].as_str().unwrap_or_default(), &sent["variables"], &mut resolve))
}

pub(super) fn connection(nodes: impl IntoIterator<Item = Value>) -> Value {
    json!({ "nodes": nodes.into_iter().collect::<Value>() })
}

pub(super) fn unless_forbidden(is_allowed: bool, value: Value) -> Value {
    if is_allowed { value } else { error("FORBIDDEN", "Resource not accessible by personal access token") }
}

fn not_found() -> Value {
    error("NOT_FOUND", "Could not resolve to a node.")
}

/// A node's id is its kind, its repository's id and its number, as in `PR_0_2`.
fn parse_id(id: &Value) -> Option<(&str, usize, usize)> {
    let mut parts = id.as_str()?.split('_');
    Some((parts.next()?, parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
}

fn resolve(world: &mut World, caller: &Caller, parent: &Value, field: &str, arguments: &Value) -> Value {
    let text = |name: &str| arguments[name].as_str().unwrap_or_default();
    let repo_id = parent["databaseId"].as_u64().unwrap_or_default() as usize;
    match (parent["__typename"].as_str().unwrap_or_default(), field) {
        ("Query", "viewer") => json!({ "login": caller.login() }),
        ("Query", "repository") => match world.find(&format!("{}/{}", text("owner"), text("name"))) {
            Some(id) => json!({ "__typename": "Repository", "databaseId": id }),
            None => not_found(),
        },
        ("Query", "node") => match parse_id(&arguments["id"]) {
            Some(("IC", repo, id)) => edited("IssueComment", world.repos[repo].comments[id - 1].1.newest()),
            Some((_, repo, number)) => ticket(world, repo, number, caller),
            None => not_found(),
        },
        // By this, `gh` finds out whether it may ask for a workflow's event.
        ("Query", "__type") => json!({ "fields": [{ "name": "event" }] }),
        ("Repository", "issue" | "pullRequest" | "issueOrPullRequest") => {
            ticket(world, repo_id, arguments["number"].as_u64().unwrap_or_default() as usize, caller)
        }
        ("Repository", "object") => {
            let repo = &world.repos[repo_id];
            let mut heads = (1..=repo.issues.len()).map(|number| head_commit(repo, number, caller));
            heads.find(|commit| commit["oid"] == text("oid")).unwrap_or_default()
        }
        ("Mutation", "enqueuePullRequest") => {
            let input = &arguments["input"];
            let (_, repo, number) = parse_id(&input["pullRequestId"]).expect("an id");
            match merging::enqueue(&mut world.repos[repo], number, input["expectedHeadOid"].as_str()) {
                Ok(()) => json!({ "mergeQueueEntry": { "position": 1 } }),
                Err(message) => error("UNPROCESSABLE", message),
            }
        }
        ("Mutation", "convertPullRequestToDraft" | "markPullRequestReadyForReview") => {
            let (_, repo, number) = parse_id(&arguments["input"]["pullRequestId"]).expect("an id");
            let now = world.now;
            world.repos[repo].issues[number - 1].edit(now, |pull| pull.is_draft = field.ends_with("Draft"));
            json!({ "clientMutationId": null })
        }
        (kind, _) => panic!("the imitation has no field `{field}` on {kind} {parent}"),
    }
}

/// GraphQL leaves out the suffix of an app's login.
fn actor(login: &str) -> Value {
    match login.strip_suffix("[bot]") {
        Some(slug) => json!({ "__typename": "Bot", "login": slug }),
        None => json!({ "__typename": "User", "login": login }),
    }
}

fn edited(kind: &str, content: &Content) -> Value {
    let (at, editor) = content.last_edit.clone().unzip();
    json!({ "__typename": kind, "body": content.body.as_deref().unwrap_or_default(), "lastEditedAt": at, "editor": editor.as_deref().map(actor) })
}

fn head_commit(repo: &Repository, number: usize, caller: &Caller) -> Value {
    let pull = &repo.issues[number - 1];
    let branches = pull.newest().pull_request.as_ref();
    branches
        .map_or(Value::Null, |branches| checks::graphql::commit(&branches.commit, &pull.unlisted.checks, repo, caller))
}

fn ticket(world: &World, repo_id: usize, number: usize, caller: &Caller) -> Value {
    let repo = &world.repos[repo_id];
    let Some(ticket) = repo.issues.get(number.wrapping_sub(1)).filter(|ticket| ticket.fate == Fate::Present) else {
        return not_found();
    };
    let content = ticket.newest();
    let Some(branches) = &content.pull_request else {
        let mut issue = edited("Issue", content);
        issue["blockedBy"] = connection(ticket.unlisted.blockers.iter().map(|(repo, number)| {
            let repo = &world.repos[*repo];
            let state = if repo.issues[number - 1].newest().closed_at.is_some() { "CLOSED" } else { "OPEN" };
            json!({ "number": number, "state": state, "repository": { "nameWithOwner": repo.name } })
        }));
        return issue;
    };
    let state = match (branches.is_merged, content.closed_at) {
        (true, _) => "MERGED",
        (false, Some(_)) => "CLOSED",
        (false, None) => "OPEN",
    };
    let mut pull = json!({
        "id": format!("PR_{repo_id}_{number}"),
        "number": number,
        "state": state,
        "headRefName": branches.head,
        "headRefOid": branches.commit,
        "baseRefName": branches.base,
        "isCrossRepository": branches.is_fork,
        "mergeable": ticket.unlisted.mergeable.unwrap_or("UNKNOWN"),
        "mergeStateStatus": merging::state(repo, number),
        "isMergeQueueEnabled": repo.rules.has_merge_queue,
        "isInMergeQueue": ticket.unlisted.is_in_merge_queue,
        "updatedAt": content.updated_at,
        "reviews": connection(ticket.unlisted.reviews.clone()),
        "commits": connection([json!({ "commit": head_commit(repo, number, caller) })]),
    });
    for (field, value) in edited("PullRequest", content).as_object().into_iter().flatten() {
        pull[field] = value.clone();
    }
    pull
}
