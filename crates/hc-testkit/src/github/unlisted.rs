//! What happens to a pull request or an issue, and moves no `updated_at`.

use serde_json::Value;

use super::Issue;
use super::checks::Checks;
use super::world::made_up_commit;

#[derive(Default)]
pub(super) struct Unlisted {
    pub(super) checks: Checks,
    /// As GraphQL gives them.
    pub(super) reviews: Vec<Value>,
    pub(super) requested_reviewers: Vec<String>,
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

    /// Has it wait for another issue.
    pub fn block_by(&self, blocker: &Self) {
        self.with(|ticket, _| ticket.unlisted.blockers.push((blocker.repo.id, blocker.number)));
    }
}
