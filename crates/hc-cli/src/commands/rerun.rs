//! `hardcopy rerun`: a new run of an earlier run's change.

use std::process::ExitCode;

use anyhow::Result;

use super::run::StartArgs;
use crate::globals::Globals;
use crate::signals::hand_over_if_interrupted;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The run's number
    run: i64,
    #[command(flatten)]
    start: StartArgs,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = self.start.open(globals).await?;
        let printer = globals.printer();
        let earlier = engine.run(self.run).await?;
        let preview = engine.preview_rerun(&earlier).await?;
        if let Some(node) = preview.node.as_ref().filter(|_| !preview.edited.is_empty()) {
            let id = earlier.id;
            printer.warn(format!(
                "{node} has been edited since run {id} was queued, and this uses the text of that time; \
                 `hardcopy rerun {id} --dry-run` shows it"
            ));
        }
        if self.start.dry_run {
            return super::run::print_previews(printer, &[preview]);
        }
        let run = hand_over_if_interrupted(&engine, engine.rerun(&earlier, self.start.wait())).await?.transpose()?;
        self.start.report(printer, &engine, run.map(|run| vec![run]))
    }
}
