//! `wait_for` and `priority`: whether a queued run may begin, and before which others.

use hc_diff::Node;
use hc_provider::Error;
use hc_sync::{Queue, Run};

use super::condition::Judged;
use crate::config::{Config, Hook};

/// What a run on this node has to wait for, if anything.
pub(super) fn awaited(
    hook: &Hook,
    node: &Node,
    ticket: Option<&Node>,
    sources: &[&str],
    config: &Config,
) -> Option<String> {
    let miss = Judged::All { node, ticket }.misses(hook.wait_for(sources)?, &[]).into_iter().next()?;
    let (subject, attr) = match miss.condition.strip_prefix("ticket.") {
        Some(attr) => (ticket.unwrap_or(node), attr),
        None => (node, miss.condition.as_str()),
    };
    let mut reason_attrs = config.node_type(&subject.node_type).into_iter().flat_map(|it| &it.reason_attrs);
    let names = reason_attrs.find(|(explained, _)| explained == attr).and_then(|(_, why)| subject.attr(why).as_array());
    let names: Vec<&str> = names.into_iter().flatten().filter_map(|name| name.as_str()).collect();
    let why = if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) };
    Some(format!("`wait_for` does not hold: {miss}{why}"))
}

/// Below 0 if one of the hook's `priority` holds, and the lower the earlier that one is in the list.
pub(super) fn rank(hook: &Hook, judged: Judged<'_>, sources: &[&str]) -> i32 {
    let priority = hook.priority(sources);
    let first = priority.iter().position(|conditions| judged.misses(conditions, &[]).is_empty());
    first.map_or(0, |first| first as i32 - priority.len() as i32)
}

/// Holds back, lets go and ranks each run that has not begun, by its node and its ticket as they are now.
/// This keeps no state of its own, so the next sync makes up for one that was killed before it.
pub(crate) async fn review_waiting_runs(queue: &Queue, config: &Config) -> Result<(), Error> {
    let hooks = config.hooks.iter().filter(|hook| hook.policy.wait_for.is_some() || !hook.policy.priority.is_empty());
    for run in queue.runs_yet_to_begin(&hooks.map(|hook| hook.name.as_str()).collect::<Vec<_>>()).await? {
        let (reason, rank) = match config.hook(&run.hook) {
            Some(hook) => judge(&run, hook, queue, config).await?,
            // Another machine may have a newer config.
            None if queue.store().is_shared() => continue,
            None => (None, run.rank),
        };
        if rank != run.rank {
            queue.set_rank(run.id, rank).await?;
        }
        if reason.as_deref() != run.wait().map(|wait| wait.reason.as_str()) {
            queue.set_awaited(run.id, reason.as_deref()).await?;
        }
    }
    Ok(())
}

/// What the run has to wait for now, and its rank.
async fn judge(run: &Run, hook: &Hook, queue: &Queue, config: &Config) -> Result<(Option<String>, i32), Error> {
    let Some(stored) = queue.node_of(run).await? else { return Ok((None, 0)) };
    let ticket = match run.ticket.filter(|ticket| *ticket != stored.node_ref) {
        Some(ticket) => queue.store().node(ticket).await?.map(|ticket| ticket.node),
        None => None,
    };
    let source = run.source.as_deref();
    let rank = rank(hook, Judged::All { node: &stored.node, ticket: ticket.as_ref() }, source.as_slice());
    Ok((awaited(hook, &stored.node, ticket.as_ref(), source.as_slice(), config), rank))
}
