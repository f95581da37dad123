use std::ops::Deref;
use std::path::PathBuf;

use hc_sync::{Outcome, Run, State, Stop};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::command::{Part, RunFiles};
use crate::config::Config;

const LINES_OF_A_FAILURE: usize = 5;

/// A [`Run`], with what the config and this machine's files add to it. It serializes as `--json` prints it.
#[derive(Clone, Debug)]
pub struct RunInfo {
    run: Run,
    is_paused: bool,
    is_foreground: bool,
    state_folder: PathBuf,
}

impl RunInfo {
    pub(crate) fn new(run: Run, config: &Config, state_folder: PathBuf) -> Self {
        let policy = config.hook(&run.hook).map(|hook| &hook.policy);
        let is_paused = policy.is_some_and(|policy| policy.paused);
        let is_foreground = policy.is_some_and(|policy| !policy.background);
        Self { run, is_paused, is_foreground, state_folder }
    }

    /// Whether its hook has `background: false`.
    pub fn is_foreground(&self) -> bool {
        self.is_foreground
    }

    /// `run 7 (plan on github:acme/web#3)`.
    pub fn name(&self) -> String {
        let node = self.node_id.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
        format!("run {} ({}{node})", self.id, self.hook)
    }

    /// What a person needs to know beyond its state.
    pub fn note(&self) -> Option<String> {
        let activity = match self.state {
            State::Queued { .. } if self.is_paused => Some("the hook is paused"),
            State::Running if self.stop == Some(Stop::Timeout) => Some("timed out, and being stopped"),
            State::Running if self.stop.is_some() => Some("being stopped"),
            State::Running if self.attempt > 1 => return Some(format!("attempt {}", self.attempt)),
            State::Ended { outcome: Outcome::Succeeded, following_up: true, .. } => Some("on_success is running"),
            State::Ended { following_up: true, .. } => Some("on_failure is running"),
            _ => None,
        };
        let rerun = self.rerun_note();
        let parts: Vec<&str> = activity.into_iter().chain(self.reason.as_deref()).chain(rerun.as_deref()).collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }

    /// `approved as run 9`, or `run again as run 9`.
    pub fn rerun_note(&self) -> Option<String> {
        let verb = if self.outcome() == Some(Outcome::Skipped) { "approved" } else { "run again" };
        self.rerun_as.map(|id| format!("{verb} as run {id}"))
    }

    /// How it failed, with the last lines of its log, if it did.
    pub fn failure(&self) -> Option<String> {
        self.outcome().filter(|outcome| outcome.is_failure())?;
        let rerun = self.rerun_note().map(|note| format!("; {note}")).unwrap_or_default();
        let mut text = format!("{} failed: {}{rerun}", self.name(), self.reason.as_deref().unwrap_or_default());
        for line in self.last_lines(LINES_OF_A_FAILURE) {
            text.push_str(&format!("\n  | {line}"));
        }
        Some(text)
    }

    /// The last lines of its latest attempt's log that are not blank, without colours, and shortened.
    pub fn last_lines(&self, count: usize) -> Vec<String> {
        self.files().log_file(Part::Attempt(self.attempt)).last_lines(count)
    }

    pub(crate) fn files(&self) -> RunFiles<'_> {
        RunFiles::new(self.state_folder.clone(), &self.run)
    }
}

impl Deref for RunInfo {
    type Target = Run;

    fn deref(&self) -> &Run {
        &self.run
    }
}

impl Serialize for RunInfo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let finished_at = if let State::Ended { at, .. } = self.state { Some(at) } else { None };
        let json = json!({
            "id": self.id.0,
            "hook": self.hook,
            "node": self.node_id,
            "change": self.change,
            "state": self.state.name(),
            "reason": self.reason,
            "attempt": self.attempt,
            "worker": self.worker,
            "pid": self.pid,
            "exit_code": self.exit_code(),
            "log": self.files().latest_log().as_deref().map(|log| log.to_string_lossy()),
            "queued_at": self.queued_at,
            "started_at": self.started_at,
            "finished_at": finished_at,
            "rerun_of": self.rerun_of.map(|id| id.0),
            "rerun_as": self.rerun_as.map(|id| id.0),
        });
        json.serialize(serializer)
    }
}
