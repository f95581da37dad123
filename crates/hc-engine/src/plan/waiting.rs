//! `wait_for`: whether a queued run may begin.

use hc_diff::Node;
use hc_sync::{Error, Run, Store};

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

/// Holds back or lets go each run that has not begun, by its node and its ticket as they are now.
/// This keeps no state of its own, so the next sync makes up for one that was killed before it.
pub(crate) async fn review_waiting_runs(store: &Store, config: &Config) -> Result<(), Error> {
    let hooks = config.hooks.iter().filter(|hook| hook.policy.wait_for.is_some()).map(|hook| hook.name.as_str());
    for run in store.runs_yet_to_begin(&hooks.collect::<Vec<_>>()).await? {
        let reason = match config.hook(&run.hook) {
            Some(hook) => awaited_now(&run, hook, store, config).await?,
            // Another machine may have a newer config.
            None if store.is_shared() => continue,
            None => None,
        };
        if reason.as_deref() != run.awaits() {
            store.set_awaited(run.id, reason.as_deref()).await?;
        }
    }
    Ok(())
}

async fn awaited_now(run: &Run, hook: &Hook, store: &Store, config: &Config) -> Result<Option<String>, Error> {
    let Some(stored) = store.node_of(run).await? else { return Ok(None) };
    let ticket = match run.ticket.filter(|ticket| *ticket != stored.node_ref) {
        Some(ticket) => store.node(ticket).await?.map(|ticket| ticket.node),
        None => None,
    };
    Ok(awaited(hook, &stored.node, ticket.as_ref(), run.source.as_deref().as_slice(), config))
}
