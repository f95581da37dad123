//! One call of git, with nothing that an agent could have set.

use std::ffi::OsStr;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use crate::error::AtPath;
use crate::{Error, ErrorKind, Remote};

const TIMEOUT: Duration = Duration::from_secs(60 * 60);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// A refusal by push protection names the file and the link that unblocks it only near its end.
const MAX_MESSAGE_CHARS: usize = 2000;

/// These win over the user's own config too.
const SETTINGS: &[(&str, &str)] = &[
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    // By default git flushes neither refs nor loose objects, and a power cut would break the clone for every ticket.
    ("core.fsync", "all"),
    ("core.editor", "true"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("submodule.recurse", "false"),
    ("diff.ignoreSubmodules", "dirty"),
    ("merge.autoStash", "false"),
    ("checkout.workers", "0"),
    // A transfer that has stalled for a minute is given up.
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "60"),
];
/// `echo` is built into the shell, so the token is in no program's arguments.
const CREDENTIAL_HELPER: &str = r#"!f() { echo username=x-access-token; echo "password=$HC_GIT_TOKEN"; }; f"#;

/// Git's own words, since its exit status is the same for every failure.
const DENIED: &[&str] = &[
    "Authentication failed",
    "could not read Username",
    "error: 401",
    "error: 403",
    "Permission denied",
    "Permission to",
];
const WORKFLOW_DENIED: &[&str] = &["to create or update workflow"];
const UNREACHABLE: &[&str] = &[
    "Could not resolve host",
    "Failed to connect",
    "Couldn't connect",
    "Connection refused",
    "Connection reset",
    "timed out",
    "too slow",
    "Empty reply",
    "early EOF",
    "unexpected disconnect",
    "error: 429",
    "error: 50",
    "HTTP 50",
];

/// A lock between processes. Each git that is started under it inherits it, so it lasts until that
/// git has ended even if this process is killed.
#[derive(Debug)]
pub(crate) struct Lock(File);

impl Lock {
    pub(crate) async fn take(path: &Path) -> Result<Self, Error> {
        let file = File::options().create(true).read(true).append(true).open(path).at(path)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL_INTERVAL).await,
                Err(TryLockError::Error(cause)) => return Err(cause).at(path),
            }
        }
    }
}

/// Where git is to work.
pub(crate) struct Git<'a> {
    pub(crate) lock: &'a Lock,
    pub(crate) cwd: PathBuf,
    pub(crate) env: Vec<(&'static str, PathBuf)>,
    /// Set for the calls that use the network, and for no others.
    pub(crate) remote: Option<&'a Remote>,
}

impl Git<'_> {
    /// What it prints, without the last line's end.
    pub(crate) async fn run(&self, arguments: &[&str]) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.output(arguments).await?).trim_end_matches('\n').to_owned())
    }

    /// Whether it exits with 0 and not with 1.
    pub(crate) async fn test(&self, arguments: &[&str]) -> Result<bool, Error> {
        let output = self.spawn(arguments).await?;
        match output.status.code() {
            Some(code @ (0 | 1)) => Ok(code == 0),
            _ => Err(self.failure(arguments, &output)),
        }
    }

    pub(crate) async fn output(&self, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<u8>, Error> {
        let output = self.spawn(arguments).await?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(arguments, &output)) }
    }

    async fn spawn(&self, arguments: &[impl AsRef<OsStr>]) -> Result<std::process::Output, Error> {
        let mut git = Command::new("git");
        for name in hc_exec::GIT_REPOSITORY_VARIABLES {
            git.env_remove(name);
        }
        git.args(arguments).current_dir(&self.cwd).envs(self.env.iter().cloned());
        git.env("LC_ALL", "C")
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            .env("GIT_LFS_SKIP_SMUDGE", "1");

        let mut settings: Vec<(String, &str)> =
            SETTINGS.iter().map(|(key, value)| ((*key).to_owned(), *value)).collect();
        if let Some((origin, token)) = self.credential() {
            // The empty helper drops the user's own, which could write the token to disk.
            settings.extend([
                ("credential.helper".to_owned(), ""),
                (format!("credential.{origin}.helper"), CREDENTIAL_HELPER),
            ]);
            git.env("HC_GIT_TOKEN", token);
        }
        git.env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (key, value)) in settings.iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }

        tracing::debug!("git {}", subcommand(arguments));
        git.stdin(self.lock.0.try_clone().at(&self.cwd)?)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        match tokio::time::timeout(TIMEOUT, git.output()).await {
            Ok(output) => output.map_err(|cause| Error::new(ErrorKind::System, format!("cannot run git: {cause}"))),
            Err(_) => Err(Error::new(ErrorKind::System, format!("git {} took over an hour", subcommand(arguments)))),
        }
    }

    /// The token, if it is for the origin that the remote is at.
    fn credential(&self) -> Option<(String, &str)> {
        let Remote { url, token, .. } = self.remote?;
        let (token_url, token) = token.as_ref()?;
        let origin = url::Url::parse(token_url).ok()?.origin();
        (url::Url::parse(url).ok()?.origin() == origin).then(|| (origin.ascii_serialization(), token.as_str()))
    }

    fn failure(&self, arguments: &[impl AsRef<OsStr>], output: &std::process::Output) -> Error {
        let mut said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr })
            .into_owned();
        if let Some((_, token)) = self.credential() {
            said = said.replace(token, "***");
        }
        let says_any = |phrases: &[&str]| self.remote.is_some() && phrases.iter().any(|phrase| said.contains(phrase));
        let kind = if says_any(WORKFLOW_DENIED) {
            ErrorKind::WorkflowDenied
        } else if says_any(DENIED) {
            ErrorKind::Denied
        } else if says_any(UNREACHABLE) {
            ErrorKind::Unreachable
        } else {
            ErrorKind::System
        };
        Error::new(kind, format!("git {} failed: {}", subcommand(arguments), condense(&said)))
    }
}

/// What git and the remote have said, on one line, without hints and without what only lays it out.
fn condense(said: &str) -> String {
    let is_layout = |c: char| c.is_whitespace() || c == '—';
    let lines = said.lines().map(|line| line.trim_start_matches("remote:").trim_matches(is_layout));
    let lines: Vec<&str> = lines.filter(|line| !line.is_empty() && !line.starts_with("hint:")).collect();
    lines.join("; ").chars().take(MAX_MESSAGE_CHARS).collect()
}

fn subcommand(arguments: &[impl AsRef<OsStr>]) -> String {
    arguments.first().map(|first| first.as_ref().display().to_string()).unwrap_or_default()
}
