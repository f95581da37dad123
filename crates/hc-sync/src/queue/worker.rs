//! Who looks after which run, and what happens when they die or go silent.

use super::finish::report_end;
use super::{COLUMNS, fetch_runs};
use crate::store::{Tx, sql};
use crate::{Error, Hold, Run, RunId, Store};

/// One supervisor of runs. Its runs are its own for exactly as long as this value lives: once it
/// is dropped or its process is killed, any other worker on its machine may adopt them.
#[derive(Debug)]
pub struct Worker {
    pub(super) store: Store,
    pub(super) name: String,
    _sign_of_life: Hold,
}

impl Store {
    /// Becomes a worker.
    pub async fn worker(&self) -> Result<Worker, Error> {
        if let Some(team) = &self.team {
            team.join().await?;
        }
        let (name, hold) = self.hold_unique().await?;
        Ok(Worker { store: self.clone(), name, _sign_of_life: hold })
    }
}

impl Worker {
    /// A name that no other worker has had.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether others can see that it lives, which they cannot once the store's folder has been removed.
    pub fn is_recognised(&self) -> bool {
        self.store.is_alive(&self.name) != Ok(false)
    }

    /// Frees all that dead and silent workers held. Their reserved runs become anyone's. Of those
    /// under way, this worker takes over the ones on its machine: all, or `only_stopping` ones.
    /// Any others are lost, and are never started again.
    pub async fn adopt(&self, only_stopping: bool) -> Result<(), Error> {
        let store = &self.store;
        let mut is_in_doubt = false;
        let holders = "SELECT holder, min(silent), max(silent) FROM runs WHERE holder IS NOT NULL GROUP BY holder";
        for (holder, all_lost, any_lost) in sql(holders).all::<(String, i64, i64)>(&store.pool).await? {
            let [_, _, site, process, _] = holder.split('-').collect::<Vec<_>>()[..] else { continue };
            if holder == self.name {
                is_in_doubt |= any_lost > 0;
            } else if site == store.identity.site && !store.is_alive(&holder)? {
                self.take_over(&holder, only_stopping).await?;
            } else if let Some(team) =
                store.team.as_ref().filter(|_| all_lost == 0 && process != store.identity.process)
                && team.is_silent(process).await?
            {
                self.give_up_on(&holder).await?;
            }
        }
        if is_in_doubt {
            let mut tx = store.begin().await?;
            self.reclaim(&mut tx).await?;
            tx.commit().await?;
        }
        Ok(())
    }

    /// Its runs whose command or follow-up is under way.
    pub async fn held(&self) -> Result<Vec<Run>, Error> {
        let own = format!("SELECT {COLUMNS} FROM runs WHERE live = 1 AND silent = 0 AND holder = $1");
        fetch_runs(sql(own).bind(&self.name), &self.store.pool).await
    }

    /// Records that the run's process exists. A run with a pid is never started again.
    pub async fn record_pid(&self, run: RunId, pid: u32) -> Result<(), Error> {
        let record = "UPDATE runs SET pid = $3 WHERE id = $1 AND holder = $2";
        sql(record).bind(run.0).bind(&self.name).bind(pid).execute(&self.store.pool).await.map(drop)
    }

    /// Records that the run's process is about to be stopped for taking too long.
    pub async fn record_timeout(&self, run: RunId) -> Result<(), Error> {
        let record = "UPDATE runs SET stop = 'timed_out' WHERE id = $1 AND holder = $2 AND stop IS NULL";
        sql(record).bind(run.0).bind(&self.name).execute(&self.store.pool).await.map(drop)
    }

    pub(super) fn label(&self) -> String {
        self.store.identity.label(std::process::id())
    }

    /// Has each run that was given up as lost, and each such follow-up, go on, since this worker can see its process.
    pub(super) async fn reclaim(&self, tx: &mut Tx) -> Result<(), Error> {
        let reclaim = "UPDATE runs SET state = 'running', live = 1, silent = 0, finished_at = NULL,
                           reason = CASE WHEN stop = 'cancelled' THEN reason END WHERE holder = $1 AND silent = 1";
        sql(reclaim).bind(&self.name).execute(&mut *tx).await?;
        sql("UPDATE runs SET live = 1, silent = 0 WHERE holder = $1 AND silent = 2")
            .bind(&self.name)
            .execute(tx)
            .await
            .map(drop)
    }

    async fn take_over(&self, dead: &str, only_stopping: bool) -> Result<(), Error> {
        let mut tx = self.store.begin().await?;
        release_reserved(&mut tx, dead).await?;
        let take = format!(
            "UPDATE runs SET holder = $2, worker = $3 WHERE holder = $1{}",
            if only_stopping { " AND stop IS NOT NULL" } else { "" }
        );
        sql(take).bind(dead).bind(&self.name).bind(self.label()).execute(&mut tx).await?;
        self.reclaim(&mut tx).await?;
        tx.commit().await
    }

    async fn give_up_on(&self, silent: &str) -> Result<(), Error> {
        let mut tx = self.store.begin().await?;
        let now = self.store.now().as_millisecond();
        release_reserved(&mut tx, silent).await?;
        let follow_ups = "UPDATE runs SET silent = 2 WHERE holder = $1 AND silent = 0 AND state <> 'running'";
        sql(follow_ups).bind(silent).execute(&mut tx).await?;
        let lose = format!(
            "UPDATE runs SET state = 'lost', silent = 1, finished_at = $2, live = CASE WHEN stop = 'cancelled' THEN 0 ELSE 1 END,
                 reason = CASE WHEN stop = 'cancelled' THEN reason ELSE 'its worker has gone silent; it may still be running' END
             WHERE holder = $1 AND state = 'running' RETURNING {COLUMNS}"
        );
        for run in fetch_runs(sql(lose).bind(silent).bind(now), &mut tx).await? {
            report_end(&mut tx, &run, now).await?;
        }
        tx.commit_and_ring().await
    }
}

async fn release_reserved(tx: &mut Tx, holder: &str) -> Result<(), Error> {
    sql("UPDATE runs SET holder = NULL WHERE holder = $1 AND state = 'queued'").bind(holder).execute(tx).await.map(drop)
}
