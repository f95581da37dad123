//! What the program that confines a command is told.

use std::path::{Path, PathBuf};

use hc_exec::{Command, Job};
use hc_report::Usd;
use hc_sandbox::{HostPattern, Sandbox};
use serde::{Deserialize, Serialize};

use super::Invocation;
use crate::config::{Script, WorkspaceSettings};
use crate::error::{Error, Result};

/// It tells `hardcopy agent run` that it need not make a sandbox of its own.
const SANDBOX_VARIABLE: &str = "HC_SANDBOX";
/// Beside a job's reports. Only the sandbox's proxy writes it.
pub(crate) const METER_FILE: &str = "meter.jsonl";

/// What the [sandbox's program](crate::Project::sandbox) is told of one command, as a file of JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Confinement {
    /// What the command gets.
    pub sandbox: Sandbox,
    /// Whether it may call a model.
    pub has_model: bool,
    /// The words of each simple command in it, as the config has them. A word is missing if only the shell knows it.
    pub commands: Vec<Vec<String>>,
    /// The command as the config has it.
    pub text: String,
    /// What it may still spend.
    pub max_cost: Option<Usd>,
    /// Its hook's `requests`, if a worker starts it.
    pub requests: Option<Vec<String>>,
    /// The run's log, if it is part of a run.
    pub log: Option<PathBuf>,
    /// Where to append what each call of a model has cost, in the form of a report.
    pub meter_file: Option<PathBuf>,
    /// Where to append each secret that the command is given, as `["NAME", "VALUE"]`. Those are masked and never pushed.
    pub lent_secrets_file: Option<PathBuf>,
}

impl Confinement {
    /// Each of the hook's own variables has this before its name, which the sandbox's program takes off. Otherwise a
    /// `PATH` or an `LD_LIBRARY_PATH` into the workspace would have an agent's file run outside the sandbox.
    pub const PREFIX_OF_OWN_VARIABLES: &str = "_HC_INSIDE_";

    /// For a command that may call a model, and is part of no run.
    pub fn new(sandbox: Sandbox, words: Vec<String>) -> Self {
        let text = String::new();
        Self {
            sandbox,
            has_model: true,
            commands: vec![words],
            text,
            max_cost: None,
            requests: None,
            log: None,
            meter_file: None,
            lent_secrets_file: None,
        }
    }

    /// Makes it a part of the run with this config, whose command has this file for its reports.
    pub fn within_run(&mut self, config: &Path, report_file: &Path) {
        self.meter_file = Some(report_file.with_file_name(METER_FILE));
        self.lent_secrets_file = Some(crate::paths::lent_secrets_file(&config.with_file_name("")));
    }
}

impl Invocation<'_> {
    /// What its hook and its workspace give to `script`. There is none if the sandbox is turned off.
    pub(crate) fn confinement(
        &self,
        settings: &WorkspaceSettings,
        script: &Script,
        config_path: &Path,
        is_setup: bool,
    ) -> Option<Confinement> {
        let (widened, checkout) = settings.sandbox.as_ref().zip(self.checkout.as_ref())?;
        let mut sandbox = Sandbox::new(checkout.home.clone(), checkout.scratch_folder.join("tmp"));
        sandbox.write.extend([&checkout.path].into_iter().chain(&checkout.git_folder).chain(&widened.write).cloned());
        sandbox.read.extend(checkout.shared_objects.iter().chain(&widened.read).cloned());
        sandbox.read.push(checkout.images_folder());
        sandbox.hidden = self.config.own_files(config_path);
        sandbox.private.extend(config_path.parent().map(Path::to_owned));
        sandbox.variables = self.hook.env.iter().map(|(name, _)| name).chain(&widened.env).cloned().collect();
        sandbox.variables.push("GIT_CEILING_DIRECTORIES".to_owned());
        sandbox.network = widened.network.iter().cloned().chain(is_setup.then_some(HostPattern::PUBLIC)).collect();

        let commands = script.template.commands().into_iter();
        Some(Confinement {
            has_model: !is_setup,
            commands: commands.map(|words| words.into_iter().flatten().collect()).collect(),
            text: script.source.clone(),
            ..Confinement::new(sandbox, Vec::new())
        })
    }

    /// Has the job start the sandbox's `program` around the command.
    pub(crate) fn confine(
        &self,
        command: Command,
        confinement: Option<Confinement>,
        job: &Job,
        program: impl FnOnce() -> Result<PathBuf, String>,
    ) -> Result<Command> {
        let Some(mut confinement) = confinement else { return Ok(command.env(SANDBOX_VARIABLE, "off")) };
        confinement.sandbox.read.push(job.script_file());
        let file = job.attach("sandbox.json", serde_json::to_vec(&confinement).map_err(Error::system)?)?;
        let is_hooks_own = |name: &std::ffi::OsStr| self.hook.env.iter().any(|(own, _)| name == own.as_str());
        let command =
            command.prefix_env(Confinement::PREFIX_OF_OWN_VARIABLES, is_hooks_own).env(SANDBOX_VARIABLE, "on");
        Ok(command.confined_by([program().map_err(Error::system)?, "sandbox".into(), file, "--".into()]))
    }
}
