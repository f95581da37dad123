//! `on.schedule`: the runs whose time has come.

use hc_provider::Error;
use hc_sync::{Catalog, Cause, NodeRef, Queue, Request, Starter, Store, StoredNode, Worker};
use jiff::Timestamp;

use super::request;
use crate::config::{Config, Hook, Source};

/// Fires each schedule whose time has come, once however many times have passed. Returns whether any fired.
pub(crate) async fn fire_schedules(queue: &Queue, config: &Config, foreground: Option<&Worker>) -> Result<bool, Error> {
    let store = queue.store();
    let mut has_fired = false;
    for (name, hook, schedule) in config.schedules() {
        let position = queue.schedule_position(&name).await?;
        let now = store.now();
        let Some(due) = schedule.next_after(position).map(|due| due.timestamp()).filter(|due| *due <= now) else {
            continue;
        };
        if is_mirror_current(store, config, hook, now).await? {
            tracing::debug!(hook = hook.name, %due, "its time has come");
            let requests = requests(store, config, hook, foreground).await?;
            has_fired |= queue.fire_schedule(&name, (position, now), &requests).await?;
        }
    }
    Ok(has_fired)
}

/// After downtime, the nodes are picked only once their sources have been tried again.
async fn is_mirror_current(store: &Store, config: &Config, hook: &Hook, now: Timestamp) -> Result<bool, Error> {
    let sources: Vec<&Source> = hook.trigger.iter().flat_map(|trigger| config.sources_for(trigger)).collect();
    for source in sources {
        if source.is_quiet(&store.health(source.name()).await?, now) {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn requests(
    store: &Store,
    config: &Config,
    hook: &Hook,
    foreground: Option<&Worker>,
) -> Result<Vec<(Request, Option<NodeRef>, Cause)>, Error> {
    let catalog = store.catalog(&config.sync_sources()).await?;
    let nodes = match hook.trigger {
        Some(_) => matching_nodes(store, hook, &catalog).await?.into_iter().map(Some).collect(),
        None => vec![None],
    };
    let mut requests = Vec::new();
    for stored in nodes {
        let sources = stored.as_ref().map(|stored| catalog.sources_of(stored)).unwrap_or_default();
        let ticket = ticket_of(stored.as_ref(), store, config).await?;
        let (node_ref, node) = stored.map(|stored| (stored.node_ref, stored.node)).unzip();
        let mut request = request(config, hook, node.as_ref(), ticket, &sources, foreground);
        request.limit = hook.policy.limit;
        request.started_by = Starter::Operator;
        requests.push((request, node_ref, Cause::Schedule(node)));
    }
    Ok(requests)
}

/// A node's ticket, unless that is the node itself.
pub(crate) async fn ticket_of(
    stored: Option<&StoredNode>,
    store: &Store,
    config: &Config,
) -> Result<Option<StoredNode>, Error> {
    match stored.and_then(|stored| Some((stored, config.provider_of(&stored.node)?))) {
        Some((stored, provider)) => store.relations(stored, provider).ticket().await,
        None => Ok(None),
    }
}

/// Every stored node that satisfies the hook's `match`.
pub(crate) async fn matching_nodes(store: &Store, hook: &Hook, catalog: &Catalog) -> Result<Vec<StoredNode>, Error> {
    let mut matching = Vec::new();
    let Some(trigger) = &hook.trigger else { return Ok(matching) };
    let matches = |stored: &StoredNode| {
        let sources = catalog.sources_of(stored);
        !sources.is_empty() && hook.trigger_for(&sources).is_some_and(|it| it.selects(&stored.node, &sources))
    };
    let mut after = None;
    loop {
        let nodes = store.nodes_of_type(trigger.node_type(), after).await?;
        let Some(last) = nodes.last() else { return Ok(matching) };
        after = Some(last.node_ref);
        matching.extend(nodes.into_iter().filter(matches));
    }
}
