//! A run's steps, and how far it has come in them.

use hc_report::Usd;
use hc_sync::{Outcome, Run, State, StepRecord};
use serde::Serialize;

use super::Engine;
use crate::config::Steps;
use crate::error::Result;
use crate::text::one_line;
use crate::verify::Verification;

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
    /// The latest time that it ran to its end.
    pub record: Option<StepRecord>,
    /// What it has cost in all of its rounds, if it has reported that.
    pub cost_usd: Option<Usd>,
    /// For a `verify`, each time that it has checked the work.
    pub rounds: Vec<Round>,
    /// For a `verify`, what it has found of the new tests, in a sentence.
    pub proof: Option<&'static str>,
}

/// One check of a run's work.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Round {
    /// From 1.
    pub number: u32,
    /// That of its command.
    pub exit_code: Option<i32>,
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

        let records = self.queue().step_records(&[run.id]).await?.remove(&run.id).unwrap_or_default();
        let verification = Verification::of(run);
        let step = |number, name, command| {
            let is_its =
                |record: &&StepRecord| record.attempt == run.attempt && !record.follow_up && record.step == number;
            let checks: Vec<&StepRecord> = records.iter().filter(is_its).filter(|_| name == "verify").collect();
            // In each round, the first record is of the work, and any others are of the base.
            let rounds = checks.chunk_by(|one, next| one.round == next.round).zip(1..);
            RunStep {
                rounds: rounds.map(|(round, number)| Round { number, exit_code: round[0].exit_code }).collect(),
                proof: verification.proof_of(number),
                cost_usd: records.iter().filter(is_its).filter_map(|record| record.cost_usd).reduce(|sum, it| sum + it),
                number,
                name,
                command,
                state: state_of(number, run),
                record: records.iter().rfind(is_its).cloned(),
            }
        };
        let workspace = steps.workspace.is_some().then(|| step(0, "workspace", None));
        let listed = steps.list.iter().zip(&steps.raw_list).zip(1..).map(|((listed, raw), number)| {
            let command = raw["run"].as_str().or(raw["verify"].as_str()).or(raw["verify"]["run"].as_str());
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
