//! `hardcopy why`: what each hook made of a node's latest change.

use std::process::ExitCode;

use anyhow::Result;
use hc_engine::{Explanation, Verdict};

use crate::globals::Globals;
use crate::output::run::{state, when};
use crate::output::{Printer, Text, bold, change, dim, good};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The node's id or URL, or `repo#12`
    node: String,
    /// Only this hook
    #[arg(long)]
    hook: Option<String>,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = globals.open_despite_errors().await?;
        let printer = globals.printer();
        let stored = engine.node(&self.node).await?;
        let Explanation { latest, verdicts, .. } = engine.why(&stored, self.hook.as_deref()).await?;
        if printer.json {
            printer.json(&verdicts)?;
            return Ok(ExitCode::SUCCESS);
        }
        printer.line(bold(&stored.node.id).then(change::heading(&stored, latest.as_ref())));
        if let Some(latest) = &latest {
            change::print(printer, &latest.changes);
        }
        verdicts.iter().for_each(|verdict| print_verdict(printer, verdict));
        Ok(ExitCode::SUCCESS)
    }
}

fn print_verdict(printer: Printer, Verdict { hook, fired, reasons, last_run, .. }: &Verdict) {
    let has_run = last_run.as_ref().is_some_and(|run| run.attempt > 0);
    let miss = if has_run { "did not fire for this change, and has run for another" } else { "did not fire" };
    printer.line(bold(format!("\n{hook} ")).then(if *fired { good("fired") } else { miss.into() }));
    reasons.iter().for_each(|reason| printer.line(format!("  {reason}")));
    if let Some(run) = last_run {
        let is_printed_above = |note: &String| reasons.iter().any(|reason| reason.ends_with(note));
        let note = run.note().filter(|note| !is_printed_above(note)).map(|note| format!(": {note}"));
        let heading = Text::from("  ").then(dim("latest: ")).then(format!("run {} ", run.id));
        printer.line(heading.then(state(run)).then(format!(" {}{}", when(run), note.unwrap_or_default())));
    }
}
