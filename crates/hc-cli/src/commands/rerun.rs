//! `hardcopy rerun`: a new run of an earlier run's change.

use std::process::ExitCode;

use anyhow::Result;
use hc_engine::Outdated;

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
        for Outdated { node, is_deleted, .. } in &preview.outdated {
            let (id, what) = (earlier.id, if *is_deleted { "deleted" } else { "edited" });
            printer.warn(format!(
                "{node} has been {what} since run {id} was queued, and this uses the text of that time; \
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
