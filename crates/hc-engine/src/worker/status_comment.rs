//! The one comment on a ticket that shows how a hook's runs are doing.
//!
//! It is written apart from the runs, from what the store says. So it reaches its final state
//! whoever crashes, and no failure of its own can hold a run up.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hc_sync::{Obstacle, Outcome, Run, RunFilter, State};
use jiff::{SignedDuration, Timestamp};

use super::last_words::{warn, write_pending};
use super::step_error::StepError;
use super::ticket::{Place, Ticket};
use crate::config::{Config, Secrets};
use crate::context::Context;
use crate::error::Result;
use crate::text::{Destination, TrackerText};
use crate::verify::Verification;

const RUNS_SEARCHED: u32 = 50;
const MIN_EDIT_INTERVAL: Duration = Duration::from_secs(2);
const MAX_EDIT_INTERVAL: Duration = Duration::from_secs(60);
/// How long after a run's end a service that is down is still tried.
const GIVE_UP_AFTER: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Writes each status comment that is due, unless another process is doing that.
pub(super) async fn write_due(context: Context, config: Arc<Config>) -> Result<()> {
    let Some(_lock) = context.store.try_lock("status-comments").await? else { return Ok(()) };
    for run in context.statuses_due(context.store.now(), &config).await? {
        // It may have moved on while the others were written.
        if let Some(run) = context.queue.run(run.id).await? {
            write_or_postpone(&context, &config, &run).await?;
        }
    }
    Ok(())
}

async fn write_or_postpone(context: &Context, config: &Config, run: &Run) -> Result<()> {
    let Context { store, queue, .. } = context;
    let latest_event =
        if let State::Ended { at, .. } = run.state { at } else { run.started_at.unwrap_or(run.queued_at) };
    let age = store.now().duration_since(latest_event).unsigned_abs();
    // The longer a run has taken, the less often its progress is worth an edit.
    let next = || store.now() + (age / 4).clamp(MIN_EDIT_INTERVAL, MAX_EDIT_INTERVAL);
    if run.state == State::Running {
        // A report that arrives during the write must not make the next one due at once.
        queue.status_postponed(run, next()).await?;
    }
    match write(context, config, run).await {
        Ok(()) => {}
        Err(StepError::Store(error)) => return Err(error),
        Err(StepError::NotNow { reason, until }) if age < GIVE_UP_AFTER => {
            tracing::debug!(run = run.id.0, reason, "its status comment has to wait");
            return Ok(queue.status_postponed(run, until.unwrap_or_else(next)).await?);
        }
        Err(StepError::Failed(reason) | StepError::Cancelled(reason) | StepError::NotNow { reason, .. }) => {
            if run.outcome().is_some() {
                let what = if run.has_status { "status comment" } else { "answer" };
                warn(context, run, &format!("the {what} of run {} cannot be written: {reason}", run.id));
            }
        }
    }
    Ok(queue.status_written(run, next()).await?)
}

async fn write(context: &Context, config: &Config, due: &Run) -> Result<(), StepError> {
    write_pending(context, config, due).await?;
    let Some(ticket) = Ticket::of(due, &context.store, config).await?.filter(|_| due.has_status) else { return Ok(()) };
    let Ok(tracker) = ticket.tracker() else { return Ok(()) };
    let run = run_to_show(context, due).await?;
    let secrets = config.secrets(config.hook(&run.hook));
    let obstacle = match config.hook(&run.hook).filter(|_| matches!(run.state, State::Queued { .. })) {
        Some(hook) => context.lasting_obstacle(hook, config, context.store.now()).await?,
        None => None,
    };
    let pull_request = pull_request_of(&run, &ticket, context).await?;
    let text = describe(&run, obstacle.as_ref(), pull_request, &secrets, &context.root);
    let text = text.into_markdown(Destination::of(Some(tracker)));
    let is_only_progress = run.state == State::Running && run.report.progress.is_some();
    Ok(context.outbox.write_status(tracker, &run, &ticket.stored, text.trim_end(), is_only_progress).await?)
}

/// Of the hook's runs on the ticket: the one under way, else the next, else the one that ended last.
async fn run_to_show(context: &Context, due: &Run) -> Result<Run> {
    let mut filter = RunFilter::default();
    filter.hook = Some(due.hook.clone());
    filter.ticket = due.ticket;
    filter.limit = Some(RUNS_SEARCHED);
    let mut runs = context.queue.runs(&filter).await?;
    if runs.iter().all(|run| run.id != due.id) {
        runs.push(due.clone());
    }
    runs.retain(|run| run.ticket == due.ticket && (run.outcome() != Some(Outcome::Skipped) || run.attempt > 0));
    let rank = |run: &Run| match run.state {
        State::Running => (2, Timestamp::MIN, -run.id.0),
        State::Queued { .. } => (1, Timestamp::MIN, -run.id.0),
        State::Ended { at, .. } => (0, at, run.id.0),
    };
    Ok(runs.into_iter().max_by_key(rank).unwrap_or_else(|| due.clone()))
}

