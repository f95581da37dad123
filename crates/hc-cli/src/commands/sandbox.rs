//! `hardcopy sandbox`, which a worker starts around each command in a workspace.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::confine;
use crate::globals::Globals;

/// As `env` and `timeout` have it. An exit with 1 would be taken for a check that fails.
const NOT_STARTED: u8 = 125;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What the command gets, as JSON
    #[arg(requires = "command")]
    file: Option<PathBuf>,
    /// A program and its arguments
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let Some(file) = self.file else {
            globals.printer().json(&hc_sandbox::try_out().await?)?;
            return Ok(ExitCode::SUCCESS);
        };
        let json = std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let status = confine::run(serde_json::from_slice(&json)?, self.command, globals).await;
        Ok(status.unwrap_or_else(|error| {
            globals.printer().error(error);
            ExitCode::from(NOT_STARTED)
        }))
    }
}
