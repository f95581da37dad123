//! Who looks after which run, and what happens when they die or go silent.

use hc_provider::Error;

use super::event::{Event, WorkerId};
use super::lifecycle::Stage;
use super::row::{fetch_runs, is, select_runs};
use super::transition::transition;
use crate::store::{Tx, WorkerName, sql};
use crate::{LockGuard, Queue, Run, RunId};

/// One supervisor of runs. Its runs are its own for exactly as long as this value lives: once it
/// is dropped or its process is killed, any other worker on its machine may adopt them.
#[derive(Debug)]
pub struct Worker {
    pub(super) queue: Queue,
    name: String,
    /// Its machine and pid.
    label: String,
    /// Other processes on this machine tell from this lock that the worker lives.
    _lock: LockGuard,
}

/// A worker that has runs, as the store knows it.
#[derive(sqlx::FromRow)]
struct Holder {
    name: String,
    runs: i64,
    runs_in_doubt: i64,
}

impl Queue {
    /// Becomes a worker.
    pub async fn worker(&self) -> Result<Worker, Error> {
        if let Some(team) = &self.store.team {
            team.join().await?;
        }
        let (name, lock) = self.store.lock_new_worker_name().await?;
        Ok(Worker { queue: self.clone(), name, label: self.store.identity.label(std::process::id()), _lock: lock })
    }
}

impl Worker {
    /// A name that no other worker has had.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether others can see that it lives, which they cannot once the store's folder has been removed.
    pub fn is_recognised(&self) -> bool {
        self.queue.store.is_alive(&self.name) != Ok(false)
    }

    /// Frees all that dead and silent workers held. Their reserved runs become anyone's. Of those
    /// under way, this worker takes over the ones on its machine: all, or `only_stopping` ones.
    /// Any others are lost, and are never started again.
    pub async fn adopt(&self, only_stopping: bool) -> Result<(), Error> {
        let store = &self.queue.store;
        let holders = "SELECT holder AS name, count(*) AS runs, count(nullif(silent, 0)) AS runs_in_doubt
                       FROM runs WHERE holder IS NOT NULL GROUP BY holder";
        let adopted = Event::Adopted { by: self.id() };
        for holder in sql(holders).all::<Holder>(&store.pool).await? {
            let Some(name) = WorkerName::parse(&holder.name) else { continue };
            if holder.name == self.name {
                // This worker was silent for a while, and another has given its runs up as lost.
                if holder.runs_in_doubt > 0 {
                    self.take_back().await?;
                }
            } else if name.site == store.identity.site && !store.is_alive(&holder.name)? {
                self.release_runs_of(&holder.name, adopted, |run| !only_stopping || run.stop.is_some()).await?;
            } else if holder.runs_in_doubt < holder.runs && store.has_lease_expired(name.process).await? {
                self.release_runs_of(&holder.name, Event::LeaseExpired, |_| true).await?;
            }
        }
        Ok(())
    }

    /// Its runs whose command or follow-up is under way.
    pub async fn held(&self) -> Result<Vec<Run>, Error> {
        fetch_runs(select_runs(is::ACTIVE).push(" AND holder = ").push_bind(&self.name), &self.queue.store.pool).await
    }

    /// Records that the run's process exists. A run with a pid is never started again.
    pub async fn record_pid(&self, run: RunId, pid: u32) -> Result<(), Error> {
        let record = "UPDATE runs SET pid = $3 WHERE id = $1 AND holder = $2";
        sql(record).bind(run.0).bind(&self.name).bind(pid).execute(&self.queue.store.pool).await.map(drop)
    }

    pub(super) fn id(&self) -> WorkerId<'_> {
        WorkerId { name: &self.name, label: &self.label }
    }

    /// Records an event of one of its runs. Returns the run as it then is, unless it is not this worker's.
    pub(super) async fn record(&self, run: RunId, event: Event<'_>) -> Result<Option<Run>, Error> {
        let mut tx = self.queue.begin().await?;
        let now = self.queue.store.now().as_millisecond();
        let mut select = select_runs("id = $1 AND holder = $2");
        let mut runs = fetch_runs(select.bind(run.0).bind(&self.name), &mut tx).await?;
        if runs.iter().any(was_given_up) {
            runs = transition(&mut tx, runs, Event::Adopted { by: self.id() }, now).await?;
        }
        let run = transition(&mut tx, runs, event, now).await?.pop();
        tx.commit_and_notify().await.map(|()| run)
    }

    async fn take_back(&self) -> Result<(), Error> {
        let mut tx = self.queue.begin().await?;
        let runs = runs_of(&mut tx, &self.name).await?;
        transition(&mut tx, runs, Event::Adopted { by: self.id() }, self.queue.store.now().as_millisecond()).await?;
        tx.commit().await
    }

    /// Frees the runs that were reserved for another worker, and applies `event` to some of those under way.
    async fn release_runs_of(
        &self,
        holder: &str,
        event: Event<'_>,
        is_meant: impl Fn(&Run) -> bool,
    ) -> Result<(), Error> {
        let mut tx = self.queue.begin().await?;
        let now = self.queue.store.now().as_millisecond();
        let runs = runs_of(&mut tx, holder).await?;
        let (reserved, mut under_way): (Vec<Run>, Vec<Run>) =
            runs.into_iter().partition(|run| matches!(run.lifecycle.stage, Stage::Queued { .. }));
        under_way.retain(is_meant);
        let freed = transition(&mut tx, reserved, Event::Unreserved, now).await?;
        let changed = transition(&mut tx, under_way, event, now).await?;
        if freed.is_empty() && changed.is_empty() { tx.rollback().await } else { tx.commit_and_notify().await }
    }
}

async fn runs_of(tx: &mut Tx, holder: &str) -> Result<Vec<Run>, Error> {
    fetch_runs(select_runs("holder = $1 ORDER BY id").bind(holder), tx).await
}

fn was_given_up(run: &Run) -> bool {
    matches!(run.lifecycle.stage, Stage::InDoubt { .. })
}
