//! `while`: whether a run may go on.

use std::borrow::Cow;
use std::collections::BTreeSet;

use hc_diff::{Attrs, ChangeType, Node, NodeChange};
use hc_match::{Conditions, Miss};
use hc_provider::{Error, Write};
use hc_sync::{OwnWrite, Plan, Relations, RunId};
use serde_json::Value;

use crate::config::Hook;

pub(crate) const NODE_GONE: &str = "`while` does not hold: the node is gone";
pub(crate) const TICKET_GONE: &str = "`while` does not hold: the ticket is gone";
const TICKET: &str = "ticket";

/// Which of a hook's conditions can be judged, and by what.
#[derive(Clone, Copy)]
pub(crate) enum Judged<'a> {
    /// All of them. `ticket` is `None` if that is the node itself.
    All { node: &'a Node, ticket: Option<&'a Node> },
    /// Those that are about the run's own node.
    Node(&'a Node),
    /// Those that are about the run's ticket.
    Ticket(&'a Node),
}

/// Why a run may not go on. What its `own_writes` have done to its ticket is no reason.
pub(crate) fn while_violation(
    hook: &Hook,
    judged: Judged<'_>,
    sources: &[&str],
    own_writes: &[&Write],
) -> Option<String> {
    // A merge closes the pull request and its ticket, and the run must still get to its next step.
    let has_merged = own_writes.iter().any(|write| matches!(write, Write::Merge { .. }));
    let conditions = hook.while_for(sources).filter(|_| !has_merged)?;
    let mut misses = judged.misses(conditions, &[]);
    if !own_writes.is_empty() {
        let without_own_writes = judged.misses(conditions, own_writes);
        let is_same = |a: &Miss, b: &Miss| a.condition == b.condition && a.expected == b.expected;
        misses.retain(|miss| without_own_writes.iter().any(|other| is_same(miss, other)));
    }
    misses.first().map(|miss| format!("`while` does not hold: {miss}"))
}

pub(crate) fn asks_about_ticket(hook: &Hook) -> bool {
    hook.policy.only_while.iter().flat_map(Conditions::attrs).any(is_about_ticket)
}

/// Cancels the hook's runs on the node of a change, and those whose ticket it is. Returns whether there may be any.
pub(super) async fn plan_cancellations(
    plan: &mut Plan,
    hook: &Hook,
    (index, change): (usize, &NodeChange),
    relations: Relations<'_>,
    sources: &[&str],
) -> Result<bool, Error> {
    if hook.policy.only_while.is_none() || change.change_type == ChangeType::Created {
        return Ok(false);
    }
    let mut has_cancelled = false;
    let of_ticket = asks_about_ticket(hook).then_some((Judged::Ticket(&change.node), TICKET_GONE));
    for (judged, gone) in [(Judged::Node(&change.node), NODE_GONE)].into_iter().chain(of_ticket) {
        let (reason, spared) = match while_violation(hook, judged, sources, &[]) {
            _ if change.change_type == ChangeType::Deleted => (gone.to_owned(), Vec::new()),
            Some(reason) => (reason, runs_behind_violation(hook, judged, sources, &relations.edits().await?)),
            None => continue,
        };
        tracing::debug!(hook = hook.name, node = change.node.id, reason, "any run is to be cancelled");
        match judged {
            Judged::Ticket(_) => plan.cancel_on_ticket(index, &hook.name, reason, spared),
            _ => plan.cancel_except(index, &hook.name, reason, spared),
        }
        has_cancelled = true;
    }
    Ok(has_cancelled)
}

/// The runs for which the conditions would hold, but for their own writes.
fn runs_behind_violation(hook: &Hook, judged: Judged<'_>, sources: &[&str], edits: &[OwnWrite]) -> Vec<RunId> {
    let mut runs: Vec<RunId> = edits.iter().map(|edit| edit.run).collect();
    runs.dedup();
    runs.retain(|run| while_violation(hook, judged, sources, &writes_of(*run, edits)).is_none());
    runs
}

pub(crate) fn writes_of(run: RunId, edits: &[OwnWrite]) -> Vec<&Write> {
    edits.iter().filter(|edit| edit.run == run).map(|edit| &edit.write).collect()
}

impl Judged<'_> {
    pub(super) fn misses(self, conditions: &Conditions, undone: &[&Write]) -> Vec<Miss> {
        let (node, ticket) = match self {
            Self::All { node, ticket } => (node, ticket),
            Self::Node(node) | Self::Ticket(node) => (node, None),
        };
        let has_own_attr = node.attrs.contains_key(TICKET);
        let (ticket_attrs, set_attrs) = undo(&ticket.unwrap_or(node).attrs, undone);
        let mut attrs = if ticket.is_some() { Cow::Borrowed(&node.attrs) } else { ticket_attrs.clone() };
        if !has_own_attr && conditions.attrs().any(is_about_ticket) {
            attrs.to_mut().insert(TICKET.to_owned(), ticket_attrs.into_owned().into());
        }
        let mut misses = conditions.explain(&attrs);
        misses.retain(|Miss { condition: path, .. }| {
            let is_about_ticket = is_about_ticket(path) && !has_own_attr;
            let is_judged = match self {
                Self::All { .. } => true,
                Self::Node(_) => !is_about_ticket,
                Self::Ticket(_) => is_about_ticket,
            };
            let attr = path.split('.').nth(usize::from(is_about_ticket)).unwrap_or_default();
            let was_set_by_run = (is_about_ticket || ticket.is_none()) && set_attrs.contains(&attr);
            is_judged && !was_set_by_run
        });
        misses
    }
}

fn is_about_ticket(path: &str) -> bool {
    path.strip_prefix(TICKET).is_some_and(|rest| rest.starts_with('.'))
}

/// The attrs with the labels as they would be without these writes. The old value of an attr that a write
/// has set is not known, so this also names each attr that is still as such a write left it.
fn undo<'a>(attrs: &'a Attrs, writes: &[&'a Write]) -> (Cow<'a, Attrs>, Vec<&'a str>) {
    let mut undone = Cow::Borrowed(attrs);
    let mut set_attrs = Vec::new();
    let mut written_later = BTreeSet::new();
    for write in writes.iter().rev() {
        match write {
            Write::Labels { add, remove } => {
                let Some(Value::Array(labels)) = undone.to_mut().get_mut("labels") else { continue };
                // Only its last write to a label can be why that label is as it is.
                for name in add.iter().chain(remove).filter(|name| written_later.insert(name.to_lowercase())) {
                    labels.retain(|label| !is_same(label, &name.as_str().into()));
                    labels.extend(remove.contains(name).then(|| name.as_str().into()));
                }
            }
            Write::Set(set) => {
                let unchanged = set.iter().filter(|(attr, value)| is_same(hc_diff::lookup(attrs, attr), value));
                set_attrs.extend(unchanged.flat_map(|(attr, _)| Write::attrs_moved_by(attr)));
            }
            _ => {}
        }
    }
    (undone, set_attrs)
}

/// A tracker may give names back in another letter case, and in another order.
fn is_same(a: &Value, b: &Value) -> bool {
    let names = |value: &Value| {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        items.iter().map(|item| item.to_string().to_lowercase()).collect::<BTreeSet<_>>()
    };
    names(a) == names(b)
}
