//! How a host's process is started.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use hc_exec::{Command, Process};
use hc_template::quote;
use tempfile::TempDir;

use super::agent::Kind;
use super::{AgentRun, driver};

/// All that a host's process is given.
#[derive(Default)]
pub(super) struct Launch {
    pub(super) arguments: Vec<String>,
    pub(super) env: Vec<(&'static str, OsString)>,
    pub(super) stdin: String,
    /// Files that the host reads while it runs. They are removed when this is dropped.
    pub(super) files: Option<TempDir>,
}

impl Launch {
    pub(super) fn add(&mut self, arguments: impl IntoIterator<Item = impl Into<String>>) {
        self.arguments.extend(arguments.into_iter().map(Into::into));
    }

    /// Starts the host. Its stdin stays open until the caller closes it.
    pub(super) fn spawn(&self, program: &Path, folder: &Path) -> Result<Process, String> {
        let arguments: Vec<String> = self.arguments.iter().map(|argument| quote(argument)).collect();
        let script = format!("exec {} {}", quote(&program.to_string_lossy()), arguments.join(" "));
        tracing::debug!("{script}");
        let mut command = Command::new(script).cwd(folder).stdin(self.stdin.as_str());
        for (name, value) in &self.env {
            command = command.env(name, value);
        }
        command.spawn().map_err(|error| error.to_string())
    }
}

pub(super) fn find_program(run: &AgentRun) -> Result<PathBuf, String> {
    let name = run.agent.name();
    let package = match run.agent.0 {
        Kind::Host(_) => driver::of(run)?.npm_package(),
        Kind::Acp(profile) => profile.npm_package,
    };
    match &run.program {
        Some(program) => {
            which::which(program).map_err(|_| format!("{} is no program that can be run", program.display()))
        }
        None => which::which(name).map_err(|_| {
            format!("`{name}` is not on PATH; install it with `npm install -g {package}`, or name it with --program")
        }),
    }
}
