//! When a title or a body was last edited, and by whom. No listing says.

use hc_diff::Node;
use hc_provider::http::Request;
use hc_provider::{Error, LastEdit};
use jiff::Timestamp;
use serde_json::{Value, json};
use url::Url;

use super::graphql::{login, text, time, variables_for};
use super::repository::Repository;

const OF_ISSUE: &str = "query IssueEdit($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issueOrPullRequest(number: $number) { __typename ... on Comment { body lastEditedAt editor { __typename login } } }
  }
}";

const OF_COMMENT: &str = "query CommentEdit($id: ID!) { node(id: $id) { __typename ... on Comment { body lastEditedAt editor { __typename login } } } }";

impl Repository {
    pub(super) async fn last_title_edit(&self, node: &Node) -> Result<LastEdit, Error> {
        let events = self.events(node).await?;
        let Some(rename) = events.into_iter().rfind(|event| event.name == "renamed") else {
            return Ok(LastEdit::Never);
        };
        // A rename to another title means that the events are behind this copy, or ahead of it.
        Ok(match rename.at.filter(|_| rename.item.as_deref() == node.attr("title").as_str()) {
            Some(at) => LastEdit::Made { login: rename.person, at },
            None => LastEdit::Made { login: None, at: updated_at(node) },
        })
    }

    /// If the forge cannot be asked, this goes by `updated_at`, so that no listing is held up.
    pub(super) async fn last_body_edit(&self, node: &Node) -> Result<LastEdit, Error> {
        let comment_id = node.id.rsplit_once("/comment-").map(|(_, id)| id);
        let (found, by_updated_at) = match (node.attr("number").as_u64(), comment_id) {
            (Some(number), _) => {
                (self.issue_edit(node, &number.to_string()).await, LastEdit::UnknownUntil(updated_at(node)))
            }
            // Only an edit moves a comment's `updated_at`.
            (None, Some(id)) if node.attr("updated_at") != node.attr("created_at") => {
                (self.comment_edit(node, id).await, LastEdit::Made { login: None, at: updated_at(node) })
            }
            _ => return Ok(LastEdit::Never),
        };
        match found {
            Err(error @ Error::Store(_)) => Err(error),
            found => {
                let found =
                    found.inspect_err(|error| tracing::debug!(%error, node = node.id, "cannot ask about edits"));
                Ok(found.ok().flatten().unwrap_or(by_updated_at))
            }
        }
    }

    async fn issue_edit(&self, node: &Node, number: &str) -> Result<Option<LastEdit>, Error> {
        if self.api.graphql_url().is_none() {
            return self.edit_in_content_history(number).await;
        }
        let data = self.api.query_whole(OF_ISSUE, variables_for(&self.identity.full_name, Some(number))).await?;
        Ok(read_edit(&data["repository"]["issueOrPullRequest"], node))
    }

    async fn comment_edit(&self, node: &Node, id: &str) -> Result<Option<LastEdit>, Error> {
        if self.api.graphql_url().is_none() {
            return Ok(None);
        }
        let comment: Value = self.api.value(self.api.get(&self.url(&["issues", "comments", id]), None).await?)?;
        let data = self.api.query_whole(OF_COMMENT, json!({ "id": comment["node_id"] })).await?;
        Ok(read_edit(&data["node"], node))
    }

    /// Gitea's API has no edits, but its page asks for them here. That takes no token, and so works only
    /// on a public repository. It gives a name for show, and no login.
    async fn edit_in_content_history(&self, number: &str) -> Result<Option<LastEdit>, Error> {
        let clone_url = self.api.site.clone_url(&self.identity.full_name);
        let page = clone_url.strip_suffix(".git").unwrap_or(&clone_url);
        let Ok(url) = Url::parse(&format!("{page}/issues/{number}/content-history/list?comment_id=0")) else {
            return Ok(None);
        };
        let client = self.api.client.clone().without_retries();
        let history: Value = self.api.value(client.send_without_redirects(Request::get(&url)).await?)?;
        let time_in = |html: &str| html.rsplit_once(" datetime=\"")?.1.split('"').next()?.parse().ok();
        Ok(match history.get("results") {
            None => None,
            Some(entries) if entries[0].is_null() => Some(LastEdit::Never),
            Some(entries) => time_in(&text(&entries[0]["name"])).map(|at| LastEdit::Made { login: None, at }),
        })
    }
}

fn updated_at(node: &Node) -> Timestamp {
    time(node.attr("updated_at")).unwrap_or(Timestamp::MAX)
}

/// `None` if the answer is about another text than `node` has, since one of the two is behind.
fn read_edit(answer: &Value, node: &Node) -> Option<LastEdit> {
    if answer["body"].as_str()?.trim() != node.attr("body").as_str()?.trim() {
        return None;
    }
    Some(match time(&answer["lastEditedAt"]) {
        Some(at) => LastEdit::Made { login: login(&answer["editor"]), at },
        None => LastEdit::Never,
    })
}
