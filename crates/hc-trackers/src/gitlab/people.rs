//! Who did what to an issue or a merge request, from its events and from GitLab's own notes.

use async_trait::async_trait;
use hc_diff::{Change, Node};
use hc_provider::{Act, Error, LastEdit, People, lock};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::NAME;
use super::api::DEVELOPER;
use super::nodes::{Item, Note, User};
use super::scope::ProjectPart;
use crate::events::{self, EDITED, Event, SAME_MOMENT, UNKNOWN_PERSON, time_of};
use crate::following::PULL_ATTRS;

/// A change of a label, of the milestone or of the state.
#[derive(Deserialize)]
struct ResourceEvent {
    user: Option<User>,
    created_at: Timestamp,
    #[serde(alias = "state")]
    action: String,
    /// Null once the label is deleted.
    #[serde(default)]
    label: Value,
    #[serde(default)]
    milestone: Value,
}

impl ResourceEvent {
    fn to_event(&self) -> Event {
        let name = match (self.action.as_str(), self.milestone.is_null()) {
            ("add", true) => "labeled",
            ("remove", true) => "unlabeled",
            ("add", false) => "milestoned",
            ("remove", false) => "demilestoned",
            ("closed" | "merged", _) => "closed",
            _ => "reopened",
        };
        let person = self.user.as_ref().map_or(UNKNOWN_PERSON, |user| &user.username);
        Event::new(name, self.label["name"].as_str(), Some(person), self.created_at)
    }
}

/// GitLab tells of these only in words.
fn events_in(note: &Note, node: &Node) -> Vec<Event> {
    let event = |name, item| Event::new(name, item, note.login(), note.created_at);
    let words = note.body.trim_start_matches("<p>").trim_start_matches("<div>");
    if words.starts_with("changed title") {
        return vec![event("renamed", node.attr("title").as_str())];
    }
    if words.starts_with("changed the description") || words.starts_with("marked the ") {
        return vec![event(EDITED, None)];
    }
    if !words.starts_with("assigned to") && !words.starts_with("unassigned") {
        return Vec::new();
    }
    let (assigned, unassigned) = words.split_once("unassigned").unwrap_or((words, ""));
    let unassigned = logins_in(unassigned).map(|login| event("unassigned", Some(login)));
    unassigned.chain(logins_in(assigned).map(|login| event("assigned", Some(login)))).collect()
}

fn logins_in(words: &str) -> impl Iterator<Item = &str> {
    words.split([' ', ',']).filter_map(|word| word.strip_prefix('@'))
}

impl ProjectPart {
    /// The edits and the assignments, oldest first.
    async fn told_events(&self, node: &Node) -> Result<Vec<Event>, Error> {
        let Some(item) = Item::of(node) else {
            // A note does not say who has edited it.
            let is_edit =
                |at: &Timestamp| time_of(node, "created_at").is_some_and(|made| at.duration_since(made) > SAME_MOMENT);
            return Ok(time_of(node, "updated_at")
                .filter(is_edit)
                .map(|at| Event::new(EDITED, None, None, at))
                .into_iter()
                .collect());
        };
        let notes = self.api.notes(self.project.id, item).await?.unwrap_or_default();
        Ok(notes.iter().filter(|note| note.system).flat_map(|note| events_in(note, node)).collect())
    }
}

#[async_trait]
impl People for ProjectPart {
    fn provider(&self) -> &str {
        NAME
    }

    fn creation(&self, node: &Node) -> Option<Act> {
        events::creation(node)
    }

    fn authored_attrs(&self) -> &[&str] {
        &["title", "body"]
    }

    fn follows_from_author(&self, attr: &str) -> bool {
        PULL_ATTRS.contains(&attr) && attr != "merged"
    }

    /// A reporter can edit any issue, and only a maintainer someone else's note.
    fn only_writers_edit(&self, node: &Node) -> bool {
        Item::of(node).is_none()
    }

    async fn acts(&self, node: &Node, changes: &[Change]) -> Result<Vec<Option<Act>>, Error> {
        let has = |fields: &[&str]| changes.iter().any(|change| fields.contains(&change.field.as_str()));
        let mut events =
            if has(&["title", "body", "assignee", "assignees"]) { self.told_events(node).await? } else { Vec::new() };
        let listings = [
            ("resource_label_events", has(&["labels"])),
            ("resource_milestone_events", has(&["milestone"])),
            ("resource_state_events", has(&["state", "closed_at", "merged"])),
        ];
        for (listing, is_needed) in listings {
            let Some(item) = Item::of(node).filter(|_| is_needed) else { continue };
            let listed: Option<Vec<ResourceEvent>> =
                self.api.all(self.api.url_of(self.project.id, item, &[listing])).await?;
            events.extend(listed.iter().flatten().map(ResourceEvent::to_event));
        }
        events.sort_by_key(|event| event.at);
        events::all_acts(node, changes, events).await
    }

    async fn last_edit(&self, node: &Node, attr: &str) -> Result<LastEdit, Error> {
        Ok(events::last_edit(node, attr, &self.told_events(node).await?))
    }

    async fn can_write(&self, login: &str) -> Result<bool, Error> {
        if let Some(known) = lock(&self.writers).get(login) {
            return Ok(*known);
        }
        let can_write = self.api.access_level(self.project.id, login).await? >= DEVELOPER;
        lock(&self.writers).insert(login.to_owned(), can_write);
        Ok(can_write)
    }
}
