//! From GitLab's issues, merge requests and notes to nodes.

use hc_diff::Node;
use hc_provider::{NodeType, Record, Role};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::NAME;
use super::api::Project;
use crate::following::{Following, is_pull_request, review};
use crate::tickets::{node_type, record, sorted};

/// The two are numbered apart.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    Issue,
    MergeRequest,
}

/// An issue or a merge request of some project.
#[derive(Clone, Copy)]
pub(super) struct Item {
    pub(super) kind: Kind,
    pub(super) iid: u64,
}

/// What an issue and a merge request both have.
#[derive(Clone, Default, Deserialize)]
pub(super) struct Issue {
    pub(super) iid: u64,
    pub(super) title: String,
    pub(super) description: Option<String>,
    /// `opened`, `closed`, `locked` or `merged`.
    pub(super) state: String,
    pub(super) web_url: String,
    pub(super) author: Option<User>,
    #[serde(default)]
    labels: Vec<String>,
    assignees: Option<Vec<User>>,
    milestone: Option<Milestone>,
    pub(super) user_notes_count: Option<u64>,
    discussion_locked: Option<bool>,
    confidential: Option<bool>,
    pub(super) draft: Option<bool>,
    pub(super) created_at: Timestamp,
    pub(super) updated_at: Timestamp,
    closed_at: Option<Timestamp>,
    merged_at: Option<Timestamp>,
}

#[derive(Clone, Default, Deserialize)]
pub(super) struct User {
    pub(super) id: u64,
    pub(super) username: String,
}

#[derive(Clone, Default, Deserialize)]
struct Milestone {
    title: String,
}

#[derive(Clone, Default, Deserialize)]
pub(super) struct Note {
    pub(super) id: u64,
    pub(super) body: String,
    pub(super) author: Option<User>,
    /// Whether GitLab wrote it, to tell what its author did.
    #[serde(default)]
    pub(super) system: bool,
    internal: Option<bool>,
    confidential: Option<bool>,
    pub(super) position: Option<Value>,
    pub(super) created_at: Timestamp,
    pub(super) updated_at: Timestamp,
}

impl Kind {
    pub(super) fn path(self) -> &'static str {
        if self == Self::Issue { "issues" } else { "merge_requests" }
    }
}

impl Item {
    pub(super) fn of(node: &Node) -> Option<Self> {
        let kind = if is_pull_request(node) { Kind::MergeRequest } else { Kind::Issue };
        Some(Self { kind, iid: node.attr("number").as_u64()? })
    }

    /// `12` for an issue, and `!5` for a merge request.
    pub(super) fn key(self) -> String {
        format!("{}{}", if self.kind == Kind::Issue { "" } else { "!" }, self.iid)
    }

    pub(super) fn key_of_note(self, note: u64) -> String {
        format!("{}/{note}", self.key())
    }

    /// From its own key, or from that of one of its notes.
    pub(super) fn parse(key: &str) -> Option<Self> {
        let own = key.split('/').next()?;
        let kind = if own.starts_with('!') { Kind::MergeRequest } else { Kind::Issue };
        Some(Self { kind, iid: own.trim_start_matches('!').parse().ok()? })
    }

    /// Such as `gitlab:acme/web#12` or `gitlab:acme/web!5`.
    pub(super) fn id_in(self, path: &str) -> String {
        format!("{NAME}:{path}{}{}", if self.kind == Kind::Issue { '#' } else { '!' }, self.iid)
    }
}

impl Issue {
    /// One is locked while it is being merged.
    pub(super) fn is_open(&self) -> bool {
        self.state == "opened" || self.state == "locked"
    }

    pub(super) fn into_record(self, kind: Kind, project: &Project) -> Record {
        let item = Item { kind, iid: self.iid };
        let state = if self.is_open() { "open" } else { "closed" };
        let assignees: Vec<String> = self.assignees.into_iter().flatten().map(|user| user.username).collect();
        let mut attrs = json!({
            "number": self.iid,
            "title": self.title,
            "body": self.description.unwrap_or_default(),
            "state": state,
            "url": self.web_url,
            "repository": project.path_with_namespace,
            "author": self.author.map(|user| user.username),
            "labels": sorted(self.labels),
            "assignee": assignees.first(),
            "assignees": sorted(assignees),
            "milestone": self.milestone.map(|milestone| milestone.title),
            "comments": self.user_notes_count.unwrap_or_default(),
            "locked": self.discussion_locked.unwrap_or_default(),
            "closed_at": self.merged_at.or(self.closed_at),
        });
        let (node_type, attr, value) = match kind {
            Kind::Issue => ("gitlab.Issue", "confidential", self.confidential),
            Kind::MergeRequest => ("gitlab.PullRequest", "draft", self.draft),
        };
        attrs[attr] = value.unwrap_or_default().into();
        let node = Node::from_json(item.id_in(&project.path_with_namespace), node_type, attrs);
        record(item.key(), node, self.created_at, self.updated_at)
    }
}

impl Note {
    pub(super) fn login(&self) -> Option<&str> {
        self.author.as_ref().map(|user| user.username.as_str())
    }

    /// An agent would repeat an internal note where everyone can read it.
    pub(super) fn is_said_in_public(&self) -> bool {
        !self.system && self.internal != Some(true) && self.confidential != Some(true)
    }

    /// One on a line belongs to a review.
    pub(super) fn is_comment(&self) -> bool {
        self.is_said_in_public() && self.position.is_none()
    }

    pub(super) fn url(&self, item: Item, project: &Project) -> String {
        format!("{}/-/{}/{}#note_{}", project.web_url, item.kind.path(), item.iid, self.id)
    }

    pub(super) fn into_record(self, item: Item, project: &Project) -> Record {
        let attrs = json!({
            "body": self.body,
            "author": self.login(),
            "issue": item.iid,
            "repository": project.path_with_namespace,
            "url": self.url(item, project),
        });
        let id = format!("{}/comment-{}", item.id_in(&project.path_with_namespace), self.id);
        let node = Node::from_json(id, "gitlab.Comment", attrs);
        Record {
            counts_against: Some(item.key()),
            ..record(item.key_of_note(self.id), node, self.created_at, self.updated_at)
        }
    }
}

pub(super) fn node_types(following: Following, has_comments: bool) -> Vec<NodeType> {
    let project = Project::default();
    let issue = Issue {
        author: Some(User::default()),
        labels: vec![String::new()],
        assignees: Some(vec![User::default()]),
        ..Issue::default()
    };
    let note = Note { author: Some(User::default()), ..Note::default() }
        .into_record(Item { kind: Kind::Issue, iid: 0 }, &project);
    let kinds = [(Kind::Issue, Role::Item), (Kind::MergeRequest, Role::PullRequest)];
    let mut types: Vec<NodeType> =
        kinds.map(|(kind, role)| node_type(issue.clone().into_record(kind, &project).node, role, following)).into();
    types.extend(has_comments.then(|| node_type(note.node, Role::Comment, following)));
    types.extend(following.pull_requests.map(|_| review::node_type(NAME, false)));
    types
}
