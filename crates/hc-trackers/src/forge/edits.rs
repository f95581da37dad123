//! When a title or a body was last edited, and by whom. No listing says.

use hc_diff::Node;
use hc_provider::{Error, LastEdit};
use jiff::Timestamp;

use super::repository::Repository;
use crate::events::time_of;

impl Repository {
    pub(crate) async fn last_title_edit(&self, node: &Node) -> Result<LastEdit, Error> {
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
    pub(crate) async fn last_body_edit(&self, node: &Node) -> Result<LastEdit, Error> {
        let comment_id = node.id.rsplit_once("/comment-").map(|(_, id)| id);
        let by_updated_at = match (node.attr("number").as_u64(), comment_id) {
            (Some(_), _) => LastEdit::UnknownUntil(updated_at(node)),
            // Only an edit moves a comment's `updated_at`.
            (None, Some(_)) if node.attr("updated_at") != node.attr("created_at") => {
                LastEdit::Made { login: None, at: updated_at(node) }
            }
            _ => return Ok(LastEdit::Never),
        };
        match self.api.site.flavor.body_edit(self, node, comment_id).await {
            Err(error @ Error::Store(_)) => Err(error),
            found => {
                let found =
                    found.inspect_err(|error| tracing::debug!(%error, node = node.id, "cannot ask about edits"));
                Ok(found.ok().flatten().unwrap_or(by_updated_at))
            }
        }
    }
}

fn updated_at(node: &Node) -> Timestamp {
    time_of(node, "updated_at").unwrap_or(Timestamp::MAX)
}
