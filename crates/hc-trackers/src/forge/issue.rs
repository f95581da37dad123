//! From a forge's issue to a node.

use hc_diff::{Attrs, Node};
use hc_provider::{AttrForm, NodeType, Record, Role};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::Site;
use crate::following::Following;

const PLAIN_ATTRS: &[&str] = &[
    "number",
    "state",
    "state_reason",
    "url",
    "repository",
    "author",
    "assignee",
    "assignees",
    "comments",
    "locked",
    "draft",
    "created_at",
    "updated_at",
    "closed_at",
    "head_sha",
    "fork",
    "merged",
    "ours",
    "conflicts",
    "checks",
    "review",
    "blocked",
];

#[derive(Clone, Default, Deserialize)]
pub(crate) struct Issue {
    number: u64,
    title: String,
    body: Option<String>,
    state: String,
    state_reason: Option<String>,
    html_url: Option<String>,
    user: Option<User>,
    labels: Option<Vec<Label>>,
    assignees: Option<Vec<User>>,
    milestone: Option<Milestone>,
    comments: Option<u64>,
    #[serde(alias = "is_locked")]
    locked: Option<bool>,
    draft: Option<bool>,
    pull_request: Option<PullRequest>,
    created_at: Timestamp,
    updated_at: Timestamp,
    closed_at: Option<Timestamp>,
}

#[derive(Clone, Default, Deserialize)]
pub(crate) struct User {
    pub(crate) login: String,
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub(crate) enum Label {
    Object { name: String },
    Name(String),
}

impl Label {
    pub(crate) fn into_name(self) -> String {
        let (Self::Object { name } | Self::Name(name)) = self;
        name
    }
}

#[derive(Clone, Default, Deserialize)]
struct PullRequest {
    /// Where Gitea has it.
    draft: Option<bool>,
}

#[derive(Clone, Default, Deserialize)]
struct Milestone {
    title: String,
}

impl Issue {
    pub(crate) fn into_record(self, site: &Site, repository: &str) -> Record {
        let flavor = site.flavor;
        let labels = sorted(self.labels.into_iter().flatten().map(Label::into_name));
        // The first of the forge's own order, which is what its deprecated `assignee` holds.
        let assignee = self.assignees.iter().flatten().next().map(|user| user.login.clone());
        let assignees = sorted(self.assignees.into_iter().flatten().map(|user| user.login));
        let is_pull_request = self.pull_request.is_some();
        let fingerprint = flavor.fingerprint(self.created_at, self.user.as_ref().map_or("", |user| &user.login));

        let attrs: [(&str, Value); 17] = [
            ("number", self.number.into()),
            ("title", self.title.into()),
            ("body", self.body.unwrap_or_default().into()),
            ("state", self.state.into()),
            ("state_reason", self.state_reason.into()),
            ("url", self.html_url.into()),
            ("repository", repository.into()),
            ("author", self.user.map(|user| user.login).into()),
            ("labels", labels),
            ("assignees", assignees),
            ("assignee", assignee.into()),
            ("milestone", self.milestone.map(|milestone| milestone.title).into()),
            ("comments", self.comments.unwrap_or_default().into()),
            ("locked", self.locked.unwrap_or_default().into()),
            ("created_at", self.created_at.to_string().into()),
            ("updated_at", self.updated_at.to_string().into()),
            ("closed_at", self.closed_at.map(|time| time.to_string()).into()),
        ];
        let draft = self.pull_request.map(|pull| ("draft", self.draft.or(pull.draft).unwrap_or_default().into()));
        let attrs: Attrs = attrs.into_iter().chain(draft).map(|(name, value)| (name.to_owned(), value)).collect();

        let node_type = [flavor.terms().name, if is_pull_request { ".PullRequest" } else { ".Issue" }].concat();
        let node = Node::new(site.issue_id(repository, self.number), node_type, attrs);
        Record {
            created_at: Some(self.created_at),
            updated_at: Some(self.updated_at),
            fingerprint,
            ..Record::new(self.number.to_string(), node)
        }
    }
}

fn sorted(names: impl Iterator<Item = String>) -> Value {
    let mut names: Vec<String> = names.collect();
    names.sort_unstable();
    names.into()
}

/// Made by the mapping itself, so that the two cannot drift apart.
pub(crate) fn node_types(site: &Site, following: Following) -> Vec<NodeType> {
    let flavor = site.flavor;
    let issue = Issue {
        state_reason: Some(String::new()),
        html_url: Some(String::new()),
        user: Some(User::default()),
        labels: Some(vec![Label::Name(String::new())]),
        assignees: Some(vec![User::default()]),
        milestone: Some(Milestone::default()),
        closed_at: Some(Timestamp::UNIX_EPOCH),
        ..Issue::default()
    };
    let pull_request = Issue { pull_request: Some(PullRequest::default()), ..issue.clone() };
    let describe = |sample: Issue, role| {
        let mut sample = sample.into_record(site, "").node;
        sample.attrs.extend(following.sample_attrs(role == Role::PullRequest));
        NodeType {
            role,
            plain_attrs: PLAIN_ATTRS.iter().map(|attr| (*attr).to_owned()).collect(),
            caseless_attrs: ["labels", "author", "assignee", "assignees", "repository"].map(str::to_owned).into(),
            markdown_attrs: ["body", "failed_checks.summary"].map(str::to_owned).into(),
            is_github_flavored: flavor.terms().is_github_flavored,
            commit_attr: sample.attrs.contains_key("head_sha").then(|| "head_sha".to_owned()),
            reason_attrs: vec![("blocked".to_owned(), "blocked_by".to_owned())],
            editable_attrs: editable_attrs(),
            version_attr: Some("updated_at".to_owned()),
            container_attr: (role == Role::Item).then(|| "repository".to_owned()),
            ..NodeType::new(sample)
        }
    };
    vec![describe(issue, Role::Item), describe(pull_request, Role::PullRequest)]
}

fn editable_attrs() -> Vec<(String, AttrForm)> {
    let attrs = [
        ("title", AttrForm::Line),
        ("state", AttrForm::OneOf(vec!["open".to_owned(), "closed".to_owned()])),
        ("labels", AttrForm::Names),
        ("assignees", AttrForm::Names),
        ("milestone", AttrForm::OptionalLine),
        ("body", AttrForm::Text),
    ];
    attrs.map(|(attr, form)| (attr.to_owned(), form)).into()
}
