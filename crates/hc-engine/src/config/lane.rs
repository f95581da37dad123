use hc_sync::Lane;

use super::{Config, Hook};

impl Config {
    /// The rules under which the store lets this hook's runs be claimed.
    pub(crate) fn lane(&self, hook: &Hook) -> Lane {
        let is_in_same_group = |peer: &Hook| hook.policy.group.is_some() && peer.policy.group == hook.policy.group;
        let shares_workspace = |peer: &Hook| hook.steps.workspace.is_some() && peer.steps.workspace.is_some();
        let peers = || self.hooks.iter().filter(|peer| is_in_same_group(peer) || shares_workspace(peer));
        let mut lane = Lane::new(&hook.name);
        lane.concurrency = Some(hook.policy.concurrency);
        lane.total_concurrency = self.concurrency;
        lane.excludes = peers().map(|peer| peer.name.clone()).collect();
        // A paused hook's run does not go first, or it would hold up its group for as long as the pause lasts.
        lane.follows = peers().filter(|peer| !peer.policy.paused).map(|peer| peer.name.clone()).collect();
        lane.max_cost = hook.policy.max_cost;
        lane.budgets = self.budgets_of(hook).cloned().collect();
        lane.is_ranked = !hook.policy.priority.is_empty();
        lane
    }
}
