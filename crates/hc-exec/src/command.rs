use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;

use crate::{Error, sys};

/// What `git rev-parse --local-env-vars` lists. Git sets these for its hooks.
pub const GIT_REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// The program that runs a script.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Shell {
    /// `/bin/sh`.
    #[default]
    Sh,
    /// The `bash` on `PATH`.
    Bash,
}

impl Shell {
    pub(crate) fn program(self) -> &'static str {
        match self {
            Self::Sh => "/bin/sh",
            Self::Bash => "bash",
        }
    }

    /// Checks the syntax of `script` with the shell's `-n`, which runs nothing.
    pub fn check_syntax(self, script: &str) -> Result<(), Error> {
        let mut shell = std::process::Command::new(self.program());
        let mut child = shell
            .arg("-n")
            .env("LC_ALL", "C")
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(Error::Spawn)?;
        // The shell stops reading at the first mistake, which its exit status reports.
        if let Some(mut stdin) = child.stdin.take() {
            let _ = stdin.write_all(script.as_bytes());
        }
        let output = child.wait_with_output().map_err(Error::Spawn)?;
        if output.status.success() {
            return Ok(());
        }
        // `sh: 3: message` or `bash: line 3: message`.
        let stderr = String::from_utf8_lossy(&output.stderr);
        let complaint = stderr.lines().next().unwrap_or_default();
        let (line, message) = match complaint.splitn(3, ": ").collect::<Vec<_>>()[..] {
            [_, line, message] => (line.trim_start_matches("line ").parse().ok(), message),
            _ => (None, complaint),
        };
        Err(Error::Syntax { message: message.trim_start_matches("Syntax error: ").to_owned(), line })
    }
}

/// A shell script with its stdin, folder and environment. The environment is this process's, plus changes.
#[derive(Clone, Default)]
#[must_use]
pub struct Command {
    pub(crate) script: String,
    pub(crate) shell: Shell,
    pub(crate) stdin: Vec<u8>,
    pub(crate) wrapper: Vec<OsString>,
    cwd: Option<PathBuf>,
    env: Vec<(OsString, Option<OsString>)>,
}

impl Command {
    /// A script for `sh`, with empty stdin.
    pub fn new(script: impl Into<String>) -> Self {
        Self { script: script.into(), ..Self::default() }
    }

    /// Sets the shell that runs the script.
    pub fn shell(self, shell: Shell) -> Self {
        Self { shell, ..self }
    }

    /// Sets the bytes that the script reads on stdin.
    pub fn stdin(self, stdin: impl Into<Vec<u8>>) -> Self {
        Self { stdin: stdin.into(), ..self }
    }

    /// Has a [`Job`](crate::Job) start this program with these arguments, and with the shell and the script after them.
    /// Such a script is not trusted, so none of its processes can ask to be spared when the job is stopped.
    pub fn confined_by(self, wrapper: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { wrapper: wrapper.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the working directory.
    pub fn cwd(self, cwd: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(cwd.into()), ..self }
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), Some(value.into())));
        self
    }

    /// Removes an environment variable.
    pub fn env_remove(mut self, name: impl Into<OsString>) -> Self {
        self.env.push((name.into(), None));
        self
    }

    /// Puts `prefix` before the name of each variable that has been set and that `is_meant`, for a wrapper to take off again.
    pub fn prefix_env(mut self, prefix: &str, is_meant: impl Fn(&OsStr) -> bool) -> Self {
        for (name, _) in self.env.iter_mut().filter(|(name, value)| value.is_some() && is_meant(name)) {
            *name = OsString::from_iter([prefix.as_ref(), name.as_os_str()]);
        }
        self
    }

    /// Removes `GIT_DIR` and git's other repository variables. If a git hook started this process, they would
    /// point the script's `git` at that hook's repository. A later [`env`](Self::env) may set them again.
    pub fn without_git_repository(self) -> Self {
        GIT_REPOSITORY_VARIABLES.iter().fold(self, Self::env_remove)
    }

    /// `program` with this command's folder and environment, as the leader of a tree of processes.
    pub(crate) fn process(&self, program: &str) -> std::process::Command {
        let mut process = self.plain_process(program.as_ref());
        sys::start_session(process.env_remove(sys::INDEPENDENT));
        sys::adopt_orphans(&mut process);
        process
    }

    /// For a person at the caller's terminal. It shares that terminal and its signals, and gets no [`stdin`](Self::stdin).
    pub fn interactive(&self) -> std::process::Command {
        let shell = [self.shell.program(), "-c", &self.script].map(OsStr::new);
        let words: Vec<&OsStr> = self.wrapper.iter().map(OsString::as_os_str).chain(shell).collect();
        let mut process = self.plain_process(words[0]);
        process.args(&words[1..]);
        process
    }

    fn plain_process(&self, program: &OsStr) -> std::process::Command {
        let mut process = std::process::Command::new(program);
        if let Some(cwd) = &self.cwd {
            process.current_dir(cwd);
        }
        for (name, value) in &self.env {
            match value {
                Some(value) => process.env(name, value),
                None => process.env_remove(name),
            };
        }
        process
    }
}

/// Leaves out the environment, which may hold secrets.
impl std::fmt::Debug for Command {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Command")
            .field("script", &self.script)
            .field("shell", &self.shell)
            .field("cwd", &self.cwd)
            .finish_non_exhaustive()
    }
}
