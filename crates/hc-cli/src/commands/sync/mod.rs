//! `hardcopy sync`: once, for ever, or as a trial.

mod dry_run;
mod summary;
pub(super) mod watch;

use std::process::ExitCode;

use anyhow::Result;
use hc_sync::{Run, RunFilter, Store, SyncOptions, Syncer};

use self::summary::Summary;
use super::attend::{Wait, attend};
use crate::cli::Globals;
use crate::config::{Config, ConfigFile, Source};
use crate::failure::{self, unknown};
use crate::hooks::{Engine, HookPlanner, Share};
use crate::output::run::print_table;
use crate::output::{Printer, dim, progress};
use crate::signals::INTERRUPTED;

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
    /// Return only when no run is queued or running
    #[arg(long)]
    wait: bool,
    /// Print each change and each command, and store and start nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    #[command(flatten)]
    share: Share,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let project = globals.project()?;
        let printer = globals.printer();
        ConfigFile::read(&project.config_path)?
            .require_secrets(Some(&self.source[..]).filter(|only| !only.is_empty()), false)?;
        if self.dry_run {
            return dry_run::run(&self, &project, printer).await;
        }
        let engine = Engine::open(project, printer, self.share.clone()).await?;
        let config = engine.config.current().await;
        let options = self.options(&config, printer)?;
        if config.sources.is_empty() {
            printer.warn("the config has no sources");
        }
        if self.watch {
            watch::Watch::new(engine.into(), options).run().await
        } else {
            self.once(&engine, &config, &options).await
        }
    }

    fn options(&self, config: &Config, printer: Printer) -> Result<SyncOptions> {
        let names = || config.sources.iter().map(Source::name);
        if let Some(name) = self.source.iter().find(|name| !names().any(|known| known == *name)) {
            return Err(unknown("source", name, names()));
        }
        let mut options = SyncOptions::default();
        options.only = Some(self.source.clone()).filter(|only| !only.is_empty());
        options.full = self.full;
        options.allow_deletes = self.allow_deletes;
        options.estimate_totals = progress::is_visible(printer);
        Ok(options)
    }

    async fn once(&self, engine: &Engine, config: &Config, options: &SyncOptions) -> Result<ExitCode> {
        let printer = engine.printer;
        let mut new_runs = runs_from_now(&engine.store).await?;
        let wait = if self.wait { Wait::ForAll } else { Wait::No };
        let attended = attend(engine, wait, async |foreground| {
            let planner = HookPlanner::new(config, Some(foreground), &engine.bell);
            let syncer = Syncer::new(engine.store.clone(), config.feeds());
            let mut summary = Summary::new(progress::during(printer, syncer.sync(options, &planner)).await);
            summary.refresh_views(engine, config).await;
            summary.print_sources(printer);
            summary::print_baseline(printer, planner.baseline());
            summary.add_failure(engine.prune(config).await);
            Ok(summary)
        });
        let Some((mut summary, foreground)) = attended.await? else { return Ok(ExitCode::from(INTERRUPTED)) };
        summary.add_foreground(&foreground, &engine.project);

        new_runs.limit = Some(RUNS_SHOWN);
        let runs: Vec<Run> = engine.store.runs(&new_runs).await?.into_iter().rev().collect();
        if printer.json {
            printer.json(&summary)?;
        } else if !printer.quiet && !runs.is_empty() {
            printer.line("");
            print_table(printer, &runs, &engine.project, config);
            if summary.runs() > u64::from(RUNS_SHOWN) {
                printer.line(dim(format!(
                    "These are the last {RUNS_SHOWN} of {}; `hardcopy runs --limit N` lists more.",
                    summary.runs()
                )));
            }
        }
        summary.errors.iter().for_each(|error| printer.error(error));
        Ok(failure::unless(!summary.errors.is_empty()))
    }
}

/// A filter for the runs that are yet to be queued.
async fn runs_from_now(store: &Store) -> Result<RunFilter> {
    let mut newest = RunFilter::default();
    let mut later = RunFilter::default();
    newest.limit = Some(1);
    later.after = store.runs(&newest).await?.first().map(|run| run.id);
    Ok(later)
}
