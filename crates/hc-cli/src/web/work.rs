//! What needs a person, and what is under way.

use std::time::Duration;

use anyhow::Result;
use hc_engine::{Engine, RunInfo, Status};
use hc_sync::{Obstacle, RunFilter, RunId};
use serde_json::{Value, json};

use super::pages::titled;

/// An older failure or refusal is only in the list of all runs.
const ATTENTION_SPAN: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// Of each kind, so that the first screen stays one.
const SHOWN: usize = 3;
/// For whoever asks for more.
const MAX_SHOWN: usize = 100;

/// Whatever makes `status --check` fail is among what needs a person.
pub(super) async fn of(engine: &Engine, status: &Status, shows_more: bool) -> Result<Value> {
    let limit = if shows_more { MAX_SHOWN } else { SHOWN };
    let attention = engine.attention(engine.store().now() - ATTENTION_SPAN).await?;
    let (review_count, to_review) = engine.awaiting_review(limit).await?;
    let held = held(engine, status).await?;
    let sources: Vec<_> = status.sources.iter().filter(|source| source.error.is_some() || source.quiet).collect();
    let counts = [
        usize::from(status.config_error.is_some()),
        status.notices.len(),
        sources.len(),
        held.len(),
        attention.questions.len(),
        attention.to_approve.len(),
        attention.failed.len(),
        review_count,
    ];
    let notices = status.notices.iter().map(|notice| {
        let limited = status.limited_runs.iter().find(|(_, own)| own == notice);
        json!({ "words": notice, "run": limited.map(|(run, _)| run.0) })
    });
    // A lost run that may still be working is among the failures.
    let under_way: Vec<RunInfo> = status.active.iter().filter(|run| !run.is_in_doubt).cloned().collect();
    Ok(json!({
        "needs": counts.iter().sum::<usize>(),
        "notices": notices.collect::<Value>(),
        "sources": sources,
        "held": held,
        "questions": first(engine, &attention.questions, limit).await?,
        "to_approve": first(engine, &attention.to_approve, limit).await?,
        "failed": first(engine, &attention.failed, limit).await?,
        "to_review": { "nodes": to_review.iter().map(|it| &it.node).collect::<Vec<_>>(), "more": review_count - to_review.len() },
        "under_way": {
            "runs": titled(engine, &under_way[..under_way.len().min(limit)]).await?,
            "more": under_way.len().saturating_sub(limit),
        },
        "under_way_count": under_way.len(),
        "shows_more": shows_more,
    }))
}

async fn first(engine: &Engine, runs: &[RunId], limit: usize) -> Result<Value> {
    let shown = engine.runs_numbered(&runs[..runs.len().min(limit)]).await?;
    Ok(json!({ "runs": titled(engine, &shown).await?, "more": runs.len().saturating_sub(limit) }))
}

/// Each hook whose queued runs a hold, a budget or a pause keeps back, with the latest of those runs.
async fn held(engine: &Engine, status: &Status) -> Result<Vec<Value>> {
    let waiting = engine.queue().queued_hooks().await?;
    let mut held = Vec::new();
    for hook in status.hooks.iter().filter(|hook| waiting.contains(&hook.name)) {
        let mut filter = RunFilter::default();
        filter.hook = Some(hook.name.clone());
        filter.state = Some("queued".to_owned());
        filter.limit = Some(SHOWN as u32 + 1);
        let runs = engine.runs(&filter).await?;
        let Some((run, obstacle)) = runs.iter().find_map(|run| Some((run, run.obstacle()?))) else { continue };
        let kind = match obstacle {
            Obstacle::Paused => "paused",
            Obstacle::Held(_) if hook.held_until.is_some() => "held",
            // A run that can never fit has a notice, and what other runs have only reserved comes free by itself.
            Obstacle::Budget { balance, needed, fits_at: Some(_), .. } if balance.is_spent_for(*needed) => {
                "over_budget"
            }
            _ => continue,
        };
        held.push(json!({
            "hook": hook,
            "kind": kind,
            "note": run.note(),
            "runs": runs.iter().take(SHOWN).map(|run| run.id.0).collect::<Value>(),
            "has_more": runs.len() > SHOWN,
        }));
    }
    Ok(held)
}
