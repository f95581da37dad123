//! Pricing the calls that pass a sandbox's proxy.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use hc_report::{Report, Usd};
use hc_sandbox::{Api, Call, Meter};

use crate::{Host, Price};

/// Adds up what calls cost, writes that down as reports, and refuses once a limit is spent.
#[derive(Debug, Default)]
pub struct CostMeter {
    /// Where the reports are appended.
    pub file: Option<PathBuf>,
    /// What may be spent.
    pub max_cost: Option<Usd>,
    /// What the tokens of a host's provider cost, in place of the built-in prices.
    pub prices: Vec<(Host, Price)>,
    /// Whether the command has no other way to a model, so that the count is all that it has spent.
    pub sees_all: bool,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    spent: Usd,
    calls_under_way: usize,
}

impl CostMeter {
    /// Notes that nothing has been spent so far, for a command that may be killed before its first call.
    pub fn open(&self) -> std::io::Result<()> {
        self.report(Report::default(), &State::default())
    }

    fn report(&self, report: Report, state: &State) -> std::io::Result<()> {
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
        let given = self.prices.iter().find(|(own, _)| *own == host).map(|(_, price)| *price);
        let known = given.or(Price::of_model(&call.model));
        let price = known.or(Price::dearest_for(host));
        (price.map(|price| price.of_usage(call.usage)).unwrap_or_default(), known.is_none() || call.is_estimate)
    }
}

impl Meter for CostMeter {
    fn begin(&self) -> Result<(), String> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if self.max_cost.is_some_and(|max_cost| state.spent >= max_cost) {
            return Err(format!(
                "the sandbox's proxy refuses further calls, since `max_cost` is spent ({})",
                state.spent
            ));
        }
        let begun = State { calls_under_way: state.calls_under_way + 1, spent: state.spent };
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
            state.spent = state.spent + cost;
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
}
