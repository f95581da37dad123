//! What providers remember.

use std::time::Duration;

use async_trait::async_trait;
use hc_provider::{Error, Memory, MemoryChange};
use jiff::Timestamp;

use super::{Db, Store, millis, sql};

/// So that a poll that finds nothing new seldom writes.
const USE_NOTED_EVERY: Duration = Duration::from_secs(24 * 60 * 60);
const UNUSED_MEMO_RETENTION: Duration = Duration::from_secs(90 * 24 * 60 * 60);

#[async_trait]
impl Memory for Store {
    fn now(&self) -> Timestamp {
        Store::now(self)
    }

    async fn get(&self, key: &str) -> Result<Option<String>, Error> {
        let Some((text, used_at)) = read(&self.pool, key).await? else { return Ok(None) };
        let now = self.now().as_millisecond();
        if now - used_at > millis(USE_NOTED_EVERY) {
            sql("UPDATE memos SET used_at = $2 WHERE key = $1").bind(key).bind(now).execute(&self.pool).await?;
        }
        Ok(Some(text))
    }

    async fn set(&self, key: &str, text: Option<&str>) -> Result<(), Error> {
        match text {
            Some(text) => write(&self.pool, key, text, self.now()).await,
            None => sql("DELETE FROM memos WHERE key = $1").bind(key).execute(&self.pool).await.map(drop),
        }
    }

    async fn update(&self, key: &str, change: MemoryChange<'_>) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        let text = change(read(&mut tx, key).await?.map(|(text, _)| text).as_deref())?;
        write(&mut tx, key, &text, self.now()).await?;
        tx.commit().await
    }
}

impl Store {
    /// Forgets what no provider has used for a long time, such as the checks of a pull request that is merged.
    pub(crate) async fn forget_unused_memos(&self) -> Result<(), Error> {
        let cutoff = self.now().as_millisecond() - millis(UNUSED_MEMO_RETENTION);
        sql("DELETE FROM memos WHERE used_at BETWEEN 1 AND $1").bind(cutoff).execute(&self.pool).await.map(drop)
    }
}

async fn read<'a>(db: impl Into<Db<'a>>, key: &str) -> Result<Option<(String, i64)>, Error> {
    Ok(sql("SELECT value, used_at FROM memos WHERE key = $1").bind(key).all(db).await?.pop())
}

async fn write<'a>(db: impl Into<Db<'a>>, key: &str, text: &str, now: Timestamp) -> Result<(), Error> {
    let upsert = "INSERT INTO memos (key, value, used_at) VALUES ($1, $2, $3) ON CONFLICT (key)
                  DO UPDATE SET value = excluded.value, used_at = excluded.used_at
                  WHERE memos.value <> excluded.value OR memos.used_at < $4";
    let now = now.as_millisecond();
    sql(upsert).bind(key).bind(text).bind(now).bind(now - millis(USE_NOTED_EVERY)).execute(db).await.map(drop)
}
