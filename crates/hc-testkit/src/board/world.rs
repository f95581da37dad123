//! What is on the server, in no service's own terms.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::merge_requests::Branches;

pub(super) const KEYS: [&str; 2] = ["HUM", "OPS"];
/// The last two count as closed.
pub(super) const STATUSES: [&str; 4] = ["To Do", "In Review", "Done", "Duplicate"];
/// A person's id is their index.
pub(super) const PEOPLE: [&str; 4] = ["bot", "ada", "alan", "eve"];

pub(super) struct World {
    pub(super) url: String,
    pub(super) now: Timestamp,
    /// In the order of their making.
    pub(super) tickets: Vec<Ticket>,
    pub(super) labels: Vec<String>,
    pub(super) has_scopes: bool,
    /// The folder with a bare repository for each project.
    pub(super) code: std::path::PathBuf,
    last_id: usize,
    /// For each project: of its issues, and of its merge requests.
    last_numbers: [[usize; 2]; 2],
}

#[derive(Default)]
pub(super) struct Ticket {
    pub(super) project: usize,
    pub(super) number: usize,
    pub(super) former_key: Option<String>,
    pub(super) title: String,
    pub(super) body: String,
    pub(super) status: String,
    pub(super) labels: Vec<String>,
    pub(super) author: String,
    pub(super) assignee: Option<String>,
    pub(super) created: Timestamp,
    pub(super) updated: Timestamp,
    /// As `updated`, but a comment moves it only if it is over a minute old.
    pub(super) touched: Timestamp,
    pub(super) comments: Vec<Comment>,
    pub(super) history: Vec<Entry>,
    pub(super) blockers: Vec<usize>,
    pub(super) links: Vec<String>,
    pub(super) is_deleted: bool,
    pub(super) is_listed: bool,
    pub(super) branches: Option<Branches>,
}

#[derive(Default)]
pub(super) struct Comment {
    pub(super) id: usize,
    /// The id that its sender has chosen.
    pub(super) uuid: Option<String>,
    pub(super) author: String,
    pub(super) editor: Option<String>,
    pub(super) body: Value,
    pub(super) properties: Vec<Value>,
    pub(super) is_restricted: bool,
    /// The id of its thread's first comment, and the line that this is on.
    pub(super) thread: Option<(usize, Value)>,
    pub(super) created: Timestamp,
    pub(super) updated: Timestamp,
}

pub(super) struct Entry {
    pub(super) id: usize,
    pub(super) person: String,
    pub(super) at: Timestamp,
    pub(super) change: Change,
    pub(super) labels_before: Vec<String>,
}

pub(super) enum Change {
    /// Whether it is added.
    Label(String, bool),
    Title(String),
    Body(String),
    Status(String),
    Assignee(Option<String>),
    /// What GitLab says of it.
    Told(&'static str),
}

impl World {
    pub(super) fn new() -> Self {
        Self {
            url: String::new(),
            now: Timestamp::from_second(Timestamp::now().as_second()).expect("now is a valid time"),
            tickets: Vec::new(),
            labels: ["bug", "implement", "shipped"].map(str::to_owned).into(),
            has_scopes: false,
            code: std::path::PathBuf::new(),
            last_id: 0,
            last_numbers: Default::default(),
        }
    }

    /// Moves the clock for an edit, and returns the time of that edit.
    pub(super) fn step(&mut self) -> Timestamp {
        self.now += SignedDuration::from_secs(2);
        self.now
    }

    pub(super) fn next_id(&mut self) -> usize {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn next_number(&mut self, project: usize, is_merge_request: bool) -> usize {
        let last = &mut self.last_numbers[project][usize::from(is_merge_request)];
        *last += 1;
        *last
    }

    /// Returns its index.
    pub(super) fn open(&mut self, project: usize, author: &str, title: &str, labels: &[&str]) -> usize {
        let number = self.next_number(project, false);
        let index = self.add(project, number, author, title);
        self.tickets[index].labels = labels.iter().map(|label| (*label).to_owned()).collect();
        index
    }

    pub(super) fn add(&mut self, project: usize, number: usize, author: &str, title: &str) -> usize {
        let now = self.step();
        let (title, author, status) = (title.to_owned(), author.to_owned(), STATUSES[0].to_owned());
        let times = Ticket { created: now, updated: now, touched: now, ..Ticket::default() };
        self.tickets.push(Ticket { project, number, title, author, status, is_listed: true, ..times });
        self.tickets.len() - 1
    }

    pub(super) fn change(&mut self, index: usize, person: &str, change: Change) {
        let (id, at) = (self.next_id(), self.step());
        let ticket = &mut self.tickets[index];
        let labels_before = ticket.labels.clone();
        match &change {
            Change::Label(name, is_added) => {
                ticket.labels.retain(|label| label != name);
                ticket.labels.extend(is_added.then(|| name.clone()));
            }
            Change::Title(title) => ticket.title.clone_from(title),
            Change::Body(body) => ticket.body.clone_from(body),
            Change::Status(status) => ticket.status.clone_from(status),
            Change::Assignee(login) => ticket.assignee.clone_from(login),
            Change::Told(_) => {}
        }
        let is_same_person = ticket.history.last().is_some_and(|entry| entry.person == person);
        match change {
            Change::Label(..) | Change::Assignee(_) if is_same_person => ticket.touch(at),
            _ => (ticket.updated, ticket.touched) = (at, at),
        }
        ticket.history.push(Entry { id, person: person.to_owned(), at, change, labels_before });
    }

    pub(super) fn comment(&mut self, index: usize, person: &str, body: Value) -> &mut Comment {
        let (id, now) = (self.next_id(), self.step());
        let ticket = &mut self.tickets[index];
        ticket.touch(now);
        ticket.comments.push_mut(Comment {
            id,
            author: person.to_owned(),
            body,
            created: now,
            updated: now,
            ..Comment::default()
        })
    }

    pub(super) fn edit_comment(&mut self, index: usize, id: usize, person: &str, body: Value) -> Option<&mut Comment> {
        let now = self.step();
        self.tickets[index].touch(now);
        let comment = self.tickets[index].comments.iter_mut().find(|comment| comment.id == id)?;
        (comment.body, comment.editor, comment.updated) = (body, Some(person.to_owned()), now);
        Some(comment)
    }
}

impl Ticket {
    pub(super) fn key(&self) -> String {
        format!("{}-{}", KEYS[self.project], self.number)
    }

    pub(super) fn has_key(&self, key: &str) -> bool {
        self.key() == key || self.former_key.as_deref() == Some(key)
    }

    pub(super) fn is_open(&self) -> bool {
        STATUSES[..2].contains(&self.status.as_str())
    }

    fn touch(&mut self, now: Timestamp) {
        self.updated = now;
        if now.duration_since(self.touched) > SignedDuration::from_mins(1) {
            self.touched = now;
        }
    }
}
