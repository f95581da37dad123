//! Who did what to an issue, from its changelog. A person is an account's id, since an address may be hidden.

use async_trait::async_trait;
use hc_diff::{Change, Node};
use hc_provider::{Act, Error, LastEdit, People};
use jiff::Timestamp;
use serde::Deserialize;

use super::NAME;
use super::api::Api;
use super::nodes::User;
use crate::events::{self, EDITED, Event, MOVED, SET, UNKNOWN_PERSON, time_of};
use crate::tickets::text;

#[derive(Deserialize)]
struct Entry {
    author: Option<User>,
    created: Timestamp,
    items: Vec<Item>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    /// Its name, which a custom field may share.
    field: String,
    fieldtype: Option<String>,
    from: Option<String>,
    to: Option<String>,
    from_string: Option<String>,
    to_string: Option<String>,
}

impl Item {
    /// Each event's name and item.
    fn events(&self) -> Vec<(&'static str, Option<&str>)> {
        // An entry has the whole set of labels, joined by spaces.
        let [before, after] =
            [&self.from_string, &self.to_string].map(|it| it.iter().flat_map(|it| it.split(' ')).collect::<Vec<_>>());
        match self.field.as_str() {
            _ if self.fieldtype.as_deref() == Some("custom") => Vec::new(),
            "labels" => {
                let added = after.iter().filter(|label| !before.contains(label)).map(|label| ("labeled", Some(*label)));
                added
                    .chain(
                        before.iter().filter(|label| !after.contains(label)).map(|label| ("unlabeled", Some(*label))),
                    )
                    .collect()
            }
            "assignee" => vec![("unassigned", self.from.as_deref()), ("assigned", self.to.as_deref())],
            "status" => vec![(MOVED, self.to_string.as_deref())],
            "summary" => vec![("renamed", self.to_string.as_deref())],
            "description" => vec![(EDITED, None)],
            "priority" | "project" => vec![(SET, Some(&self.field))],
            "Component" => vec![(SET, Some("components"))],
            "issuetype" => vec![(SET, Some("issue_type"))],
            "IssueParentAssociation" => vec![(SET, Some("parent"))],
            _ => Vec::new(),
        }
    }
}

impl Api {
    /// Oldest first.
    async fn events(&self, node: &Node) -> Result<Vec<Event>, Error> {
        let Some(key) = node.attr("key").as_str() else { return Ok(Vec::new()) };
        let mut events = Vec::new();
        for Entry { author, created, items } in self.all(&["issue", key, "changelog"], &[]).await?.unwrap_or_default() {
            let person = author.and_then(|user| user.account_id).unwrap_or_else(|| UNKNOWN_PERSON.to_owned());
            events.extend(
                items.iter().flat_map(Item::events).map(|(name, item)| Event::new(name, item, Some(&person), created)),
            );
        }
        events::add_change_of_state(&mut events, node);
        Ok(events)
    }
}

#[async_trait]
impl People for Api {
    fn provider(&self) -> &str {
        NAME
    }

    fn creation(&self, node: &Node) -> Option<Act> {
        events::creation(node)
    }

    fn authored_attrs(&self) -> &[&str] {
        &["title", "body"]
    }

    fn only_writers_edit(&self, _node: &Node) -> bool {
        false
    }

    async fn acts(&self, node: &Node, changes: &[Change]) -> Result<Vec<Option<Act>>, Error> {
        let events = match last_edit_of_comment(node) {
            Some(LastEdit::Made { login, at }) => vec![Event::new(EDITED, None, login.as_deref(), at)],
            _ => self.events(node).await?,
        };
        events::all_acts(node, changes, events).await
    }

    async fn last_edit(&self, node: &Node, attr: &str) -> Result<LastEdit, Error> {
        match last_edit_of_comment(node) {
            Some(edit) => Ok(edit),
            None => Ok(events::last_edit(node, attr, &self.events(node).await?)),
        }
    }

    async fn can_write(&self, _login: &str) -> Result<bool, Error> {
        Ok(false)
    }
}

/// `None` for an issue.
fn last_edit_of_comment(node: &Node) -> Option<LastEdit> {
    let editor = node.attrs.get("editor")?.as_str().map(str::to_owned);
    Some(match time_of(node, "updated_at").filter(|_| text(node, "updated_at") != text(node, "created_at")) {
        Some(at) => LastEdit::Made { login: editor, at },
        None => LastEdit::Never,
    })
}
