//! A run's page.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::Query;
use axum::http::Uri;
use hc_engine::{Changes, Engine, LogFile, RunInfo};
use hc_report::Usd;
use hc_sync::{Cause, Run, RunId};
use serde_json::{Value, json};

use super::pages::{Page, Parameters, can_cancel, diff, render, shown};
use super::{State, actions, run_at};

/// Of a log's end, when the page is opened.
const LOG_BYTES_AT_FIRST: u64 = 256 << 10;
/// The page keeps its start as the log grows, up to this much.
const MAX_LOG_BYTES: u64 = 2 << 20;
/// How the lines of a log begin that tell of a tool call that failed or was refused, or of a refused connection.
const SIGNS_OF_TROUBLE: [&str; 3] = ["! Failed ", "! Refused ", "hardcopy: the sandbox refused "];
const MAX_TROUBLES: usize = 20;
/// The page is fetched each second, and git need not look at all of a workspace so often.
const CHANGES_LAST: Duration = Duration::from_secs(3);

/// What working runs had changed a moment ago.
#[derive(Default)]
pub(super) struct RecentChanges(Mutex<HashMap<RunId, (Instant, Option<Changes>)>>);

impl RecentChanges {
    async fn of(&self, run: &Run, engine: &Engine) -> Result<Option<Changes>, hc_engine::Error> {
        if run.state != hc_sync::State::Running {
            return Box::pin(engine.abridged_changes(run)).await;
        }
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        lock().retain(|_, (at, _)| at.elapsed() < CHANGES_LAST);
        if let Some((_, changes)) = lock().get(&run.id) {
            return Ok(changes.clone());
        }
        let changes = Box::pin(engine.abridged_changes(run)).await?;
        lock().insert(run.id, (Instant::now(), changes.clone()));
        Ok(changes)
    }
}

pub(super) async fn show(site: State, uri: Uri, Query(query): Query<Parameters>) -> Page {
    let engine = &site.engine;
    let run = run_at(engine, &uri).await?;
    let cause = engine.queue().cause(run.id).await?;
    let logs: Vec<Value> = engine.logs(&run).await?.iter().map(|log| shown_log(log, &query)).collect();
    let trigger = match &cause {
        Cause::Change(change) => diff(change.change_type, &change.node, &change.changes),
        _ => json!([]),
    };
    let offer = if can_cancel(&run) || run.rerun_as.is_some() { Value::Null } else { offer(engine, &run).await };
    let context = json!({
        "run": shown(&run),
        "assumed": assumed_cost(&run, engine).await?,
        "node": cause.node().map_or(json!({ "attrs": {} }), |node| json!(node)),
        "trigger": trigger,
        "changes": site.recent_changes.of(&run, engine).await?.map(shown_changes),
        "steps": engine.steps(&run).await?,
        "troubles": troubles(&logs),
        "offer": offer,
        "logs": logs,
    });
    render("run.html", context, engine).await
}

async fn assumed_cost(run: &RunInfo, engine: &Engine) -> anyhow::Result<Option<String>> {
    let Some(ticket) = &run.ticket_id else { return Ok(None) };
    let assumed = engine.ledger().costs_of_runs(ticket).await?.get(&run.id).map(|cost| cost.assumed);
    Ok(assumed.filter(|assumed| *assumed > Usd::ZERO).map(|assumed| assumed.to_string()))
}

/// The query may say where each log begins, as in `attempt-1=0`.
fn shown_log(log: &LogFile, query: &Parameters) -> Value {
    let (name, length) = (log.title.replace(' ', "-"), log.path.metadata().map_or(0, |file| file.len()));
    let asked = query.get(&name).and_then(|start| start.parse().ok()).filter(|start| *start <= length);
    let start: u64 = asked.unwrap_or(length.saturating_sub(LOG_BYTES_AT_FIRST));
    json!({
        "title": log.title,
        "name": name,
        "start": start,
        "text": log.part(start, MAX_LOG_BYTES),
        "next": (length - start > MAX_LOG_BYTES).then_some(start + MAX_LOG_BYTES),
    })
}

fn troubles(logs: &[Value]) -> Vec<&str> {
    let lines = logs.iter().filter_map(|log| log["text"].as_str()).flat_map(str::lines);
    let is_trouble = |line: &&str| SIGNS_OF_TROUBLE.iter().any(|sign| line.starts_with(sign));
    let all: Vec<&str> = lines.filter(is_trouble).map(|line| line.trim_start_matches("! ")).collect();
    all[all.len().saturating_sub(MAX_TROUBLES)..].to_vec()
}

/// Each file with its part of the diff. Git prints both in one order.
fn shown_changes(changes: Changes) -> Value {
    let mut parts: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in changes.difference.diff.lines() {
        match parts.last_mut() {
            // A file that becomes a link has two parts with one heading.
            Some((heading, lines)) if *heading == line || !line.starts_with("diff --git ") => lines.push(line),
            _ => parts.push((line, Vec::new())),
        }
    }
    let files = changes.difference.files.iter().enumerate().map(|(index, file)| {
        let lines = parts.get(index).into_iter().flat_map(|(_, lines)| lines);
        let mut shown = json!(file);
        shown["lines"] = lines.skip_while(|line| !line.starts_with("@@")).copied().collect();
        shown
    });
    json!({ "branch": changes.branch, "base": changes.base, "is_cut": changes.is_cut, "files": files.collect::<Value>() })
}

/// What the button to run it again would start, or why nothing would.
async fn offer(engine: &Engine, run: &Run) -> Value {
    match engine.preview_rerun(run).await {
        Err(error) => json!({ "error": error.to_string() }),
        Ok(preview) => json!({
            "error": preview.reason,
            "command": preview.command,
            "has_writes": !preview.writes.is_empty(),
            "stdin": preview.stdin,
            "variables": preview.variables,
            "follow_ups": preview.follow_ups,
            "outdated": preview.outdated,
            "left_out": preview.left_out,
            "digest": actions::digest(&preview),
        }),
    }
}
