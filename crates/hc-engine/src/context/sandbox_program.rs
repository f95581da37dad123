//! The program that confines the commands in a workspace.

use std::path::PathBuf;
use std::process::Stdio;

use tokio::sync::OnceCell;

#[derive(Default)]
pub(crate) struct SandboxProgram {
    path: Option<PathBuf>,
    /// The names of files and folders that someone else's pull request must not bring its own of.
    pub(crate) trusted_files: Vec<String>,
    has_held: OnceCell<()>,
}

impl SandboxProgram {
    pub(crate) fn new(path: PathBuf, trusted_files: Vec<String>) -> Self {
        Self { path: Some(path), trusted_files, has_held: OnceCell::new() }
    }

    pub(crate) fn program(&self) -> Result<PathBuf, String> {
        let on_path =
            || which::which("hardcopy").map_err(|_| "the sandbox needs the program `hardcopy` on PATH".to_owned());
        self.path.clone().map_or_else(on_path, Ok)
    }

    /// Has the sandbox try itself on markers, unless that has succeeded in this process. An error says what to do.
    pub(crate) async fn try_out(&self) -> Result<(), String> {
        let try_out = || async {
            let mut trial = tokio::process::Command::new(self.program()?);
            let output = trial.arg("sandbox").stdin(Stdio::null()).kill_on_drop(true).output().await;
            match output.map_err(|cause| format!("cannot start the sandbox: {cause}"))? {
                output if output.status.success() => Ok(()),
                output => Err(String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("error: ").to_owned()),
            }
        };
        self.has_held.get_or_try_init(try_out).await.copied()
    }
}
