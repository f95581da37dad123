//! What a command in a workspace gets, and having it started so.

use std::path::PathBuf;

use hc_exec::{Command, Job};
use hc_sandbox::{HostPattern, Sandbox};

use super::step_error::StepError;
use super::supervisor::{Supervisor, WORKSPACE_STEP};
use crate::command::{Checkout, Confinement};
use crate::config::{Hook, Script, WorkspaceSettings};
use crate::error::{Error, Result};

/// It tells `hardcopy agent run` that it need not make a sandbox of its own.
const SANDBOX_VARIABLE: &str = "HC_SANDBOX";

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

    /// There is none if the sandbox is turned off.
    pub(super) fn confinement(
        &self,
        settings: &WorkspaceSettings,
        checkout: &Checkout,
        hook: &Hook,
        script: &Script,
    ) -> Option<Confinement> {
        let widened = settings.sandbox.as_ref()?;
        let (context, files) = (&self.context, self.context.files(&self.run));
        let is_setup = self.step() == WORKSPACE_STEP;

        let mut sandbox = Sandbox::new(checkout.scratch_folder.join("home"), checkout.scratch_folder.join("tmp"));
        sandbox.write = vec![checkout.path.clone(), files.report_file(), files.request_folder()];
        sandbox.write.extend(checkout.git_folder.iter().chain(&widened.write).cloned());
        sandbox.read.extend(checkout.shared_objects.iter().chain(&widened.read).cloned());
        // A follow-up is told where its run's log is.
        sandbox.read.extend(files.latest_log().filter(|_| self.run.outcome().is_some()));
        sandbox.hidden = self.config.own_files(&context.config_path);
        sandbox.private = vec![context.root.clone()];
        sandbox.variables = hook.env.iter().map(|(name, _)| name).chain(&widened.env).cloned().collect();
        sandbox.variables.push("GIT_CEILING_DIRECTORIES".to_owned());
        sandbox.network = widened.network.iter().cloned().chain(is_setup.then_some(HostPattern::PUBLIC)).collect();

        let mut confinement = Confinement::new(sandbox, Vec::new());
        confinement.within_run(&context.config_path, &files.report_file());
        Some(Confinement {
            has_model: !is_setup,
            commands: script
                .template
                .commands()
                .into_iter()
                .map(|words| words.into_iter().flatten().collect())
                .collect(),
            text: script.source.clone(),
            max_cost: self.run.max_cost().map(|max_cost| max_cost.saturating_sub(self.run.cost_of_attempt())),
            requests: Some(hook.requests.iter().map(|kind| kind.name().to_owned()).collect()),
            log: Some(files.own_log(files.current())),
            ..confinement
        })
    }

    /// Has the job start the sandbox's program around the command.
    pub(super) fn confine(
        &self,
        command: Command,
        confinement: Option<Confinement>,
        job: &Job,
        change_file: PathBuf,
    ) -> Result<Command> {
        let Some(mut confinement) = confinement else { return Ok(command.env(SANDBOX_VARIABLE, "off")) };
        confinement.sandbox.read.extend([job.script_file(), change_file]);
        let file = job.attach("sandbox.json", serde_json::to_vec(&confinement).map_err(Error::system)?)?;
        let program = self.context.sandbox.program().map_err(Error::system)?;
        Ok(command.env(SANDBOX_VARIABLE, "on").confined_by([program, "sandbox".into(), file, "--".into()]))
    }
}
