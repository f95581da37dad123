//! `hardcopy diff`, `push` and `resolve`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use hc_engine::{Event, FileEdit, Observer};
use hc_view::Side;
use serde_json::json;

use crate::current_run;
use crate::failure::{self, usage};
use crate::globals::Globals;
use crate::output::diagnostic::short_path;
use crate::output::{Narrator, bold, dim, edit, plural};
use crate::runtime::close_at_exit;

const NOTHING_EDITED: &str = "No file is edited. A new one needs front matter with a `title`.";

#[derive(clap::Args)]
pub(crate) struct DiffArgs {
    /// Only these files, and those in these folders
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct PushArgs {
    /// Only these files, and those in these folders
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Read each issue and show what would be sent, but send nothing and change no file
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("side").required(true))]
pub(crate) struct ResolveArgs {
    /// A file with conflict markers, or a folder with such files
    path: PathBuf,
    /// Keep the file's side of each conflict
    #[arg(long, group = "side")]
    ours: bool,
    /// Keep the source's side of each conflict
    #[arg(long, group = "side")]
    theirs: bool,
}

impl DiffArgs {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let printer = globals.printer();
        let files = close_at_exit(globals.project()?.open().await?).diff(&self.paths).await?;
        if printer.json {
            printer.json(&json!({ "files": files }))?;
        } else if files.is_empty() {
            printer.remark(NOTHING_EDITED);
        } else {
            files.iter().for_each(|file| edit::print(printer, file, true));
        }
        Ok(failure::unless(files.iter().any(FileEdit::is_stuck)))
    }
}

impl PushArgs {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        if current_run::exists() {
            return Err(usage(
                "`push` does not work inside a run, since its changes would count for `by` as the token's owner's; \
                 use a step such as `set` or `labels`",
            ));
        }
        let printer = globals.printer();
        let is_dry_run = self.dry_run;
        let narrator = Narrator::one_shot(printer);
        let project = globals.project()?.observer(move |event: Event<'_>| match event {
            Event::Pushed(file) if !printer.json => edit::print(printer, file, is_dry_run),
            other => narrator.observe(other),
        });
        project.require_secrets(None)?;
        let summary = close_at_exit(project.open().await?).push(&self.paths, is_dry_run).await?;
        if printer.json {
            printer.json(&summary)?;
        } else if summary.files.is_empty() {
            printer.remark(NOTHING_EDITED);
        } else if is_dry_run {
            printer.remark(dim("This was a dry run: nothing was sent, and no file was changed."));
        }
        if summary.queued > 0 {
            printer
                .remark(format!("{} queued, for a worker or the next sync to start.", plural(summary.queued, "run")));
        }
        summary.warnings.iter().for_each(|warning| printer.warn(warning));
        Ok(failure::unless(summary.files.iter().any(FileEdit::is_stuck)))
    }
}

impl ResolveArgs {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let printer = globals.printer();
        let side = if self.ours { Side::Ours } else { Side::Theirs };
        let resolved = close_at_exit(globals.project()?.open().await?).resolve(&self.path, side).await?;
        if printer.json {
            printer.json(&json!({ "resolved": resolved }))?;
        }
        for path in &resolved {
            printer.remark(bold(short_path(path)).then(": resolved; `hardcopy push` sends what is left of the edit"));
        }
        Ok(ExitCode::SUCCESS)
    }
}
