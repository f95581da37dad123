//! `hardcopy report`, which a hook's command calls. It needs no config and no store.

use std::process::ExitCode;

use anyhow::Result;
use hc_report::{Report, Usd};
use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::current_run;
use crate::failure::usage;
use crate::output::Printer;

#[derive(clap::Args)]
#[group(required = true)]
pub(crate) struct Args {
    /// What it is doing now, in one line
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    progress: Option<String>,
    /// Its result, as Markdown
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
    /// Why it failed, in one line
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    error: Option<String>,
    /// End the run with this question to the people who asked for it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "no_change")]
    question: Option<String>,
    /// End the run, since nothing needs changing
    #[arg(long, value_name = "REASON", allow_hyphen_values = true)]
    no_change: Option<String>,
    /// Its session is new, and has been given $HC_HISTORY_FILE
    #[arg(long)]
    has_history: bool,
    /// What a later run on this ticket gets as $HC_SESSION
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Dollars spent since the last report
    #[arg(long, value_name = "DOLLARS", allow_negative_numbers = true)]
    cost_usd: Option<Usd>,
    /// That cost is a guess
    #[arg(long, requires = "cost_usd")]
    cost_is_assumed: bool,
    /// Whether it has reported all that it will spend
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    cost_is_final: Option<bool>,
    /// Tokens used since the last report
    #[arg(long, value_name = "N")]
    tokens: Option<u64>,
    /// With exit 75, when to run this step again: a time, or a duration from now
    #[arg(long, value_name = "TIME", value_parser = time)]
    retry_at: Option<Timestamp>,
    /// A value for later steps, which read it as {{run.output.NAME}}; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = output)]
    output: Vec<Map<String, Value>>,
}

impl Args {
    pub(crate) fn run(self, printer: Printer) -> Result<ExitCode> {
        let path = current_run::report_file();
        let path = path.ok_or_else(|| usage("HC_REPORT is not set; only a hook's command can report"))?;
        let output: Map<String, Value> = self.output.into_iter().flatten().collect();
        let report = Report {
            progress: self.progress,
            summary: self.summary,
            error: self.error,
            question: self.question,
            no_change: self.no_change,
            has_history: self.has_history.then_some(true),
            session: self.session,
            cost_usd: self.cost_usd,
            cost_is_assumed: self.cost_is_assumed.then_some(true),
            cost_is_final: self.cost_is_final,
            tokens: self.tokens,
            retry_at: self.retry_at,
            output: (!output.is_empty()).then_some(output),
        };
        current_run::append_report(&path, &report)?;
        if printer.json {
            printer.json(&report)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    let from_now = || hc_engine::parse_duration(text).ok().map(|duration| Timestamp::now() + duration);
    text.parse().ok().or_else(from_now).ok_or("expected a time such as 2027-01-31T09:00:00Z, or a duration such as 20m")
}

fn output(text: &str) -> Result<Map<String, Value>, &'static str> {
    let pair = || text.split_once('=').map(|(name, value)| Map::from_iter([(name.to_owned(), value.into())]));
    serde_json::from_str(text).ok().or_else(pair).ok_or("expected NAME=VALUE, or a JSON object")
}
