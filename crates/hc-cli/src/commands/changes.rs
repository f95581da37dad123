//! `hardcopy changes`: what an agent has done to a ticket's workspace.

use std::process::ExitCode;

use anyhow::Result;
use hc_engine::{ChangedFile, Changes, FileStatus};

use crate::globals::Globals;
use crate::output::{Text, bad, bold, dim, good, plural};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The ticket's id or URL, or `repo#12`; or a run's number, for that run's part
    ticket: String,
    /// List the files, and leave out the diff
    #[arg(long)]
    stat: bool,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = globals.open_despite_errors().await?;
        let printer = globals.printer();
        let changes = match self.ticket.parse() {
            Ok(run) => Box::pin(engine.changes_of_run(&*engine.run(run).await?)).await?,
            Err(_) => Box::pin(engine.changes_of_ticket(&engine.node(&self.ticket).await?)).await?,
        };
        if printer.json {
            printer.json(&changes)?;
            return Ok(ExitCode::SUCCESS);
        }
        let Changes { branch, base, difference, .. } = &changes;
        printer.remark(bold(branch).then(format!(", from {base}: {} changed", plural(difference.files.len(), "file"))));
        difference.files.iter().for_each(|file| printer.line(describe(file)));
        if !self.stat && !difference.diff.is_empty() {
            printer.line("");
            difference.diff.lines().for_each(|line| printer.line(paint(line)));
        }
        if changes.is_cut {
            printer.warn("this is the store's copy, which is cut short; the run's workspace has all of it");
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(file: &ChangedFile) -> Text {
    let status = match file.status {
        FileStatus::Added => "added     ",
        FileStatus::Modified => "modified  ",
        FileStatus::Deleted => "deleted   ",
    };
    let lines = match file.added.zip(file.removed) {
        Some((added, removed)) => good(format!("  +{added}")).then(bad(format!(" -{removed}"))),
        None => dim("  binary"),
    };
    dim(status).then(Text::from(&file.path).on_one_line()).then(lines)
}

fn paint(line: &str) -> Text {
    match line.chars().next() {
        _ if ["diff ", "+++ ", "--- "].iter().any(|start| line.starts_with(start)) => bold(line),
        Some('+') => good(line),
        Some('-') => bad(line),
        Some('@') => dim(line),
        _ => line.into(),
    }
}
