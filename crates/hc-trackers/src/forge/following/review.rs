//! From a review to a node.

use hc_diff::Node;
use hc_provider::{NodeType, Record, Role};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::forge::Flavor;

/// Reviews are in their repository's scope, beside its issues.
pub(crate) const KEY_PREFIX: &str = "review-";
pub(crate) const MAX_COMMENTS: usize = 100;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Review {
    pub(crate) id: u64,
    /// `approved`, `changes_requested`, `commented` or `dismissed`.
    pub(crate) state: String,
    pub(crate) body: String,
    pub(crate) author: Option<String>,
    pub(crate) commit: String,
    pub(crate) url: String,
    pub(crate) created_at: Timestamp,
    pub(crate) comments: Vec<LineComment>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LineComment {
    pub(crate) path: String,
    pub(crate) line: Option<u64>,
    pub(crate) body: String,
}

impl Review {
    /// Whether it takes the place of its author's earlier verdict.
    pub(crate) fn is_verdict(&self) -> bool {
        self.state != "commented"
    }

    pub(crate) fn to_record(
        &self,
        flavor: &dyn Flavor,
        repository: &str,
        pull_request: &Node,
        is_ours: bool,
    ) -> Record {
        let attrs = json!({
            "state": self.state,
            "body": self.body,
            "author": self.author,
            "ours": is_ours,
            "pull_request": pull_request.attr("number"),
            "repository": repository,
            "commit": self.commit,
            "comments": self.comments,
            "url": self.url,
            "created_at": self.created_at,
        });
        let key = format!("{KEY_PREFIX}{}", self.id);
        let node =
            Node::from_json(format!("{}/{key}", pull_request.id), format!("{}.Review", flavor.terms().name), attrs);
        Record { is_complete: true, ..Record::new(key, node) }
    }
}

pub(crate) fn node_type(flavor: &dyn Flavor) -> NodeType {
    let comment = LineComment { line: Some(0), ..LineComment::default() };
    let review = Review { author: Some(String::new()), comments: vec![comment], ..Review::default() };
    let sample = review.to_record(flavor, "", &Node::from_json("", "", json!({ "number": 0 })), false).node;
    NodeType {
        plain_attrs: sample.attrs.keys().filter(|attr| *attr != "body").cloned().collect(),
        caseless_attrs: ["author", "repository"].map(str::to_owned).into(),
        markdown_attrs: ["body", "comments.body"].map(str::to_owned).into(),
        is_github_flavored: flavor.terms().is_github_flavored,
        role: Role::Comment,
        commit_attr: Some("commit".to_owned()),
        ..NodeType::new(sample)
    }
}
