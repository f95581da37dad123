//! What a run has changed in its workspace, for readers that do not have that workspace.

use hc_provider::Error;

use crate::store::sql;
use crate::{Queue, RunId};

impl Queue {
    /// Replaces what is kept for this run. It goes when the run is pruned.
    pub async fn keep_changes(&self, run: RunId, json: &str) -> Result<(), Error> {
        let upsert = "INSERT INTO kept_changes (run, json) VALUES ($1, $2) ON CONFLICT (run) DO UPDATE SET json = $2";
        sql(upsert).bind(run.0).bind(json).execute(&self.store.pool).await.map(drop)
    }

    /// What was last [kept](Self::keep_changes) for this run.
    pub async fn kept_changes(&self, run: RunId) -> Result<Option<String>, Error> {
        sql("SELECT json FROM kept_changes WHERE run = $1").bind(run.0).value(&self.store.readers).await
    }
}
