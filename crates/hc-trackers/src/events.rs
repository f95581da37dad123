//! Who is behind a change, by the events that an issue has had.

use hc_diff::{Change, Node};
use hc_provider::{Act, Error, LastEdit};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

/// The events that GitHub has no name for: to another status, an edit of the body, and one of another attr.
pub(crate) const MOVED: &str = "moved";
pub(crate) const EDITED: &str = "edited";
pub(crate) const SET: &str = "set";
/// Stands for the person of an event that names none, so that it is not taken for the author's. No login has a space.
pub(crate) const UNKNOWN_PERSON: &str = "an unknown person";
/// An edit and the entry that records it may be stamped so far apart.
pub(crate) const SAME_MOMENT: SignedDuration = SignedDuration::from_secs(1);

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

impl Event {
    pub(crate) fn new(name: &str, item: Option<&str>, person: Option<&str>, at: Timestamp) -> Self {
        Self { name: name.to_owned(), item: item.map(str::to_owned), person: person.map(str::to_owned), at: Some(at) }
    }
}

pub(crate) fn time_of(node: &Node, attr: &str) -> Option<Timestamp> {
    node.attr(attr).as_str()?.parse().ok()
}

pub(crate) fn creation(node: &Node) -> Option<Act> {
    Some(Act { login: node.attr("author").as_str()?.to_owned(), at: time_of(node, "created_at") })
}

/// The act behind each part of these changes, but for one of the body. `events` are asked for only if one could tell.
pub(crate) async fn acts(
    changes: &[Change],
    events: impl Future<Output = Result<Vec<Event>, Error>>,
) -> Result<Vec<Option<Act>>, Error> {
    // These fields change along with `state` and `assignees`, whose events already name the editor.
    let is_side_effect = |change: &Change| {
        changes.len() > 1 && ["closed_at", "state_reason", "assignee"].contains(&change.field.as_str())
    };
    let others = changes.iter().filter(|change| !is_side_effect(change) && change.field != "body");
    let expected: Vec<Option<ExpectedEvent<'_>>> = others.flat_map(expected_events).collect();
    let events = if expected.iter().any(Option::is_some) { events.await? } else { Vec::new() };
    Ok(expected.iter().map(|expected| expected.as_ref()?.act(&events)).collect())
}

/// As [`acts`], for a service whose events also tell of the body.
pub(crate) async fn all_acts(node: &Node, changes: &[Change], events: Vec<Event>) -> Result<Vec<Option<Act>>, Error> {
    let of_body = changes.iter().any(|change| change.field == "body").then(|| match last_edit(node, "body", &events) {
        LastEdit::Made { login: Some(login), at } => Some(Act { login, at: Some(at) }),
        _ => None,
    });
    Ok(acts(changes, async { Ok(events) }).await?.into_iter().chain(of_body).collect())
}

/// The edit that gave `node` its title or its body. If there has been another since, it is not known whose text that is.
pub(crate) fn last_edit(node: &Node, attr: &str, events: &[Event]) -> LastEdit {
    let name = if attr == "title" { "renamed" } else { EDITED };
    let Some(Event { person, at: Some(at), .. }) = events.iter().rfind(|event| event.name == name) else {
        return LastEdit::Never;
    };
    let is_later = time_of(node, "updated_at").is_some_and(|updated_at| at.duration_since(updated_at) > SAME_MOMENT);
    LastEdit::Made { login: person.clone().filter(|_| !is_later), at: *at }
}

/// Has the latest move also count as the closing or the reopening, if it led to the status that `node` has.
pub(crate) fn add_change_of_state(events: &mut Vec<Event>, node: &Node) {
    let latest = events.iter().rfind(|event| event.name == MOVED);
    if let Some(moved) = latest.filter(|event| event.item.as_deref() == node.attr("status").as_str()) {
        let name = if node.attr("state") == "closed" { "closed" } else { "reopened" };
        events.push(Event { name: name.to_owned(), item: None, ..moved.clone() });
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
        "status" => vec![toggle(true, MOVED, "", new.as_str())],
        "title" => vec![toggle(true, "renamed", "", new.as_str())],
        attr @ ("priority" | "components" | "issue_type" | "parent" | "project") => {
            vec![toggle(true, SET, "", Some(attr))]
        }
        _ => vec![None],
    }
}

fn only_in<'a>(list: &'a Value, other: &'a Value) -> impl Iterator<Item = &'a str> {
    let items = list.as_array().into_iter().flatten();
    items.filter(|item| !other.as_array().is_some_and(|others| others.contains(item))).filter_map(Value::as_str)
}
