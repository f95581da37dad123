//! The tools that only read. The comments on their arguments are what the model reads about those.

use std::io::ErrorKind;
use std::ops::Range;

use anyhow::{Context, Result};
use hc_engine::{Engine, Error};
use hc_sync::{RunFilter, RunId};
use hc_view::{Params, Query};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::Answer;
use super::fitting::{MAX_DATA_BYTES, excerpt, fit, page};
use crate::cypher;
use crate::node_details::NodeDetails;

const DEFAULT_RUNS: u32 = 20;
const MAX_RUNS: u32 = 100;
const QUEUED_IN_STATUS: u32 = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NoArguments {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct QueryArguments {
    /// Such as: MATCH (i:github.Issue {state: 'open'}) RETURN i.number, i.title
    cypher: String,
    /// The value of each $name in the query.
    params: Option<Params>,
    /// How many rows to pass over, to go on after an answer that was cut.
    offset: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ShowArguments {
    /// The node's id or URL, or repo#12.
    pub(super) node: String,
    /// Give only this attr, as text. A long one comes in pieces.
    pub(super) attr: Option<String>,
    /// With attr: the byte at which the piece begins.
    pub(super) offset: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WhyArguments {
    /// The node's id or URL, or repo#12.
    pub(super) node: String,
    /// Only this hook.
    hook: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RunsArguments {
    /// Only the runs of this hook.
    hook: Option<String>,
    /// Only the runs on this node, or with this node as their ticket.
    pub(super) node: Option<String>,
    /// One of queued, running, succeeded, failed, timed_out, cancelled, lost and skipped.
    state: Option<String>,
    /// Only the runs with a lower id than this.
    before: Option<i64>,
    /// At most so many: 20 by default, and no more than 100.
    limit: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LogsArguments {
    /// The run's id.
    pub(super) run: i64,
    /// Which of its logs, such as "attempt 1" or "follow-up". The latest attempt's by default.
    log: Option<String>,
    /// The byte to begin at. Without it, the end of the log is given.
    offset: Option<usize>,
}

pub(super) async fn query(engine: &Engine, arguments: QueryArguments) -> Result<Answer> {
    let explain = |error| cypher::explain(&arguments.cypher, error);
    let query = Query::parse(&arguments.cypher).map_err(explain)?;
    let params = engine.query_params(&query, arguments.params.unwrap_or_default()).await?;
    let rows = query.run(engine.store(), &params).await.map_err(explain)?;
    let warnings = cypher::absent_types(&query, &rows, engine.store()).await?;

    let total = rows.len();
    let offset = arguments.offset.unwrap_or(0).min(total);
    let page = page(rows.into_iter().skip(offset).map(|row| cypher::row_as_object(&query, row)));
    let next = offset + page.items.len();
    let mut data = json!({ "rows": page.items });
    if !warnings.is_empty() {
        data["warnings"] = fit(warnings.into(), MAX_DATA_BYTES / 10).value;
    }
    let rest = format!(
        "This answer is cut: it ends at row {next} of {total}. Call again with offset {next}, or narrow the query. \
         Only ORDER BY keeps the rows' order from call to call."
    );
    Ok(Answer::of(data)
        .note_if(next < total, rest)
        .note_if(page.has_cut_item, "Long values are cut where it says so. `show` with `attr` gives a whole attr."))
}

pub(super) async fn schema(engine: &Engine, NoArguments {}: NoArguments) -> Result<Answer> {
    let outline = json!(engine.store().outline().await?);
    Ok(fitted(outline, "A query that returns a node gives all of its attrs."))
}

pub(super) async fn show(engine: &Engine, arguments: ShowArguments) -> Result<Answer> {
    let Some(attr) = &arguments.attr else {
        let details = NodeDetails::find(engine, &arguments.node).await?;
        return Ok(fitted(details.to_json(), "Call again with `attr` for the whole of one attr."));
    };
    piece_of_attr(&engine.node(&arguments.node).await?.node.attrs, attr, arguments.offset)
}

pub(super) fn piece_of_attr(attrs: &hc_diff::Attrs, attr: &str, offset: Option<usize>) -> Result<Answer> {
    let text = match attrs.get(attr) {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => return Err(Error::unknown("attr", attr, attrs.keys().map(String::as_str)).into()),
    };
    let range = excerpt(&text, Some(offset.unwrap_or(0)));
    Ok(with_extent(json!({ "text": text[range.clone()] }), range, text.len()))
}

pub(super) async fn why(engine: &Engine, arguments: WhyArguments) -> Result<Answer> {
    let stored = engine.node(&arguments.node).await?;
    let explanation = engine.why(&stored, arguments.hook.as_deref()).await?;
    Ok(fitted(json!(explanation.verdicts), "Call again with `hook` for more of one hook."))
}

pub(super) async fn status(engine: &Engine, NoArguments {}: NoArguments) -> Result<Answer> {
    let status = engine.status(QUEUED_IN_STATUS).await?;
    let more_queued = format!("Only the first {QUEUED_IN_STATUS} queued runs are listed. `runs` has all.");
    Ok(fitted(json!(status), "`runs` has more of each run.")
        .note_if(status.queued > QUEUED_IN_STATUS.into(), more_queued))
}

pub(super) async fn runs(engine: &Engine, arguments: RunsArguments) -> Result<Answer> {
    let limit = arguments.limit.unwrap_or(DEFAULT_RUNS).clamp(1, MAX_RUNS);
    let mut filter = RunFilter::default();
    filter.hook = arguments.hook;
    filter.state = arguments.state.map(|state| state.to_lowercase());
    filter.before = arguments.before.map(RunId);
    // One more tells whether there are older ones.
    filter.limit = Some(limit + 1);
    if let Some(name) = &arguments.node {
        filter.ticket = Some(engine.node(name).await?.node_ref);
    }
    let runs = engine.runs(&filter).await?;

    let page = page(runs.iter().take(limit as usize).map(|run| json!(run)));
    let first_left_out = runs.get(page.items.len());
    let answer = Answer::of(page.items.into())
        .note_if(page.has_cut_item, "Long values are cut where it says so. With limit 1, a run has more room.");
    Ok(match first_left_out {
        Some(run) => {
            answer.note(format!("This answer is cut. For older runs, call again with before {}.", run.id.0 + 1))
        }
        None => answer,
    })
}

pub(super) async fn logs(engine: &Engine, arguments: LogsArguments) -> Result<Answer> {
    let run = engine.run(arguments.run).await?;
    let logs = engine.logs(&run).await?;
    if logs.is_empty() {
        return Ok(Answer::saying(format!("Run {} has no log. Its state is {}.", run.id, run.state.name())));
    }
    let titles: Vec<&str> = logs.iter().map(|log| log.title.as_str()).collect();
    let title = arguments.log.unwrap_or_else(|| format!("attempt {}", run.attempt));
    let log = logs.iter().find(|log| log.title == title);
    let log = log.ok_or_else(|| Error::unknown("log", &title, titles.iter().copied()))?;
    let bytes = match std::fs::read(&log.path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        read => read.with_context(|| format!("cannot read {}", log.path.display()))?,
    };
    let text = anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string();
    let text = engine.mask(&text, &run.hook).await;
    let range = excerpt(&text, arguments.offset);
    Ok(with_extent(json!({ "log": title, "logs": titles, "text": text[range.clone()] }), range, text.len()))
}

pub(super) fn fitted(data: Value, how_to_get_the_rest: &str) -> Answer {
    let fitted = fit(data, MAX_DATA_BYTES);
    Answer::of(fitted.value)
        .note_if(fitted.is_cut, format!("This answer is cut where it says so. {how_to_get_the_rest}"))
}

/// An answer with a piece of a text of `length` bytes.
fn with_extent(data: Value, Range { start, end }: Range<usize>, length: usize) -> Answer {
    let advice = if end < length { format!("offset {end} goes on") } else { "offset 0 is the beginning".to_owned() };
    let note = format!("This answer is cut: it has bytes {start} to {end} of {length}, and {advice}.");
    Answer::of(data).note_if(start > 0 || end < length, note)
}