/// The URL of the run's pull request, or else of the ticket's latest, and what has become of it.
async fn pull_request_of(
    run: &Run,
    ticket: &Ticket<'_>,
    context: &Context,
) -> Result<Option<(String, &'static str)>, StepError> {
    let pulls = ticket.with_pull_requests(context).await?.split_off(1);
    let is_meant = |pull: &&Place<'_>| run.pull_request.as_ref().is_none_or(|url| pull.stored.node.attr("url") == url);
    let Some(Place { stored: pull, provider, .. }) = pulls.iter().rfind(is_meant) else {
        return Ok(run.pull_request.clone().map(|url| (url, "")));
    };
    let mut latest = RunFilter::default();
    latest.node = Some(pull.node_ref);
    latest.limit = Some(1);
    let is_out_of_fixes = context.queue.runs(&latest).await?.first().is_some_and(Run::hit_limit);
    let attr = |name| pull.node.attr(name);
    let state = match provider.is_closed(&pull.node) {
        true if attr("merged") == true => " was merged.",
        true if attr("merged") == false => " was closed without being merged.",
        true => " is closed.",
        false if attr("conflicts") == true => " has conflicts with its base.",
        false if attr("checks") == "failure" && is_out_of_fixes => {
            " fails its checks, and has run out of fixes. It needs a person."
        }
        false if attr("checks") == "failure" => " fails its checks.",
        false => "",
    };
    Ok(attr("url").as_str().map(|url| (url.to_owned(), state)))
}

fn describe<'a>(
    run: &Run,
    obstacle: Option<&Obstacle>,
    pull_request: Option<(String, &str)>,
    secrets: &'a Secrets,
    root: &Path,
) -> TrackerText<'a> {
    let mut text = TrackerText::new(secrets);
    let verification = Verification::of(run);
    let waits_for = run.wait().map(|wait| wait.reason.as_str());
    // The size of the budget is no business of the ticket's readers.
    let waits_for = waits_for.or(obstacle.map(|obstacle| match obstacle {
        Obstacle::Held(hold) => hold.reason.as_str(),
        Obstacle::Budget { .. } | Obstacle::SetAside { .. } => "the budget cannot pay for it yet",
        _ => "the hook is paused",
    }));
    let (state, detail) = match run.state {
        State::Queued { .. } if waits_for.is_some() => ("is waiting", waits_for),
        State::Queued { .. } => ("is queued", run.reason.as_deref().filter(|_| run.attempt > 0)),
        State::Running => ("is running", run.report.progress.as_deref()),
        State::Ended { outcome: Outcome::Succeeded, .. } if verification.has_passed() == Some(false) => {
            ("has pushed work that fails a check", None)
        }
        State::Ended { outcome: Outcome::Succeeded, .. } => ("succeeded", None),
        State::Ended { outcome: Outcome::Asked, .. } => ("asked a question", None),
        State::Ended { outcome: Outcome::Unchanged, .. } => ("has found nothing to change", None),
        State::Ended { outcome: Outcome::Skipped, .. } => ("was skipped", run.reason.as_deref()),
        State::Ended { outcome: Outcome::Cancelled, .. } => ("was cancelled", run.reason.as_deref()),
        State::Ended { outcome: Outcome::TimedOut, .. } => ("timed out", run.reason.as_deref()),
        State::Ended { outcome: Outcome::Lost, .. } => ("was lost", run.reason.as_deref()),
        State::Ended { .. } => ("failed", run.reason.as_deref()),
    };
    text.push_fixed(&format!("**{}** {state}", run.hook));
    if let Some(detail) = detail {
        text.push_fixed(": ");
        // Where the project is on this machine is no business of the ticket's readers.
        text.push_value(&detail.replace(&format!("{}/", root.display()), ""));
    }
    if verification.has_passed().is_some() {
        let step = run.position().step_name.filter(|_| run.state == State::Running);
        text.push_fixed(&step.map_or("\n".to_owned(), |step| format!("\n\nIt is at: {step}. So far:\n")));
        verification.describe(&mut text);
    }
    if let Some((url, state)) = pull_request {
        text.push_fixed("\n\nPull request: ");
        text.push_value(&url);
        text.push_fixed(state);
    }
    // The figures come before the summary, which may be cut.
    text.push_fixed(&format!("\n\n<sub>{}</sub>", figures(run).join(" · ")));
    let has_own_comment = |outcome| matches!(outcome, Outcome::Asked | Outcome::Unchanged);
    if let Some(summary) = run.report.summary.as_ref().filter(|_| run.outcome().is_some_and(|it| !has_own_comment(it)))
    {
        text.push_fixed("\n\n");
        text.push_value(summary);
    }
    text
}

fn figures(run: &Run) -> Vec<String> {
    let mut figures = vec![format!("run {}", run.id)];
    if run.attempt > 1 {
        figures.push(format!("attempt {}", run.attempt));
    }
    if let (State::Ended { at, .. }, Some(started_at)) = (run.state, run.started_at) {
        figures.push(format!("{:#}", SignedDuration::from_secs(at.duration_since(started_at).as_secs())));
    }
    figures.extend(run.report.cost_usd.map(|cost| cost.to_string()));
    figures.extend(run.report.tokens.map(|tokens| format!("{tokens} tokens")));
    figures
}
