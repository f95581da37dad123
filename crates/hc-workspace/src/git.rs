//! One call of git, with nothing that an agent could have set.

use std::ffi::{OsStr, OsString};
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use crate::error::AtPath;
use crate::lock::Lock;
use crate::{Error, ErrorKind, Remote};

const TIMEOUT: Duration = Duration::from_secs(60 * 60);
/// A refusal by push protection names the file and the link that unblocks it only near its end.
const MAX_MESSAGE_CHARS: usize = 2000;

/// These win over the user's own config too.
const SETTINGS: &[(&str, &str)] = &[
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    // By default git flushes neither refs nor loose objects, and a power cut would break the clone for every ticket.
    ("core.fsync", "all"),
    ("core.editor", "true"),
    // An agent can write these caches, and git would believe them.
    ("core.commitGraph", "false"),
    ("core.multiPackIndex", "false"),
    ("core.untrackedCache", "false"),
    ("core.ignoreStat", "false"),
    ("core.splitIndex", "false"),
    ("core.safecrlf", "false"),
    ("i18n.commitEncoding", "UTF-8"),
    ("i18n.logOutputEncoding", "UTF-8"),
    // One file for a fetch, and not one for each object.
    ("fetch.unpackLimit", "1"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("submodule.recurse", "false"),
    ("diff.ignoreSubmodules", "dirty"),
    ("merge.autoStash", "false"),
    ("merge.verifySignatures", "false"),
    ("rebase.updateRefs", "false"),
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
const REFUSED: &[&str] = &["[remote rejected]", "error: 413", "HTTP 413"];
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
    "connection refused",
    // Someone has pushed since the fetch, and the next try takes that up.
    "(fetch first)",
    "(non-fast-forward)",
];

/// Where and how git is to work.
#[derive(Clone)]
pub(crate) struct Git {
    lock: Lock,
    cwd: PathBuf,
    env: Vec<(&'static str, OsString)>,
    settings: Vec<(String, OsString)>,
    input: Option<Vec<u8>>,
    /// Set for the calls that use the network, and for no others.
    remote: Option<Remote>,
}

impl Git {
    pub(crate) fn new(lock: &Lock, cwd: &Path, git_folder: &Path) -> Self {
        let settings = SETTINGS.iter().map(|(key, value)| ((*key).to_owned(), value.into())).collect();
        let env = vec![("GIT_DIR", git_folder.into())];
        Self { lock: lock.clone(), cwd: cwd.to_owned(), env, settings, input: None, remote: None }
    }

    pub(crate) fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name, value.as_ref().to_owned()));
        self
    }

    pub(crate) fn setting(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.settings.push((key.to_owned(), value.as_ref().to_owned()));
        self
    }

    pub(crate) fn online(self, remote: &Remote) -> Self {
        Self { remote: Some(remote.clone()), ..self }
    }

    /// Gives it these items on stdin, each with `end` after it.
    pub(crate) fn reading(&self, items: impl IntoIterator<Item = impl AsRef<OsStr>>, end: u8) -> Self {
        let mut input = Vec::new();
        for item in items {
            input.extend(item.as_ref().as_bytes());
            input.push(end);
        }
        Self { input: Some(input), ..self.clone() }
    }

    /// What it prints with `-z`. A path need not be text.
    pub(crate) async fn fields(&self, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<OsString>, Error> {
        let output = self.output(arguments).await?;
        let Some(output) = output.strip_suffix(b"\0") else { return Ok(Vec::new()) };
        Ok(output.split(|byte| *byte == 0).map(|field| OsStr::from_bytes(field).to_owned()).collect())
    }

    /// The keys and values that `git config` finds with these further arguments. A key with no value is `true`.
    pub(crate) async fn config(&self, arguments: &[&str]) -> Vec<(String, String)> {
        let entries = self.fields(&[&["config", "-z"], arguments].concat()).await.unwrap_or_default();
        let split = |entry: &str| {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            (key.to_owned(), value.to_owned())
        };
        entries.iter().map(|entry| split(&entry.to_string_lossy())).collect()
    }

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
        git.env("LC_ALL", "C").env("GIT_TERMINAL_PROMPT", "0").env("GIT_NO_REPLACE_OBJECTS", "1");

        let mut settings = self.settings.clone();
        if let Some((origin, token)) = self.credential() {
            // The empty helper drops the user's own, which could write the token to disk.
            settings.extend([
                ("credential.helper".to_owned(), "".into()),
                (format!("credential.{origin}.helper"), CREDENTIAL_HELPER.into()),
            ]);
            git.env("HC_GIT_TOKEN", token);
        }
        git.env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (key, value)) in settings.iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }

        tracing::debug!("git {}", subcommand(arguments));
        git.stdin(self.stdin()?).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        match tokio::time::timeout(TIMEOUT, git.output()).await {
            Ok(output) => output.map_err(|cause| Error::new(ErrorKind::System, format!("cannot run git: {cause}"))),
            Err(_) => Err(Error::new(ErrorKind::System, format!("git {} took over an hour", subcommand(arguments)))),
        }
    }

    /// A call that reads nothing inherits the lock there. Those that do read are short, and use no network.
    fn stdin(&self) -> Result<std::fs::File, Error> {
        let Some(input) = &self.input else { return self.lock.duplicate() };
        let in_a_file = || {
            let mut file = tempfile::tempfile()?;
            file.write_all(input)?;
            file.rewind().map(|()| file)
        };
        in_a_file().at(&std::env::temp_dir())
    }

    fn credential(&self) -> Option<(String, &str)> {
        self.remote.as_ref()?.credential()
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
        } else if says_any(REFUSED) {
            ErrorKind::Refused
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

/// A value as it stands in a config file.
pub(crate) fn quote(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n"))
}
