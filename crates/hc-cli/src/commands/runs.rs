//! `hardcopy runs`.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use hc_sync::{RunFilter, State};

use crate::globals::Globals;
use crate::output::run::print_table;
use crate::output::{dim, report};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the runs of this hook
    #[arg(long)]
    hook: Option<String>,
    /// Only the runs on this node, or with this node as their ticket
    #[arg(long)]
    node: Option<String>,
    /// Only the runs in this state
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(State::NAMES))]
    state: Option<String>,
    /// At most so many
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: u32,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = globals.open_despite_errors().await?;
        let printer = globals.printer();
        let mut filter = RunFilter::default();
        filter.hook = self.hook;
        filter.state = self.state.map(|state| state.to_lowercase());
        filter.limit = Some(self.limit.saturating_add(1));
        if let Some(name) = &self.node {
            filter.ticket = Some(engine.node(name).await?.node_ref);
        }

        let mut runs = engine.runs(&filter).await?;
        let has_older = runs.len() > self.limit as usize;
        runs.truncate(self.limit as usize);
        if printer.json {
            printer.json(&runs)?;
        } else if runs.is_empty() {
            printer.remark("No runs.");
        } else {
            print_table(printer, &runs, engine.store());
            if has_older && !printer.quiet {
                report(&dim(format!("These are the newest {}; --limit N lists more.", self.limit)).painted());
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
