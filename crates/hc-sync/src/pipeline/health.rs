//! Whether a source is in an outage.

use hc_provider::Error;
use jiff::Timestamp;
use serde_json::json;

use crate::Queue;
use crate::queue::{Occurrence, publish};
use crate::store::{sql, time};

/// Fewer failed syncs in a row than this are no outage.
const FAILURES_OF_AN_OUTAGE: i64 = 3;

/// Records how a sync of a source ended, with the event for an outage that begins or ends with it.
pub(super) async fn record(
    queue: &Queue,
    source: &str,
    error: Option<String>,
    requests_left: Option<u32>,
    oldest_poll_at: Option<Timestamp>,
) -> Result<(), Error> {
    let mut tx = queue.begin().await?;
    let now = queue.store.now().as_millisecond();
    let mut before = sql("SELECT failures, failing_since FROM health WHERE source = $1");
    let (failures, since): (i64, Option<i64>) = before.bind(source).all(&mut tx).await?.pop().unwrap_or_default();
    let upsert = match error {
        None => {
            "INSERT INTO health (source, error, synced_at, requests_left) VALUES ($1, $2, $3, $4) ON CONFLICT (source)
             DO UPDATE SET synced_at = $3, error = NULL, failing_since = NULL, failures = 0, requests_left = $4"
        }
        Some(_) => {
            "INSERT INTO health (source, error, failing_since, requests_left, failures) VALUES ($1, $2, $3, $4, 1)
             ON CONFLICT (source) DO UPDATE SET error = $2, failing_since = coalesce(health.failing_since, $3),
                 failures = health.failures + 1, requests_left = $4"
        }
    };
    sql(upsert).bind(source).bind(&error).bind(now).bind(requests_left.map(i64::from)).execute(&mut tx).await?;
    if let Some(at) = oldest_poll_at {
        let update = "UPDATE health SET oldest_poll_at = $2 WHERE source = $1";
        sql(update).bind(source).bind(at.as_millisecond()).execute(&mut tx).await?;
    }

    let since = since.map(time);
    let event = match error {
        Some(error) if failures + 1 == FAILURES_OF_AN_OUTAGE => {
            Occurrence::alert("source.failing", json!({ "source": source, "since": since, "error": error }))
        }
        None if failures >= FAILURES_OF_AN_OUTAGE => {
            Occurrence::alert("source.recovered", json!({ "source": source, "since": since }))
        }
        _ => return tx.commit().await,
    };
    publish(&mut tx, event, now).await?;
    tx.commit_and_notify().await
}
