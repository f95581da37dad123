//! From a forge's comment to a node.

use hc_diff::Node;
use hc_provider::{NodeType, Record, Role};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{Site, User};

#[derive(Default, Deserialize)]
pub(crate) struct Comment {
    id: u64,
    body: Option<String>,
    user: Option<User>,
    html_url: Option<String>,
    issue_url: Option<String>,
    /// Gitea has this in place of `issue_url` on a pull request.
    pull_request_url: Option<String>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

impl Comment {
    pub(crate) fn into_record(self, site: &Site, repository: &str) -> Record {
        let flavor = site.flavor;
        let mut urls = self.issue_url.iter().chain(&self.pull_request_url);
        let issue: u64 = urls.find_map(|url| url.rsplit('/').next()?.parse().ok()).unwrap_or_default();
        let fingerprint = flavor.fingerprint(self.created_at, self.user.as_ref().map_or("", |user| &user.login));
        let attrs = json!({
            "body": self.body.unwrap_or_default(),
            "author": self.user.map(|user| user.login),
            "issue": issue,
            "repository": repository,
            "url": self.html_url,
            "created_at": self.created_at,
            "updated_at": self.updated_at,
        });
        let id = format!("{}/comment-{}", site.issue_id(repository, issue), self.id);
        Record {
            created_at: Some(self.created_at),
            updated_at: Some(self.updated_at),
            counts_against: Some(issue.to_string()),
            fingerprint,
            ..Record::new(self.id.to_string(), Node::from_json(id, format!("{}.Comment", flavor.terms().name), attrs))
        }
    }
}

pub(crate) fn node_type(site: &Site) -> NodeType {
    let flavor = site.flavor;
    let sample = Comment { user: Some(User::default()), html_url: Some(String::new()), ..Comment::default() }
        .into_record(site, "")
        .node;
    NodeType {
        plain_attrs: sample.attrs.keys().filter(|attr| *attr != "body").cloned().collect(),
        caseless_attrs: ["author", "repository"].map(str::to_owned).into(),
        markdown_attrs: vec!["body".to_owned()],
        is_github_flavored: flavor.terms().is_github_flavored,
        role: Role::Comment,
        ..NodeType::new(sample)
    }
}
