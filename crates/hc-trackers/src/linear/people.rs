//! Who did what to an issue, from its history. What is done in its first three minutes leaves none.

use async_trait::async_trait;
use hc_diff::{Change, Node};
use hc_provider::{Act, Error, LastEdit, People, lock};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::json;

use super::NAME;
use super::api::Api;
use super::nodes::{Named, User};
use crate::events::{self, EDITED, Event, MOVED, SAME_MOMENT, time_of};

const HISTORY: &str = "query($id: String!, $after: String) { issue(id: $id) { history(first: 50, after: $after) {
  pageInfo { hasNextPage endCursor }
  nodes { createdAt updatedAt actor { displayName } botActor { type } addedLabels { name } removedLabels { name }
    toState { name } toTitle fromAssignee { displayName } toAssignee { displayName } updatedDescription descriptionUpdatedBy { displayName } } } } }";
const USERS: &str = "query($filter: UserFilter) { users(first: 2, filter: $filter) { nodes { id active guest app } } }";
const TIME_WITHOUT_HISTORY: SignedDuration = SignedDuration::from_mins(3);

/// One person's changes over some minutes.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    created_at: Timestamp,
    updated_at: Timestamp,
    actor: Option<User>,
    bot_actor: Option<serde::de::IgnoredAny>,
    added_labels: Option<Vec<Named>>,
    removed_labels: Option<Vec<Named>>,
    to_state: Option<Named>,
    to_title: Option<String>,
    from_assignee: Option<User>,
    to_assignee: Option<User>,
    updated_description: Option<bool>,
    description_updated_by: Option<Vec<User>>,
}

#[derive(Deserialize)]
pub(super) struct Account {
    pub(super) id: String,
    active: bool,
    guest: bool,
    app: bool,
}

impl Entry {
    /// An act is dated at the entry's start and an edit at its end, so that no edit passes for one that was approved.
    fn events(&self) -> Vec<Event> {
        let actor = self.actor.as_ref().filter(|_| self.bot_actor.is_none()).map(|user| user.display_name.as_str());
        let act = |name, item: &str| Event::new(name, Some(item), actor, self.created_at);
        let mut events: Vec<Event> =
            self.removed_labels.iter().flatten().map(|label| act("unlabeled", &label.name)).collect();
        events.extend(self.added_labels.iter().flatten().map(|label| act("labeled", &label.name)));
        events.extend(self.from_assignee.iter().map(|user| act("unassigned", &user.display_name)));
        events.extend(self.to_assignee.iter().map(|user| act("assigned", &user.display_name)));
        events.extend(self.to_state.iter().map(|state| act(MOVED, &state.name)));
        events.extend(self.to_title.iter().map(|title| Event::new("renamed", Some(title), actor, self.updated_at)));
        let editor = match self.description_updated_by.as_deref().unwrap_or_default() {
            [] => actor,
            [only] => Some(only.display_name.as_str()),
            _ => None,
        };
        events.extend(
            (self.updated_description == Some(true)).then(|| Event::new(EDITED, None, editor, self.updated_at)),
        );
        events
    }
}

impl Api {
    /// Oldest first.
    async fn events(&self, node: &Node) -> Result<Vec<Event>, Error> {
        let Some(key) = node.attr("key").as_str() else {
            // Only its author can edit a comment.
            let edit = time_of(node, "edited_at").map(|at| Event::new(EDITED, None, node.attr("author").as_str(), at));
            return Ok(edit.into_iter().collect());
        };
        let entries: Vec<Entry> = self.all(HISTORY, json!({ "id": key }), "/issue/history").await?;
        let mut events: Vec<Event> = entries.iter().rev().flat_map(Entry::events).collect();
        events.sort_by_key(|event| event.at);
        events::add_change_of_state(&mut events, node);
        Ok(events)
    }

    pub(super) async fn account(&self, login: &str) -> Result<Option<Account>, Error> {
        let mut found =
            self.all(USERS, json!({ "filter": { "displayName": { "eqIgnoreCase": login } } }), "/users").await?;
        Ok(found.pop().filter(|_| found.is_empty()))
    }
}

/// Whether it is still as it was made.
fn is_untouched(node: &Node) -> bool {
    time_of(node, "created_at")
        .zip(time_of(node, "updated_at"))
        .is_some_and(|(made, edited)| edited.duration_since(made) <= SAME_MOMENT)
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

    fn is_the_rest_the_authors(&self, node: &Node) -> bool {
        is_untouched(node) || !node.attrs.contains_key("key")
    }

    /// A guest can edit any issue, and only its author a comment.
    fn only_writers_edit(&self, node: &Node) -> bool {
        !node.attrs.contains_key("key")
    }

    async fn acts(&self, node: &Node, changes: &[Change]) -> Result<Vec<Option<Act>>, Error> {
        events::all_acts(node, changes, self.events(node).await?).await
    }

    async fn last_edit(&self, node: &Node, attr: &str) -> Result<LastEdit, Error> {
        let end_of_silence = time_of(node, "created_at").and_then(|made| made.checked_add(TIME_WITHOUT_HISTORY).ok());
        Ok(
            match (
                events::last_edit(node, attr, &self.events(node).await?),
                end_of_silence.min(time_of(node, "updated_at")),
            ) {
                (LastEdit::Never, Some(until)) if !self.is_the_rest_the_authors(node) => LastEdit::UnknownUntil(until),
                (edit, _) => edit,
            },
        )
    }

    /// That is each member of the workspace who is no guest and no app.
    async fn can_write(&self, login: &str) -> Result<bool, Error> {
        if let Some(known) = lock(&self.members).get(login) {
            return Ok(*known);
        }
        let is_member = self.account(login).await?.is_some_and(|it| it.active && !it.guest && !it.app);
        lock(&self.members).insert(login.to_owned(), is_member);
        Ok(is_member)
    }
}
