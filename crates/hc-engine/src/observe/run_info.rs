use std::ops::Deref;
use std::path::PathBuf;

use hc_sync::{Obstacle, Outcome, Run, State, StepRecord, Stop, WaitCause};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::command::{Part, RunFiles};
use crate::config::{Config, follow_up_key};
use crate::text::one_line;

const LINES_OF_A_FAILURE: usize = 5;
const MAX_RESULT_CHARS: usize = 160;

/// A [`Run`], with what the config and this machine's files add to it. It serializes as `--json` prints it.
#[derive(Clone, Debug)]
pub struct RunInfo {
    run: Run,
    obstacle: Option<Obstacle>,
    /// Why it is queued and not running, unless the run itself has the reason.
    why_queued: Option<String>,
    /// `None` where they have not been read.
    step_records: Option<Vec<StepRecord>>,
    is_foreground: bool,
    state_folder: PathBuf,
}

impl RunInfo {
    pub(crate) fn new(run: Run, config: &Config, state_folder: PathBuf) -> Self {
        let policy = config.hook(&run.hook).map(|hook| &hook.policy);
        let is_foreground = policy.is_some_and(|policy| !policy.background);
        Self { run, obstacle: None, why_queued: None, step_records: None, is_foreground, state_folder }
    }

    pub(crate) fn explain(&mut self, obstacle: Option<Obstacle>, why_queued: Option<String>) {
        self.obstacle = obstacle;
        self.why_queued = why_queued;
    }

    pub(crate) fn set_step_records(&mut self, records: Vec<StepRecord>) {
        self.step_records = Some(records);
    }

    /// The pause, hold or budget that keeps it queued.
    pub fn obstacle(&self) -> Option<&Obstacle> {
        self.obstacle.as_ref()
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
        let waits_for = self.wait().map(|wait| wait.reason.as_str());
        let activity = match self.state {
            State::Queued { .. } if self.why_queued.is_some() && self.stop.is_none() => self.why_queued.clone(),
            State::Queued { .. } if self.waits_for(WaitCause::Condition) => waits_for.map(str::to_owned),
            State::Queued { .. } if self.stop.is_some() => Some("cancelled, and waiting to run on_cancel".to_owned()),
            State::Queued { .. } if waits_for.is_some() => return self.step_and(waits_for, "waits: "),
            State::Running if self.stop == Some(Stop::Timeout) => Some("timed out, and being stopped".to_owned()),
            State::Running if self.stop.is_some() => Some("being stopped".to_owned()),
            State::Running => return self.step_and(self.report.progress.as_deref(), "").or(self.reason.clone()),
            State::Ended { outcome, following_up: true, .. } => Some(match waits_for {
                Some(reason) => format!("{} waits: {reason}", follow_up_key(outcome)),
                None => format!("{} is running", follow_up_key(outcome)),
            }),
            _ => None,
        };
        let parts = [activity, self.reason.clone(), self.pull_request.clone(), self.rerun_note()];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }

    /// What a run that has succeeded has to show, in a line: its summary, its last progress, or the end of its log.
    pub fn result(&self) -> Option<String> {
        self.outcome().filter(|outcome| *outcome == Outcome::Succeeded)?;
        let summary =
            self.report.summary.iter().flat_map(|summary| summary.lines()).find(|line| !line.trim().is_empty());
        let reported = summary.or(self.report.progress.as_deref()).map(|line| one_line(line, MAX_RESULT_CHARS));
        reported.or_else(|| {
            self.last_lines(LINES_OF_A_FAILURE).into_iter().rfind(|line| !line.starts_with("hardcopy: step "))
        })
    }

    /// `attempt 2, step 1 (run): DETAIL`, with the parts that there are.
    fn step_and(&self, detail: Option<&str>, lead: &str) -> Option<String> {
        let position = self.position();
        let attempt = (self.attempt > 1).then(|| format!("attempt {}", self.attempt));
        let step = position.step.map(|number| match position.step_name {
            Some(name) => format!("step {number} ({name})"),
            None => "workspace".to_owned(),
        });
        let place = attempt.into_iter().chain(step).collect::<Vec<_>>().join(", ");
        match detail {
            None => (!place.is_empty()).then_some(place),
            Some(detail) if place.is_empty() => Some(format!("{lead}{detail}")),
            Some(detail) if lead.is_empty() => Some(format!("{place}: {detail}")),
            Some(detail) => Some(format!("{place} {lead}{detail}")),
        }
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
        // A command that has reported its error, or a step with no command, has said all in the reason.
        let has_said_why = self.report.error.is_some()
            || (self.position().step_of_attempt.is_some()
                && self.outcome() == Some(Outcome::Failed)
                && self.exit_code().is_none());
        for line in self.last_lines(if has_said_why { 0 } else { LINES_OF_A_FAILURE }) {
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
        let mut json = self.files().run_json();
        if json["waits_for"].is_null() {
            json["waits_for"] = self.why_queued.as_deref().into();
        }
        if let Some(records) = &self.step_records {
            json["steps"] = json!(records);
        }
        json.serialize(serializer)
    }
}
