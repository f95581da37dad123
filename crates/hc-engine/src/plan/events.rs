//! `on.event`: the runs that an event calls for.

use std::sync::Arc;

use hc_diff::Node;
use hc_sync::{Request, Run, Starter, StoredNode, Subscriber};

use super::request;
use crate::config::{Hook, Occasion};
use crate::context::LiveConfig;

pub(crate) struct EventHooks(pub(crate) Arc<LiveConfig>);

impl Subscriber for EventHooks {
    fn wants(&self, event_type: &str) -> bool {
        self.0.last_read().hooks.iter().any(|hook| hook.occasion.events().iter().any(|own| own == event_type))
    }

    fn runs_for(&self, event: &Node, run: Option<&Run>, ticket: Option<&StoredNode>) -> Vec<Request> {
        let config = self.0.last_read();
        let sources = run.and_then(|run| run.source.as_deref());
        // The default limit is there to end circles, and must not drop an alert.
        let may_be_a_circle = run.is_some_and(|run| run.change == "event");
        let hooks = config.hooks.iter().filter(|hook| fires(hook, event));
        let requests = hooks.map(|hook| {
            let mut request = request(&config, hook, ticket.map(|it| &it.node), None, sources.as_slice(), None);
            request.debounce = hook.policy.debounce;
            request.limit = hook.policy.limit.filter(|_| may_be_a_circle || !hook.policy.is_limit_the_default);
            request.started_by = run.map_or(Starter::Operator, |run| run.started_by.clone());
            request
        });
        requests.collect()
    }
}

fn fires(hook: &Hook, event: &Node) -> bool {
    let Occasion::Event { types, conditions } = &hook.occasion else { return false };
    let is_its_own = *event.attr("hook") == *hook.name;
    types.contains(&event.node_type) && !is_its_own && conditions.holds(&event.attrs)
}
