//! `hardcopy store`.

use std::process::ExitCode;

use anyhow::Result;

use crate::globals::Globals;
use crate::runtime::close_at_exit;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Move the store, whole, to an empty PostgreSQL database
    Copy {
        /// Such as postgres://USER@HOST/DATABASE; PGPASSWORD may hold the password
        url: String,
    },
}

impl Command {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let Self::Copy { url } = self;
        let runs = close_at_exit(globals.project()?.open().await?).move_store(&url).await?;
        let printer = globals.printer();
        printer.remark(
            "The store is moved, and the old one now refuses to be used. \
             Set `store` in the config to that URL, and restart any watcher or worker.",
        );
        if printer.json {
            printer.json(&serde_json::json!({ "runs": runs }))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
