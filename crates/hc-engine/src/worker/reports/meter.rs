//! What the sandbox's proxy has counted of a command's calls to a model.

use std::path::Path;

use hc_report::{Report, Usd};
use hc_sync::RunReport;

#[derive(Default)]
pub(crate) struct MeterReading {
    cost: Usd,
    assumed: Usd,
    tokens: u64,
    is_complete: Option<bool>,
}

impl MeterReading {
    /// The file has a line for each call, and is read whole each time. So no line counts twice, whoever reads it.
    pub(crate) fn of(file: &Path) -> Option<Self> {
        let mut reading = Self::default();
        for entries in std::fs::read_to_string(file).ok()?.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            let (line, _) = Report::from_entries(entries);
            let cost = line.cost_usd.unwrap_or_default();
            reading.cost = (reading.cost + cost).min(Usd::MAX);
            reading.assumed = reading.assumed + if line.cost_is_assumed == Some(true) { cost } else { Usd::ZERO };
            reading.tokens = reading.tokens.saturating_add(line.tokens.unwrap_or(0));
            reading.is_complete = line.cost_is_final.or(reading.is_complete);
        }
        Some(reading)
    }

    /// A command may report the very calls that were counted. So its step costs the greater of the two, and not their sum.
    pub(crate) fn top_up(&self, report: &mut RunReport) {
        let step = &mut report.of_step;
        step.is_meter_complete = self.is_complete;
        if self.tokens == 0 {
            return;
        }
        let (earlier_cost, earlier_tokens) = step.metered;
        let own_cost = step.cost_usd.unwrap_or_default().saturating_sub(earlier_cost);
        let own_tokens = step.tokens.unwrap_or(0).saturating_sub(earlier_tokens);
        let (cost, tokens) = (self.cost.saturating_sub(own_cost), self.tokens.saturating_sub(own_tokens));
        step.metered = (cost, tokens);
        step.assumed_usd = step.assumed_usd.max(self.assumed);
        for sum in [&mut report.cost_usd, &mut step.cost_usd] {
            *sum = Some(sum.unwrap_or_default().saturating_sub(earlier_cost) + cost);
        }
        for sum in [&mut report.tokens, &mut step.tokens] {
            *sum = Some(sum.unwrap_or(0).saturating_sub(earlier_tokens).saturating_add(tokens));
        }
    }
}
