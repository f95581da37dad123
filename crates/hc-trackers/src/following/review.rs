//! From a review to a node.

use hc_diff::Node;
use hc_provider::{NodeType, Record, Role};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Reviews are in their repository's scope, beside its issues.
pub(crate) const KEY_PREFIX: &str = "review-";
pub(crate) const MAX_COMMENTS: usize = 100;
const LINES_OF_CODE: usize = 8;
const MAX_CHARS_OF_A_LINE: usize = 300;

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
    /// On Gitea, an answer in a thread joins the review that began it, whoever writes it.
    #[serde(default)]
    pub(crate) author: Option<String>,
    /// The end of the diff, up to its line.
    #[serde(default)]
    pub(crate) code: String,
    /// What a reply names.
    #[serde(default)]
    pub(crate) thread: String,
}

/// A comment's hunk ends at its line, and may begin with the file.
pub(crate) fn end_of_hunk(hunk: &str) -> String {
    let lines: Vec<&str> = hunk.lines().filter(|line| !line.starts_with("@@")).collect();
    let last = lines[lines.len().saturating_sub(LINES_OF_CODE)..].iter();
    last.map(|line| line.chars().take(MAX_CHARS_OF_A_LINE).collect()).collect::<Vec<String>>().join("\n")
}

impl Review {
    /// Whether it takes the place of its author's earlier verdict.
    pub(crate) fn is_verdict(&self) -> bool {
        self.state != "commented"
    }

    pub(crate) fn to_record(&self, provider: &str, repository: &str, pull_request: &Node, is_ours: bool) -> Record {
        let (comments, replies): (Vec<_>, Vec<_>) =
            self.comments.iter().partition(|comment| comment.author.is_none() || comment.author == self.author);
        let attrs = json!({
            "state": self.state,
            "body": self.body,
            "author": self.author,
            "ours": is_ours,
            "pull_request": pull_request.attr("number"),
            "repository": repository,
            "commit": self.commit,
            "comments": comments,
            "replies": replies,
            "url": self.url,
            "created_at": self.created_at,
        });
        let key = format!("{KEY_PREFIX}{}", self.id);
        let node = Node::from_json(format!("{}/{key}", pull_request.id), format!("{provider}.Review"), attrs);
        Record { is_complete: true, ..Record::new(key, node) }
    }
}

pub(crate) fn node_type(provider: &str, is_github_flavored: bool) -> NodeType {
    let comment = LineComment { line: Some(0), ..LineComment::default() };
    let review = Review { author: Some(String::new()), comments: vec![comment], ..Review::default() };
    let sample = review.to_record(provider, "", &Node::from_json("", "", json!({ "number": 0 })), false).node;
    NodeType {
        plain_attrs: sample.attrs.keys().filter(|attr| *attr != "body").cloned().collect(),
        caseless_attrs: ["author", "repository"].map(str::to_owned).into(),
        markdown_attrs: ["body", "comments.body", "replies.body"].map(str::to_owned).into(),
        is_github_flavored,
        role: Role::Comment,
        commit_attr: Some("commit".to_owned()),
        ..NodeType::new(sample)
    }
}
