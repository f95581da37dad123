//! `hardcopy cancel`, which returns once the processes are gone.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use hc_sync::Selection;

use crate::cli::Globals;
use crate::hooks::stop_abandoned;
use crate::inquiry::{Reader, check_hook, find_run};
use crate::output::run::{RunJson, name, sentence};

/// Well past the time from TERM to KILL.
const PATIENCE: Duration = Duration::from_secs(20);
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
        let reader = Reader::open_regardless(globals).await?;
        let mut selection = Selection::default();
        let mut nothing = "No run is queued or running.".to_owned();
        if let Some(id) = self.run {
            let run = find_run(&reader.store, id).await?;
            selection.run = Some(run.id);
            nothing = format!("{} has already ended.", name(&run));
        }
        if let Some(hook) = self.hook {
            check_hook(&reader, &hook).await?;
            nothing = format!("No run of {hook} is queued or running.");
            selection.hook = Some(hook);
        }

        let Reader { project, config, store, printer, .. } = reader;
        let mut runs = store.cancel(&selection, "stopped by `hardcopy cancel`").await?;
        tokio::time::timeout(PATIENCE, stop_abandoned(&project, &store, &config, &mut runs)).await.context(
            "the cancellation is stored, but a worker has not acted on it; is it suspended, or its machine down?",
        )??;

        if printer.json {
            printer.json(&RunJson::list(&runs, &project))?;
        } else if runs.is_empty() {
            printer.remark(nothing);
        }
        runs.iter().take(RUNS_NAMED).for_each(|run| printer.remark(sentence(run, &config)));
        if runs.len() > RUNS_NAMED {
            printer.remark(format!("and {} more", runs.len() - RUNS_NAMED));
        }
        Ok(ExitCode::SUCCESS)
    }
}
