//! What happens to a pull request or an issue, and moves no `updated_at`.

use serde_json::{Value, json};

use super::Issue;

#[derive(Default)]
pub(super) struct Unlisted {
    /// Check runs and statuses of the head, and reviews, as GraphQL gives them.
    pub(super) checks: Vec<Value>,
    pub(super) reviews: Vec<Value>,
    pub(super) has_workflow_under_way: bool,
    pub(super) mergeable: Option<&'static str>,
    /// Each with the id of its repository.
    pub(super) blockers: Vec<(usize, usize)>,
}

impl Issue {
    /// Gives this pull request a new head, which has no checks.
    pub fn push(&self) {
        self.edit(None, |content| content.pull_request.as_mut().expect("a pull request").pushes += 1);
        self.with(|ticket, _| ticket.unlisted.checks.clear());
    }

    /// Sets the status with this name, to a state such as `SUCCESS`.
    pub fn set_status(&self, name: &str, state: &str) {
        self.with(|ticket, now| {
            ticket.unlisted.checks.retain(|check| check["context"] != name);
            ticket.unlisted.checks.push(json!({
                "__typename": "StatusContext", "context": name, "state": state, "createdAt": now,
                "targetUrl": format!("https://ci.example.com/{name}"), "description": format!("{name} says {state}"),
            }));
        });
    }

    /// Adds a run of a job of the workflow `CI`. With no `conclusion`, it is under way.
    pub fn run_job(&self, name: &str, conclusion: Option<&str>) {
        self.with(|ticket, now| {
            ticket.unlisted.checks.push(json!({
                "__typename": "CheckRun", "databaseId": 7, "name": name, "conclusion": conclusion,
                "status": if conclusion.is_some() { "COMPLETED" } else { "IN_PROGRESS" },
                "detailsUrl": "https://github.com/job", "title": "1 failed", "summary": null,
                "startedAt": now, "completedAt": conclusion.map(|_| now),
                "checkSuite": { "workflowRun": { "workflow": { "name": "CI" } } },
            }));
        });
    }

    /// Sets whether a workflow has begun and not ended, whatever its jobs.
    pub fn set_workflow_under_way(&self, is_under_way: bool) {
        self.with(|ticket, _| ticket.unlisted.has_workflow_under_way = is_under_way);
    }

    /// Sets `MERGEABLE`, `CONFLICTING` or `UNKNOWN`.
    pub fn set_mergeable(&self, mergeable: &'static str) {
        self.with(|ticket, _| ticket.unlisted.mergeable = Some(mergeable));
    }

    /// Has `person` review its head, with a state such as `APPROVED`, and a comment on one line.
    pub fn review(&self, person: &str, state: &str, body: &str) {
        self.with(|ticket, now| {
            let id = 3_000_000_000 + 1000 * self.number + ticket.unlisted.reviews.len();
            let commit = ticket.newest().pull_request.as_ref().expect("a pull request").commit();
            ticket.unlisted.reviews.push(json!({
                "fullDatabaseId": id.to_string(), "state": state, "body": body, "submittedAt": now,
                "url": format!("https://github.com/acme/web/pull/{}#pullrequestreview-{id}", self.number),
                "author": { "__typename": "User", "login": person }, "commit": { "oid": commit },
                "comments": { "nodes": [{ "path": "work", "line": null, "originalLine": 1, "body": "Here" }] },
            }));
        });
    }

    /// Has it wait for another issue.
    pub fn block_by(&self, blocker: &Self) {
        self.with(|ticket, _| ticket.unlisted.blockers.push((blocker.repo.id, blocker.number)));
    }
}
