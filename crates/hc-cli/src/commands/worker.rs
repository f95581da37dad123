//! `hardcopy worker`.

use std::process::ExitCode;

use anyhow::Result;

use crate::globals::{Globals, HookFilterArgs};
use crate::output::{Narrator, time};
use crate::runtime::close_at_exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Be the one worker that a sync leaves behind, which reads its config on stdin and exits when idle
    #[arg(long, hide = true)]
    detached: bool,
    #[command(flatten)]
    hooks: HookFilterArgs,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let printer = globals.printer();
        let project = globals.project_with_worker(self.hooks.filter())?.observer(Narrator::long_running(printer));
        if self.detached {
            close_at_exit(project.open_with_config(std::io::stdin()).await?).work_detached().await?;
            return Ok(ExitCode::SUCCESS);
        }
        let engine = close_at_exit(project.open().await?);
        let work = async {
            printer.remark(time::stamp().then("working the queue; Ctrl-C stops that and leaves running hooks alone"));
            engine.work().await
        };
        super::until_interrupted(&engine, work).await
    }
}
