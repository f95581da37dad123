//! What an agent has spent: by the proxy's count if that carries its calls, else by its own dollars, else by its tokens.

use std::path::PathBuf;

use agent_client_protocol_schema::v1::Usage;
use hc_report::Usd;
use jiff::Timestamp;

use super::profile::{Profile, Span};
use crate::run::transcript::Transcript;
use crate::run::{AgentRun, Price, Tokens};
use crate::sandbox::Tally;

pub(super) struct Spending<'a> {
    run: &'a AgentRun,
    profile: &'static Profile,
    /// The proxy's count before the agent began, and its latest.
    tally: (Tally, Tally),
    /// An agent tells only what the whole session has cost. This file keeps that from one run to the next.
    cost_file: Option<PathBuf>,
    earlier_cost: Usd,
    session_cost: Usd,
    tokens: Tokens,
    /// Whether the agent has told what its latest turn has spent.
    has_told: bool,
}

impl<'a> Spending<'a> {
    pub(super) fn new(run: &'a AgentRun, profile: &'static Profile) -> Self {
        let tally = run.tally_file.as_deref().and_then(Tally::read).unwrap_or_default();
        Self {
            run,
            profile,
            tally: (tally, tally),
            cost_file: None,
            earlier_cost: Usd::ZERO,
            session_cost: Usd::ZERO,
            tokens: Tokens::default(),
            has_told: false,
        }
    }

    /// If the earlier cost of a resumed session is not known, this run is charged with that too.
    pub(super) fn begin_session(&mut self, id: &str, is_resumed: bool) {
        let in_home = || Some(std::env::home_dir()?.join(".local/state"));
        let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).or_else(in_home);
        let name = format!("hardcopy/session-costs/{}-{id}", self.profile.name);
        self.cost_file = state.map(|state| state.join(name)).filter(|_| self.run.agent.takes_session(id));
        let kept = self.cost_file.as_ref().and_then(|file| std::fs::read_to_string(file).ok());
        self.earlier_cost = kept.filter(|_| is_resumed).and_then(|text| text.parse().ok()).unwrap_or_default();
    }

    pub(super) fn begin_turn(&mut self) {
        self.has_told = false;
    }

    pub(super) fn add_turn(&mut self, usage: &Usage) {
        self.has_told |= usage.total_tokens > 0 && self.profile.tokens_are_of != Span::LastCall;
        let cached = usage.cached_read_tokens.unwrap_or_default();
        // Agents differ on whether `input_tokens` includes what is cached. The total does.
        let output = usage.output_tokens.saturating_add(usage.thought_tokens.unwrap_or_default());
        let input = usage.total_tokens.saturating_sub(output).max(usage.input_tokens);
        let earlier = if self.profile.tokens_are_of == Span::Process { Tokens::default() } else { self.tokens };
        self.tokens = earlier.plus(Tokens { input, cached: cached.min(input), output });
    }

    /// Tells the transcript what has been spent so far.
    pub(super) fn record(&mut self, session_cost: Option<Usd>, transcript: &mut Transcript<'_>) {
        if let Some(cost) = session_cost.filter(|cost| *cost > self.session_cost) {
            self.session_cost = cost;
            self.has_told |= cost > self.earlier_cost;
            if let Some(file) = &self.cost_file {
                // Without it a later run is charged too much, and never too little.
                let _ = crate::write_atomically(file, &cost.dollars().to_string());
            }
        }
        if self.is_proxied() {
            let (before, now) = self.tally;
            // With a login beside the proxy, the agent may have spent more.
            let own_cost = self.own_cost().filter(|_| !self.is_metered() && self.run.price.is_none());
            let cost = now.cost.saturating_sub(before.cost).max(own_cost.unwrap_or_default());
            transcript.record_metered_usage(now.tokens.minus(before.tokens), cost, now.is_assumed);
        } else if self.own_cost().is_some() || self.tokens.total() > 0 {
            transcript.record_total_usage(self.tokens, self.own_cost());
        }
    }

    pub(super) fn read_tally(&mut self) {
        self.tally.1 = self.run.tally_file.as_deref().and_then(Tally::read).unwrap_or(self.tally.1);
    }

    /// When the provider will take calls again, if it has refused this agent's last one for a limit.
    pub(super) fn limited_until(&self) -> Option<Timestamp> {
        self.tally.1.limited_until.filter(|_| self.is_proxied())
    }

    /// Whether all is known. An agent can tell its own part only if it has ended its turn.
    pub(super) fn is_complete(&self, has_ended_turn: bool, has_answer: bool) -> bool {
        let has_login = !self.is_metered() && self.run.agent.program().is_some();
        (self.is_proxied() && !has_login)
            || self.run.price == Some(Price::FREE)
            || (has_ended_turn && (self.has_told || !has_answer))
    }

    fn is_metered(&self) -> bool {
        self.run.metered.contains(&self.run.agent)
    }

    fn is_proxied(&self) -> bool {
        self.tally.1.calls > self.tally.0.calls
    }

    /// An agent says zero for a model whose price it does not know.
    fn own_cost(&self) -> Option<Usd> {
        Some(self.session_cost.saturating_sub(self.earlier_cost)).filter(|cost| *cost > Usd::ZERO)
    }
}
