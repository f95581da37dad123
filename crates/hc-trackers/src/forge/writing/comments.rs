use hc_diff::Node;
use hc_provider::http::Method;
use hc_provider::{Outgoing, WriteError, WriteResult, marker_in};
use serde::Deserialize;
use serde_json::json;

use super::MAX_CLOCK_SKEW;
use super::session::Session;
use crate::forge::User;

#[derive(Deserialize)]
pub(crate) struct Comment {
    id: u64,
    body: Option<String>,
    user: Option<User>,
    html_url: Option<String>,
}

impl Comment {
    pub(crate) fn marker(&self) -> Option<&str> {
        marker_in(self.body.as_deref()?)
    }

    fn author(&self) -> Option<&str> {
        Some(&self.user.as_ref()?.login)
    }

    pub(crate) fn written(&self) -> WriteResult {
        WriteResult { key: Some(self.id.to_string()), url: self.html_url.clone(), ..WriteResult::default() }
    }
}

impl Session {
    pub(crate) async fn comment(&self, text: &str, outgoing: Outgoing<'_>) -> Result<WriteResult, WriteError> {
        let url = self.url(&["issues", &self.number, "comments"]);
        let comment: Comment = self.write(Method::POST, &url, json!({ "body": outgoing.marked(text) })).await?;
        if comment.marker() != Some(outgoing.marker) {
            return Err(self.dropped("keep the comment's text"));
        }
        // An earlier request may have arrived after all. The comment is made either way, so a failure here is none.
        let first = if outgoing.is_in_doubt { self.find_comment(outgoing).await.ok().flatten() } else { None };
        Ok(first.unwrap_or_else(|| comment.written()))
    }

    /// As nodes, whose ids go on from that of their `issue`.
    pub(crate) async fn comments_on(&self, issue: &Node) -> Result<Vec<Node>, WriteError> {
        let listed = self.api.site.flavor.comments(self, self.url(&["issues", &self.number, "comments"])).await?;
        let comments: Vec<crate::forge::comment::Comment> = self.parse(listed.into())?;
        let records = comments.into_iter().map(|comment| comment.into_record(&self.api.site, &self.repository));
        Ok(records
            .map(|it| Node::new(format!("{}/comment-{}", issue.id, it.key), it.node.node_type, it.node.attrs))
            .collect())
    }

    pub(crate) async fn edit_comment(&self, id: &str, body: &str) -> Result<WriteResult, WriteError> {
        let url = self.url(&["issues", "comments", id]);
        let comment: Comment = self.write(Method::PATCH, &url, json!({ "body": body })).await?;
        if comment.marker() != marker_in(body) {
            return Err(self.dropped("keep the comment's text"));
        }
        Ok(comment.written())
    }

    /// The first comment with the marker. If hardcopy has made more than one, the later ones are deleted.
    pub(crate) async fn find_comment(&self, outgoing: Outgoing<'_>) -> Result<Option<WriteResult>, WriteError> {
        // Gitea answers 500 for the comments of a deleted issue, which would pass for an outage.
        self.issue().await?;
        let mut url = self.url(&["issues", &self.number, "comments"]);
        url.query_pairs_mut().append_pair("since", &format!("{:.0}", outgoing.since - MAX_CLOCK_SKEW));
        let mut comments: Vec<Comment> = self.parse(self.api.site.flavor.comments(self, url).await?.into())?;
        comments.retain(|comment| comment.marker() == Some(outgoing.marker));
        comments.sort_by_key(|comment| comment.id);

        // No one can have copied the marker before the first comment with it was there, so that one is ours.
        let Some((first, later)) = comments.split_first() else { return Ok(None) };
        for copy in later.iter().filter(|copy| copy.id != first.id && copy.author() == first.author()) {
            self.send(Method::DELETE, &self.url(&["issues", "comments", &copy.id.to_string()]), None).await.ok();
        }
        Ok(Some(first.written()))
    }
}
