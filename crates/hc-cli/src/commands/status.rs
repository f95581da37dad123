//! `hardcopy status`.

use std::process::ExitCode;

use anyhow::Result;
use hc_sync::{Outcome, Run};
use jiff::Timestamp;

use crate::cli::Globals;
use crate::failure;
use crate::inquiry::Reader;
use crate::inquiry::status::{MOST_QUEUED, SourceStatus, Status};
use crate::output::run::{excerpt, print_table};
use crate::output::time::{ago, between, exactly};
use crate::output::{Table, Text, bad, bold, dim, good, wary};

const QUEUED_SHOWN: u32 = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Exit with 1 if a source is failing or has gone quiet, and 2 if the config is broken, for a monitor
    #[arg(long)]
    check: bool,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let reader = Reader::open_regardless(globals).await?;
        let Reader { project, store, printer, .. } = &reader;
        let status = Status::of(&reader, if printer.json { MOST_QUEUED } else { QUEUED_SHOWN }).await?;
        if printer.json {
            printer.json(&status.to_json(project))?;
        } else {
            print_sources(&reader, &status.sources);
            if store.is_shared() && !status.workers.is_empty() {
                let mut table = Table::new(["WORKER", "SEEN"]);
                status
                    .workers
                    .iter()
                    .for_each(|worker| table.row([worker.name.clone(), ago(worker.seen_at)].map(Text::from)));
                printer.line("");
                table.print(*printer);
            }
            print_runs(&reader, "Active", &status.active);
            if status.queued > u64::from(QUEUED_SHOWN) {
                printer.line(dim(format!("and {} more queued", status.queued - u64::from(QUEUED_SHOWN))));
            }
            print_runs(&reader, "Recent", &status.recent);
            for run in status.recent.iter().filter(|run| run.outcome().is_some_and(Outcome::is_failure)) {
                project.files(run).fetch(store).await?;
                printer.line(format!("\n{}", excerpt(run, project)));
            }
            status.notices.iter().for_each(|notice| printer.line(Text::from("\n").then(wary(notice))));
        }
        if self.check && status.config_error.is_some() {
            return Ok(ExitCode::from(failure::USAGE));
        }
        Ok(failure::unless(self.check && status.sources.iter().any(|source| source.quiet || source.error.is_some())))
    }
}

fn print_sources(Reader { printer, config_error, .. }: &Reader, sources: &[SourceStatus]) {
    if sources.is_empty() {
        let is_broken = config_error.is_some();
        return printer.line(if is_broken {
            "The sources are unknown until the config is mended."
        } else {
            "The config has no sources."
        });
    }
    let mut table = Table::new(["SOURCE", "NODES", "SYNCED", "HEALTH"]);
    for source in sources {
        let since = |at| format!("for {}, since {at:.0}", between(at, Timestamp::now()));
        let health = match (source.failing_since, source.last_sync) {
            (Some(at), _) => bad("failing ").then(since(at)),
            (None, None) => wary("not synced yet"),
            (None, Some(at)) if source.quiet => {
                wary("quiet ").then(format!("{} (interval {})", since(at), exactly(source.interval)))
            }
            (None, Some(_)) => good("ok"),
        };
        let synced = source.last_sync.map_or_else(|| "never".to_owned(), ago);
        table.row([(&source.name).into(), source.nodes.to_string().into(), synced.into(), health]);
    }
    table.print(*printer);
    for source in sources {
        source.error.iter().for_each(|error| printer.line(bad(format!("\n{}: ", source.name)).then(error)));
    }
}

fn print_runs(Reader { project, config, printer, .. }: &Reader, title: &str, runs: &[Run]) {
    if !runs.is_empty() {
        printer.line(bold(format!("\n{title} runs")));
        print_table(*printer, runs, project, config);
    }
}
