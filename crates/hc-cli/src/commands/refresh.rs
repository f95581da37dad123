//! `hardcopy refresh`.

use std::process::ExitCode;

use anyhow::Result;
use hc_view::RefreshMode;
use serde_json::json;

use crate::failure;
use crate::globals::Globals;
use crate::output::{bold, plural};
use crate::runtime::close_at_exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the view with this `path`
    view: Option<String>,
    /// Overwrite and remove files that someone else has written, where they are in a view's way
    #[arg(long)]
    force: bool,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = close_at_exit(globals.project()?.open().await?);
        let printer = globals.printer();
        let mode = if self.force { RefreshMode::Force } else { RefreshMode::Everything };
        let outcome = engine.refresh_views(self.view.as_deref(), mode).await?;
        if printer.json {
            let views = outcome.views.iter().map(|(name, done)| json!({ "view": name, "written": done.written, "removed": done.removed, "kept": done.kept }));
            printer.json(&json!({ "views": views.collect::<Vec<_>>(), "errors": outcome.errors }))?;
        } else if outcome.views.is_empty() && outcome.errors.is_empty() {
            printer.remark("The config has no views.");
        }
        for (name, done) in &outcome.views {
            printer.remark(bold(name).then(format!(
                ": {} written, {} removed",
                plural(done.written, "file"),
                done.removed
            )));
        }
        outcome.warnings.iter().for_each(|warning| printer.warn(warning));
        outcome.errors.iter().for_each(|error| printer.error(error));
        Ok(failure::unless(!outcome.errors.is_empty()))
    }
}
