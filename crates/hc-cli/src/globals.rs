//! The options that every command has, and the project that they lead to.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use clap::{ArgAction, Args};
use hc_engine::{Engine, HookFilter, Project};

use crate::output::{Narrator, Printer};
use crate::runtime::close_at_exit;

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Globals {
    /// Act as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub(crate) directory: Option<PathBuf>,
    /// Use this config, and not the nearest hardcopy.yaml
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    /// Tell on stderr what each sync and run does; twice for more
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub(crate) verbose: u8,
    /// Print only errors and what was asked for
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub(crate) quiet: bool,
}

impl Globals {
    pub(crate) fn printer(&self) -> Printer {
        Printer { json: self.json, quiet: self.quiet }
    }

    /// The project, with an observer that suits a one-shot command.
    pub(crate) fn project(&self) -> Result<Project> {
        let project = match &self.config {
            Some(config) => Project::at(config)?,
            None => Project::find(&std::env::current_dir().context("cannot use the working directory")?)?,
        };
        // Found now, since the system no longer says where this program was once an upgrade has replaced it.
        let program = std::env::current_exe().context("cannot find this program")?;
        Ok(project.sandbox(program, hc_agent::sandbox::PROJECT_SETTINGS).observer(Narrator::one_shot(self.printer())))
    }

    /// As [`project`](Self::project), for a command that queues runs and leaves a detached worker for them.
    pub(crate) fn project_with_worker(&self, filter: HookFilter) -> Result<Project> {
        let project = self.project()?;
        // Found now, since the system no longer says where this program was once an upgrade has replaced it.
        let program = std::env::current_exe().context("cannot find this program")?;
        let config = project.config_path().to_owned();
        Ok(project.hook_filter(filter).detached_worker(move |filter| {
            let mut worker = Command::new(&program);
            worker.arg("--config").arg(&config).args(["worker", "--detached"]);
            match filter {
                HookFilter::Only(hooks) => worker.args(hooks.iter().map(|hook| format!("--hook={hook}"))),
                HookFilter::None => worker.arg("--queue-only"),
                _ => &mut worker,
            };
            worker
        }))
    }

    /// For the commands that people need in an incident. A broken config is shown, and stops nothing.
    pub(crate) async fn open_despite_errors(&self) -> Result<Engine> {
        let engine = close_at_exit(self.project_with_worker(HookFilter::All)?.open_despite_errors().await?);
        if let Some(error) = engine.config_error().await.filter(|_| !self.quiet) {
            self.printer().engine_error(&error);
            self.printer().warn("the config has a mistake, so this goes by the last good one, if there is one");
        }
        Ok(engine)
    }
}

// Which hooks' runs a process starts.
#[derive(Args)]
pub(crate) struct HookFilterArgs {
    /// Start only this hook's runs, and leave the rest to other workers; may be repeated
    #[arg(long = "hook", value_name = "HOOK")]
    hooks: Vec<String>,
    /// Start no background run, and leave them all to other workers
    #[arg(long, conflicts_with = "hooks")]
    queue_only: bool,
}

impl HookFilterArgs {
    pub(crate) fn filter(&self) -> HookFilter {
        match (self.queue_only, self.hooks.is_empty()) {
            (true, _) => HookFilter::None,
            (false, true) => HookFilter::All,
            (false, false) => HookFilter::Only(self.hooks.clone()),
        }
    }
}
