//! `hardcopy why`: what each hook made of a node's latest change.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use crate::cli::Globals;
use crate::inquiry::why::{Explanation, Verdict, explain};
use crate::inquiry::{Reader, find_node};
use crate::output::run::{RunJson, note, state, when};
use crate::output::{Text, bold, change, dim, good};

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
        let reader = Reader::open_regardless(globals).await?;
        let Reader { project, config, store, .. } = &reader;
        let printer = reader.printer;
        let stored = find_node(store, &self.node).await?;
        let Explanation { heading, latest, verdicts } = explain(&reader, &stored, self.hook.as_deref()).await?;

        if printer.json {
            let verdicts = verdicts.iter().map(|Verdict { hook, fired, reasons, last_run }| {
                let last_run = last_run.as_ref().map(|run| RunJson::new(run, project));
                json!({ "hook": hook, "fired": fired, "reasons": reasons, "last_run": last_run })
            });
            printer.json(&verdicts.collect::<Vec<_>>())?;
            return Ok(ExitCode::SUCCESS);
        }
        printer.line(bold(&stored.node.id).then(heading));
        latest.inspect(|latest| change::print(printer, &latest.changes));
        for Verdict { hook, fired, reasons, last_run } in &verdicts {
            printer.line(bold(format!("\n{hook} ")).then(if *fired { good("fired") } else { "did not fire".into() }));
            reasons.iter().for_each(|reason| printer.line(format!("  {reason}")));
            if let Some(run) = last_run {
                let note = note(run, config).filter(|note| !reasons.iter().any(|reason| reason.ends_with(note)));
                let details = format!(" {}{}", when(run), note.map(|note| format!(": {note}")).unwrap_or_default());
                printer.line(
                    Text::from("  ")
                        .then(dim("latest: "))
                        .then(format!("run {} ", run.id))
                        .then(state(run))
                        .then(details),
                );
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
