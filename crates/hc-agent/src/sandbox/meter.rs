//! Pricing the calls that pass a sandbox's proxy.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use hc_report::{Report, Usd};
use hc_sandbox::{Api, Call, Home, Meter};
use jiff::Timestamp;

use super::Tally;
use crate::{Agent, Host, Price, Tokens};

/// Adds up what calls cost, writes that down as reports, and refuses once a limit is spent.
#[derive(Debug, Default)]
pub struct CostMeter {
    /// Where the reports are appended.
    pub file: Option<PathBuf>,
    /// What may be spent.
    pub max_cost: Option<Usd>,
    /// These take the place of the built-in prices.
    pub prices: Vec<GivenPrice>,
    /// The agents that the command runs.
    pub agents: Vec<Agent>,
    /// Whether the command has no other way to a model, so that the count is all that it has spent.
    pub sees_all: bool,
    state: Mutex<State>,
    /// A sandbox's home, and the file in it that has the count.
    shared: Option<(Home, PathBuf)>,
}

/// The price that was given for an agent.
#[derive(Debug)]
pub struct GivenPrice {
    /// That agent.
    pub agent: Agent,
    /// Its model, if one was named.
    pub model: Option<String>,
    /// What its tokens cost.
    pub price: Price,
}

#[derive(Clone, Copy, Debug, Default)]
struct State {
    tally: Tally,
    calls_under_way: usize,
}

impl CostMeter {
    /// Notes that nothing has been spent so far, for a command that may be killed before its first call.
    pub fn open(&self) -> std::io::Result<()> {
        self.report(Report::default(), &State::default())
    }

    /// Has it keep a copy of its count in a sandbox's home, and returns the path of that.
    pub fn share_count(&mut self, home: Home) -> Result<PathBuf, hc_sandbox::Error> {
        let name = PathBuf::from(format!(".hardcopy-meter-{}.json", std::process::id()));
        home.remove(&name)?;
        let path = home.path().join(&name);
        self.shared = Some((home, name));
        Ok(path)
    }

    fn share(&self, tally: &Tally) {
        if let Some(((home, name), json)) = self.shared.as_ref().zip(serde_json::to_vec(tally).ok()) {
            // Without it an agent goes by its own count.
            let _ = home.write(name, json);
        }
    }

    fn report(&self, report: Report, state: &State) -> std::io::Result<()> {
        self.share(&state.tally);
        let report = Report { cost_is_final: self.sees_all.then_some(state.calls_under_way == 0), ..report };
        self.file.iter().try_for_each(|file| report.append_to(file))
    }

    /// Also says whether it is only assumed.
    fn price_of(&self, call: &Call) -> (Usd, bool) {
        let host = match call.api {
            Api::Anthropic => Host::Claude,
            Api::Google => Host::Gemini,
            _ => Host::Codex,
        };
        // An agent that is no host can call any provider, so only the model tells whose call it is.
        let has_only_hosts = self.agents.iter().all(|agent| agent.host().is_some());
        // With no model named, a price of nothing must not make a provider's model free.
        let is_only_for_local_models =
            |price: Price| price.of_usage(call.usage) == Usd::ZERO && Price::of_model(&call.model).is_some();
        let is_for_call = |given: &&GivenPrice| match (given.agent.host(), &given.model) {
            (_, Some(model)) if !has_only_hosts => *model == call.model || model.ends_with(&format!("/{}", call.model)),
            (Some(own), _) => own == host,
            (None, _) => !self.agents.contains(&host.into()) && !is_only_for_local_models(given.price),
        };
        let given = self.prices.iter().find(is_for_call).map(|given| given.price);
        let known = given.or(Price::of_model(&call.model));
        let price = known.or(Price::dearest_for(Some(host)));
        (price.map(|price| price.of_usage(call.usage)).unwrap_or_default(), known.is_none() || call.is_estimate)
    }
}

impl Meter for CostMeter {
    fn begin(&self) -> Result<(), String> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if self.max_cost.is_some_and(|max_cost| state.tally.cost >= max_cost) {
            return Err(format!(
                "the sandbox's proxy refuses further calls, since `max_cost` is spent ({})",
                state.tally.cost
            ));
        }
        let tally = Tally { calls: state.tally.calls + 1, limited_until: None, ..state.tally };
        let begun = State { calls_under_way: state.calls_under_way + 1, tally };
        self.report(Report::default(), &begun)
            .map_err(|cause| format!("the sandbox's proxy cannot record a cost: {cause}"))?;
        *state = begun;
        Ok(())
    }

    fn end(&self, call: Option<Call>) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.calls_under_way -= 1;
        let mut report = Report::default();
        if let Some(call) = call {
            let (cost, is_assumed) = self.price_of(&call);
            let (usage, tally) = (call.usage, &mut state.tally);
            let tokens = Tokens { input: usage.total() - usage.output, cached: usage.cache_read, output: usage.output };
            tally.tokens = tally.tokens.plus(tokens);
            tally.cost = tally.cost + cost;
            tally.is_assumed |= is_assumed;
            report = Report {
                cost_usd: Some(cost),
                cost_is_assumed: is_assumed.then_some(true),
                tokens: Some(call.usage.total()),
                ..report
            };
        }
        // If this is lost, the last line says that a call was under way, and its cost is assumed.
        let _ = self.report(report, &state);
    }

    fn limited(&self, wait: Duration) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.tally.limited_until = Timestamp::now().checked_add(wait).ok();
        self.share(&state.tally);
    }
}

impl Drop for CostMeter {
    fn drop(&mut self) {
        if let Some((home, name)) = &self.shared {
            let _ = home.remove(name);
        }
    }
}
