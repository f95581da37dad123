//! `hardcopy dismiss`.

use std::process::ExitCode;

use anyhow::Result;

use crate::globals::Globals;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The run's number
    run: i64,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = globals.open_despite_errors().await?;
        let printer = globals.printer();
        engine.dismiss(&*engine.run(self.run).await?).await?;
        let run = engine.run(self.run).await?;
        if printer.json {
            printer.json(&run)?;
        }
        printer.remark(format!("Dismissed {}.", run.name()));
        Ok(ExitCode::SUCCESS)
    }
}
