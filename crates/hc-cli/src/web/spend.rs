//! What each day has cost, against the budgets.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use hc_engine::{BudgetStatus, Engine};
use hc_report::Usd;
use hc_sync::{Cost, CostBy};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::output::time::exactly;

const DAYS: i64 = 30;
const SECONDS_PER_DAY: i64 = 86_400;
/// A charge is stored a moment after its time, so yesterday is final only this long after midnight.
const SECONDS_TO_SETTLE: i64 = 60;

/// The costs of the days that are over, and the day on which they were read. The page is fetched each
/// second, and this spares it all charges but today's.
#[derive(Default)]
pub(super) struct PastDays(Mutex<Option<(i64, Vec<Cost>)>>);

impl PastDays {
    /// Their costs and today's. Days are counted from 1970, in UTC.
    async fn with_today(&self, engine: &Engine, today: i64) -> Result<Vec<Cost>> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = lock().clone().filter(|(read_on, _)| *read_on == today);
        if let Some((_, mut costs)) = known {
            costs.extend(engine.ledger().costs(CostBy::Day, start_of(today)?).await?);
            return Ok(costs);
        }
        let is_settled = engine.store().now().as_second() >= today * SECONDS_PER_DAY + SECONDS_TO_SETTLE;
        let costs = engine.ledger().costs(CostBy::Day, start_of(today - (DAYS - 1))?).await?;
        if is_settled {
            let date = date_of(today)?;
            *lock() = Some((today, costs.iter().filter(|cost| cost.key < date).cloned().collect()));
        }
        Ok(costs)
    }
}

/// The sums, the budgets, and a bar for each day, with places in percent of the chart's height.
pub(super) async fn of(engine: &Engine, past: &PastDays, budgets: &[BudgetStatus]) -> Result<Value> {
    let today = engine.store().now().as_second() / SECONDS_PER_DAY;
    let costs = past.with_today(engine, today).await?;
    let daily_budget = budgets.iter().find(|budget| budget.hook.is_none()).map(per_day);
    let top = costs.iter().map(|cost| cost.total).chain(daily_budget).max().unwrap_or_default();
    let height = |usd: Usd| if top > Usd::ZERO { 96.0 * usd.dollars() / top.dollars() } else { 0.0 };

    let mut bars = Vec::new();
    for place in 0..DAYS {
        let date = date_of(today - (DAYS - 1) + place)?;
        bars.extend(costs.iter().find(|cost| cost.key == date).map(|cost| {
            json!({
                "place": place,
                "date": date,
                "total": cost.total.to_string(),
                "reported": height(cost.reported),
                "assumed": height(cost.assumed),
            })
        }));
    }
    let date = date_of(today)?;
    // The sums go back as far as `cost --since 30d`, which is into the day before the first bar.
    let since = engine.store().now() - SignedDuration::from_secs(DAYS * SECONDS_PER_DAY);
    let before = engine.ledger().cost_between(since, start_of(today - (DAYS - 1))?).await?;
    let assumed: Usd = costs.iter().chain([&before]).map(|cost| cost.assumed).sum();
    Ok(json!({
        "days": DAYS,
        "today": costs.iter().filter(|cost| cost.key == date).map(|cost| cost.total).sum::<Usd>().to_string(),
        "total": costs.iter().chain([&before]).map(|cost| cost.total).sum::<Usd>().to_string(),
        "assumed": (assumed > Usd::ZERO).then(|| assumed.to_string()),
        "highest": costs.iter().map(|cost| cost.total).max().unwrap_or_default().to_string(),
        "bars": bars,
        "line": daily_budget.map(|usd| json!({ "usd": usd.to_string(), "height": height(usd) })),
        "budgets": budgets.iter().map(shown).collect::<Value>(),
    }))
}

fn per_day(budget: &BudgetStatus) -> Usd {
    Usd::from_dollars(budget.usd.dollars() * SECONDS_PER_DAY as f64 / budget.per.as_secs_f64())
}

fn shown(budget: &BudgetStatus) -> Value {
    let seconds = budget.per.as_secs();
    let days = seconds / SECONDS_PER_DAY.unsigned_abs();
    let is_whole_days = days > 1 && seconds.is_multiple_of(SECONDS_PER_DAY.unsigned_abs());
    json!({
        "hook": budget.hook,
        "size": budget.usd.to_string(),
        "per": if is_whole_days { format!("{days}d") } else { exactly(budget.per) },
        "spent": budget.spent_usd.to_string(),
        "reserved": (budget.reserved_usd > Usd::ZERO).then(|| budget.reserved_usd.to_string()),
        "left": budget.left_usd.to_string(),
        "share_taken": 1.0 - budget.left_usd.dollars() / budget.usd.dollars().max(f64::MIN_POSITIVE),
    })
}

fn start_of(day: i64) -> Result<Timestamp> {
    Ok(Timestamp::from_second(day * SECONDS_PER_DAY)?)
}

/// As [`CostBy::Day`] spells it.
fn date_of(day: i64) -> Result<String> {
    Ok(start_of(day)?.strftime("%F").to_string())
}
