//! Who did what to an issue, from its events, and who may write, from the repository's permissions.

use async_trait::async_trait;
use hc_diff::{Change, Node};
use hc_provider::http::{HttpResponse, StatusCode};
use hc_provider::{Act, Error, LastEdit, People, lock};
use serde::Deserialize;

use super::flavor::Terms;
use super::repository::Repository;
use crate::events::{self, Event};
use crate::following::PULL_ATTRS;

#[async_trait]
impl People for Repository {
    fn provider(&self) -> &str {
        self.api.site.flavor.terms().name
    }

    fn creation(&self, node: &Node) -> Option<Act> {
        events::creation(node)
    }

    fn authored_attrs(&self) -> &[&str] {
        &["title", "body"]
    }

    /// Only its author and people with write access can push to a pull request.
    fn follows_from_author(&self, attr: &str) -> bool {
        PULL_ATTRS.contains(&attr) && attr != "merged"
    }

    async fn acts(&self, node: &Node, changes: &[Change]) -> Result<Vec<Option<Act>>, Error> {
        let mut acts = events::acts(changes, self.events(node)).await?;
        if changes.iter().any(|change| change.field == "body") {
            acts.push(match self.last_body_edit(node).await? {
                LastEdit::Made { login: Some(login), at } => Some(Act { login, at: Some(at) }),
                _ => None,
            });
        }
        Ok(acts)
    }

    async fn last_edit(&self, node: &Node, attr: &str) -> Result<LastEdit, Error> {
        if attr == "title" { self.last_title_edit(node).await } else { self.last_body_edit(node).await }
    }

    async fn can_write(&self, login: &str) -> Result<bool, Error> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
        }

        if let Some(known) = lock(&self.writers).get(login) {
            return Ok(*known);
        }
        let response = self.api.get::<Access>(&self.url(&["collaborators", login, "permission"]), None).await?;
        let can_write = match response.status {
            // The login is not a user's. It may be an app's.
            StatusCode::NOT_FOUND => false,
            StatusCode::FORBIDDEN => return Err(self.permission_query_error(login, response)),
            _ => {
                let permission = self.api.value(response)?.permission;
                grants_write(&permission) || self.api.site.flavor.writes_indirectly(self, login).await?
            }
        };
        lock(&self.writers).insert(login.to_owned(), can_write);
        Ok(can_write)
    }
}

pub(crate) fn grants_write(permission: &str) -> bool {
    ["owner", "admin", "maintain", "write"].contains(&permission)
}

impl Repository {
    pub(crate) fn permission_query_error<T>(&self, login: &str, refused: HttpResponse<T>) -> Error {
        let Terms { title, token_for_permissions, .. } = self.api.site.flavor.terms();
        let refusal = refused.value().err().unwrap_or_default();
        Error::Source(format!(
            "{title} answered {refusal} when asked whether {login} has write access; \
             `by: write` needs {token_for_permissions}"
        ))
    }

    /// Oldest first. They are asked for once for a label and for the title that it approves.
    pub(crate) async fn events(&self, node: &Node) -> Result<Vec<Event>, Error> {
        let version = format!("{} {}", node.id, node.attr("updated_at"));
        if let (known, events) = &*lock(&self.last_events)
            && *known == version
        {
            return Ok(events.clone());
        }
        let events = self.api.site.flavor.events(self, &node.attr("number").to_string()).await?;
        *lock(&self.last_events) = (version, events.clone());
        Ok(events)
    }
}
