//! `hardcopy runs`.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use hc_sync::{RunFilter, State};

use crate::cli::Globals;
use crate::inquiry::{Reader, find_runs};
use crate::output::run::{RunJson, print_table};
use crate::output::{dim, report};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the runs of this hook
    #[arg(long)]
    hook: Option<String>,
    /// Only the runs on this node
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
        let reader = Reader::open_regardless(globals).await?;
        let mut filter = RunFilter::default();
        filter.hook = self.hook;
        filter.state = self.state.map(|state| state.to_lowercase());
        filter.limit = Some(self.limit.saturating_add(1));

        let mut runs = find_runs(&reader, filter, self.node.as_deref()).await?;
        let has_older = runs.len() > self.limit as usize;
        runs.truncate(self.limit as usize);
        let Reader { project, config, printer, .. } = reader;
        if printer.json {
            printer.json(&RunJson::list(&runs, &project))?;
        } else if runs.is_empty() {
            printer.remark("No runs.");
        } else {
            print_table(printer, &runs, &project, &config);
            if has_older && !printer.quiet {
                report(&dim(format!("These are the newest {}; --limit N lists more.", self.limit)).painted());
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
