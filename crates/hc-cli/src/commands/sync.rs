//! `hardcopy sync`: once, for ever, or as a trial.

use std::process::ExitCode;

use anyhow::Result;
use hc_engine::{DryRun, Engine, Project, Wait};
use hc_sync::{RunFilter, SyncOptions};

use crate::failure;
use crate::globals::{Globals, HookFilterArgs};
use crate::output::run::print_table;
use crate::output::{Narrator, Printer, Text, bold, change, dim, preview, progress, sync};
use crate::runtime::close_at_exit;
use crate::signals::{INTERRUPTED, Interrupts, hand_over_if_interrupted};

const RUNS_SHOWN: u32 = 50;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Keep polling, and reload the config when it changes
    #[arg(long, conflicts_with_all = ["wait", "dry_run"])]
    watch: bool,
    /// Sync only this source; may be repeated
    #[arg(long, value_name = "NAME")]
    source: Vec<String>,
    /// Read everything, to find what changed or vanished without a trace
    #[arg(long)]
    full: bool,
    /// Go through with a deletion of most of a source's nodes, which is otherwise refused
    #[arg(long)]
    allow_deletes: bool,
    /// Return only when the runs have ended, but for those that a pause, a hold, a budget or `wait_for` keeps queued
    #[arg(long)]
    wait: bool,
    /// Print each change and each command, and store and start nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    #[command(flatten)]
    hooks: HookFilterArgs,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let printer = globals.printer();
        let mut options = SyncOptions::default();
        options.only = Some(self.source).filter(|only| !only.is_empty());
        options.full = self.full;
        options.allow_deletes = self.allow_deletes;
        options.estimate_totals = progress::is_visible(printer);

        let project = globals.project_with_worker(self.hooks.filter())?;
        project.require_secrets(options.only.as_deref())?;
        if self.dry_run {
            return dry_run(printer, &project, &options).await;
        }
        if self.watch {
            let engine = close_at_exit(project.observer(Narrator::long_running(printer)).open().await?);
            return super::until_interrupted(&engine, engine.watch(&options)).await;
        }
        let wait = if self.wait { Wait::UntilDone } else { Wait::ForForeground };
        once(printer, &close_at_exit(project.open().await?), &options, wait).await
    }
}

async fn once(printer: Printer, engine: &Engine, options: &SyncOptions, wait: Wait) -> Result<ExitCode> {
    let mut new_runs = RunFilter::default();
    new_runs.limit = Some(1);
    new_runs.after = engine.runs(&new_runs).await?.first().map(|newest| newest.id);
    new_runs.limit = Some(RUNS_SHOWN);

    let Some(summary) = hand_over_if_interrupted(engine, engine.sync(options, wait)).await?.transpose()? else {
        return Ok(ExitCode::from(INTERRUPTED));
    };
    let mut runs = engine.runs(&new_runs).await?;
    runs.reverse();
    if printer.json {
        printer.json(&summary)?;
    } else if !printer.quiet && !runs.is_empty() {
        printer.line("");
        print_table(printer, &runs, engine.store());
        let total = summary.counts.queued + summary.counts.skipped;
        if total > u64::from(RUNS_SHOWN) {
            printer.line(dim(format!(
                "These are the last {RUNS_SHOWN} of {total}; `hardcopy runs --limit N` lists more."
            )));
        }
    }
    summary.errors.iter().for_each(|error| printer.error(error));
    Ok(failure::unless(!summary.errors.is_empty()))
}

async fn dry_run(printer: Printer, project: &Project, options: &SyncOptions) -> Result<ExitCode> {
    // The signals are caught so that the copy of the store is removed after Ctrl-C too.
    let Some(outcome) = Interrupts::catch()?.allow(Box::pin(project.dry_run(options))).await.transpose()? else {
        return Ok(ExitCode::from(INTERRUPTED));
    };
    let DryRun { summary, changes, runs, .. } = &outcome;
    if printer.json {
        printer.json(&outcome)?;
    } else {
        for seen in changes {
            printer.line(Text::from(format!("{} ", seen.change_type)).then(bold(&seen.node)));
            change::print(printer, &seen.changes);
        }
        runs.iter().for_each(|run| preview::print(printer, run));
    }
    sync::print(printer, summary);
    printer.remark(dim("This was a dry run: nothing was stored or started."));
    summary.errors.iter().for_each(|error| printer.error(error));
    Ok(failure::unless(!summary.errors.is_empty()))
}
