//! `hardcopy refresh`.

use std::process::ExitCode;

use anyhow::Result;
use hc_view::Care;
use serde_json::json;

use crate::cli::Globals;
use crate::failure::{self, unknown};
use crate::inquiry::Reader;
use crate::output::{bold, plural};
use crate::views;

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
        let Reader { project, config, store, printer, .. } = Reader::open(globals).await?;
        let chosen = match self.view.as_deref().map(|name| name.trim_end_matches('/')) {
            None => &config.views,
            Some(name) => {
                let view = config.views.iter().find(|view| view.name == name);
                std::slice::from_ref(
                    view.ok_or_else(|| unknown("view", name, config.views.iter().map(|view| view.name.as_str())))?,
                )
            }
        };
        let outcome =
            views::refresh(&project, &store, &config, chosen, if self.force { Care::Force } else { Care::Everything })
                .await;
        if printer.json {
            let views = outcome.views.iter().map(|(name, done)| json!({ "view": name, "written": done.written, "removed": done.removed, "kept": done.kept }));
            printer.json(&json!({ "views": views.collect::<Vec<_>>(), "errors": outcome.errors }))?;
        } else if chosen.is_empty() {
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
