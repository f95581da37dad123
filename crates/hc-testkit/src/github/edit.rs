//! What people do on GitHub.

use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::render::{self, event};
use super::world::{Branches, Content, Fate, Repository, Ticket, World, made_up_commit};
use crate::lock;

/// A repository, whatever it is renamed to.
#[derive(Clone)]
pub struct Repo {
    pub(super) world: Arc<Mutex<World>>,
    pub(super) id: usize,
}

/// An issue or a pull request.
#[derive(Clone)]
pub struct Issue {
    pub(super) repo: Repo,
    /// Its number.
    pub number: usize,
}

impl Repo {
    /// Has `ada` open an issue.
    pub fn open(&self, title: &str) -> Issue {
        self.open_as("ada", title, &[])
    }

    /// Opens an issue with labels, which are applied in the author's name as a template's are.
    pub fn open_as(&self, author: &str, title: &str, labels: &[&str]) -> Issue {
        self.with(|repo, now| {
            let mut ticket = Ticket::new(content(author, title, labels, now));
            ticket.events.extend(labels.iter().map(|label| event("labeled", author, Some(label), now)));
            repo.issues.push(ticket);
            self.issue(repo.issues.len())
        })
    }

    /// Has `ada` open a pull request.
    pub fn open_pull_request(&self, title: &str) -> Issue {
        self.open_pull_request_from("patch", false, title)
    }

    /// Has `ada` open a pull request into `main`, from a branch of this repository or of a fork.
    pub fn open_pull_request_from(&self, head: &str, is_fork: bool, title: &str) -> Issue {
        let branches = Branches { head: head.to_owned(), base: "main".to_owned(), is_fork, ..Branches::default() };
        self.with(|repo, now| {
            let branches = Branches { commit: made_up_commit(repo.issues.len() + 1, 0), ..branches };
            repo.issues.push(Ticket::new(Content { pull_request: Some(branches), ..content("ada", title, &[], now) }));
            self.issue(repo.issues.len())
        })
    }

    /// Each pull request, as the API gives it.
    pub fn pull_requests(&self) -> Vec<Value> {
        let world = lock(&self.world);
        let repo = &world.repos[self.id];
        let pulls =
            repo.issues.iter().map(Ticket::newest).zip(1..).filter(|(content, _)| content.pull_request.is_some());
        pulls.map(|(content, number)| render::pull_request(self.id, repo, number, content)).collect()
    }

    /// Adds issues of about 4 KB that no one has touched for a month.
    pub fn seed(&self, count: usize, labels: &[&str]) {
        self.with(|repo, now| {
            for number in repo.issues.len() + 1..=repo.issues.len() + count {
                let old = content("ada", &format!("Issue {number}"), labels, now - SignedDuration::from_hours(30 * 24));
                let body =
                    format!("Step {number}: open the page, and press \"Save\".\r\nIt shows an error.\r\n").repeat(22);
                repo.issues.push(Ticket::new(Content { body: Some(body), ..old }));
            }
        });
    }

    /// How many issues it has ever had.
    pub fn count(&self) -> usize {
        lock(&self.world).repos[self.id].issues.len()
    }

    /// The issue with this number.
    pub fn issue(&self, number: usize) -> Issue {
        Issue { repo: self.clone(), number }
    }

    /// Renames it. The old name redirects until another repository takes it.
    pub fn rename(&self, name: &str) {
        self.with(|repo, _| repo.former_names.push(std::mem::replace(&mut repo.name, name.to_owned())));
    }

    /// Hides it from the token, or shows it again.
    pub fn set_readable(&self, is_readable: bool) {
        self.with(|repo, _| repo.is_readable = is_readable);
    }

    /// Makes it private, so that a token needs a permission for each thing that it reads.
    pub fn make_private(&self) {
        self.with(|repo, _| repo.is_private = true);
    }

    /// Gives `person` write access.
    pub fn add_writer(&self, person: &str) {
        self.with(|repo, _| repo.writers.push(person.to_owned()));
    }

    /// Has `person` change the comment with this id.
    pub fn edit_comment(&self, id: usize, person: &str, body: &str) {
        self.with(|repo, now| repo.comments[id - 1].1.edit(now, |content| content.rewrite(person, body)));
    }

    /// Deletes the comment with this id.
    pub fn delete_comment(&self, id: usize) {
        self.with(|repo, _| repo.comments[id - 1].1.fate = Fate::Deleted);
    }

    /// Deletes a label, which leaves its issues' `updated_at` alone.
    pub fn delete_label(&self, name: &str) {
        self.with(|repo, _| {
            repo.issues
                .iter_mut()
                .flat_map(|ticket| &mut ticket.copies)
                .for_each(|copy| copy.labels.retain(|label| label != name));
        });
    }

