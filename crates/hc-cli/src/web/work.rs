//! What needs a person, and what is under way.

use std::time::Duration;

use anyhow::Result;
use hc_engine::{Engine, RunInfo, Status};
use hc_sync::{Obstacle, RunFilter};
use serde_json::{Value, json};

use super::pages::titled;

/// An older failure or refusal is only in the list of all runs.
const ATTENTION_SPAN: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// Of each kind, so that the first screen stays one.
const RUNS_SHOWN: u32 = 3;
/// For whoever asks for more.
const MAX_RUNS_SHOWN: u32 = 100;

pub(super) async fn of(engine: &Engine, status: &Status, shows_more: bool) -> Result<Value> {
    let since = engine.store().now() - ATTENTION_SPAN;
    let limit = if shows_more { MAX_RUNS_SHOWN } else { RUNS_SHOWN };
    let to_approve = engine.runs_to_approve(since, limit + 1).await?;
    let failed = engine.open_failures(since, limit + 1).await?;
    // A lost run that may still be working is among the failures.
    let under_way: Vec<RunInfo> = status.active.iter().filter(|run| !run.is_in_doubt).cloned().collect();
    Ok(json!({
        "to_approve": first(engine, &to_approve, limit).await?,
        "questions": first(engine, &status.questions, limit).await?,
        "failed": first(engine, &failed, limit).await?,
        "held": held(engine, status).await?,
        "under_way": first(engine, &under_way, limit).await?,
        "under_way_count": under_way.len(),
        "shows_more": shows_more,
    }))
}

async fn first(engine: &Engine, runs: &[RunInfo], limit: u32) -> Result<Value> {
    let shown = &runs[..runs.len().min(limit as usize)];
    Ok(json!({ "runs": titled(engine, shown).await?, "has_more": runs.len() > shown.len() }))
}

/// Each hook whose queued runs a hold, a budget or a pause keeps back, with the latest of those runs.
async fn held(engine: &Engine, status: &Status) -> Result<Vec<Value>> {
    let waiting = engine.queue().queued_hooks().await?;
    let mut held = Vec::new();
    for hook in status.hooks.iter().filter(|hook| waiting.contains(&hook.name)) {
        let mut filter = RunFilter::default();
        filter.hook = Some(hook.name.clone());
        filter.state = Some("queued".to_owned());
        filter.limit = Some(RUNS_SHOWN + 1);
        let runs = engine.runs(&filter).await?;
        let Some((run, obstacle)) = runs.iter().find_map(|run| Some((run, run.obstacle()?))) else { continue };
        let kind = match obstacle {
            Obstacle::Paused => "paused",
            Obstacle::Held(_) if hook.held_until.is_some() => "held",
            // What other runs have only reserved comes free by itself.
            Obstacle::Budget { balance, needed, .. } if balance.is_spent_for(*needed) => "over_budget",
            _ => continue,
        };
        held.push(json!({
            "hook": hook,
            "kind": kind,
            "note": run.note(),
            "runs": runs.iter().take(RUNS_SHOWN as usize).map(|run| run.id.0).collect::<Value>(),
            "has_more": runs.len() > RUNS_SHOWN as usize,
        }));
    }
    Ok(held)
}
