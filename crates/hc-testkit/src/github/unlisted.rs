//! What happens to a pull request or an issue, and moves no `updated_at`.

use serde_json::{Value, json};

use super::Issue;
use super::checks::Checks;
use super::world::made_up_commit;

#[derive(Default)]
pub(super) struct Unlisted {
    pub(super) checks: Checks,
    /// As GraphQL gives them.
    pub(super) reviews: Vec<Value>,
    pub(super) merge_state: Option<&'static str>,
    pub(super) is_in_merge_queue: bool,
    pub(super) mergeable: Option<&'static str>,
    /// Each with the id of its repository.
    pub(super) blockers: Vec<(usize, usize)>,
}

impl Issue {
    /// Gives this pull request a new head, which has no checks.
    pub fn push(&self) {
        self.with(|ticket, now| ticket.move_head(made_up_commit(self.number, ticket.copies.len()), now));
    }

    /// Sets `MERGEABLE`, `CONFLICTING` or `UNKNOWN`.
    pub fn set_mergeable(&self, mergeable: &'static str) {
        self.with(|ticket, _| ticket.unlisted.mergeable = Some(mergeable));
    }

    /// Has `person` review its head, with a state such as `APPROVED`, and a comment on one line.
    pub fn review(&self, person: &str, state: &str, body: &str) {
        self.with(|ticket, now| {
            let id = 3_000_000_000 + 1000 * self.number + ticket.unlisted.reviews.len();
            let commit = ticket.newest().pull_request.as_ref().expect("a pull request").commit.clone();
            ticket.unlisted.reviews.push(json!({
                "fullDatabaseId": id.to_string(), "state": state, "body": body, "submittedAt": now, "updatedAt": now,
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