    pub(super) fn with<T>(&self, change: impl FnOnce(&mut Repository, Timestamp) -> T) -> T {
        let mut world = lock(&self.world);
        let now = world.step();
        change(&mut world.repos[self.id], now)
    }
}

impl Issue {
    /// Has `person` add a label.
    pub fn label(&self, person: &str, name: &str) {
        self.edit(Some(("labeled", person, Some(name))), |content| content.labels.push(name.to_owned()));
    }

    /// Adds a label and leaves no event.
    pub fn label_without_trace(&self, name: &str) {
        self.edit(None, |content| content.labels.push(name.to_owned()));
    }

    /// Has `person` remove a label.
    pub fn unlabel(&self, person: &str, name: &str) {
        self.edit(Some(("unlabeled", person, Some(name))), |content| content.labels.retain(|label| label != name));
    }

    /// Has `person` change the title.
    pub fn retitle(&self, person: &str, title: &str) {
        self.edit(Some(("renamed", person, Some(title))), |content| title.clone_into(&mut content.title));
    }

    /// Has its author change the body, which leaves no event.
    pub fn rewrite(&self, body: &str) {
        self.edit(None, |content| content.rewrite(&content.author.clone(), body));
    }

    /// Has `person` change the body.
    pub fn rewrite_as(&self, person: &str, body: &str) {
        self.edit(None, |content| content.rewrite(person, body));
    }

    /// Adds to its count of comments.
    pub fn comment(&self) {
        self.edit(None, |content| content.comments += 1);
    }

    /// Has `person` write a comment, and returns its id.
    pub fn say(&self, person: &str, body: &str) -> usize {
        self.repo.with(|repo, now| repo.add_comment(self.number, person, body, now))
    }

    /// The text of each of its comments, oldest first.
    pub fn comments(&self) -> Vec<String> {
        let world = lock(&self.repo.world);
        let comments = world.repos[self.repo.id].comments.iter();
        let own = comments.filter(|(issue, comment)| *issue == self.number && comment.fate == Fate::Present);
        own.filter_map(|(_, comment)| comment.newest().body.clone()).collect()
    }

    /// It, as the API gives it.
    pub fn json(&self) -> Value {
        let world = lock(&self.repo.world);
        let repo = &world.repos[self.repo.id];
        serde_json::from_str(&render::issue(&repo.name, self.number, repo.issues[self.number - 1].newest()))
            .expect("JSON")
    }

    /// Has `ada` merge this pull request.
    pub fn merge(&self) {
        self.edit(None, |content| content.pull_request.as_mut().expect("a pull request").is_merged = true);
        self.close("ada");
    }

    /// Has `person` close it.
    pub fn close(&self, person: &str) {
        self.edit(Some(("closed", person, None)), |content| content.closed_at = Some(content.updated_at));
    }

    /// Deletes it.
    pub fn delete(&self) {
        self.with(|ticket, _| ticket.fate = Fate::Deleted);
    }

    /// Moves it to another repository.
    pub fn transfer(&self, target: &Repo) {
        let content = self.with(|ticket, now| Content { updated_at: now, ..ticket.newest().clone() });
        let number = target.with(|repo, _| {
            repo.issues.push(Ticket::new(content));
            repo.issues.len()
        });
        self.with(|ticket, _| ticket.fate = Fate::Transferred { repo: target.id, number });
    }

    /// Has listings show it as it was so many edits ago, whatever follows, until `catch_up`.
    pub fn list_behind(&self, edits: usize) {
        self.with(|ticket, _| ticket.listed = Some(ticket.copies.len().saturating_sub(edits)));
    }

    /// Has listings show it as it is.
    pub fn catch_up(&self) {
        self.with(|ticket, _| ticket.listed = None);
    }

    /// `trace` is the event that it leaves: its name, its person and its label.
    pub(super) fn edit(&self, trace: Option<(&str, &str, Option<&str>)>, change: impl FnOnce(&mut Content)) {
        self.with(|ticket, now| {
            ticket.edit(now, change);
            ticket.events.extend(trace.map(|(name, person, label)| event(name, person, label, now)));
        });
    }

    pub(super) fn with<T>(&self, change: impl FnOnce(&mut Ticket, Timestamp) -> T) -> T {
        self.repo.with(|repo, now| change(&mut repo.issues[self.number - 1], now))
    }
}

fn content(author: &str, title: &str, labels: &[&str], at: Timestamp) -> Content {
    Content { labels: labels.iter().map(|label| (*label).to_owned()).collect(), ..Content::new(author, title, at) }
}
