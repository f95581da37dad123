//! A hook whose command has said "not now", as at a usage limit. Its other runs would meet the same
//! limit, so all wait. When the time has come, one of them tries, and the rest follow once it gets through.

use hc_provider::Error;
use jiff::Timestamp;

use super::event::Event;
use super::row::is;
use crate::store::{Tx, sql, time};
use crate::{Outcome, Run, RunId};

/// A limit refuses within seconds. A try that has lasted this long has got through.
const TRY_MILLIS: i64 = 60_000;

/// Why a whole hook waits.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HookHold {
    /// The name of the hook.
    pub hook: String,
    /// What its command said.
    pub reason: String,
    /// When one run may try again.
    pub until: Timestamp,
    /// The run that is trying now.
    pub trying: Option<RunId>,
}

impl HookHold {
    /// The holds on this hook, or on any.
    pub(super) async fn read(tx: &mut Tx, hook: Option<&str>, now: i64) -> Result<Vec<Self>, Error> {
        let mut select = sql(format!(
            "SELECT hook, reason, until_at, clears_at, (SELECT id FROM runs WHERE id = holds.trying AND {}) FROM holds",
            is::WORKING
        ));
        if let Some(hook) = hook {
            select.push(" WHERE hook = ").push_bind(hook);
        }
        let rows: Vec<(_, _, _, Option<i64>, Option<i64>)> = select.push(" ORDER BY hook").all(tx).await?;
        let holds = rows.into_iter().filter_map(|(hook, reason, until, clears_at, trying)| {
            let has_got_through = trying.is_some() && clears_at.is_some_and(|at| at <= now);
            (!has_got_through).then(|| Self { hook, reason, until: time(until), trying: trying.map(RunId) })
        });
        Ok(holds.collect())
    }

    /// Makes this run, which was just claimed, the one that tries.
    pub(super) async fn try_with(tx: &mut Tx, run: &Run, now: i64) -> Result<(), Error> {
        sql("UPDATE holds SET trying = $2, clears_at = NULL WHERE hook = $1")
            .bind(&run.hook)
            .bind(run.id.0)
            .execute(&mut *tx)
            .await?;
        note_step(tx, run, now).await
    }
}

/// Begins or lifts a hold for an `event` that has left the run as it is now.
pub(super) async fn follow(tx: &mut Tx, run: &Run, event: Event<'_>, now: i64) -> Result<(), Error> {
    let is_probe = run.lifecycle.is_probe_after_hold;
    match event {
        Event::Postponed { postponement, .. } if postponement.holds_hook() => {
            let mut hold = sql("INSERT INTO holds (hook, reason, until_at, step) VALUES ($1, $2, $3, $4)
                 ON CONFLICT (hook) DO UPDATE SET reason = $2, step = $4, trying = NULL, clears_at = NULL,
                     until_at = CASE WHEN holds.until_at > $3 THEN holds.until_at ELSE $3 END");
            hold.bind(&run.hook).bind(&postponement.reason).bind(postponement.until.as_millisecond());
            hold.bind(step_of(run)).execute(tx).await.map(drop)
        }
        Event::StepEnded { .. } if is_probe => note_step(tx, run, now).await,
        Event::AttemptEnded { ended, .. } if is_probe && ended.outcome != Outcome::Cancelled => {
            sql("DELETE FROM holds WHERE trying = $1").bind(run.id.0).execute(tx).await.map(drop)
        }
        _ => Ok(()),
    }
}

/// A try begins at the step that met the limit, however long the steps before it take, and is over after it.
async fn note_step(tx: &mut Tx, run: &Run, now: i64) -> Result<(), Error> {
    let mut lift = sql("DELETE FROM holds WHERE trying = $1 AND step < $2");
    lift.bind(run.id.0).bind(step_of(run)).execute(&mut *tx).await?;
    let mut begin = sql("UPDATE holds SET clears_at = $3 WHERE trying = $1 AND step = $2");
    begin.bind(run.id.0).bind(step_of(run)).bind(now + TRY_MILLIS).execute(tx).await.map(drop)
}

fn step_of(run: &Run) -> u32 {
    run.position().step_of_attempt.unwrap_or(0)
}
