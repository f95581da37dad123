//! `hardcopy status`.

use std::process::ExitCode;

use anyhow::Result;
use hc_engine::{BudgetStatus, EditCounts, HookStatus, RunInfo, SourceStatus, Status};
use hc_sync::{Outcome, Store};
use jiff::Timestamp;

use crate::failure;
use crate::globals::Globals;
use crate::output::run::print_table;
use crate::output::time::{ago, between, exactly, roughly};
use crate::output::{Printer, Table, Text, bad, bold, caution, dim, good, plural};
use crate::web::MAX_QUEUED_IN_JSON;

const QUEUED_SHOWN: u32 = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Exit with 1 if a source is failing or quiet, no worker takes the queue or a `limit` is reached, and 2 if
    /// the config is broken, for a monitor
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
        Ok(failure::unless(self.check && !status.is_healthy()))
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
    print_budgets(printer, &status.budgets);
    print_stopped_hooks(printer, &status.hooks);
    print_files(printer, status.files);
    print_runs(printer, "Open questions", &status.questions, store);
    print_runs(printer, "Active runs", &status.active, store);
    if status.queued > u64::from(QUEUED_SHOWN) {
        printer.line(dim(format!("and {} more queued", status.queued - u64::from(QUEUED_SHOWN))));
    }
    print_runs(printer, "Recent runs", &status.recent, store);
    for failure in status.recent.iter().filter_map(RunInfo::failure) {
        printer.line(format!("\n{failure}"));
    }
    for notice in &status.notices {
        printer.line(Text::from("\n").then(caution(notice)));
    }
}

fn print_sources(printer: Printer, sources: &[SourceStatus]) {
    let mut table = Table::new(["SOURCE", "NODES", "SYNCED", "DELAY", "HEALTH"]);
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
        let delay = source.delay.map(roughly).unwrap_or_default();
        table.row([(&source.name).into(), source.nodes.to_string().into(), synced.into(), delay.into(), health]);
    }
    table.print(printer);
    for source in sources {
        if let Some(error) = &source.error {
            printer.line(bad(format!("\n{}: ", source.name)).then(error));
        }
    }
}

fn print_budgets(printer: Printer, budgets: &[BudgetStatus]) {
    if budgets.is_empty() {
        return;
    }
    let mut table = Table::new(["BUDGET", "SIZE", "SPENT", "RESERVED", "LEFT"]);
    for budget in budgets {
        let [spent, reserved, left] = [budget.spent_usd, budget.reserved_usd, budget.left_usd].map(|it| it.to_string());
        let name = budget.hook.as_deref().unwrap_or("all hooks").to_owned();
        table.row([name, format!("{} per {}", budget.usd, exactly(budget.per)), spent, reserved, left].map(Text::from));
    }
    printer.line("");
    table.print(printer);
}

fn print_stopped_hooks(printer: Printer, hooks: &[HookStatus]) {
    let paused: Vec<&str> = hooks.iter().filter(|hook| hook.paused).map(|hook| hook.name.as_str()).collect();
    if !paused.is_empty() {
        printer.line(Text::from("\n").then(caution(format!("Paused: {}", paused.join(", ")))));
    }
    for HookStatus { name, held_for, held_until, .. } in hooks {
        if let Some((reason, until)) = held_for.as_ref().zip(*held_until) {
            let line = format!("{name} is held until {until:.0}: {reason}. `hardcopy resume {name}` lifts that.");
            printer.line(Text::from("\n").then(caution(line)));
        }
    }
}

fn print_files(printer: Printer, EditCounts { edited, conflicting, .. }: EditCounts) {
    if edited + conflicting > 0 {
        let counts = format!("{} edited, {conflicting} conflicting", plural(edited, "file"));
        printer.line(Text::from("\n").then(caution(counts)).then(". `hardcopy diff` shows them."));
    }
}

fn print_runs(printer: Printer, title: &str, runs: &[RunInfo], store: &Store) {
    if !runs.is_empty() {
        printer.line(bold(format!("\n{title}")));
        print_table(printer, runs, store);
    }
}
