use std::time::Duration;

use serde_json::json;

use super::{COLUMNS, fetch_runs};
use crate::store::{Tx, emit, millis, sql};
use crate::{Error, Outcome, Run, RunId, Stop, Worker};

/// How an attempt ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ended {
    /// In a word.
    pub outcome: Outcome,
    /// Its command's exit status.
    pub exit_code: Option<i32>,
    /// In a sentence.
    pub reason: Option<String>,
}

impl Ended {
    /// An end with these details.
    pub fn new(outcome: Outcome, exit_code: Option<i32>, reason: Option<String>) -> Self {
        Self { outcome, exit_code, reason }
    }
}

/// What should come after an attempt. A run that has been cancelled is never retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next {
    /// The run is over.
    Nothing,
    /// Another attempt, after this pause.
    Retry(Duration),
    /// As `Retry`, but reserved for this worker.
    RetryHere(Duration),
    /// The run has ended, and stays with its worker until [`Worker::finish_follow_up`].
    FollowUp,
}

impl Worker {
    /// Records the end of an attempt. Returns the run as it then is, unless it is not this worker's.
    pub async fn finish(&self, run: RunId, ended: &Ended, next: Next) -> Result<Option<Run>, Error> {
        let mut tx = self.store.begin().await?;
        let now = self.store.now().as_millisecond();
        self.reclaim(&mut tx).await?;
        let own = format!("SELECT {COLUMNS} FROM runs WHERE state = 'running' AND id = $1 AND holder = $2");
        let Some(before) = fetch_runs(sql(own).bind(run.0).bind(&self.name), &mut tx).await?.pop() else {
            return Ok(None);
        };
        // A command that ended before the cancel reached it keeps its follow-up. But once a run was
        // given up as lost and then cancelled, another run may have taken its place.
        let keeps_follow_up = next == Next::FollowUp && !before.is_end_reported;
        let is_cancelled = before.stop == Some(Stop::Cancel) && !keeps_follow_up;
        let next = if is_cancelled || ended.outcome == Outcome::Cancelled { Next::Nothing } else { next };

        let mut end = sql("UPDATE runs SET pid = NULL, stop = NULL, exit_code = ");
        end.push_bind(ended.exit_code.map(i64::from)).push(", reason = ").push_bind(&ended.reason);
        let keeps_holder = matches!(next, Next::FollowUp | Next::RetryHere(_));
        end.push(", holder = ").push_bind(keeps_holder.then_some(self.name.as_str()));
        end.push(", live = ").push_bind(i64::from(next == Next::FollowUp));
        if let Next::Retry(pause) | Next::RetryHere(pause) = next {
            end.push(", state = 'queued', due_at = ").push_bind(now + millis(pause));
        } else {
            end.push(", state = ").push_bind(ended.outcome.name()).push(", finished_at = ").push_bind(now);
        }
        end.push(" WHERE id = ").push_bind(run.0).push(" RETURNING ").push(COLUMNS);
        let after = fetch_runs(&mut end, &mut tx).await?.pop();

        if let Some(run) = after.as_ref().filter(|run| run.outcome().is_some()) {
            report_end(&mut tx, run, now).await?;
        }
        tx.commit_and_ring().await?;
        Ok(after)
    }

    /// Records the end of a follow-up, with a remark to add to the run's reason.
    pub async fn finish_follow_up(&self, run: RunId, remark: Option<&str>) -> Result<(), Error> {
        let end = "UPDATE runs SET live = 0, silent = 0, holder = NULL, pid = NULL, stop = NULL, reason = coalesce(reason || '; ' || $3, reason, $3)
                   WHERE id = $1 AND holder = $2 AND finished_at IS NOT NULL";
        sql(end).bind(run.0).bind(&self.name).bind(remark).execute(&self.store.pool).await?;
        Ok(())
    }
}

/// The one event that answers a run's `hook.fired`.
pub(super) async fn report_end(tx: &mut Tx, run: &Run, now: i64) -> Result<(), Error> {
    if run.is_end_reported {
        return Ok(());
    }
    sql("UPDATE runs SET end_reported = 1 WHERE id = $1").bind(run.id.0).execute(&mut *tx).await?;
    let mut attrs = json!({ "hook": run.hook });
    let succeeded = run.outcome() == Some(Outcome::Succeeded);
    if !succeeded {
        attrs["error"] = run.reason.as_deref().unwrap_or(run.state.name()).into();
    }
    if let Some(code) = run.exit_code() {
        attrs["exitCode"] = code.into();
    }
    emit(tx, run, if succeeded { "hook.completed" } else { "hook.failed" }, attrs, now).await
}
