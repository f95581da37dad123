//! Notes, labels and attrs. GitLab drops what the token's role may not change, and answers 200 even so.

use hc_diff::{Attrs, Node};
use hc_provider::http::Method;
use hc_provider::{Write, WriteError, WriteResult, marker_in};
use serde_json::json;

use super::{NEEDS, Session};
use crate::gitlab::nodes::{Issue, Item, Note};
use crate::tickets::{first_difference, has_labels, names};

impl Session {
    pub(super) async fn node(&self, item: Item) -> Result<Node, WriteError> {
        Ok(self.get::<Issue>(item).await?.into_record(item.kind, &self.project).node)
    }

    pub(super) async fn note(
        &self,
        method: Method,
        item: Item,
        below: &[&str],
        body: String,
    ) -> Result<WriteResult, WriteError> {
        Ok(self.written(item, &self.write(method, item, below, json!({ "body": body })).await?))
    }

    /// Anyone can copy a marker, and the first note with it is the one that they copied from.
    pub(super) async fn find_note(&self, item: Item, marker: &str) -> Result<Option<WriteResult>, WriteError> {
        let notes = self.api.notes(self.project.id, item).await?;
        let notes = notes.ok_or_else(|| {
            WriteError::Gone(format!("GitLab no longer has {}", item.id_in(&self.project.path_with_namespace)))
        })?;
        Ok(notes.iter().find(|note| marker_in(&note.body) == Some(marker)).map(|note| self.written(item, note)))
    }

    fn written(&self, item: Item, note: &Note) -> WriteResult {
        WriteResult {
            key: Some(item.key_of_note(note.id)),
            url: Some(note.url(item, &self.project)),
            ..WriteResult::default()
        }
    }

    pub(super) async fn change_labels(
        &self,
        item: Item,
        add: &[String],
        remove: &[String],
        is_in_doubt: bool,
    ) -> Result<WriteResult, WriteError> {
        if let Some(name) = add.iter().find(|name| name.contains(',')) {
            return Err(WriteError::Refused(format!("GitLab would take `{name}` for several labels")));
        }
        let before = self.node(item).await?;
        // GitLab would keep `Ready` beside `ready`.
        let added: Vec<String> =
            add.iter().filter(|name| !has_labels(&before, &[(*name).clone()], &[])).cloned().collect();
        let is_removed = |label: &&str| remove.iter().any(|name| name.to_lowercase() == label.to_lowercase());
        let removed: Vec<String> =
            names(before.attr("labels")).into_iter().filter(is_removed).map(str::to_owned).collect();
        if !added.is_empty() || !removed.is_empty() {
            let request = json!({ "add_labels": added.join(","), "remove_labels": removed.join(",") });
            let after =
                self.write::<Issue>(Method::PUT, item, &[], request).await?.into_record(item.kind, &self.project).node;
            if !has_labels(&after, add, remove) {
                return Err(self.api.service.dropped("change the labels", NEEDS));
            }
        }
        // An earlier try may have made a part of it.
        Ok(WriteResult {
            effect: (!is_in_doubt).then_some(Write::Labels { add: added, remove: removed }),
            ..WriteResult::default()
        })
    }

    pub(super) async fn set(&self, item: Item, attrs: &Attrs) -> Result<WriteResult, WriteError> {
        let mut request = json!({});
        for (attr, value) in attrs {
            match attr.as_str() {
                "state" => request["state_event"] = if value == "closed" { "close" } else { "reopen" }.into(),
                "body" => request["description"] = value.clone(),
                "assignees" => request["assignee_ids"] = self.ids_of(&names(value)).await?.into(),
                _ => request[attr] = value.clone(),
            }
        }
        let after =
            self.write::<Issue>(Method::PUT, item, &[], request).await?.into_record(item.kind, &self.project).node;
        match first_difference(&after, attrs) {
            Some(attr) => Err(self.api.service.dropped(&format!("set `{attr}`"), NEEDS)),
            None => Ok(WriteResult::default()),
        }
    }

    pub(super) async fn ids_of(&self, logins: &[&str]) -> Result<Vec<u64>, WriteError> {
        let mut ids = Vec::new();
        for login in logins {
            ids.push(
                self.api
                    .user(login)
                    .await?
                    .ok_or_else(|| WriteError::Refused(format!("GitLab has no user `{login}`")))?
                    .id,
            );
        }
        Ok(ids)
    }
}
