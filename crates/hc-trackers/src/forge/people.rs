//! Who did what to an issue, from its events, and who may write, from the repository's permissions.

use async_trait::async_trait;
use hc_diff::{Change, Node};
use hc_provider::http::{HttpResponse, StatusCode};
use hc_provider::{Act, Error, LastEdit, People, lock};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::edits::time_of;
use super::flavor::Terms;
use super::following::PULL_ATTRS;
use super::repository::Repository;

/// Something that was done to an issue, under GitHub's name for it.
#[derive(Clone)]
pub(crate) struct Event {
    pub(crate) name: String,
    /// The label or the assignee that it is about, or the new title.
    pub(crate) item: Option<String>,
    pub(crate) person: Option<String>,
    pub(crate) at: Option<Timestamp>,
}

/// The event that a change should have left, and its opposite.
struct ExpectedEvent<'a> {
    event: &'static str,
    undone_by: &'static str,
    item: Option<&'a str>,
}

#[async_trait]
impl People for Repository {
    fn creation(&self, node: &Node) -> Option<Act> {
        Some(Act { login: node.attr("author").as_str()?.to_owned(), at: time_of(node, "created_at") })
    }

    fn authored_attrs(&self) -> &[&str] {
        &["title", "body"]
    }

    /// Only its author and people with write access can push to a pull request.
    fn follows_from_author(&self, attr: &str) -> bool {
        PULL_ATTRS.contains(&attr) && attr != "merged"
    }

    async fn acts(&self, node: &Node, changes: &[Change]) -> Result<Vec<Option<Act>>, Error> {
        // These fields change along with `state` and `assignees`, whose events already name the editor.
        let is_side_effect = |change: &&Change| {
            changes.len() > 1 && ["closed_at", "state_reason", "assignee"].contains(&change.field.as_str())
        };
        let (bodies, others): (Vec<&Change>, Vec<&Change>) =
            changes.iter().filter(|change| !is_side_effect(change)).partition(|change| change.field == "body");
        let expected_events: Vec<Option<ExpectedEvent<'_>>> = others.into_iter().flat_map(expected_events).collect();
        let events = if expected_events.iter().any(Option::is_some) { self.events(node).await? } else { Vec::new() };
        let mut acts: Vec<Option<Act>> = expected_events.iter().map(|trace| trace.as_ref()?.act(&events)).collect();
        if !bodies.is_empty() {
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

impl ExpectedEvent<'_> {
    /// Who caused the latest matching event. If that is the opposite event, the expected one has not
    /// appeared yet, and an older one must not be credited with this change.
    fn act(&self, events: &[Event]) -> Option<Act> {
        let is_relevant = |event: &&Event| {
            // An event spells a label as it was spelt on that day.
            let is_same_item = event.item.as_deref().map(str::to_lowercase) == self.item.map(str::to_lowercase);
            [self.event, self.undone_by].contains(&event.name.as_str()) && is_same_item
        };
        let event = events.iter().rfind(is_relevant).filter(|event| event.name == self.event)?;
        Some(Act { login: event.person.clone()?, at: event.at })
    }
}

/// One for each part of a change. `None` is a part that leaves no event.
fn expected_events(change: &Change) -> Vec<Option<ExpectedEvent<'_>>> {
    let old = &change.old_value;
    let new = &change.new_value;
    let toggle = |is_on: bool, on, off, item| {
        Some(if is_on {
            ExpectedEvent { event: on, undone_by: off, item }
        } else {
            ExpectedEvent { event: off, undone_by: on, item }
        })
    };
    let each_item = |on, off| {
        let added = only_in(new, old).map(|item| toggle(true, on, off, Some(item)));
        added.chain(only_in(old, new).map(|item| toggle(false, on, off, Some(item)))).collect()
    };
    match change.field.as_str() {
        "labels" => each_item("labeled", "unlabeled"),
        "assignees" => each_item("assigned", "unassigned"),
        "assignee" => vec![toggle(!new.is_null(), "assigned", "unassigned", new.as_str().or(old.as_str()))],
        "state" => vec![toggle(new == "closed", "closed", "reopened", None)],
        "closed_at" => vec![toggle(!new.is_null(), "closed", "reopened", None)],
        "state_reason" => vec![toggle(!new.is_null() && new != "reopened", "closed", "reopened", None)],
        "milestone" => vec![toggle(!new.is_null(), "milestoned", "demilestoned", None)],
        "merged" => vec![toggle(true, "closed", "reopened", None)],
        "locked" => vec![toggle(new == true, "locked", "unlocked", None)],
        "draft" => vec![toggle(new == true, "convert_to_draft", "ready_for_review", None)],
        "title" => vec![toggle(true, "renamed", "", new.as_str())],
        _ => vec![None],
    }
}

fn only_in<'a>(list: &'a Value, other: &'a Value) -> impl Iterator<Item = &'a str> {
    let items = list.as_array().into_iter().flatten();
    items.filter(|item| !other.as_array().is_some_and(|others| others.contains(item))).filter_map(Value::as_str)
}
