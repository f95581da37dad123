//! The tools that change something. The comments on their arguments are what the model reads about those.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use hc_engine::{Engine, RequestFolder, RunInfo, WriteOutcome};
use hc_provider::Write;
use hc_report::Report;
use hc_sync::{Outcome, Selection};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::answer::Answer;
use super::fitting::{MAX_DATA_BYTES, fit};
use crate::current_run;

/// How long a call waits for a write or a stop. It is well under the minute after which hosts give up on a call.
const OUTCOME_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RunArguments {
    /// The hook's name.
    hook: String,
    /// The node to run it on: its id or URL, or repo#12.
    node: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CancelArguments {
    /// The run's id.
    run: i64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CommentArguments {
    /// The comment, in Markdown.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LabelsArguments {
    /// The labels to add.
    #[serde(default)]
    add: Vec<String>,
    /// The labels to remove.
    #[serde(default)]
    remove: Vec<String>,
}

/// Outside a run, a write names its node.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OnNode<T> {
    /// The issue or pull request: its id or URL, or repo#12.
    node: String,
    #[serde(flatten)]
    write: T,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ProgressArguments {
    /// What you are doing now, in one line.
    text: String,
}

impl From<CommentArguments> for Write {
    fn from(CommentArguments { text }: CommentArguments) -> Self {
        Self::Comment(text)
    }
}

impl From<LabelsArguments> for Write {
    fn from(LabelsArguments { add, remove }: LabelsArguments) -> Self {
        Self::Labels { add, remove }
    }
}

pub(super) async fn run(engine: &Engine, arguments: RunArguments) -> Result<Answer> {
    let runs = engine.start_untrusted(&arguments.hook, arguments.node.as_deref()).await?;
    Ok(if runs.iter().any(|run| run.outcome() == Some(Outcome::Skipped)) {
        about(&runs).note("The run was skipped, for the reason that it gives.").into_error()
    } else {
        about(&runs).note("The run goes on in the background. `runs` and `logs` tell how it is doing.")
    })
}

pub(super) async fn cancel(engine: &Engine, arguments: CancelArguments) -> Result<Answer> {
    let run = engine.run(arguments.run).await?;
    let mut selection = Selection::default();
    selection.run = Some(run.id);
    let cancelled = engine.cancel(&selection, "stopped through `hardcopy mcp`").await?;
    if cancelled.is_empty() {
        return Ok(about(&[run]).note("The run had already ended."));
    }
    Ok(match tokio::time::timeout(OUTCOME_TIMEOUT, engine.wait_until_stopped(&cancelled)).await {
        Ok(stopped) => about(&stopped?),
        Err(_) => about(&cancelled).note("The cancel is stored, but the run has not stopped yet."),
    })
}

pub(super) async fn write_to_node(engine: &Engine, arguments: OnNode<impl Into<Write>>) -> Result<Answer> {
    let outcome = engine.write_untrusted(&arguments.node, &arguments.write.into(), OUTCOME_TIMEOUT).await?;
    let advice = "It is not known to be written. Call again later with the same arguments, which will not double it.";
    Ok(telling(&outcome, advice))
}

pub(super) async fn write_to_ticket(requests: &RequestFolder, arguments: impl Into<Write>) -> Result<Answer> {
    let outcome = requests.ask(&arguments.into(), OUTCOME_TIMEOUT).await?;
    Ok(telling(&outcome, "It is still waiting. Hardcopy keeps trying, so do not ask for it again."))
}

pub(super) fn report_progress(report_file: &Path, arguments: ProgressArguments) -> Result<Answer> {
    current_run::append_report(report_file, &Report { progress: Some(arguments.text), ..Report::default() })?;
    Ok(Answer::saying("Reported."))
}

fn about(runs: &[RunInfo]) -> Answer {
    Answer::of(fit(json!(runs), MAX_DATA_BYTES).value)
}

fn telling(outcome: &WriteOutcome, if_waiting: &str) -> Answer {
    let answer = Answer::of(fit(json!(outcome), MAX_DATA_BYTES).value);
    match outcome {
        WriteOutcome::Made { .. } => answer,
        WriteOutcome::Waiting { .. } => answer.note(if_waiting),
        _ => answer.into_error(),
    }
}
