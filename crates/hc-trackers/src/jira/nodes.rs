//! From Jira's issues and comments to nodes.

use hc_diff::Node;
use hc_provider::{NodeType, Record, Role, marked};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{NAME, adf};
use crate::service::Options;
use crate::tickets::{Part, node_type, record, sorted};

pub(super) const FIELDS: &[&str] = &[
    "summary",
    "description",
    "status",
    "labels",
    "assignee",
    "creator",
    "project",
    "issuetype",
    "priority",
    "components",
    "parent",
    "created",
    "updated",
    "resolutiondate",
];
/// The property of a comment that holds its marker.
pub(super) const MARKER_PROPERTY: &str = "hardcopy";

#[derive(Clone, Debug)]
pub(super) struct Site {
    /// With no slash at its end.
    pub(super) url: String,
    /// What the ids of its nodes call it.
    name: String,
}

#[derive(Default, Deserialize)]
pub(super) struct Issue {
    pub(super) id: String,
    pub(super) key: String,
    pub(super) fields: Fields,
}

#[derive(Default, Deserialize)]
pub(super) struct Fields {
    summary: String,
    description: Option<Value>,
    status: Status,
    labels: Option<Vec<String>>,
    assignee: Option<User>,
    /// Unlike the reporter, this cannot be edited.
    creator: Option<User>,
    pub(super) project: Keyed,
    issuetype: Option<Named>,
    priority: Option<Named>,
    components: Option<Vec<Named>>,
    parent: Option<Keyed>,
    created: Timestamp,
    pub(super) updated: Timestamp,
    resolutiondate: Option<Timestamp>,
}

#[derive(Clone, Default, Deserialize, serde::Serialize)]
pub(super) struct Keyed {
    pub(super) id: String,
    pub(super) key: String,
}

#[derive(Default, Deserialize)]
struct Named {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Status {
    pub(super) name: String,
    pub(super) status_category: Category,
}

#[derive(Default, Deserialize)]
pub(super) struct Category {
    /// `new`, `indeterminate` or `done`.
    pub(super) key: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct User {
    pub(super) account_id: Option<String>,
    pub(super) display_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Comment {
    pub(super) id: String,
    body: Value,
    pub(super) author: Option<User>,
    update_author: Option<User>,
    created: Timestamp,
    pub(super) updated: Timestamp,
    visibility: Option<Value>,
    #[serde(default)]
    properties: Vec<Value>,
}

impl Status {
    pub(super) fn is_open(&self) -> bool {
        self.status_category.key != "done"
    }
}

impl Comment {
    pub(super) fn marker(&self) -> Option<&str> {
        self.properties.iter().find(|property| property["key"] == MARKER_PROPERTY)?["value"]["marker"].as_str()
    }

    /// An agent would repeat a restricted comment where everyone can read it.
    pub(super) fn is_for_everyone(&self) -> bool {
        self.visibility.is_none()
    }
}

impl Site {
    pub(super) fn new(url: Url) -> Self {
        let name = url.authority().trim_end_matches(".atlassian.net").to_owned();
        Self { url: url.as_str().trim_end_matches('/').to_owned(), name }
    }

    pub(super) fn address(&self, part: Part, project: &str) -> String {
        part.of(NAME, format_args!("{}/{}/", self.url, project.to_lowercase()))
    }

    pub(super) fn scope_key(&self, part: Part, project_id: &str) -> String {
        part.of(NAME, format_args!("{}/project/{project_id}", self.url))
    }

    /// Such as `jira:acme/HUM-1`.
    pub(super) fn id_of(&self, key: &str) -> String {
        format!("{NAME}:{}/{key}", self.name)
    }

    pub(super) fn issue(&self, Issue { id, key, fields }: Issue) -> Record {
        let assignee = fields.assignee.and_then(|user| user.account_id);
        let creator = fields.creator.unwrap_or_default();
        let attrs = json!({
            "key": key,
            "number": key.rsplit('-').next().and_then(|number| number.parse::<u64>().ok()).unwrap_or_default(),
            "title": fields.summary,
            "body": fields.description.as_ref().map(adf::to_markdown).unwrap_or_default(),
            "state": if fields.status.is_open() { "open" } else { "closed" },
            "status": fields.status.name,
            "url": format!("{}/browse/{key}", self.url),
            "project": fields.project.key,
            "author": creator.account_id,
            "author_name": creator.display_name,
            "labels": sorted(fields.labels.unwrap_or_default()),
            "assignees": assignee.as_slice(),
            "assignee": assignee,
            "issue_type": fields.issuetype.map(|it| it.name),
            "priority": fields.priority.map(|it| it.name),
            "components": sorted(fields.components.into_iter().flatten().map(|it| it.name)),
            "parent": fields.parent.map(|it| it.key),
            "closed_at": fields.resolutiondate.filter(|_| !fields.status.is_open()),
        });
        let node = Node::from_json(self.id_of(&key), "jira.Issue", attrs);
        Record { fingerprint: Some(format!("{} {id}", self.url)), ..record(id, node, fields.created, fields.updated) }
    }

    /// Its marker becomes the last line of its body, as on a forge.
    pub(super) fn comment(&self, comment: Comment, issue: &Keyed) -> Record {
        let text = adf::to_markdown(&comment.body);
        let body = comment.marker().map_or(text.clone(), |marker| marked(&text, marker));
        let Comment { id, author, update_author, created, updated, .. } = comment;
        let author = author.unwrap_or_default();
        let attrs = json!({
            "body": body,
            "author": author.account_id,
            "author_name": author.display_name,
            "editor": update_author.and_then(|user| user.account_id).filter(|_| updated > created),
            "issue": issue.key,
            "url": format!("{}/browse/{}?focusedCommentId={id}", self.url, issue.key),
        });
        let node = Node::from_json(format!("{}/comment-{id}", self.id_of(&issue.key)), "jira.Comment", attrs);
        Record {
            counts_against: Some(issue.id.clone()),
            fingerprint: Some(format!("{} comment {id}", self.url)),
            ..record(format!("{}/{id}", issue.id), node, created, updated)
        }
    }

    pub(super) fn node_types(&self, options: &Options) -> Vec<NodeType> {
        let user = || Some(User { account_id: Some(String::new()), display_name: Some(String::new()) });
        let fields = Fields {
            labels: Some(vec![String::new()]),
            components: Some(vec![Named::default()]),
            assignee: user(),
            creator: user(),
            ..Fields::default()
        };
        let issue = node_type(self.issue(Issue { fields, ..Issue::default() }).node, Role::Item, options.following());
        let comment = self.comment(Comment { author: user(), ..Comment::default() }, &Keyed::default()).node;
        [issue]
            .into_iter()
            .chain(options.comments.then(|| node_type(comment, Role::Comment, options.following())))
            .collect()
    }
}
