//! A run's last words, which are written after its end. So a service that is down holds up no run.

use hc_provider::{Error, Write};

use super::record::WriteRecord;
use super::{Elsewhere, Outbox, Target, kind_of};
use crate::store::{from_json, sql};
use crate::{NodeRef, Run};

/// What to give [`Outbox::write`], for a write that was left for later.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PendingWrite {
    /// Its name within its run.
    pub name: String,
    /// What it is written to.
    pub node: NodeRef,
    /// As in its [`Target`].
    pub elsewhere: Option<Elsewhere>,
    /// What is written.
    pub write: Write,
}

impl Outbox {
    /// Stores a write, and has the run [listed as due](crate::Queue::statuses_due). A later call with the same `name`
    /// replaces it, unless it has been sent.
    pub async fn write_later(&self, run: &Run, name: &str, target: Target<'_>, write: &Write) -> Result<(), Error> {
        let name = format!("run/{}/{name}", run.id);
        WriteRecord::find_or_create(&self.store, &name, kind_of(write), Some(run), target, write).await?;
        let mut tx = self.store.begin().await?;
        sql("UPDATE writes SET pending = 1 WHERE name = $1").bind(&name).execute(&mut tx).await?;
        let make_due = "UPDATE runs SET status_due = coalesce(status_due, 0) + 1 WHERE id = $1";
        sql(make_due).bind(run.id.0).execute(&mut tx).await?;
        tx.commit().await
    }

    /// Those of the run's writes that were left for later and are not [settled](Self::settle), oldest first.
    pub async fn pending(&self, run: &Run) -> Result<Vec<PendingWrite>, Error> {
        let mut select =
            sql("SELECT name, node, content, elsewhere FROM writes WHERE run = $1 AND pending = 1 ORDER BY id");
        let rows: Vec<(String, i64, String, Option<String>)> = select.bind(run.id.0).all(&self.store.pool).await?;
        let prefix = format!("run/{}/", run.id);
        let pending = |(name, node, content, elsewhere): (String, i64, String, Option<String>)| {
            let name = name.strip_prefix(&prefix).unwrap_or(&name).to_owned();
            let elsewhere = elsewhere.as_deref().map(from_json).transpose()?;
            Ok(PendingWrite { name, node: NodeRef(node), elsewhere, write: from_json(&content)? })
        };
        rows.into_iter().map(pending).collect()
    }

    /// Records that a pending write has been made, or given up.
    pub async fn settle(&self, run: &Run, name: &str) -> Result<(), Error> {
        let mut update = sql("UPDATE writes SET pending = 0 WHERE name = $1");
        update.bind(format!("run/{}/{name}", run.id)).execute(&self.store.pool).await.map(drop)
    }
}
