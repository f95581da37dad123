//! A query that a person wrote, and that may take any time. It has a connection to itself and a time limit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use hc_provider::Error;
use jiff::SignedDuration;

use super::errors::store_error;
use super::{Sql, Tx, millis, sql};
use crate::Store;

pub(super) const DEFAULT_QUERY_TIMEOUT: Duration = Duration::from_secs(30);
/// How many of its instructions SQLite runs between two looks at the clock.
const INSTRUCTIONS_PER_CHECK: i32 = 10_000;

impl Store {
    /// The same store, on which a query may take this long: 30 seconds by default.
    #[must_use]
    pub fn with_query_timeout(self, query_timeout: Duration) -> Self {
        Self { query_timeout, ..self }
    }

    /// Runs a `SELECT` of one text column until `take` says no.
    pub(super) async fn read_slowly(
        &self,
        select: &mut Sql,
        mut take: impl FnMut(String) -> bool + Send,
    ) -> Result<(), Error> {
        let began = Instant::now();
        let caller = Arc::new(());
        let mut tx = self.begin_limited(began, &caller).await?;
        let read = async {
            let mut rows = select.cached_if(false).rows::<(String,)>(&mut tx)?;
            while rows.try_next().await?.is_some_and(|(row,)| take(row)) {}
            Ok(())
        };
        read.await.map_err(|error| {
            if began.elapsed() < self.query_timeout {
                return error;
            }
            let limit = SignedDuration::from_millis(millis(self.query_timeout));
            Error::Store(format!("the query is over the time limit of {limit:#}; narrow it, or raise `query_timeout`"))
        })
    }

    /// SQLite also gives up once `caller` is dropped, since no one waits for the answer then.
    async fn begin_limited(&self, began: Instant, caller: &Arc<()>) -> Result<Tx, Error> {
        let timeout = self.query_timeout;
        let mut tx = self.readers.begin(if self.is_shared() { "BEGIN READ ONLY" } else { "BEGIN" }).await?;
        if let Tx::Sqlite(connection) = &mut tx {
            let caller = Arc::downgrade(caller);
            let may_go_on = move || caller.strong_count() > 0 && began.elapsed() < timeout;
            connection
                .lock_handle()
                .await
                .map_err(store_error)?
                .set_progress_handler(INSTRUCTIONS_PER_CHECK, may_go_on);
        } else {
            let milliseconds = millis(timeout).saturating_add(1).min(i32::MAX.into()).to_string();
            sql("SELECT set_config('statement_timeout', $1, true)").bind(milliseconds).execute(&mut tx).await?;
        }
        Ok(tx)
    }
}
