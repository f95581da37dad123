//! What a command in a workspace gets, and having it started so.

use std::path::PathBuf;

use hc_exec::{Command, Job};

use super::step_error::StepError;
use super::supervisor::{Supervisor, WORKSPACE_STEP};
use crate::command::Invocation;
use crate::config::{Script, WorkspaceSettings};
use crate::error::Result;

impl Supervisor {
    /// A system that cannot confine a command runs none, and so spends nothing.
    pub(super) async fn try_sandbox(&self, settings: &WorkspaceSettings) -> Result<(), StepError> {
        if settings.sandbox.is_none() {
            return Ok(());
        }
        let tried = self.context.sandbox.try_out().await;
        tried.map_err(|reason| {
            StepError::failed(format!("{reason}; `workspace.sandbox: false` runs commands unconfined"))
        })
    }

    /// Puts the command into its sandbox, with the run's own files. It may read the `attachments`.
    pub(super) fn confine(
        &self,
        command: Command,
        invocation: &Invocation<'_>,
        (settings, script): (&WorkspaceSettings, &Script),
        job: &Job,
        attachments: Vec<PathBuf>,
    ) -> Result<Command> {
        let (context, files) = (&self.context, self.context.files(&self.run));
        let mut confinement =
            invocation.confinement(settings, script, &context.config_path, self.step() == WORKSPACE_STEP);
        if let Some(confinement) = &mut confinement {
            confinement.sandbox.write.extend([files.report_file(), files.request_folder()]);
            confinement.sandbox.read.extend(attachments);
            // A follow-up is told where its run's log is.
            confinement.sandbox.read.extend(files.latest_log().filter(|_| self.run.outcome().is_some()));
            confinement.within_run(&context.config_path, &files.report_file());
            confinement.max_cost = self.run.max_cost().map(|limit| limit.saturating_sub(self.run.cost_of_attempt()));
            confinement.requests = Some(invocation.hook.requests.iter().map(|kind| kind.name().to_owned()).collect());
            confinement.log = Some(files.own_log(files.current()));
        }
        invocation.confine(command, confinement, job, || context.sandbox.program())
    }
}
