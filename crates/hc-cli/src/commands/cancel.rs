//! `hardcopy cancel`, which returns once the processes are gone.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use hc_sync::Selection;

use crate::globals::Globals;
use crate::output::run::sentence;

/// Well past the time from TERM to KILL.
const STOP_TIMEOUT: Duration = Duration::from_secs(20);
const RUNS_NAMED: usize = 50;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Args {
    /// The run's number
    run: Option<i64>,
    /// Every queued and running run of this hook
    #[arg(long)]
    hook: Option<String>,
    /// Every queued and running run
    #[arg(long)]
    all: bool,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = globals.open_despite_errors().await?;
        let printer = globals.printer();
        let mut selection = Selection::default();
        let mut nothing_to_cancel = "No run is queued or running.".to_owned();
        if let Some(id) = self.run {
            let run = engine.run(id).await?;
            selection.run = Some(run.id);
            nothing_to_cancel = format!("{} has already ended.", run.name());
        }
        if let Some(hook) = self.hook {
            nothing_to_cancel = format!("No run of {hook} is queued or running.");
            selection.hook = Some(hook);
        }

        let runs = engine.cancel(&selection, "stopped by `hardcopy cancel`").await?;
        let runs = tokio::time::timeout(STOP_TIMEOUT, engine.wait_until_stopped(&runs)).await.context(
            "the cancellation is stored, but a worker has not acted on it; is it suspended, or its machine down?",
        )??;

        if printer.json {
            printer.json(&runs)?;
        } else if runs.is_empty() {
            printer.remark(nothing_to_cancel);
        }
        runs.iter().take(RUNS_NAMED).for_each(|run| printer.remark(sentence(run)));
        if runs.len() > RUNS_NAMED {
            printer.remark(format!("and {} more", runs.len() - RUNS_NAMED));
        }
        Ok(ExitCode::SUCCESS)
    }
}
