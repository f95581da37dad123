//! Puts runs through the state machine and stores the result. No other code changes a run's stage.

use hc_provider::Error;
use hc_report::Usd;
use serde_json::{Value, json};

use super::QueueTx;
use super::event::Event;
use super::lifecycle::Announcement;
use super::subscriber::announce_skip;
use super::{Occurrence, Outcome, Run, StepReport, hold, publish, step_record};
use crate::ledger::Entry;
use crate::store::{HOOKS_STREAM, Param, sql};

/// Well below any database's limit on parameters.
const RUNS_PER_UPDATE: usize = 500;

const NULL: Param = Param::Integer(None);

type Assignments = Vec<(&'static str, Param)>;

/// Applies `event` to each run, and returns those that it meant something to, as they now are.
/// The runs must have been read in this transaction, which holds the write lock.
pub(super) async fn transition(
    tx: &mut QueueTx,
    runs: Vec<Run>,
    event: Event<'_>,
    now: i64,
) -> Result<Vec<Run>, Error> {
    let mut changed = Vec::new();
    let mut announcements = Vec::new();
    let mut updates: Vec<(i64, Assignments)> = Vec::new();
    for mut run in runs {
        let Some((lifecycle, announcement)) = run.lifecycle.after(event, now) else { continue };
        let columns_before = run.columns();
        let is_retry = lifecycle.attempt > run.attempt && run.attempt > 0;
        if let Some(result) = event.step_result() {
            step_record::insert(tx, &run, result, now).await?;
        }
        run.settle(tx, event, &lifecycle, now).await?;
        run = run.with_lifecycle(lifecycle);
        hold::follow(tx, &run, event, now).await?;
        let mut assignments = run.columns();
        assignments.retain(|column| !columns_before.contains(column));
        if event.ends_the_job() {
            run.pid = None;
            run.report_offset = 0;
            run.report.retry_at = None;
            run.report.of_step = StepReport::default();
            assignments.extend([("pid", NULL), ("report_offset", 0_i64.into()), ("retry_at", NULL)]);
            assignments.push(("step_report", Param::Text(None)));
        }
        if is_retry {
            run.report.progress = None;
            run.report.error = None;
            run.report.summary = None;
            run.report.question = None;
            run.report.no_change = None;
            run.report.output.clear();
            let reported = ["progress", "error", "summary", "question", "no_change", "output"];
            assignments.extend(reported.map(|column| (column, Param::Text(None))));
        }
        if let Some(due) = run.status_due.as_mut().filter(|_| !assignments.is_empty()) {
            *due += 1;
            assignments.extend([("status_due", (*due).into()), ("status_at", 0_i64.into())]);
        }
        announcements.extend(announcement.map(|announcement| (changed.len(), announcement)));
        if !assignments.is_empty() {
            updates.push((run.id.0, assignments));
        }
        changed.push(run);
    }
    // A cancel of a long queue makes the same change to every run, and so needs few statements.
    for alike in updates.chunk_by(|(_, a), (_, b)| a == b).flat_map(|alike| alike.chunks(RUNS_PER_UPDATE)) {
        let mut update = sql("UPDATE runs SET ");
        for (index, (column, value)) in alike[0].1.iter().enumerate() {
            update.push(if index == 0 { "" } else { ", " }).push(column).push(" = ").push_bind(value.clone());
        }
        update.push(" WHERE id IN ").push_list(alike.iter().map(|(id, _)| *id));
        update.cached_if(alike.len() == 1).execute(&mut *tx).await?;
    }
    // Last, since an event may queue or cancel runs, and that must see these as they now are.
    for (index, announcement) in announcements {
        announce(tx, &changed[index], announcement, now).await?;
    }
    Ok(changed)
}

async fn announce(tx: &mut QueueTx, run: &Run, announcement: Announcement, now: i64) -> Result<(), Error> {
    let (event_type, attrs) = match announcement {
        Announcement::Fired => {
            ("hook.fired", json!({ "hook": run.hook, "nodeId": run.node_id, "changeType": run.change }))
        }
        Announcement::Ended if run.outcome() == Some(Outcome::Skipped) => return announce_skip(tx, run, now).await,
        Announcement::Ended => {
            let session = run.report.session.as_deref();
            if run.lifecycle.uses_workspace || session.is_some() || run.allowance.charged > Usd::ZERO {
                Entry { outcome: Some(run.state.name()), session, ..Entry::default() }.record(tx, run.id).await?;
            }
            end_event(run)
        }
    };
    publish(tx, Occurrence { stream: HOOKS_STREAM, event_type, attrs, run: Some(run) }, now).await
}

fn end_event(run: &Run) -> (&'static str, Value) {
    match run.outcome() {
        Some(Outcome::Asked) => return ("hook.asked", json!({ "hook": run.hook, "question": run.report.question })),
        Some(Outcome::Unchanged) => return ("hook.unchanged", json!({ "hook": run.hook, "reason": run.reason })),
        _ => {}
    }
    let has_succeeded = run.outcome() == Some(Outcome::Succeeded);
    let mut attrs = json!({ "hook": run.hook });
    if !has_succeeded {
        attrs["error"] = run.reason.as_deref().unwrap_or(run.state.name()).into();
    }
    if let Some(code) = run.exit_code() {
        attrs["exitCode"] = code.into();
    }
    (if has_succeeded { "hook.completed" } else { "hook.failed" }, attrs)
}
