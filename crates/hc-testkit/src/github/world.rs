//! What is on the server.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::allowances::Allowances;
use super::app::App;
use super::merging::Rules;
use super::tokens::Caller;
use super::unlisted::Unlisted;

/// What every repository has. A milestone's number is its index plus one.
pub(super) const MILESTONES: [&str; 2] = ["v1", "1.10"];

pub(super) struct World {
    pub(super) now: Timestamp,
    /// How far each edit moves the clock.
    pub(super) tick: SignedDuration,
    /// A repository's id is its index.
    pub(super) repos: Vec<Repository>,
    pub(super) people: Vec<String>,
    pub(super) app: App,
    pub(super) tokens: BTreeMap<String, Caller>,
    pub(super) allowances: Allowances,
    /// The id that the latest workflow run or check run got.
    pub(super) last_id: usize,
}

pub(super) struct Repository {
    pub(super) id: usize,
    pub(super) name: String,
    pub(super) former_names: Vec<String>,
    pub(super) created_at: Timestamp,
    pub(super) is_readable: bool,
    pub(super) is_private: bool,
    pub(super) rules: Rules,
    /// A bare git repository, if its code is hosted here.
    pub(super) code: Option<tempfile::TempDir>,
    pub(super) writers: Vec<String>,
    /// An issue's number is its index plus one.
    pub(super) issues: Vec<Ticket>,
    /// Each with its issue. A comment's id is its index plus one.
    pub(super) comments: Vec<(usize, Ticket)>,
}

pub(super) struct Ticket {
    /// Oldest first.
    pub(super) copies: Vec<Content>,
    /// How many of the copies have reached the listings, if not all.
    pub(super) listed: Option<usize>,
    pub(super) events: Vec<Value>,
    pub(super) fate: Fate,
    pub(super) unlisted: Unlisted,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Present,
    Deleted,
    Transferred { repo: usize, number: usize },
}

#[derive(Clone, Hash)]
pub(super) struct Content {
    pub(super) title: String,
    pub(super) body: Option<String>,
    pub(super) author: String,
    /// When its body was last edited, and by whom.
    pub(super) last_edit: Option<(Timestamp, String)>,
    pub(super) labels: Vec<String>,
    pub(super) comments: u32,
    pub(super) assignees: Vec<String>,
    /// Its place in [`MILESTONES`].
    pub(super) milestone: Option<usize>,
    pub(super) pull_request: Option<Branches>,
    pub(super) is_draft: bool,
    pub(super) created_at: Timestamp,
    pub(super) updated_at: Timestamp,
    pub(super) closed_at: Option<Timestamp>,
}

/// What a pull request has and an issue does not.
#[derive(Clone, Default, Hash, PartialEq)]
pub(super) struct Branches {
    pub(super) head: String,
    pub(super) base: String,
    pub(super) is_fork: bool,
    pub(super) is_merged: bool,
    pub(super) commit: String,
}

/// The head of a pull request whose code is not hosted here, after so many edits.
pub(super) fn made_up_commit(number: usize, edits: usize) -> String {
    format!("{number:020}{edits:020}")
}

impl Content {
    pub(super) fn new(author: &str, title: &str, at: Timestamp) -> Self {
        Self {
            title: title.to_owned(),
            body: None,
            author: author.to_owned(),
            last_edit: None,
            labels: Vec::new(),
            comments: 0,
            assignees: Vec::new(),
            milestone: None,
            pull_request: None,
            is_draft: false,
            created_at: at,
            updated_at: at,
            closed_at: None,
        }
    }

    pub(super) fn rewrite(&mut self, person: &str, body: &str) {
        self.body = Some(body.to_owned());
        self.last_edit = Some((self.updated_at, person.to_owned()));
    }
}

impl Repository {
    /// Returns the comment's id.
    pub(super) fn add_comment(&mut self, issue: usize, author: &str, body: &str, now: Timestamp) -> usize {
        self.issues[issue - 1].edit(now, |content| content.comments += 1);
        let content = Content { body: Some(body.to_owned()), ..Content::new(author, "", now) };
        self.comments.push((issue, Ticket::new(content)));
        self.comments.len()
    }
}

impl World {
    pub(super) fn new() -> Self {
        let now = Timestamp::from_second(Timestamp::now().as_second()).expect("now is a valid time");
        Self {
            now,
            tick: SignedDuration::from_secs(1),
            repos: Vec::new(),
            people: Vec::new(),
            app: App::default(),
            tokens: BTreeMap::new(),
            allowances: Allowances::default(),
            last_id: 0,
        }
    }

    /// Moves the clock for an edit, and returns the time of that edit.
    pub(super) fn step(&mut self) -> Timestamp {
        self.now += self.tick;
        self.now
    }

    pub(super) fn find(&self, name: &str) -> Option<usize> {
        self.repos.iter().position(|repo| repo.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn find_or_create(&mut self, name: &str) -> usize {
        self.find(name).unwrap_or_else(|| {
            let created_at = self.step();
            let name = name.to_owned();
            let writers = vec!["ada".to_owned()];
            self.repos.push(Repository {
                id: self.repos.len(),
                name,
                former_names: Vec::new(),
                created_at,
                is_readable: true,
                is_private: false,
                rules: Rules::default(),
                code: None,
                writers,
                issues: Vec::new(),
                comments: Vec::new(),
            });
            self.repos.len() - 1
        })
    }
}

impl Ticket {
    pub(super) fn new(content: Content) -> Self {
        Self {
            copies: vec![content],
            listed: None,
            events: Vec::new(),
            fate: Fate::Present,
            unlisted: Unlisted::default(),
        }
    }

    pub(super) fn edit(&mut self, now: Timestamp, change: impl FnOnce(&mut Content)) {
        let mut content = Content { updated_at: now, ..self.newest().clone() };
        change(&mut content);
        self.copies.push(content);
    }

    /// Gives this pull request a new head, which has no checks.
    pub(super) fn move_head(&mut self, commit: String, now: Timestamp) {
        self.edit(now, |content| content.pull_request.as_mut().expect("a pull request").commit = commit);
        self.unlisted.checks = Default::default();
    }

    pub(super) fn newest(&self) -> &Content {
        &self.copies[self.copies.len() - 1]
    }

    pub(super) fn as_listed(&self) -> Option<&Content> {
        self.copies[..self.listed.unwrap_or(self.copies.len())].last().filter(|_| self.fate == Fate::Present)
    }
}

/// Query parameters in a stable order, as a link needs them.
pub(super) type Query = BTreeMap<String, String>;
