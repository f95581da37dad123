//! `hardcopy store`.

use std::process::ExitCode;

use anyhow::Result;
use hc_sync::RunFilter;

use crate::cli::Globals;
use crate::config::StoreLocation;
use crate::failure::usage;
use crate::inquiry::Reader;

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
        if !StoreLocation::is_postgres(&url) {
            return Err(usage("the new store must be a postgres:// URL"));
        }
        let Reader { project, config, store, printer, .. } = Reader::open(globals).await?;
        let target = project.open_store_at(&StoreLocation::Postgres(url), &config).await?;
        store.move_to(&target).await?;
        printer.remark(
            "The store is moved, and the old one now refuses to be used. Set `store` in the config to that URL, and restart any watcher or worker.",
        );

        let runs = target.runs(&RunFilter::default()).await?;
        for files in runs.iter().map(|run| project.files(run)) {
            for part in files.parts() {
                files.send(part, &target, true).await?;
            }
        }
        if printer.json {
            printer.json(&serde_json::json!({ "runs": runs.len() }))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
