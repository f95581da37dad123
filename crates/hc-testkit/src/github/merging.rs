//! A branch's rules, its merge queue, and what a merge closes.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::tokens::Caller;
use super::world::Repository;
use super::{Issue, Repo, render};
use crate::Reply;

/// Those of `main`.
#[derive(Default)]
pub(super) struct Rules {
    requires_approval: bool,
    pub(super) has_merge_queue: bool,
}

impl Repo {
    /// Has `main` require a writer's approval of a pull request's head.
    pub fn require_approval(&self) {
        self.with(|repo, _| repo.rules.requires_approval = true);
    }

    /// Has `main` take pull requests only through its merge queue.
    pub fn require_merge_queue(&self) {
        self.with(|repo, _| repo.rules.has_merge_queue = true);
    }
}

impl Issue {
    /// Overrides its `mergeStateStatus`, as with `BEHIND`, or `UNKNOWN` while GitHub is finding out.
    pub fn set_merge_state(&self, state: Option<&'static str>) {
        self.with(|ticket, _| ticket.unlisted.merge_state = state);
    }

    /// Whether it has joined the merge queue.
    pub fn is_in_merge_queue(&self) -> bool {
        self.with(|ticket, _| ticket.unlisted.is_in_merge_queue)
    }
}

/// A pull request's `mergeStateStatus`, which is the same for an administrator.
pub(super) fn state(repo: &Repository, number: usize) -> &'static str {
    let pull = &repo.issues[number - 1];
    let head = pull.newest().pull_request.clone().unwrap_or_default().commit;
    let approves = |review: &Value| {
        let is_by_writer = repo.writers.iter().any(|writer| review["author"]["login"] == *writer);
        is_by_writer && review["state"] == "APPROVED" && review["commit"]["oid"] == head
    };
    match pull.unlisted.merge_state {
        Some(state) => state,
        None if pull.unlisted.mergeable == Some("CONFLICTING") => "DIRTY",
        None if repo.rules.requires_approval && !pull.unlisted.reviews.iter().any(approves) => "BLOCKED",
        None => "CLEAN",
    }
}

pub(super) fn enqueue(repo: &mut Repository, number: usize, expected_head: Option<&str>) -> Result<(), &'static str> {
    let head = repo.issues[number - 1].newest().pull_request.clone().unwrap_or_default().commit;
    if expected_head.is_some_and(|expected| expected != head) {
        return Err("Pull request head sha does not match the expected one");
    }
    if state(repo, number) == "BLOCKED" {
        return Err("Pull request At least 1 approving review is required by reviewers with write access.");
    }
    let was_queued = std::mem::replace(&mut repo.issues[number - 1].unlisted.is_in_merge_queue, true);
    if was_queued { Err("Pull request is already in the queue") } else { Ok(()) }
}

/// An administrator's merge goes past every rule, and past the queue.
pub(super) fn merge(repo: &mut Repository, number: usize, sent: &Value, caller: &Caller, now: Timestamp) -> Reply {
    let content = repo.issues[number - 1].newest().clone();
    let mut branches = content.pull_request.unwrap_or_default();
    let state = state(repo, number);
    if sent["sha"] != branches.commit {
        return Reply::error(409, "Head branch was modified. Review and try the merge again.");
    }
    if state == "DIRTY" || content.closed_at.is_some() {
        return Reply::error(405, "Pull Request is not mergeable");
    }
    if (state != "CLEAN" || repo.rules.has_merge_queue) && !caller.is_person() {
        return Reply::error(405, "Repository rule violations found");
    }
    // The keyword counts only in a pull request into the default branch.
    let body = content.body.filter(|_| branches.base == "main").unwrap_or_default();
    let closed_issue = body.lines().find_map(|line| line.strip_prefix("Closes #")?.parse().ok());
    branches.is_merged = true;
    repo.issues[number - 1].edit(now, |content| content.pull_request = Some(branches));
    for number in [number].into_iter().chain(closed_issue) {
        let ticket = &mut repo.issues[number - 1];
        ticket.edit(now, |content| content.closed_at = Some(now));
        ticket.events.push(render::event("closed", caller.login(), None, now));
    }
    Reply::new(200, json!({ "sha": sent["sha"], "merged": true, "message": "Pull Request successfully merged" }))
}
