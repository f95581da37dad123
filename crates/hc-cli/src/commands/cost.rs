//! `hardcopy cost`.

use std::process::ExitCode;

use anyhow::Result;
use hc_sync::{Cost, CostBy};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use serde_json::json;

use crate::globals::Globals;
use crate::output::{Table, Text, bold};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to add up by; days are those of UTC
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    by: By,
    /// Only since a duration ago, such as 7d, or since a date or a time
    #[arg(long, value_name = "D", value_parser = parse_since)]
    since: Option<Timestamp>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum By {
    #[default]
    Hook,
    Ticket,
    Day,
}

pub(super) fn parse_since(text: &str) -> Result<Timestamp, String> {
    let ago = || Timestamp::now().checked_sub(hc_engine::parse_duration(text).ok()?).ok();
    let midnight = || Offset::UTC.to_timestamp(text.parse::<Date>().ok()?.into()).ok();
    let since = ago().or_else(|| text.parse().ok()).or_else(midnight);
    since.ok_or_else(|| "write a duration such as 7d, or a date such as 2027-01-31".to_owned())
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = globals.open_despite_errors().await?;
        let printer = globals.printer();
        let (by, key, heading) = match self.by {
            By::Hook => (CostBy::Hook, "hook", "HOOK"),
            By::Ticket => (CostBy::Ticket, "ticket", "TICKET"),
            By::Day => (CostBy::Day, "day", "DAY"),
        };
        let since = self.since.unwrap_or(Timestamp::UNIX_EPOCH);
        let costs = engine.ledger().costs(by, since).await?;
        let total = engine.ledger().total_cost(since, None).await?;
        if printer.json {
            let rows = costs.iter().map(|cost| {
                let mut row = json!(cost);
                row[key] = json!(Some(&cost.key).filter(|key| !key.is_empty()));
                row
            });
            printer.json(&json!({ "rows": rows.collect::<Vec<_>>(), "total": total }))?;
        } else if costs.is_empty() {
            printer.remark("No run has cost anything. A run's cost is what it reports, or else its `max_cost`.");
        } else {
            let mut table = Table::new([heading, "RUNS", "REPORTED", "ASSUMED", "TOTAL"]);
            for cost in &costs {
                table.row(row(if cost.key.is_empty() { "(none)" } else { &cost.key }.into(), cost));
            }
            table.row(row(bold("total"), &total));
            table.print(printer);
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn row(name: Text, cost: &Cost) -> [Text; 5] {
    let [reported, assumed, total] = [cost.reported, cost.assumed, cost.total].map(|amount| amount.to_string().into());
    [name, cost.runs.to_string().into(), reported, assumed, total]
}
