//! What tokens cost, for the sandbox's proxy and for the hosts that report no dollars.

use std::str::FromStr;

use hc_report::Usd;

use super::Tokens;
use crate::{Error, Host};

/// List prices as of December 2026, without the surcharge that some models have for a very long context.
const OPENAI: &[(&str, Price)] = &[
    ("gpt-5", Price::listed(1.25, 0.125, 10.0)),
    ("gpt-5-codex", Price::listed(1.25, 0.125, 10.0)),
    ("gpt-5-mini", Price::listed(0.25, 0.025, 2.0)),
    ("gpt-5.1", Price::listed(1.25, 0.125, 10.0)),
    ("gpt-5.1-codex", Price::listed(1.25, 0.125, 10.0)),
    ("gpt-5.2", Price::listed(1.75, 0.175, 14.0)),
    ("gpt-5.2-codex", Price::listed(1.75, 0.175, 14.0)),
    ("gpt-5.3-codex", Price::listed(1.75, 0.175, 14.0)),
    ("gpt-5.4", Price::listed(2.5, 0.25, 15.0)),
    ("gpt-5.4-mini", Price::listed(0.75, 0.075, 4.5)),
    ("gpt-5.5", Price::listed(5.0, 0.5, 30.0)),
    ("gpt-5.5-pro", Price::listed(30.0, 30.0, 180.0)),
    ("gpt-5.6", Price::listed(5.0, 0.5, 30.0)),
    ("gpt-5.6-luna", Price::listed(0.2, 0.02, 1.2)),
    ("gpt-5.6-sol", Price::listed(5.0, 0.5, 30.0)),
    ("gpt-5.6-terra", Price::listed(2.0, 0.2, 12.0)),
    ("gpt-6-astra", Price::listed(10.0, 1.0, 50.0)),
    ("gpt-6-luna", Price::listed(0.1, 0.01, 0.5)),
    ("gpt-6-sol", Price::listed(2.0, 0.2, 10.0)),
    ("gpt-6.1-sol", Price::listed(2.0, 0.1, 10.0)),
    ("gpt-6.1-terra", Price::listed(1.0, 0.05, 5.0)),
    ("gpt-6.2-astra", Price::listed(8.0, 0.4, 40.0)),
    ("gpt-6.2-sol", Price::listed(2.0, 0.1, 10.0)),
    ("gpt-6.3-astra", Price::listed(8.0, 0.4, 40.0)),
];
const ANTHROPIC: &[(&str, Price)] = &[
    ("claude-fable-5", Price::listed(10.0, 1.0, 50.0)),
    ("claude-fable-5-1", Price::listed(10.0, 0.25, 50.0)),
    ("claude-fable-5-2", Price::listed(8.0, 0.2, 40.0)),
    ("claude-haiku-4-5", Price::listed(1.0, 0.1, 5.0)),
    ("claude-haiku-5-5", Price::listed(0.1, 0.01, 0.5)),
    ("claude-mythos-5", Price::listed(10.0, 1.0, 50.0)),
    ("claude-mythos-5-1", Price::listed(10.0, 0.25, 50.0)),
    ("claude-mythos-5-2", Price::listed(8.0, 0.2, 40.0)),
    ("claude-opus-4-5", Price::listed(5.0, 0.5, 25.0)),
    ("claude-opus-4-6", Price::listed(5.0, 0.5, 25.0)),
    ("claude-opus-4-7", Price::listed(5.0, 0.5, 25.0)),
    ("claude-opus-4-8", Price::listed(5.0, 0.5, 25.0)),
    ("claude-opus-5", Price::listed(5.0, 0.5, 25.0)),
    ("claude-opus-5-5", Price::listed(4.0, 0.2, 20.0)),
    ("claude-opus-5-6", Price::listed(4.0, 0.2, 20.0)),
    ("claude-sonnet-4-5", Price::listed(3.0, 0.3, 15.0)),
    ("claude-sonnet-4-6", Price::listed(3.0, 0.3, 15.0)),
    ("claude-sonnet-5", Price::listed(2.0, 0.2, 10.0)),
    ("claude-sonnet-5-5", Price::listed(2.0, 0.1, 10.0)),
];
/// What it costs to write to Anthropic's cache for some minutes and for an hour, in times the price of input.
const CACHE_WRITE_FACTORS: (f64, f64) = (1.25, 2.0);
const GOOGLE: &[(&str, Price)] = &[
    ("gemini-2.5-flash", Price::listed(0.3, 0.03, 2.5)),
    ("gemini-2.5-flash-lite", Price::listed(0.1, 0.01, 0.4)),
    ("gemini-2.5-pro", Price::listed(1.25, 0.125, 10.0)),
    ("gemini-3-flash-preview", Price::listed(0.5, 0.05, 3.0)),
    ("gemini-3.1-flash-lite", Price::listed(0.25, 0.025, 1.5)),
    ("gemini-3.1-pro-preview", Price::listed(2.0, 0.2, 12.0)),
    ("gemini-3.1-pro-preview-customtools", Price::listed(2.0, 0.2, 12.0)),
    ("gemini-3.5-flash", Price::listed(1.5, 0.15, 9.0)),
    ("gemini-3.8-flash", Price::listed(0.75, 0.075, 3.75)),
    ("gemini-4-argon", Price::listed(4.0, 0.2, 20.0)),
    ("gemini-4-hydrogen", Price::listed(1.5, 0.075, 7.5)),
    ("gemini-4-neon", Price::listed(3.0, 0.15, 15.0)),
];

