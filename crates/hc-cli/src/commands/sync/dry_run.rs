//! `sync --dry-run`: the real pipeline, on a copy of the store that is thrown away.

use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use hc_diff::{Change, ChangeType};
use hc_sync::{Batch, Error, Plan, Planner, Progress, Store, Syncer, async_trait};
use serde::Serialize;
use tokio::sync::Notify;

use super::summary::{self, Summary};
use super::{Args, runs_from_now};
use crate::config::ConfigFile;
use crate::failure;
use crate::hooks::HookPlanner;
use crate::output::preview::Preview;
use crate::output::{Printer, Text, bold, change, dim, progress};
use crate::project::Project;
use crate::signals::{INTERRUPTED, Interrupts};

#[derive(Serialize)]
struct Trial {
    #[serde(flatten)]
    summary: Summary,
    changes: Vec<Seen>,
    runs: Vec<Preview>,
}

#[derive(Serialize)]
struct Seen {
    node: String,
    #[serde(rename = "type")]
    change_type: ChangeType,
    changes: Vec<Change>,
}

struct Witness<'a> {
    planner: HookPlanner<'a>,
    seen: Mutex<Vec<Seen>>,
}

#[async_trait]
impl Planner for Witness<'_> {
    async fn plan(&self, batch: &Batch<'_>) -> Result<Plan, Error> {
        let seen = batch.changes.iter().map(|change| Seen {
            node: change.node.id.clone(),
            change_type: change.change_type,
            changes: change.changes.clone(),
        });
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).extend(seen);
        self.planner.plan(batch).await
    }

    fn committed(&self, page: &Progress<'_>) {
        self.planner.committed(page);
    }
}

pub(super) async fn run(args: &Args, project: &Project, printer: Printer) -> Result<ExitCode> {
    // The signals are caught so that the copy is removed after Ctrl-C too.
    Interrupts::catch()?.allow(try_out(args, project, printer)).await.unwrap_or(Ok(ExitCode::from(INTERRUPTED)))
}

async fn try_out(args: &Args, project: &Project, printer: Printer) -> Result<ExitCode> {
    let config = ConfigFile::read(&project.config_path)?.compile_to_run()?;
    let options = args.options(&config, printer)?;
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let scratch = tempfile::Builder::new()
        .permissions(private)
        .tempdir()
        .context("cannot make a folder for a copy of the store")?;
    let copy = scratch.path().join("dry-run.db");
    let store = if config.store.may_exist() {
        project.open_store(&config).await?.copy_to(copy).await?
    } else {
        Store::open(copy).await?
    };

    let new_runs = runs_from_now(&store).await?;
    let bell = Notify::new();
    let witness = Witness { planner: HookPlanner::new(&config, None, &bell), seen: Mutex::default() };
    let report = progress::during(printer, Syncer::new(store.clone(), config.feeds()).sync(&options, &witness)).await;
    let mut runs = Vec::new();
    for run in store.runs(&new_runs).await?.into_iter().rev() {
        if let Some(hook) = config.hook(&run.hook) {
            let skip = run.reason.clone().filter(|_| !run.is_active());
            runs.push(Preview::new(hook, &store.cause(run.id).await?, run.source.as_deref(), skip));
        }
    }
    let trial = Trial { summary: Summary::new(report), changes: witness.seen.into_inner().unwrap_or_default(), runs };

    if printer.json {
        printer.json(&trial)?;
    } else {
        for seen in &trial.changes {
            printer.line(Text::from(format!("{} ", seen.change_type)).then(bold(&seen.node)));
            change::print(printer, &seen.changes);
        }
        trial.runs.iter().for_each(|run| run.print(printer));
    }
    trial.summary.print_sources(printer);
    summary::print_baseline(printer, witness.planner.baseline());
    printer.remark(dim("This was a dry run: nothing was stored or started."));
    trial.summary.errors.iter().for_each(|error| printer.error(error));
    Ok(failure::unless(!trial.summary.errors.is_empty()))
}
