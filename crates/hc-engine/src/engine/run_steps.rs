//! A run's steps, and how far it has come in them.

use hc_sync::{Outcome, Run, State};
use serde::Serialize;
use serde_json::Value;

use super::Engine;
use crate::config::Steps;
use crate::error::Result;
use crate::text::one_line;

const MAX_COMMAND_CHARS: usize = 120;

/// One step of a run's latest attempt.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunStep {
    /// From 1. The making of the workspace is 0.
    pub number: u32,
    /// Its key in the config, such as `pull_request`, or `workspace`.
    pub name: &'static str,
    /// The start of its command as it is written, if it has one.
    pub command: Option<String>,
    /// As [`State::name`], or `None` if the run has not come to it.
    pub state: Option<&'static str>,
}

impl Engine {
    /// The steps of a run's latest attempt. A lone command has none.
    ///
    /// They are those that it began with. The config's stand in before it begins, and once a follow-up
    /// with steps of its own has replaced the record of them.
    pub async fn steps(&self, run: &Run) -> Result<Vec<RunStep>> {
        let position = run.position();
        let has_ended = run.outcome().is_some();
        let record = match position.step_of_attempt {
            None if has_ended => None,
            Some(_) if !has_ended || position.step.is_none() => self.queue().steps(run.id).await?,
            _ => self.context.config.current().await.hook(&run.hook).and_then(|hook| hook.steps.record.clone()),
        };
        let Some(record) = record else { return Ok(Vec::new()) };
        let Ok(steps) = Steps::from_record(&record, &self.context.root) else { return Ok(Vec::new()) };
        let written: Value = serde_json::from_str(&record).unwrap_or_default();

        let step = |number, name, command| RunStep { number, name, command, state: state_of(number, run) };
        let workspace = steps.workspace.is_some().then(|| step(0, "workspace", None));
        let listed = steps.list.iter().zip(1..).map(|(listed, number)| {
            let command = written["steps"][number as usize - 1]["run"].as_str();
            step(number, listed.name(), command.map(|command| one_line(command, MAX_COMMAND_CHARS)))
        });
        Ok(workspace.into_iter().chain(listed).collect())
    }
}

fn state_of(step: u32, run: &Run) -> Option<&'static str> {
    let current = run.position().step_of_attempt?;
    let is_done = step < current || matches!(run.state, State::Ended { outcome: Outcome::Succeeded, .. });
    if is_done { Some(Outcome::Succeeded.name()) } else { (step == current).then(|| run.state.name()) }
}
