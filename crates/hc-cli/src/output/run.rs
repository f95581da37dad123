//! A run, as JSON, as a row and as a sentence.

use std::path::PathBuf;

use hc_sync::{Outcome, Run, State, Stop};
use jiff::Timestamp;
use serde::Serialize;

use super::time::{ago, between};
use super::{Printer, Table, Text, bad, dim, good, wary};
use crate::config::{Config, StoreLocation};
use crate::project::Project;

#[derive(Serialize)]
pub(crate) struct RunJson {
    id: i64,
    hook: String,
    node: Option<String>,
    change: String,
    state: &'static str,
    reason: Option<String>,
    attempt: u32,
    worker: Option<String>,
    pid: Option<u32>,
    exit_code: Option<i32>,
    log: Option<PathBuf>,
    queued_at: Timestamp,
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
    rerun_of: Option<i64>,
    rerun_as: Option<i64>,
}

impl RunJson {
    pub(crate) fn new(run: &Run, project: &Project) -> Self {
        Self {
            id: run.id.0,
            hook: run.hook.clone(),
            node: run.node_id.clone(),
            change: run.change.clone(),
            state: run.state.name(),
            reason: run.reason.clone(),
            attempt: run.attempt,
            worker: run.worker.clone(),
            pid: run.pid,
            exit_code: run.exit_code(),
            log: project.files(run).latest_log(),
            queued_at: run.queued_at,
            started_at: run.started_at,
            finished_at: if let State::Ended { at, .. } = run.state { Some(at) } else { None },
            rerun_of: run.rerun_of.map(|id| id.0),
            rerun_as: run.rerun_as.map(|id| id.0),
        }
    }

    pub(crate) fn list(runs: &[Run], project: &Project) -> Vec<Self> {
        runs.iter().map(|run| Self::new(run, project)).collect()
    }
}

pub(crate) fn print_table(printer: Printer, runs: &[Run], project: &Project, config: &Config) {
    let mut table = Table::new(["RUN", "HOOK", "NODE", "STATE", "WORKER", "PID", "WHEN", "NOTE"]).with_ids_in(2);
    for run in runs {
        let last_words = || project.files(run).tail(1).pop().filter(|_| run.outcome() == Some(Outcome::Succeeded));
        table.row([
            run.id.to_string().into(),
            run.hook.as_str().into(),
            run.node_id.as_deref().unwrap_or_default().into(),
            state(run),
            run.worker
                .as_deref()
                .filter(|_| matches!(config.store, StoreLocation::Postgres(_)))
                .unwrap_or_default()
                .into(),
            run.pid.map(|pid| pid.to_string()).unwrap_or_default().into(),
            when(run).into(),
            note(run, config).or_else(last_words).unwrap_or_default().into(),
        ]);
    }
    table.print(printer);
}

/// `run 7 (plan on github:acme/web#3) failed: exit code 1`.
pub(crate) fn sentence(run: &Run, config: &Config) -> Text {
    let note = note(run, config).map(|note| format!(": {note}")).unwrap_or_default();
    Text::from(format!("{} ", name(run))).then(state(run)).then(note)
}

pub(crate) fn name(run: &Run) -> String {
    let node = run.node_id.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
    format!("run {} ({}{node})", run.id, run.hook)
}

pub(crate) fn state(run: &Run) -> Text {
    let name = run.state.name();
    match run.outcome() {
        None => wary(name),
        Some(Outcome::Succeeded) => good(name),
        Some(outcome) if outcome.is_failure() => bad(name),
        Some(_) => dim(name),
    }
}

pub(crate) fn when(run: &Run) -> String {
    match run.state {
        State::Ended { at, .. } => ago(at),
        State::Running => format!("for {}", between(run.started_at.unwrap_or(run.queued_at), Timestamp::now())),
        State::Queued { due_at, .. } if due_at > Timestamp::now() => {
            format!("in {}", between(due_at, Timestamp::now()))
        }
        State::Queued { .. } => format!("for {}", between(run.queued_at, Timestamp::now())),
    }
}

/// What a person needs to know beyond the state.
pub(crate) fn note(run: &Run, config: &Config) -> Option<String> {
    let aside = match run.state {
        State::Queued { .. } if config.hook(&run.hook).is_some_and(|hook| hook.policy.paused) => {
            Some("the hook is paused")
        }
        State::Running if run.stop == Some(Stop::Timeout) => Some("timed out, and being stopped"),
        State::Running if run.stop.is_some() => Some("being stopped"),
        State::Running if run.attempt > 1 => return Some(format!("attempt {}", run.attempt)),
        State::Ended { outcome: Outcome::Succeeded, following_up: true, .. } => Some("on_success is running"),
        State::Ended { following_up: true, .. } => Some("on_failure is running"),
        _ => None,
    };
    let sequel = sequel(run);
    let parts: Vec<&str> = aside.into_iter().chain(run.reason.as_deref()).chain(sequel.as_deref()).collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}

/// `approved as run 9`, or `run again as run 9`.
pub(crate) fn sequel(run: &Run) -> Option<String> {
    let verb = if run.outcome() == Some(Outcome::Skipped) { "approved" } else { "run again" };
    run.rerun_as.map(|id| format!("{verb} as run {id}"))
}

/// How a run failed, with the last lines of its log.
pub(crate) fn excerpt(run: &Run, project: &Project) -> String {
    const LINES: usize = 5;
    let sequel = sequel(run).map(|sequel| format!("; {sequel}")).unwrap_or_default();
    let heading = format!("{} failed: {}{sequel}", name(run), run.reason.as_deref().unwrap_or_default());
    project.files(run).tail(LINES).iter().fold(heading, |text, line| text + "\n  | " + line)
}
