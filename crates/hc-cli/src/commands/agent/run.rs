//! `hardcopy agent run`.

use std::process::ExitCode;

use anyhow::{Context, Result};
use hc_agent::AgentRun;

use super::options::{Options, exit_code, read_stdin, variable};
use crate::current_run;
use crate::failure::usage;
use crate::globals::Globals;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Let the agent read, and change nothing
    #[arg(long)]
    read_only: bool,
    /// Continue the session in $HC_SESSION, or else start afresh
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        self.start(globals).await.inspect_err(|_| current_run::report_no_cost())
    }

    async fn start(self, globals: &Globals) -> Result<ExitCode> {
        if self.options.lacks_a_sandbox() {
            return self.options.start_again_confined(globals).await;
        }
        let prompt = read_stdin()?;
        if prompt.trim().is_empty() {
            return Err(usage("stdin is empty; give the prompt on stdin, with a pipe or with the hook's `stdin`"));
        }
        let mut run = AgentRun::new(self.options.agent, prompt);
        run.read_only = self.read_only;
        run.can_ask = current_run::report_file().is_some() && variable("HC_TICKET").is_some();
        run.images = current_run::path_in("HC_IMAGES");
        // This is set in a later round, whose prompt makes sense only as the next turn of a session.
        run.task = file_in("HC_TASK_FILE")?;
        if self.resume || run.task.is_some() {
            run.resume = Some(variable("HC_SESSION").unwrap_or_default());
            run.history = file_in("HC_HISTORY_FILE")?;
        }
        Ok(exit_code(self.options.run(run, globals).await?.outcome, ExitCode::FAILURE))
    }
}

fn file_in(variable: &str) -> Result<Option<String>> {
    current_run::path_in(variable)
        .map(std::fs::read_to_string)
        .transpose()
        .with_context(|| format!("cannot read ${variable}"))
}
