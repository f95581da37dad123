//! From Linear's issues and comments to nodes.

use hc_diff::Node;
use hc_provider::{NodeType, Record, Role, is_marker, marked};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::NAME;
use super::api::{Connection, Team};
use crate::service::Options;
use crate::tickets::{node_type, record, sorted};

pub(super) const ISSUE: &str = "id identifier number title description url trashed createdAt updatedAt completedAt canceledAt
    priorityLabel team { id key } state { name type } creator { displayName } externalUserCreator { id } botActor { type } assignee { displayName }
    project { name } parent { identifier } labels(first: 20) { pageInfo { hasNextPage } nodes { id name } }";
pub(super) const COMMENT: &str = "id body url createdAt updatedAt editedAt user { displayName } externalUser { id } botActor { type } issue { id identifier url trashed team { id key } }";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Issue {
    pub(super) id: String,
    identifier: String,
    number: f64,
    title: String,
    description: Option<String>,
    url: String,
    pub(super) trashed: Option<bool>,
    created_at: Timestamp,
    pub(super) updated_at: Timestamp,
    completed_at: Option<Timestamp>,
    canceled_at: Option<Timestamp>,
    priority_label: String,
    pub(super) team: Team,
    state: State,
    creator: Option<User>,
    external_user_creator: Option<serde::de::IgnoredAny>,
    bot_actor: Option<serde::de::IgnoredAny>,
    assignee: Option<User>,
    project: Option<Named>,
    parent: Option<Identified>,
    pub(super) labels: Connection<Label>,
}

#[derive(Default, Deserialize)]
pub(super) struct State {
    pub(super) name: String,
    pub(super) r#type: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct User {
    /// No two users of a workspace have the same.
    pub(super) display_name: String,
}

#[derive(Default, Deserialize)]
pub(super) struct Label {
    pub(super) id: String,
    pub(super) name: String,
}

#[derive(Deserialize)]
pub(super) struct Named {
    pub(super) name: String,
}

#[derive(Deserialize)]
struct Identified {
    identifier: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Comment {
    pub(super) id: String,
    body: String,
    pub(super) url: String,
    pub(super) created_at: Timestamp,
    pub(super) updated_at: Timestamp,
    edited_at: Option<Timestamp>,
    user: Option<User>,
    external_user: Option<serde::de::IgnoredAny>,
    bot_actor: Option<serde::de::IgnoredAny>,
    pub(super) issue: Parent,
}

#[derive(Default, Deserialize)]
pub(super) struct Parent {
    id: String,
    identifier: String,
    url: String,
    pub(super) trashed: Option<bool>,
    pub(super) team: Team,
}

impl State {
    pub(super) fn is_open(&self) -> bool {
        !["completed", "canceled", "duplicate"].contains(&self.r#type.as_str())
    }
}

/// `https://linear.app/acme`, from the URL of an issue.
pub(super) fn workspace_url(issue_url: &str) -> &str {
    issue_url.split_once("/issue/").map_or(issue_url, |(workspace, _)| workspace)
}

/// Such as `linear:acme/ENG-1`.
pub(super) fn id_of(identifier: &str, url: &str) -> String {
    format!("{NAME}:{}/{identifier}", workspace_url(url).rsplit('/').next().unwrap_or_default())
}

impl Issue {
    pub(super) fn into_record(self) -> Record {
        let assignee = self.assignee.map(|user| user.display_name);
        let attrs = json!({
            "key": self.identifier,
            "number": self.number as u64,
            "title": self.title,
            "body": self.description.unwrap_or_default(),
            "state": if self.state.is_open() { "open" } else { "closed" },
            "status": self.state.name,
            // Linear's own ends in the title.
            "url": format!("{}/issue/{}", workspace_url(&self.url), self.identifier),
            "team": self.team.key,
            "project": self.project.map(|project| project.name),
            // What comes from Slack or the like may be filed under a member, and is not that member's.
            "author": self.creator.filter(|_| self.external_user_creator.or(self.bot_actor).is_none()).map(|user| user.display_name),
            "labels": sorted(self.labels.nodes.into_iter().map(|label| label.name)),
            "assignees": assignee.as_slice(),
            "assignee": assignee,
            "priority": self.priority_label,
            "parent": self.parent.map(|parent| parent.identifier),
            "closed_at": self.completed_at.or(self.canceled_at),
        });
        let node = Node::from_json(id_of(&self.identifier, &self.url), "linear.Issue", attrs);
        Record { fingerprint: Some(self.id.clone()), ..record(self.id, node, self.created_at, self.updated_at) }
    }
}

impl Comment {
    /// The id of hardcopy's own is its marker, which becomes the last line of its body, as on a forge.
    pub(super) fn into_record(self) -> Record {
        let attrs = json!({
            "body": if is_marker(&self.id) { marked(&self.body, &self.id) } else { self.body },
            "author": self.user.filter(|_| self.external_user.or(self.bot_actor).is_none()).map(|user| user.display_name),
            "issue": self.issue.identifier,
            "url": self.url,
            "edited_at": self.edited_at,
        });
        let id = format!("{}/comment-{}", id_of(&self.issue.identifier, &self.issue.url), self.id);
        Record {
            counts_against: Some(self.issue.id),
            fingerprint: Some(self.id.clone()),
            ..record(self.id, Node::from_json(id, "linear.Comment", attrs), self.created_at, self.updated_at)
        }
    }
}

pub(super) fn node_types(options: &Options) -> Vec<NodeType> {
    let (user, labels) = (Some(User::default()), Connection::of(vec![Label::default()]));
    let issue = Issue { creator: user.clone(), assignee: user, labels, ..Issue::default() };
    let comment = Comment { user: Some(User::default()), ..Comment::default() }.into_record().node;
    let comment = options.comments.then(|| node_type(comment, Role::Comment, options.following()));
    [node_type(issue.into_record().node, Role::Item, options.following())].into_iter().chain(comment).collect()
}
