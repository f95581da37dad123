//! What the issues and the comments of GitLab, Jira and Linear have in common.

use hc_diff::{Attrs, Node};
use hc_provider::{NodeType, Record, Role};
use jiff::Timestamp;
use serde_json::Value;

use crate::following::Following;

/// The attrs that people write freely. The server fixes the form of all others.
const FREE_ATTRS: &[&str] = &[
    "title",
    "body",
    "labels",
    "milestone",
    "status",
    "author_name",
    "components",
    "issue_type",
    "priority",
    "project",
    "head",
    "base",
    "failed_checks",
    "blocked_by",
];
const CASELESS_ATTRS: &[&str] = &["labels", "status", "author", "assignee", "assignees", "repository"];

/// Each project has a scope for each, with a cursor and a baseline of its own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Issues,
    Comments,
}

impl Part {
    pub(crate) fn all(has_comments: bool) -> &'static [Self] {
        if has_comments { &[Self::Issues, Self::Comments] } else { &[Self::Issues] }
    }

    /// The address or the key of this part of a project, where `rest` tells the server and the project.
    pub(crate) fn of(self, provider: &str, rest: std::fmt::Arguments<'_>) -> String {
        format!("{provider}{}:{rest}", if self == Self::Comments { "-comments" } else { "" })
    }
}

/// A record with the times that its attrs `created_at` and `updated_at` get.
pub(crate) fn record(key: String, mut node: Node, created_at: Timestamp, updated_at: Timestamp) -> Record {
    let times = [("created_at", created_at), ("updated_at", updated_at)];
    node.attrs.extend(times.map(|(attr, time)| (attr.to_owned(), time.to_string().into())));
    Record { created_at: Some(created_at), updated_at: Some(updated_at), ..Record::new(key, node) }
}

/// `sample` comes from the mapping itself, so that the two cannot drift apart.
pub(crate) fn node_type(mut sample: Node, role: Role, following: Following) -> NodeType {
    if role != Role::Comment {
        sample.attrs.extend(following.sample_attrs(role == Role::PullRequest));
    }
    let own = |attrs: &[&str]| {
        attrs.iter().filter(|attr| sample.attrs.contains_key(**attr)).map(|attr| (*attr).to_owned()).collect()
    };
    NodeType {
        role,
        plain_attrs: sample.attrs.keys().filter(|attr| !FREE_ATTRS.contains(&attr.as_str())).cloned().collect(),
        caseless_attrs: own(CASELESS_ATTRS),
        markdown_attrs: vec!["body".to_owned()],
        commit_attr: sample.attrs.contains_key("head_sha").then(|| "head_sha".to_owned()),
        reason_attrs: vec![("blocked".to_owned(), "blocked_by".to_owned())],
        version_attr: Some("updated_at".to_owned()),
        ..NodeType::new(sample)
    }
}

pub(crate) fn sorted(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut names: Vec<String> = names.into_iter().collect();
    names.sort_unstable();
    names
}

pub(crate) fn text<'a>(node: &'a Node, attr: &str) -> &'a str {
    node.attr(attr).as_str().unwrap_or_default()
}

/// The texts in a list, or the one text.
pub(crate) fn names(value: &Value) -> Vec<&str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str).collect()
}

/// Why a tracker that can set only these attrs cannot set all of `attrs`.
pub(crate) fn refusal_to_set(attrs: &Attrs, settable: &[&str]) -> Option<String> {
    let attr = attrs.keys().find(|attr| !settable.contains(&attr.as_str()))?;
    Some(format!("it cannot set `{attr}`, but only {}", settable.join(", ")))
}

/// Whether a node has these labels, and not those.
pub(crate) fn has_labels(node: &Node, add: &[String], remove: &[String]) -> bool {
    let labels = names(node.attr("labels"));
    let has = |name: &String| labels.iter().any(|label| label.to_lowercase() == name.to_lowercase());
    add.iter().all(has) && !remove.iter().any(has)
}

/// The first of these attrs that a node lacks. A body is not compared, since a tracker writes it in its own way.
pub(crate) fn first_difference<'a>(node: &Node, attrs: &'a Attrs) -> Option<&'a str> {
    let plain = |value: &Value| sorted(names(value).iter().map(|name| name.trim().to_lowercase()));
    let differs = |(attr, value): &(&String, &Value)| *attr != "body" && plain(node.attr(attr)) != plain(value);
    attrs.iter().find(differs).map(|(attr, _)| attr.as_str())
}

/// Hardcopy's small print, for a tracker that would show its tags.
pub(crate) fn without_small_print_tags(text: &str) -> String {
    let plain = |line| str::strip_prefix(line, "<sub>").and_then(|rest| rest.strip_suffix("</sub>")).unwrap_or(line);
    text.split('\n').map(plain).collect::<Vec<_>>().join("\n")
}
