//! What a person does to whole hooks, for every machine at once.

use hc_provider::Error;

use super::row::is;
use crate::store::sql;
use crate::{HookHold, Queue};

/// Stands for every hook in the table `pauses`.
pub(super) const ALL_HOOKS: &str = "";

/// What keeps hooks from starting, whatever their config says.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Pauses {
    /// Whether every hook is paused.
    pub all: bool,
    /// The hooks that are paused by name.
    pub hooks: Vec<String>,
    /// The hooks whose command has asked to wait.
    pub holds: Vec<HookHold>,
}

impl Queue {
    /// Starts no further run of this hook, or of any. Runs that are under way go on.
    pub async fn pause(&self, hook: Option<&str>) -> Result<(), Error> {
        // With the write lock, no claim that began before this can end after it.
        let mut tx = self.begin().await?;
        let insert = "INSERT INTO pauses (hook) VALUES ($1) ON CONFLICT DO NOTHING";
        sql(insert).bind(hook.unwrap_or(ALL_HOOKS)).execute(&mut tx).await?;
        tx.commit().await
    }

    /// Lifts the pause and the hold of this hook, or of every hook. If all were paused and only one is
    /// resumed, the `others` stay paused by name.
    pub async fn resume(&self, hook: Option<&str>, others: &[&str]) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        let were_all_paused = sql("DELETE FROM pauses WHERE hook = $1").bind(ALL_HOOKS).execute(&mut tx).await? > 0;
        for other in if were_all_paused { others } else { &[] } {
            sql("INSERT INTO pauses (hook) VALUES ($1) ON CONFLICT DO NOTHING").bind(*other).execute(&mut tx).await?;
        }
        for table in ["pauses", "holds"] {
            sql(format!("DELETE FROM {table} WHERE hook = coalesce($1, hook)")).bind(hook).execute(&mut tx).await?;
        }
        let mut release = sql(format!("UPDATE runs SET due_at = $2 WHERE {} AND hook = coalesce($1, hook)", is::HELD));
        release.bind(hook).bind(self.store.now().as_millisecond()).execute(&mut tx).await?;
        tx.commit_and_notify().await
    }

    /// The pauses and holds that there are now.
    pub async fn pauses(&self) -> Result<Pauses, Error> {
        let mut tx = self.store.begin_reading().await?;
        let mut hooks: Vec<String> = sql("SELECT hook FROM pauses ORDER BY hook").column(&mut tx).await?;
        let all = hooks.iter().any(|hook| hook == ALL_HOOKS);
        hooks.retain(|hook| hook != ALL_HOOKS);
        let holds = HookHold::read(&mut tx, None, self.store.now().as_millisecond()).await?;
        tx.rollback().await.map(|()| Pauses { all, hooks, holds })
    }
}
