//! `wait_for`, `priority` and the restraints of a lane: whether a queued run may begin, and before which others.

use std::collections::HashMap;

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

/// Holds back, lets go and ranks each run that has not begun, by its node and its ticket as they are now, and returns
/// whether it has let any go. This keeps no state of its own, so the next call makes up for one that was killed.
pub(crate) async fn review_waiting_runs(queue: &Queue, config: &Config) -> Result<bool, Error> {
    queue.end_takeovers().await?;
    let hooks = config.hooks.iter().filter(|hook| {
        let policy = &hook.policy;
        policy.wait_for.is_some() || !policy.priority.is_empty() || policy.max_open_pull_requests.is_some()
    });
    let mut runs = queue.runs_yet_to_begin(&hooks.map(|hook| hook.name.as_str()).collect::<Vec<_>>()).await?;
    // Another machine may have a newer config.
    runs.retain(|run| config.hook(&run.hook).is_some() || !queue.store().is_shared());
    let mut reasons = HashMap::new();
    for run in &mut runs {
        let Some(hook) = config.hook(&run.hook) else { continue };
        let (reason, rank) = judge(run, hook, queue, config).await?;
        reasons.extend(reason.map(|reason| (run.id, reason)));
        if rank != std::mem::replace(&mut run.rank, rank) {
            queue.set_rank(run.id, rank).await?;
        }
    }
    runs.sort_by_key(|run| run.rank);
    for hook in &config.hooks {
        let ready: Vec<&Run> =
            runs.iter().filter(|run| run.hook == hook.name && !reasons.contains_key(&run.id)).collect();
        if !ready.is_empty() {
            let restraints = queue.restraints(&config.lane(hook), &ready).await?;
            reasons.extend(ready.iter().zip(restraints).filter_map(|(run, reason)| Some((run.id, reason?))));
        }
    }
    let mut has_let_go = false;
    for run in &runs {
        let reason = reasons.get(&run.id);
        if reason != run.wait().map(|wait| &wait.reason) {
            queue.set_awaited(run.id, reason.map(String::as_str)).await?;
            has_let_go |= reason.is_none();
        }
    }
    Ok(has_let_go)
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