/// Dollars for a million tokens, written `IN,OUT`. Cached input then costs as much as any other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    input: f64,
    cached: f64,
    output: f64,
}

impl Price {
    pub(super) const FREE: Self = Self::listed(0.0, 0.0, 0.0);

    const fn listed(input: f64, cached: f64, output: f64) -> Self {
        Self { input, cached, output }
    }

    /// A name may begin with its provider, as `anthropic/`, and end in a date, as `-20251001`. Some write `4.5` for `4-5`.
    pub(crate) fn of_model(model: &str) -> Option<Self> {
        let is_date = |text: &str| text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_digit());
        let model = model.rsplit('/').next().unwrap_or(model);
        let model = model.rsplit_once('-').filter(|(_, end)| is_date(end)).map_or(model, |(name, _)| name);
        let is_it =
            |name: &str| name.eq_ignore_ascii_case(model) || name.eq_ignore_ascii_case(&model.replace('.', "-"));
        OPENAI.iter().chain(GOOGLE).chain(ANTHROPIC).find(|(name, _)| is_it(name)).map(|(_, price)| *price)
    }

    /// For a model that is not listed: the dearest of this host's provider, or else of all.
    pub(crate) fn dearest_for(host: Option<Host>) -> Option<Self> {
        let lists: &[&[(&str, Self)]] = match host {
            Some(Host::Claude) => &[ANTHROPIC],
            Some(Host::Codex) => &[OPENAI],
            Some(Host::Gemini) => &[GOOGLE],
            _ => &[ANTHROPIC, OPENAI, GOOGLE],
        };
        lists.iter().copied().flatten().map(|(_, price)| *price).max_by(|a, b| a.output.total_cmp(&b.output))
    }

    pub(crate) fn of_usage(self, usage: hc_sandbox::Usage) -> Usd {
        let (short, long) = CACHE_WRITE_FACTORS;
        let written = usage.cache_write as f64 * short + usage.long_cache_write as f64 * long;
        let input = usage.input.saturating_add(usage.cache_read);
        self.of(Tokens { input, cached: usage.cache_read, output: usage.output })
            + Usd::from_dollars(written * self.input / 1e6)
    }

    pub(super) fn of(self, tokens: Tokens) -> Usd {
        let uncached = tokens.input.saturating_sub(tokens.cached);
        let parts = [(uncached, self.input), (tokens.cached, self.cached), (tokens.output, self.output)];
        parts.into_iter().map(|(count, price)| Usd::from_dollars(count as f64 * price / 1e6)).sum()
    }
}

impl FromStr for Price {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let dollars = |number: &str| number.parse().ok().map(Usd::dollars);
        let (input, output) =
            text.split_once(',').and_then(|(input, output)| dollars(input).zip(dollars(output))).ok_or_else(|| {
                Error::new("a price", "write the dollars for a million input and output tokens, as in 1.25,10")
            })?;
        Ok(Self { input, cached: input, output })
    }
}
