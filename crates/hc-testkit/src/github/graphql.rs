//! The three GraphQL queries that hardcopy sends. CI runs each against GitHub's schema, and compares the answers.

use serde_json::{Value, json};

use super::world::{Fate, Ticket, World};
use crate::{Reply, Request};

const CONTEXTS_PER_PAGE: usize = 100;

pub(super) fn answer(world: &World, request: &Request) -> Reply {
    let sent: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let query = sent["query"].as_str().unwrap_or_default();
    let variable = |name: &str| sent["variables"][name].as_str().unwrap_or_default();
    let Some(repo) = world.find(&format!("{}/{}", variable("owner"), variable("name"))).map(|id| &world.repos[id])
    else {
        return Reply::new(200, json!({ "data": { "repository": null }, "errors": [not_found(&["repository"])] }));
    };
    let find = |number: usize| repo.issues.get(number.checked_sub(1)?).filter(|ticket| ticket.fate == Fate::Present);
    if query.starts_with("query Details") {
        let ticket = find(sent["variables"]["number"].as_u64().unwrap_or_default() as usize).expect("a pull request");
        return Reply::new(
            200,
            json!({ "data": { "repository": details(ticket, variable("after").parse().unwrap_or(0)) } }),
        );
    }
    let mut answer = json!({ "data": { "repository": {} } });
    let mut errors = Vec::new();
    for number in query.split(' ').filter_map(|word| word.strip_prefix('n')?.strip_suffix(':')?.parse().ok()) {
        let alias = format!("n{number}");
        answer["data"]["repository"][&alias] = match find(number) {
            Some(ticket) if query.starts_with("query Glance") => glance(ticket),
            Some(ticket) => blockers(world, ticket),
            None => {
                errors.push(not_found(&["repository", &alias]));
                Value::Null
            }
        };
    }
    if !errors.is_empty() {
        answer["errors"] = errors.into();
    }
    Reply::new(200, answer)
}

fn not_found(path: &[&str]) -> Value {
    json!({ "type": "NOT_FOUND", "path": path, "message": "Could not resolve to a node." })
}

fn glance(ticket: &Ticket) -> Value {
    let content = ticket.newest();
    let branches = content.pull_request.clone().unwrap_or_default();
    let unlisted = &ticket.unlisted;
    let state = match (branches.is_merged, content.closed_at) {
        (true, _) => "MERGED",
        (false, Some(_)) => "CLOSED",
        (false, None) => "OPEN",
    };
    let counts = |kind: &str, key: &str| -> Value {
        let of_kind = unlisted.checks.iter().filter(|check| check["__typename"] == kind);
        of_kind.map(|check| json!({ "state": check[key].as_str().unwrap_or("IN_PROGRESS"), "count": 1 })).collect()
    };
    let contexts = json!({
        "checkRunCountsByState": counts("CheckRun", "conclusion"),
        "statusContextCountsByState": counts("StatusContext", "state"),
    });
    let suite = |status, workflow_run| json!({ "status": status, "updatedAt": content.created_at, "workflowRun": workflow_run });
    let mut suites = vec![suite("QUEUED", Value::Null)];
    suites.extend(
        unlisted.has_workflow_under_way.then(|| suite("IN_PROGRESS", json!({ "url": "https://github.com/run" }))),
    );
    let last_review = unlisted.reviews.last().map(|review| json!({ "updatedAt": review["submittedAt"] }));
    json!({
        "state": state,
        "headRefName": branches.head,
        "headRefOid": branches.commit(),
        "baseRefName": branches.base,
        "isCrossRepository": branches.is_fork,
        "mergeable": unlisted.mergeable.unwrap_or("UNKNOWN"),
        "updatedAt": content.updated_at,
        "reviews": { "totalCount": unlisted.reviews.len(), "nodes": last_review.as_slice() },
        "dismissed": { "totalCount": unlisted.reviews.iter().filter(|review| review["state"] == "DISMISSED").count() },
        "commits": { "nodes": [{ "commit": {
            "oid": branches.commit(),
            "checkSuites": { "nodes": suites },
            "statusCheckRollup": (!unlisted.checks.is_empty()).then(|| json!({ "contexts": contexts })),
        } }] },
    })
}

fn details(ticket: &Ticket, after: usize) -> Value {
    let checks = &ticket.unlisted.checks;
    let end = checks.len().min(after + CONTEXTS_PER_PAGE);
    let contexts = json!({
        "pageInfo": { "hasNextPage": end < checks.len(), "endCursor": end.to_string() },
        "nodes": checks[after..end],
    });
    json!({
        "pullRequest": { "reviews": { "nodes": ticket.unlisted.reviews } },
        "object": { "statusCheckRollup": (!checks.is_empty()).then(|| json!({ "contexts": contexts })) },
    })
}

fn blockers(world: &World, ticket: &Ticket) -> Value {
    let blocker = |(repo, number): &(usize, usize)| {
        let repo = &world.repos[*repo];
        let state = if repo.issues[number - 1].newest().closed_at.is_some() { "CLOSED" } else { "OPEN" };
        json!({ "number": number, "state": state, "repository": { "nameWithOwner": repo.name } })
    };
    json!({ "blockedBy": { "nodes": ticket.unlisted.blockers.iter().map(blocker).collect::<Value>() } })
}
