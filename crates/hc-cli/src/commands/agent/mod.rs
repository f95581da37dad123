//! `hardcopy agent`: runs and guards coding agents. It reads no `hardcopy.yaml` and opens no store.

mod check;
mod hook;
pub(super) mod install;
mod options;
mod review;
mod run;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use hc_agent::{Dialect, HookEngine, Host};

use crate::globals::Globals;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Run an agent host headless, with the prompt on stdin
    Run(run::Args),
    /// Have an agent judge a change against the task on stdin, and exit with 1 if it finds faults
    Review(review::Args),
    /// Run the hooks for one event, which is JSON on stdin
    Hook(hook::Args),
    /// List what would run for each event, and warn of what never will
    Check(Hooks),
    /// Have an agent host call these hooks
    Install(install::Install),
    /// Take back what `install` wrote
    Uninstall(install::Uninstall),
}

// Which hooks are meant.
#[derive(clap::Args)]
pub(crate) struct Hooks {
    /// A file of hooks, in place of the dialect's usual ones; may be repeated
    #[arg(long, value_name = "FILE")]
    settings: Vec<PathBuf>,
    /// What the hooks mean: in code-puppy, the default, exit 1 blocks; in claude, exit 2
    #[arg(long, value_parser = one_of(Dialect::ALL, Dialect::name))]
    dialect: Option<Dialect>,
}

impl Command {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let printer = globals.printer();
        match self {
            Self::Run(args) => args.run(globals).await,
            Self::Review(args) => Ok(args.run(globals).await),
            Self::Hook(args) => args.run(printer).await,
            Self::Check(hooks) => check::run(&hooks, printer),
            Self::Install(args) => args.run(printer),
            Self::Uninstall(args) => args.run(printer),
        }
    }
}

impl Hooks {
    fn dialect(&self) -> Dialect {
        self.dialect.unwrap_or_default()
    }

    fn files(&self, project: &Path) -> Vec<PathBuf> {
        if !self.settings.is_empty() {
            return self.settings.clone();
        }
        self.dialect().find_files(project, std::env::home_dir().as_deref())
    }

    fn engine(&self, project: &Path) -> Result<HookEngine, hc_agent::Error> {
        HookEngine::from_files(self.dialect(), self.files(project))
    }
}

/// Reads one of `all` by its name.
pub(super) fn one_of<T: Copy + Send + Sync + 'static>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let names = PossibleValuesParser::new(all.iter().copied().map(name));
    names.try_map(move |given| all.iter().copied().find(|item| name(*item) == given).ok_or("no such name"))
}

fn host() -> impl TypedValueParser<Value = Host> {
    one_of(Host::ALL, Host::name)
}
