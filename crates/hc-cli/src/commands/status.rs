//! `hardcopy status`.

use std::process::ExitCode;

use anyhow::Result;
use hc_engine::{RunInfo, SourceStatus, Status};
use hc_sync::{Outcome, Store};
use jiff::Timestamp;

use crate::failure;
use crate::globals::Globals;
use crate::output::run::print_table;
use crate::output::time::{ago, between, exactly};
use crate::output::{Printer, Table, Text, bad, bold, caution, dim, good};
use crate::web::MAX_QUEUED_IN_JSON;

const QUEUED_SHOWN: u32 = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Exit with 1 if a source is failing or has gone quiet, and 2 if the config is broken, for a monitor
    #[arg(long)]
    check: bool,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = globals.open_despite_errors().await?;
        let printer = globals.printer();
        let status = engine.status(if printer.json { MAX_QUEUED_IN_JSON } else { QUEUED_SHOWN }).await?;
        if printer.json {
            printer.json(&status)?;
        } else {
            // The end of a failed run's log is shown, and may be on another machine.
            for run in status.recent.iter().filter(|run| run.outcome().is_some_and(Outcome::is_failure)) {
                engine.logs(run).await?;
            }
            print(printer, &status, engine.store());
        }
        if self.check && status.config_error.is_some() {
            return Ok(ExitCode::from(failure::USAGE));
        }
        let is_unhealthy = status.sources.iter().any(|source| source.quiet || source.error.is_some());
        Ok(failure::unless(self.check && is_unhealthy))
    }
}

fn print(printer: Printer, status: &Status, store: &Store) {
    match (status.sources.is_empty(), &status.config_error) {
        (true, Some(_)) => printer.line("The sources are unknown until the config is mended."),
        (true, None) => printer.line("The config has no sources."),
        (false, _) => print_sources(printer, &status.sources),
    }
    if store.is_shared() && !status.workers.is_empty() {
        let mut table = Table::new(["WORKER", "SEEN"]);
        for worker in &status.workers {
            table.row([worker.name.clone(), ago(worker.seen_at)].map(Text::from));
        }
        printer.line("");
        table.print(printer);
    }
    print_runs(printer, "Active", &status.active, store);
    if status.queued > u64::from(QUEUED_SHOWN) {
        printer.line(dim(format!("and {} more queued", status.queued - u64::from(QUEUED_SHOWN))));
    }
    print_runs(printer, "Recent", &status.recent, store);
    for failure in status.recent.iter().filter_map(RunInfo::failure) {
        printer.line(format!("\n{failure}"));
    }
    for notice in &status.notices {
        printer.line(Text::from("\n").then(caution(notice)));
    }
}

fn print_sources(printer: Printer, sources: &[SourceStatus]) {
    let mut table = Table::new(["SOURCE", "NODES", "SYNCED", "HEALTH"]);
    for source in sources {
        let since = |at| format!("for {}, since {at:.0}", between(at, Timestamp::now()));
        let health = match (source.failing_since, source.last_sync) {
            (Some(at), _) => bad("failing ").then(since(at)),
            (None, None) => caution("not synced yet"),
            (None, Some(at)) if source.quiet => {
                caution("quiet ").then(format!("{} (interval {})", since(at), exactly(source.interval)))
            }
            (None, Some(_)) => good("ok"),
        };
        let synced = source.last_sync.map_or_else(|| "never".to_owned(), ago);
        table.row([(&source.name).into(), source.nodes.to_string().into(), synced.into(), health]);
    }
    table.print(printer);
    for source in sources {
        if let Some(error) = &source.error {
            printer.line(bad(format!("\n{}: ", source.name)).then(error));
        }
    }
}

fn print_runs(printer: Printer, title: &str, runs: &[RunInfo], store: &Store) {
    if !runs.is_empty() {
        printer.line(bold(format!("\n{title} runs")));
        print_table(printer, runs, store);
    }
}
