//! Adds up what one run has spent.

use hc_report::Usd;

use super::{AgentRun, Price, RunEvent, Tokens};
use crate::Host;

#[derive(Default)]
pub(super) struct Meter {
    /// The model that answers now, if it is known.
    pub(super) model: Option<String>,
    pub(super) tokens: Tokens,
    pub(super) cost: Option<Usd>,
    /// Whether a part of `cost` is for a model whose price is not known.
    pub(super) is_cost_assumed: bool,
    /// What the run had spent when the host's present process began.
    earlier: (Tokens, Usd),
}

impl Meter {
    pub(super) fn begin_process(&mut self) {
        self.earlier = (self.tokens, self.cost.unwrap_or_default());
    }

    /// Takes the process's totals so far, and returns the increase since the last call, if there is any.
    pub(super) fn advance(&mut self, run: &AgentRun, tokens: Tokens, hosts_cost: Option<Usd>) -> Option<RunEvent> {
        let (earlier_tokens, earlier_cost) = self.earlier;
        let hosts_cost = hosts_cost.map(|cost| earlier_cost + cost);
        let tokens = earlier_tokens.plus(tokens).minus(self.tokens);
        self.tokens = self.tokens.plus(tokens);

        // Claude Code reports dollars itself, and only it knows how its input was cached.
        let dearest = Price::dearest_for(run.agent.host()).filter(|_| run.agent.host() != Some(Host::Claude));
        let listed = dearest.and(self.model.as_deref().or(run.model.as_deref())).and_then(Price::of_model);
        let (cost_usd, cost_is_assumed) = match (hosts_cost, run.price.or(listed)) {
            (Some(total), _) => (Some(total.saturating_sub(self.cost.unwrap_or_default())), false),
            (None, Some(price)) => (Some(price.of(tokens)), false),
            (None, None) => (dearest.map(|price| price.of(tokens)), dearest.is_some()),
        };
        if let Some(cost) = cost_usd {
            self.cost = Some(self.cost.unwrap_or_default() + cost);
        }
        let has_spent = tokens.total() > 0 || cost_usd > Some(Usd::ZERO);
        self.is_cost_assumed |= has_spent && cost_is_assumed;
        has_spent.then_some(RunEvent::Usage { tokens, cost_usd, cost_is_assumed })
    }
}
