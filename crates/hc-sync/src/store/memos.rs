//! What providers remember.

use async_trait::async_trait;
use hc_provider::{Error, Memory, MemoryChange};
use jiff::Timestamp;

use super::{Db, Store, sql};

#[async_trait]
impl Memory for Store {
    fn now(&self) -> Timestamp {
        Store::now(self)
    }

    async fn get(&self, key: &str) -> Result<Option<String>, Error> {
        read(&self.pool, key).await
    }

    async fn set(&self, key: &str, text: Option<&str>) -> Result<(), Error> {
        match text {
            Some(text) => write(&self.pool, key, text).await,
            None => sql("DELETE FROM memos WHERE key = $1").bind(key).execute(&self.pool).await.map(drop),
        }
    }

    async fn update(&self, key: &str, change: MemoryChange<'_>) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        let text = change(read(&mut tx, key).await?.as_deref())?;
        write(&mut tx, key, &text).await?;
        tx.commit().await
    }
}

async fn read<'a>(db: impl Into<Db<'a>>, key: &str) -> Result<Option<String>, Error> {
    sql("SELECT value FROM memos WHERE key = $1").bind(key).value(db).await
}

async fn write<'a>(db: impl Into<Db<'a>>, key: &str, text: &str) -> Result<(), Error> {
    let upsert = "INSERT INTO memos (key, value) VALUES ($1, $2)
                  ON CONFLICT (key) DO UPDATE SET value = excluded.value WHERE memos.value <> excluded.value";
    sql(upsert).bind(key).bind(text).execute(db).await.map(drop)
}
