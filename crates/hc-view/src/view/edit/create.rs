//! Pushes a new file: store the intent, send it with a marker, and after any doubt look for the marker.

use std::time::Duration;

use hc_diff::{Attrs, Change, Node, lookup};
use hc_provider::{AttrForm, NewNode, WriteError};
use jiff::Timestamp;
use serde_json::Value;

use super::document::plain_body;
use super::merge::Merged;
use super::rewrite::{Rewriter, saved_meanwhile};
use super::values::is_empty;
use super::{BODY, Pushed, Remote, TITLE, update};
use crate::Error;
use crate::view::ledger::PushState;

const FIRST_PAUSE_BETWEEN_SEARCHES: Duration = Duration::from_millis(500);

pub(super) async fn push(
    mut file: Rewriter<'_>,
    node_type: &str,
    attrs: &Attrs,
    remote: Remote<'_>,
    pushed: &mut Pushed,
) -> Result<(), Error> {
    let earlier = match &file.origin.state {
        Some((_, PushState::Creating { new, sent_at })) => search(new, *sent_at, remote).await?.map(|node| (new, node)),
        _ => None,
    };
    let editable = file.editable(node_type);
    let filled_in = attrs.iter().filter(|(attr, value)| editable.form(attr).is_some() && !is_empty(value));
    pushed.changes = filled_in.map(|(attr, value)| Change::new(attr, Value::Null, value.clone())).collect();
    if let Some((new, node)) = earlier.as_ref().filter(|(new, _)| !is_same_draft(attrs, &new.attrs)) {
        pushed.changes.clear();
        if !remote.is_dry_run {
            file.save_state(&PushState::Created { attrs: new.attrs.clone(), node_id: node.id.clone() }).await?;
        }
        let id = &node.id;
        return Err(Error::View(format!(
            "with other text, an earlier push of this file opened {id}; push again to open another"
        )));
    }
    if remote.is_dry_run {
        pushed.node = earlier.map(|(_, node)| node);
        return Ok(());
    }

    // `base` has what was asked for, where the node may differ without that being the file's to undo.
    let (node, mut base) = match earlier {
        Some((new, node)) => (node, new.attrs.clone()),
        None => (create(&file, attrs, remote).await.inspect_err(|_| pushed.changes.clear())?, Attrs::new()),
    };
    // A node is created in its first state, whatever was asked for.
    base.retain(|attr, _| !matches!(editable.form(attr), Some(AttrForm::OneOf(_))));
    pushed.node = Some(node.clone());

    // What the source has not taken, such as a state, and what was saved since, is an edit of the new node.
    let mut written = attrs.clone();
    let sent_body = base.remove(BODY).unwrap_or_else(|| lookup(attrs, BODY).clone());
    let text = |value: &Value| plain_body(value.as_str().unwrap_or_default());
    match text(node.attr(BODY)).strip_prefix(&text(&sent_body)) {
        // What follows the sent text, such as the marker, also follows the file's.
        Some(rest) => {
            let body = format!("{}\n\n{}", text(lookup(attrs, BODY)), rest.trim_start_matches('\n'));
            written.insert(BODY.to_owned(), body.into())
        }
        None => base.insert(BODY.to_owned(), sent_body),
    };
    let remaining = written.iter().filter(|(attr, _)| editable.form(attr).is_some()).filter_map(|(attr, value)| {
        let old_value = base.get(attr).unwrap_or(node.attr(attr));
        (!editable.are_same(attr, old_value, value)).then(|| Change::new(attr, old_value.clone(), value.clone()))
    });
    let remaining: Vec<Change> = remaining.collect();
    let merged = Merged::new(&remaining, true, &node, editable);
    pushed.conflicts = merged.conflicts();
    if !pushed.conflicts.is_empty() {
        return update::mark_conflicts(&mut file, &remaining, &merged, &node).await;
    }
    if !file.write_from(&node, Some(&merged.text(0))).await? {
        return Err(saved_meanwhile());
    }
    let created = PushState::Created { attrs: attrs.clone(), node_id: node.id.clone() };
    file.save_state(&created).await?;
    if !merged.changes.is_empty() {
        update::send(&mut file, Some(node.clone()), &merged.changes, &node, remote, &mut Pushed::default()).await?;
        file.save_state(&created).await?;
    }
    Ok(())
}

/// People use one name for one draft after another. A draft is the same for as long as its title or its body is.
pub(super) fn is_same_draft(attrs: &Attrs, earlier: &Attrs) -> bool {
    [TITLE, BODY].iter().any(|attr| !is_empty(lookup(attrs, attr)) && attrs.get(*attr) == earlier.get(*attr))
}

async fn create(file: &Rewriter<'_>, attrs: &Attrs, remote: Remote<'_>) -> Result<Node, Error> {
    let new = NewNode::new(attrs.clone());
    let in_doubt_since = |sent_at| PushState::Creating { new: new.clone(), sent_at };
    file.save_state(&in_doubt_since(Timestamp::now())).await?;
    match remote.editor.create(remote.context, &new).await {
        Ok(node) => Ok(node),
        Err(WriteError::InDoubt(reason)) => {
            // The clock for settling starts now, since the request may have been on its way for long.
            let sent_at = Timestamp::now();
            file.save_state(&in_doubt_since(sent_at)).await?;
            search(&new, sent_at, remote).await?.ok_or(WriteError::InDoubt(reason).into())
        }
        Err(error) => {
            file.remove_state().await?;
            Err(error.into())
        }
    }
}

/// Looks for the node until a request that was sent at `sent_at` would have shown.
async fn search(new: &NewNode, sent_at: Timestamp, remote: Remote<'_>) -> Result<Option<Node>, Error> {
    let mut pause = FIRST_PAUSE_BETWEEN_SEARCHES;
    loop {
        let time_left =
            remote.editor.settle_time().saturating_sub(Timestamp::now().duration_since(sent_at).unsigned_abs());
        let found = remote.editor.find_created(remote.context, new).await?;
        if found.is_some() || time_left.is_zero() {
            return Ok(found);
        }
        tokio::time::sleep(pause.min(time_left)).await;
        pause *= 2;
    }
}
