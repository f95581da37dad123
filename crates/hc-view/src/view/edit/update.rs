//! Pushes an edit of a node that exists.

use hc_diff::{Attrs, Change, Node, lookup};
use hc_sync::StoredNode;
use serde_json::Value;

use super::document::Document;
use super::merge::Merged;
use super::rewrite::{Rewriter, saved_meanwhile};
use super::values::Editable;
use super::{BODY, Pushed, Remote, markers};
use crate::Error;
use crate::view::ledger::PushState;
use crate::view::{digest, markdown};

pub(super) async fn push(
    mut file: Rewriter<'_>,
    stored: &StoredNode,
    edit: &[Change],
    remote: Remote<'_>,
    pushed: &mut Pushed,
) -> Result<(), Error> {
    file.node = stored.node_ref.into();
    let theirs = remote.editor.read(remote.context, &stored.node).await?;
    pushed.node = Some(theirs.clone());
    let mut base = file.origin.base.as_ref().and_then(|base| Document::node_in(&base.text));
    let mut edit = edit.to_vec();

    // A push that was killed may have sent some of the edit. Merging that again could double a line.
    if let (Some(base), Some((_, PushState::Updating { written, sent, before, .. }))) = (&mut base, &file.origin.state)
    {
        let editable = file.editable(&theirs.node_type);
        let arrived = arrived(written, sent, &theirs, editable);
        let has_body_moved_on = before.get(BODY).is_some_and(|body| !editable.are_same(BODY, body, theirs.attr(BODY)));
        if has_body_moved_on && !arrived.contains_key(BODY) {
            let body = edit.iter_mut().find(|change| change.field == BODY);
            body.into_iter().for_each(|body| doubt_base(body, lookup(written, BODY), &theirs, editable));
        }
        edit = without(&edit, base, &arrived);
        base.attrs.extend(arrived);
    }
    send(&mut file, base, &edit, &theirs, remote, pushed).await
}

/// Merges `edit`, which is of `base`, into `theirs`, and sends the result or marks its conflicts.
pub(super) async fn send(
    file: &mut Rewriter<'_>,
    base: Option<Node>,
    edit: &[Change],
    theirs: &Node,
    remote: Remote<'_>,
    pushed: &mut Pushed,
) -> Result<(), Error> {
    let editable = file.editable(&theirs.node_type);
    let merged = Merged::new(edit, base.is_some(), theirs, editable);
    pushed.conflicts = merged.conflicts();
    if !pushed.conflicts.is_empty() {
        return if remote.is_dry_run { Ok(()) } else { mark_conflicts(file, edit, &merged, theirs).await };
    }
    if remote.is_dry_run {
        pushed.changes = merged.changes;
        return Ok(());
    }
    let Some(mut base) = base.filter(|_| !merged.changes.is_empty()) else {
        return file.write_from(theirs, None).await.map(drop);
    };

    let written = new_values(edit);
    let sent = new_values(&merged.changes);
    let before = merged.changes.iter().map(|change| (change.field.clone(), change.old_value.clone())).collect();
    file.set_base(&base).await?;
    let state =
        PushState::Updating { base: digest(markdown::of(&base)), written: written.clone(), sent: sent.clone(), before };
    file.save_state(&state).await?;
    if let Err(error) = remote.editor.update(remote.context, theirs, &merged.changes).await {
        // Some of it, or all, may have been made nonetheless.
        let Ok(now) = remote.editor.read(remote.context, theirs).await else { return Err(error.into()) };
        let arrived = arrived(&written, &sent, &now, editable);
        if arrived.len() < sent.len() {
            pushed.changes.extend(merged.changes.iter().filter(|it| arrived.contains_key(&it.field)).cloned());
            base.attrs.extend(arrived);
            file.set_base(&base).await?;
            return Err(error.into());
        }
    }

    // From here on the file has no edit, even if it cannot be rewritten. What is saved on top of it is a new one.
    pushed.changes.extend(merged.changes);
    base.attrs.extend(written);
    file.set_base(&base).await?;
    file.remove_state().await?;
    if let Ok(now) = remote.editor.read(remote.context, theirs).await {
        file.write_from(&now, None).await?;
        pushed.node = Some(now);
    }
    Ok(())
}

/// The source's node becomes the file's base, so whatever is left once the markers are gone is an edit of that.
pub(super) async fn mark_conflicts(
    file: &mut Rewriter<'_>,
    edit: &[Change],
    merged: &Merged<'_>,
    theirs: &Node,
) -> Result<(), Error> {
    let base = markdown::of(theirs);
    let our_body = edit.iter().find(|change| change.field == BODY).and_then(|change| change.new_value.as_str());
    let marker_length = markers::free_length(&[&base, our_body.unwrap_or_default()]);
    if !file.write_from(theirs, Some(&merged.text(marker_length))).await? {
        return Err(saved_meanwhile());
    }
    file.save_state(&PushState::Conflicting { base: digest(base), marker_length }).await
}

fn new_values(changes: &[Change]) -> Attrs {
    changes.iter().map(|change| (change.field.clone(), change.new_value.clone())).collect()
}

/// Those of the `written` attrs for which the node shows what was `sent`.
fn arrived(written: &Attrs, sent: &Attrs, node: &Node, editable: Editable<'_>) -> Attrs {
    let is_shown = |attr: &str| sent.get(attr).is_some_and(|value| editable.are_same(attr, value, node.attr(attr)));
    written.iter().filter(|(attr, _)| is_shown(attr)).map(|(attr, value)| (attr.clone(), value.clone())).collect()
}

/// What is left of an edit of `base` once the base has the `arrived` values. The file may have gone back on one.
fn without(edit: &[Change], base: &Node, arrived: &Attrs) -> Vec<Change> {
    let in_file = new_values(edit);
    let on_top = arrived.iter().filter_map(|(attr, value)| {
        let now = in_file.get(attr).unwrap_or(base.attr(attr));
        (now != value).then(|| Change::new(attr, value.clone(), now.clone()))
    });
    edit.iter().filter(|change| !arrived.contains_key(&change.field)).cloned().chain(on_top).collect()
}

/// Someone has edited the body since, so it does not show whether `written` arrived. If the merge depends on
/// that, the change loses its base, and a person is asked.
fn doubt_base(change: &mut Change, written: &Value, theirs: &Node, editable: Editable<'_>) {
    let if_arrived = Change::new(BODY, written.clone(), change.new_value.clone());
    let [one, other] =
        [&*change, &if_arrived].map(|change| Merged::new(std::slice::from_ref(change), true, theirs, editable));
    if one.changes != other.changes || one.conflicts() != other.conflicts() {
        change.old_value = Value::Null;
    }
}
