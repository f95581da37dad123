//! Runs by the hour in which they ended, stacked by outcome.

use std::time::Duration;

use anyhow::Result;
use hc_sync::{Outcome, Queue, RunCount};
use jiff::Timestamp;
use serde_json::{Value, json};

const HOURS: i64 = 24;
const SECONDS_PER_HOUR: i64 = 3600;
/// From the bottom up.
const OUTCOMES: [Outcome; 8] = [
    Outcome::Succeeded,
    Outcome::Unchanged,
    Outcome::Asked,
    Outcome::Failed,
    Outcome::TimedOut,
    Outcome::Lost,
    Outcome::Cancelled,
    Outcome::Skipped,
];

/// Each bar's parts, with their places in percent of the tallest bar.
pub(super) async fn of(queue: &Queue) -> Result<Value> {
    let first_hour = queue.store().now().as_second() / SECONDS_PER_HOUR - (HOURS - 1);
    let since = Timestamp::from_second(first_hour * SECONDS_PER_HOUR)?;
    let counts = queue.count_ended(since, Duration::from_secs(SECONDS_PER_HOUR.unsigned_abs())).await?;
    let hour_of = |count: &RunCount| count.from.as_second() / SECONDS_PER_HOUR - first_hour;
    let sum = |is_counted: &dyn Fn(&RunCount) -> bool| -> u64 {
        counts.iter().filter(|count| is_counted(count)).map(|count| count.count).sum()
    };

    let tallest = (0..HOURS).map(|hour| sum(&|count| hour_of(count) == hour)).max().unwrap_or(0);
    let mut parts = Vec::new();
    for hour in 0..HOURS {
        let mut top = 100.0;
        for outcome in OUTCOMES {
            let count = sum(&|count| hour_of(count) == hour && count.outcome == outcome);
            if count > 0 {
                let height = 100.0 * count as f64 / tallest as f64;
                top -= height;
                let ago = HOURS - 1 - hour;
                parts.push(json!({ "hour": hour, "ago": ago, "outcome": outcome.name(), "count": count, "top": top, "height": height }));
            }
        }
    }
    let totals =
        OUTCOMES.map(|outcome| json!({ "outcome": outcome.name(), "count": sum(&|count| count.outcome == outcome) }));
    Ok(json!({ "hours": HOURS, "tallest": tallest, "parts": parts, "totals": totals }))
}
