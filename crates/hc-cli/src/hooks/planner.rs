//! Which runs a page of changes calls for, and which it ends.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use hc_diff::{ChangeType, Node, NodeChange};
use hc_sync::{Batch, Error, Plan, Planner, Progress, Request, Worker, async_trait};
use tokio::sync::Notify;

use super::approval;
use crate::config::{Config, Hook};
use crate::output::progress;

pub(super) const NODE_GONE: &str = "`while` does not hold: the node is gone";

pub(crate) struct HookPlanner<'a> {
    config: &'a Config,
    /// Who runs the foreground hooks.
    foreground: Option<&'a Worker>,
    bell: &'a Notify,
    has_cancelled: AtomicBool,
    baseline_nodes: AtomicU64,
    /// For each hook, in the config's order.
    baseline_matches: Vec<AtomicU64>,
}

/// What a first pass stored and did not fire for.
pub(crate) struct Baseline<'a> {
    pub(crate) nodes: u64,
    /// Each hook with a trigger, and how often it would have fired.
    pub(crate) hooks: Vec<(&'a Hook, u64)>,
}

impl<'a> HookPlanner<'a> {
    pub(crate) fn new(config: &'a Config, foreground: Option<&'a Worker>, bell: &'a Notify) -> Self {
        let baseline_matches = config.hooks.iter().map(|_| AtomicU64::new(0)).collect();
        Self { config, foreground, bell, has_cancelled: false.into(), baseline_nodes: 0.into(), baseline_matches }
    }

    pub(crate) fn baseline(&self) -> Option<Baseline<'a>> {
        let counts = self.config.hooks.iter().zip(self.baseline_matches.iter().map(|count| count.load(Relaxed)));
        let hooks = counts.filter(|(hook, _)| hook.trigger.is_some()).collect();
        Some(Baseline { nodes: self.baseline_nodes.load(Relaxed), hooks }).filter(|baseline| baseline.nodes > 0)
    }
}

#[async_trait]
impl Planner for HookPlanner<'_> {
    async fn plan(&self, batch: &Batch<'_>) -> Result<Plan, Error> {
        let fires = |hook: &Hook, change| {
            hook.trigger_for(batch.sources).is_some_and(|trigger| trigger.matches(change, batch.sources))
        };
        let mut plan = Plan::default();
        for (index, change) in batch.changes.iter().enumerate() {
            for hook in &self.config.hooks {
                if let Some(reason) = cancellation(hook, change, batch.sources) {
                    plan.cancel(index, &hook.name, reason);
                    self.has_cancelled.store(true, Relaxed);
                }
                if fires(hook, change) {
                    let mut request = request(hook, Some(&change.node), batch.sources, self.foreground);
                    request.debounce = hook.policy.debounce;
                    request.limit = hook.policy.limit;
                    if request.skip.is_none() {
                        request.skip = approval::refusal(hook, change, batch).await?;
                    }
                    plan.run(index, request);
                }
            }
        }
        self.baseline_nodes.fetch_add(batch.baseline.len() as u64, Relaxed);
        for (hook, count) in self.config.hooks.iter().zip(&self.baseline_matches) {
            count.fetch_add(batch.baseline.iter().filter(|change| fires(hook, change)).count() as u64, Relaxed);
        }
        Ok(plan)
    }

    fn committed(&self, page: &Progress<'_>) {
        progress::advance(page);
        if page.counts.queued > 0 || self.has_cancelled.load(Relaxed) {
            self.bell.notify_one();
        }
    }
}

/// A request under the rules that hold for a person too, who is spared `by`, `debounce` and `limit`.
pub(crate) fn request(hook: &Hook, node: Option<&Node>, sources: &[&str], foreground: Option<&Worker>) -> Request {
    let named = hook.trigger.as_ref().and_then(|trigger| trigger.source()).filter(|name| sources.contains(name));
    let is_foreground = !hook.policy.background && !hook.policy.paused;
    let mut request = Request::new(&hook.name);
    request.source = named.or(sources.first().copied()).map(str::to_owned);
    request.skip = node.and_then(|node| broken_while(hook, node, sources));
    request.if_running = hook.policy.if_running;
    request.reserved_for = foreground.filter(|_| is_foreground).map(|worker| worker.name().to_owned());
    request
}

fn cancellation(hook: &Hook, change: &NodeChange, sources: &[&str]) -> Option<String> {
    hook.policy.only_while.as_ref()?;
    match change.change_type {
        ChangeType::Created => None,
        ChangeType::Updated => broken_while(hook, &change.node, sources),
        ChangeType::Deleted => Some(NODE_GONE.to_owned()),
    }
}

pub(super) fn broken_while(hook: &Hook, node: &Node, sources: &[&str]) -> Option<String> {
    let misses = hook.while_for(sources)?.explain(&node.attrs);
    misses.first().map(|miss| format!("`while` does not hold: {miss}"))
}
