//! `hardcopy run`: a hook, started by a person.

use std::process::ExitCode;

use anyhow::Result;
use hc_engine::{Engine, HookFilter, Preview, RunInfo, Target, Wait};

use crate::failure;
use crate::globals::Globals;
use crate::output::run::print_table;
use crate::output::{Printer, preview};
use crate::runtime::close_at_exit;
use crate::signals::{INTERRUPTED, hand_over_if_interrupted};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The hook's name
    hook: String,
    /// A node's id or URL, or `repo#12`
    node: Option<String>,
    /// Start it for every stored node that satisfies its `match`
    #[arg(long, conflicts_with = "node")]
    matching: bool,
    #[command(flatten)]
    start: StartArgs,
}

#[derive(clap::Args)]
pub(super) struct StartArgs {
    /// Return only when the hook's runs have ended or are held back, and exit with 1 if one of these failed
    #[arg(long)]
    wait: bool,
    /// Print each command, and start nothing
    #[arg(long, conflicts_with = "wait")]
    pub(super) dry_run: bool,
    /// Start no background run here, and leave it to other workers
    #[arg(long)]
    queue_only: bool,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = self.start.open(globals).await?;
        let printer = globals.printer();
        let target = match &self.node {
            Some(name) => Target::Node(name),
            None if self.matching => Target::Matching,
            None => Target::Nothing,
        };
        let say_if_none = |count: usize| {
            if count == 0 {
                printer.remark(format!("No stored node satisfies the `match` of {}.", self.hook));
            }
        };
        if self.start.dry_run {
            let previews = engine.preview(&self.hook, target).await?;
            say_if_none(previews.len());
            return print_previews(printer, &previews);
        }
        let start = engine.start(&self.hook, target, self.start.wait());
        let runs = Box::pin(hand_over_if_interrupted(&engine, start)).await?.transpose()?;
        if let Some(runs) = &runs {
            say_if_none(runs.len());
        }
        self.start.report(printer, &engine, runs)
    }
}

impl StartArgs {
    pub(super) async fn open(&self, globals: &Globals) -> Result<Engine> {
        let filter = if self.queue_only { HookFilter::None } else { HookFilter::All };
        Ok(close_at_exit(globals.project_with_worker(filter)?.open().await?))
    }

    pub(super) fn wait(&self) -> Wait {
        if self.wait { Wait::UntilDone } else { Wait::ForForeground }
    }

    /// Prints the runs that were started. There are none to print if the command was interrupted.
    pub(super) fn report(&self, printer: Printer, engine: &Engine, runs: Option<Vec<RunInfo>>) -> Result<ExitCode> {
        let Some(runs) = runs else { return Ok(ExitCode::from(INTERRUPTED)) };
        if printer.json {
            printer.json(&runs)?;
        } else if !printer.quiet && !runs.is_empty() {
            print_table(printer, &runs, engine.store());
        }
        let awaited = runs.iter().filter(|run| self.wait || run.is_foreground());
        let failures: Vec<String> = awaited.filter_map(RunInfo::failure).collect();
        failures.iter().for_each(|failure| printer.error(failure));
        Ok(failure::unless(!failures.is_empty()))
    }
}

pub(super) fn print_previews(printer: Printer, previews: &[Preview]) -> Result<ExitCode> {
    if printer.json {
        printer.json(&previews)?;
    } else {
        previews.iter().for_each(|it| preview::print(printer, it));
    }
    Ok(ExitCode::SUCCESS)
}
