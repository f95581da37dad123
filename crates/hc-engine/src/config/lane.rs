use hc_sync::{Lane, PullRequestLimit};

use super::{Config, Hook};

impl Config {
    /// The rules under which the store lets this hook's runs be claimed.
    pub(crate) fn lane(&self, hook: &Hook) -> Lane {
        let mut lane = self.lane_alone(hook);
        if self.budget.is_some() && hook.policy.max_cost.is_some() {
            let is_costlier = |other: &&Hook| other.policy.max_cost > hook.policy.max_cost && !other.policy.paused;
            lane.costlier = self.hooks.iter().filter(is_costlier).map(|other| self.lane_alone(other)).collect();
        }
        lane
    }

    fn lane_alone(&self, hook: &Hook) -> Lane {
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
        lane.uses_workspace = hook.steps.workspace.is_some();
        lane.is_known_to_spend = hook.scripts().any(|script| is_known_to_spend(&script.source));
        lane.budgets = self.budgets_of(hook).cloned().collect();
        lane.is_ranked = !hook.policy.priority.is_empty();
        lane.pull_request_limit = self.pull_request_limit(hook);
        lane
    }

    /// A hook on feedback goes on with the work of the one that it extends, so the two share a count.
    fn pull_request_limit(&self, hook: &Hook) -> Option<PullRequestLimit> {
        fn counted_as(hook: &Hook) -> &str {
            hook.parent().filter(|_| hook.occasion.is_feedback()).unwrap_or(&hook.name)
        }
        let max = hook.policy.max_open_pull_requests.filter(|_| hook.steps.pushes_after(0))?;
        let hooks = self.hooks.iter().filter(|other| counted_as(other) == counted_as(hook));
        Some(PullRequestLimit {
            max,
            hooks: hooks.map(|hook| hook.name.clone()).collect(),
            node_types: self.pull_request_types(),
        })
    }
}

/// Whether a command uses one of hardcopy's own ways to spend or to report a cost. Others show it only once they have run.
pub(super) fn is_known_to_spend(command: &str) -> bool {
    let words: Vec<&str> = command.split_whitespace().collect();
    let reports_cost = |pair: &[&str]| pair[0] == "--cost-usd" && pair[1].trim_end_matches(';').parse() != Ok(0.0);
    words.windows(2).any(|pair| pair == ["agent", "run"] || reports_cost(pair))
}
