use hc_provider::Error;
use jiff::Timestamp;

use super::{sql, time};
use crate::Store;

/// How a source's syncs have gone.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Health {
    /// When one last ended with no error.
    pub synced_at: Option<Timestamp>,
    /// What went wrong in the latest, if anything did.
    pub error: Option<String>,
    /// When the present run of failures began.
    pub failing_since: Option<Timestamp>,
    /// How many requests its server's rate limit had left in the latest sync, if the server said.
    pub requests_left: Option<u64>,
    /// When its longest-unread scope was last read. A change there since then is not yet known.
    pub oldest_poll_at: Option<Timestamp>,
}

impl Store {
    /// How the syncs of the source with this name have gone.
    pub async fn health(&self, source: &str) -> Result<Health, Error> {
        type Row = (Option<i64>, Option<String>, Option<i64>, Option<i64>, Option<i64>);
        let select =
            "SELECT synced_at, error, failing_since, requests_left, oldest_poll_at FROM health WHERE source = $1";
        let row: Option<Row> = sql(select).bind(source).all(&self.pool).await?.pop();
        let (synced_at, error, failing_since, requests_left, oldest_poll_at) = row.unwrap_or_default();
        Ok(Health {
            synced_at: synced_at.map(time),
            error,
            failing_since: failing_since.map(time),
            requests_left: requests_left.map(i64::unsigned_abs),
            oldest_poll_at: oldest_poll_at.or(synced_at).map(time),
        })
    }
}
