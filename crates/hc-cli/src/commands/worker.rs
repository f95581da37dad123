//! `hardcopy worker`.

use std::process::ExitCode;

use anyhow::Result;

use crate::cli::Globals;
use crate::config::ConfigFile;
use crate::hooks::{Dispatcher, Engine, Share, work_detached};
use crate::output::{stamp_complaints, time};
use crate::signals::Interrupts;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Be the one worker that a sync leaves behind, which reads its config on stdin and exits when idle
    #[arg(long, hide = true)]
    detached: bool,
    #[command(flatten)]
    share: Share,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let project = globals.project()?;
        let printer = globals.printer();
        stamp_complaints();
        if self.detached {
            let config = ConfigFile::read_as(&project.config_path, Ok(std::io::stdin()))?;
            work_detached(&Engine::open_with(config, project, printer, self.share).await?).await?;
        } else {
            let engine = Engine::open(project, printer, self.share).await?;
            let interrupts = Interrupts::catch()?;
            printer.remark(time::stamp().then("working the queue; Ctrl-C stops that and leaves running hooks alone"));
            let ended = interrupts.allow(Dispatcher::new(&engine).await?.narrated().work_for_ever()).await;
            ended.map_or(Ok(()), Err)?;
            engine.hand_over().await?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
