//! The figures of `hardcopy stats`, as its table and the page show them.

use std::time::Duration;

use hc_sync::Figures;

use super::time::roughly;

pub(crate) const HEADINGS: [&str; 11] = [
    "Tickets",
    "Opened",
    "Merged",
    "Unedited",
    "Rejected",
    "Asked",
    "Unchanged",
    "Failed",
    "Cost",
    "Per merge",
    "To merge",
];

pub(crate) fn cells(figures: &Figures) -> [String; HEADINGS.len()] {
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
    [
        figures.tickets.to_string(),
        figures.opened.to_string(),
        figures.merged.to_string(),
        figures.merged_unedited.to_string(),
        figures.rejected.to_string(),
        figures.asked.to_string(),
        figures.unchanged.to_string(),
        figures.failed.to_string(),
        figures.cost_usd.to_string(),
        or_dash(figures.usd_per_merge.map(|cost| cost.to_string())),
        or_dash(figures.median_seconds_to_merge.map(|seconds| roughly(Duration::from_secs(seconds)))),
    ]
}
