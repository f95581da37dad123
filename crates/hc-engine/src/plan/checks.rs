//! Hooks that work on a pull request's head, and the failures that are news to them.

use hc_diff::NodeChange;
use hc_provider::Role;
use serde_json::Value;

use crate::config::{Config, Hook};

const CHECKS: &str = "checks";
const FAILED_CHECKS: &str = "failed_checks";

impl Config {
    /// Whether a run of the hook on this node is there to mend its checks.
    pub(crate) fn mends_checks(&self, hook: &Hook, node: &hc_diff::Node) -> bool {
        let waits_for_checks =
            hook.trigger.iter().flat_map(|trigger| trigger.waits_on()).any(|(_, attr)| attr == CHECKS);
        waits_for_checks && self.works_on_each_head(hook) && node.attr(CHECKS) == "failure"
    }

    /// Whether the hook checks out a pull request because of what its head is, or of how that head's checks went.
    pub(crate) fn works_on_each_head(&self, hook: &Hook) -> bool {
        let Some(trigger) = hook.trigger.as_ref().filter(|_| hook.steps.workspace.is_some()) else { return false };
        let node_type = self.node_type(trigger.node_type()).filter(|node_type| node_type.role == Role::PullRequest);
        let Some(commit_attr) = node_type.and_then(|node_type| node_type.commit_attr.as_deref()) else { return false };
        trigger.waits_on().any(|(_, attr)| attr == CHECKS || attr == commit_attr)
    }
}

/// Whether a check has failed that a hook which mends failed checks has not been told of. `checks` was `failure` already,
/// so its trigger does not fire: a slower check has failed too, or no poll saw the new head pending.
pub(super) fn brings_another_failure(change: &NodeChange, hook: &Hook, sources: &[&str], config: &Config) -> bool {
    let (node, Some(prior), Some(trigger)) = (&change.node, &change.prior, hook.trigger_for(sources)) else {
        return false;
    };
    let Some(failed) = node.attr(FAILED_CHECKS).as_array().filter(|failed| !failed.is_empty()) else { return false };
    let known = prior.attr(FAILED_CHECKS).as_array().map_or(&[][..], Vec::as_slice);
    let is_news = |check: &Value| known.iter().all(|earlier| earlier["name"] != check["name"]);
    let has_new_head = prior.attr("head_sha") != node.attr("head_sha");
    let waits_for_failure = trigger.waits_on().any(|awaited| awaited == ("match", CHECKS));
    (has_new_head || failed.iter().any(is_news))
        && waits_for_failure
        && config.works_on_each_head(hook)
        && trigger.selects(prior, sources)
        && trigger.selects(node, sources)
}
