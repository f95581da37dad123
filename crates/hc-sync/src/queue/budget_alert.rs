//! The event that tells of a budget that is spent.

use hc_provider::Error;
use serde_json::json;

use super::{Occurrence, QueueTx, publish};
use crate::store::{millis, sql};
use crate::{Balance, Budget};

/// Publishes `budget.spent`, at most once within the budget's `per`. Returns whether it did.
pub(super) async fn announce(balance: &Balance, waiting_hook: &str, tx: &mut QueueTx, now: i64) -> Result<bool, Error> {
    let Budget { usd, per, hook } = &balance.budget;
    let mut note = sql("INSERT INTO memos (key, value) VALUES ($1, $2) ON CONFLICT (key)
                            DO UPDATE SET value = excluded.value WHERE CAST(memos.value AS BIGINT) <= $3");
    note.bind(format!("budget-spent {} {}", hook.as_deref().unwrap_or_default(), usd.billionths()));
    if note.bind(now.to_string()).bind(now - millis(*per)).execute(&mut *tx).await? == 0 {
        return Ok(false);
    }
    let per = format!("{:#}", jiff::SignedDuration::from_millis(millis(*per)));
    let attrs = json!({ "hook": waiting_hook, "budget": hook, "usd": usd, "per": per, "spent_usd": balance.spent });
    publish(tx, Occurrence::alert("budget.spent", attrs), now).await.map(|()| true)
}
