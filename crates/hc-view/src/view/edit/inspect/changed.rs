//! A file with an `_id`: finds its base, and compares the two.

use hc_diff::Node;
use hc_sync::StoredNode;
use jiff::Timestamp;
use serde_json::Value;

use super::{Inspector, Stop, Verdict};
use crate::Error;
use crate::view::edit::document::Document;
use crate::view::edit::values::{Editable, value_of};
use crate::view::edit::{BODY, Edit, Mistake, Origin};
use crate::view::ledger::{Base, Entry, PushState};
use crate::view::{digest, markdown};

impl Inspector<'_> {
    pub(super) async fn judge_changed(
        &self,
        document: &Document<'_>,
        id: &str,
        bases: &[Base],
        entry: Option<&Entry>,
        origin: &mut Origin,
    ) -> Result<Verdict, Stop> {
        let stored = self.stored_node(id, bases.first()).await?;
        let mut candidates: Vec<(Base, Node)> =
            bases.iter().filter_map(|base| Some((base.clone(), Document::node_in(&base.text)?))).collect();
        if let (Some(entry), Some(stored)) = (entry.filter(|entry| !entry.has_base), &stored) {
            candidates.splice(..0, self.rebuilt_base(document, entry, stored));
        }
        let unknown = || Mistake::new(document.place_of("_id"), format!("no node `{id}` is stored")).help("sync first");
        let newest =
            candidates.first().map(|(_, node)| node).or(stored.as_ref().map(|it| &it.node)).ok_or_else(unknown)?;
        let editable = Editable::of(&self.view.node_types, &newest.node_type);
        if document.get("_type").is_some_and(|written| *written != newest.node_type) {
            return Err(Mistake::new(document.place_of("_type"), "`_type` cannot be changed").into());
        }

        let base = self.choose_base(document, &candidates, entry, editable);
        let compared = base.map(|(_, node)| node).or(stored.as_ref().map(|it| &it.node)).ok_or_else(unknown)?;
        let others = editable.other_differences(document, compared);
        if let Some(key) = others.iter().find(|key| base.is_some() || value_of(compared, key).is_none()) {
            return Err(editable.unwritable(document, key, Some(compared)).into());
        }
        let changes = editable.changes(document, compared)?;
        if changes.is_empty() {
            let is_same = others.is_empty() && !has_comments(document, compared);
            return Ok(if is_same { Verdict::Unedited } else { Verdict::Foreign });
        }

        let stored = stored.ok_or_else(unknown)?;
        if stored.deleted_at.is_some() {
            return Err(Mistake::new(document.place_of("_id"), format!("{id} has been deleted")).into());
        }
        origin.base = base.map(|(base, _)| base.clone());
        let is_of_its_base = |(name, state): &&(String, PushState)| {
            *name == origin.name
                && matches!((state, &origin.base), (PushState::Updating { base, .. }, Some(own)) if *base == own.digest)
        };
        origin.state = self.states.iter().find(is_of_its_base).cloned();
        Ok(Verdict::Edited(Edit::Changed { node: Box::new(stored), changes, has_base: base.is_some() }))
    }

    /// Which of its node's bases the file was edited from, unless that cannot be told.
    fn choose_base<'c>(
        &self,
        document: &Document<'_>,
        candidates: &'c [(Base, Node)],
        entry: Option<&Entry>,
        editable: Editable<'_>,
    ) -> Option<&'c (Base, Node)> {
        let recorded = candidates.first().filter(|(base, _)| entry.is_some_and(|entry| entry.digest == base.digest));
        if entry.is_some() && recorded.is_none() {
            return None;
        }
        let changed_attrs = |node: &Node| -> Vec<String> {
            editable.changes(document, node).unwrap_or_default().into_iter().map(|change| change.field).collect()
        };
        // An editor may have saved an older text than the view last wrote. Attrs such as `updated_at` tell which.
        let mut fitting = candidates.iter().filter(|(_, node)| editable.other_differences(document, node).is_empty());
        match fitting.next() {
            Some(chosen @ (base, node)) if base.is_pushed => {
                // A value from before a push may be a change of mind, or a text that never had the pushed edit.
                let changed = changed_attrs(node);
                let goes_back = |(other, older): &(Base, Node)| {
                    let changed_from_older = changed_attrs(older);
                    !other.is_pushed && changed.iter().any(|attr| !changed_from_older.contains(attr))
                };
                (!fitting.any(goes_back)).then_some(chosen)
            }
            Some(chosen) => Some(chosen),
            // The file has an edit of an attr that cannot be written, unless it is older than all on record.
            None => recorded.filter(|(_, node)| !self.is_older(document, node) || changed_attrs(node).is_empty()),
        }
    }

    fn is_older(&self, document: &Document<'_>, node: &Node) -> bool {
        let node_type = self.view.node_types.iter().find(|it| it.sample.node_type == node.node_type);
        let Some(attr) = node_type.and_then(|it| it.version_attr.as_deref()) else { return false };
        let time = |value: &Value| value.as_str()?.parse::<Timestamp>().ok();
        document.get(attr).and_then(time).is_some_and(|own| Some(own) < time(node.attr(attr)))
    }

    /// A ref outlasts a rename, but holds only in its own store.
    async fn stored_node(&self, id: &str, base: Option<&Base>) -> Result<Option<StoredNode>, Error> {
        let refs = Vec::from_iter(base.filter(|base| base.store == self.store_id).map(|base| base.node));
        if let Some((_, stored)) = self.store.graph().nodes_at(&refs).await?.pop() {
            return Ok(Some(stored));
        }
        Ok(self.store.find_nodes(id, 1).await?.pop().filter(|stored| stored.node.id.eq_ignore_ascii_case(id)))
    }

    /// For a file that was written before bases were kept. If the source has changed no editable attr since,
    /// the stored node has those and the file has the rest, and the entry's digest proves it.
    fn rebuilt_base(&self, document: &Document<'_>, entry: &Entry, stored: &StoredNode) -> Option<(Base, Node)> {
        let editable = Editable::of(&self.view.node_types, &stored.node.node_type);
        let mut from_both = stored.node.clone();
        for (attr, value) in from_both.attrs.iter_mut().filter(|(attr, _)| editable.form(attr).is_none()) {
            *value = document.get(attr).unwrap_or(value).clone();
        }
        let text =
            [&stored.node, &from_both].map(markdown::of).into_iter().find(|text| digest(text) == entry.digest)?;
        let node = Document::node_in(&text)?;
        let (digest, node_id, store) = (entry.digest.clone(), node.id.clone(), self.store_id.clone());
        Some((Base { digest, node_id, store, node: entry.node, text, is_pushed: false }, node))
    }
}

/// A comment is nothing to push, but is someone's writing, which a refresh must leave.
fn has_comments(document: &Document<'_>, base: &Node) -> bool {
    let mut front_matter = base.clone();
    front_matter.attrs.shift_remove(BODY);
    document.front_matter().matches('#').count() > markdown::of(&front_matter).matches('#').count()
}
