//! Whether it was worth it: the figures of `hardcopy stats`, with a bar for each week.

use anyhow::Result;
use hc_engine::Engine;
use hc_sync::{Figures, StatsBy};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use crate::output::figures::{HEADINGS, cells};

const WEEKS: i64 = 12;

/// It is null until a ticket has been worked on. Places are in percent of the chart's height.
pub(super) async fn of(engine: &Engine) -> Result<Value> {
    let stats = engine.ledger().stats(StatsBy::Week, Timestamp::UNIX_EPOCH).await?;
    if stats.rows.is_empty() {
        return Ok(Value::Null);
    }
    let today = engine.store().now().to_zoned_datetime(TimeZone::UTC).date();
    let monday = today - i64::from(today.weekday().to_monday_zero_offset()).days();
    let week_at = |place: i64| (monday - (WEEKS - 1 - place).weeks()).to_string();
    let weeks: Vec<(i64, &Figures)> = (0..WEEKS)
        .filter_map(|place| Some((place, stats.rows.iter().find(|row| row.key == week_at(place))?)))
        .collect();
    let tallest =
        weeks.iter().map(|(_, week)| parts_of(week).iter().map(|(_, count)| count).sum()).max().unwrap_or(0u64);

    let mut parts = Vec::new();
    for (place, week) in weeks {
        let mut top = 100.0;
        for (name, count) in parts_of(week).into_iter().filter(|(_, count)| *count > 0) {
            let height = 100.0 * count as f64 / tallest as f64;
            top -= height;
            parts.push(
                json!({ "place": place, "week": week.key, "name": name, "count": count, "top": top, "height": height }),
            );
        }
    }
    Ok(json!({
        "figures": HEADINGS.iter().zip(cells(&stats.total)).collect::<Vec<_>>(),
        "weeks": WEEKS,
        "first_week": week_at(0),
        "tallest": tallest,
        "parts": parts,
        "names": parts_of(&stats.total).map(|(name, _)| name),
    }))
}

/// From the bottom up.
fn parts_of(figures: &Figures) -> [(&'static str, u64); 6] {
    let Figures { opened, merged, rejected, unchanged, asked, failed, .. } = *figures;
    let open = opened.saturating_sub(merged + rejected);
    [
        ("merged", merged),
        ("open", open),
        ("rejected", rejected),
        ("unchanged", unchanged),
        ("asked", asked),
        ("failed", failed),
    ]
}
