//! `hardcopy stats`.

use std::process::ExitCode;

use anyhow::Result;
use hc_sync::{Figures, StatsBy};
use jiff::Timestamp;
use serde_json::json;

use super::cost::parse_since;
use crate::globals::Globals;
use crate::output::figures::{HEADINGS, cells};
use crate::output::{Table, Text, bold};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to group the tickets by; weeks begin on Monday, in UTC
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    by: By,
    /// Only tickets on which work began since a duration ago, such as 7d, or since a date or a time
    #[arg(long, value_name = "D", value_parser = parse_since)]
    since: Option<Timestamp>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum By {
    #[default]
    Hook,
    Repository,
    Agent,
    Week,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = globals.open_despite_errors().await?;
        let printer = globals.printer();
        let (by, key) = match self.by {
            By::Hook => (StatsBy::Hook, "hook"),
            By::Repository => (StatsBy::Repository, "repository"),
            By::Agent => (StatsBy::Agent, "agent"),
            By::Week => (StatsBy::Week, "week"),
        };
        let stats = engine.ledger().stats(by, self.since.unwrap_or(Timestamp::UNIX_EPOCH)).await?;
        if printer.json {
            let rows = stats.rows.iter().map(|figures| {
                let mut row = json!(figures);
                row[key] = json!(Some(&figures.key).filter(|key| !key.is_empty()));
                row
            });
            printer.json(&json!({ "rows": rows.collect::<Vec<_>>(), "total": stats.total }))?;
        } else if stats.rows.is_empty() {
            printer.remark(
                "No ticket has been worked on. One counts once a run on it has had a workspace, a session or a cost.",
            );
        } else {
            let headings = after(key.to_uppercase(), HEADINGS.map(str::to_uppercase));
            let mut table = Table::new(headings.each_ref().map(String::as_str));
            for figures in &stats.rows {
                table.row(row(if figures.key.is_empty() { "(none)" } else { &figures.key }.into(), figures));
            }
            table.row(row(bold("total"), &stats.total));
            table.print(printer);
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn row(name: Text, figures: &Figures) -> [Text; HEADINGS.len() + 1] {
    after(name, cells(figures).map(Text::from))
}

fn after<T: Clone>(first: T, rest: [T; HEADINGS.len()]) -> [T; HEADINGS.len() + 1] {
    std::array::from_fn(|index| index.checked_sub(1).map_or(&first, |index| &rest[index]).clone())
}
