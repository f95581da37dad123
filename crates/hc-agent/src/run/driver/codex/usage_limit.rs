//! The end of a usage limit, which Codex gives only in words.

use jiff::civil::{DateTime, Time};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

/// Reads "… try again at 11:04 PM." and "… try again at Jan 3rd, 2027 11:04 PM.", which are in local time.
pub(super) fn reset_time(words: &str) -> Option<Timestamp> {
    let (_, written) = words.rsplit_once(" again at ")?;
    let written =
        ["st,", "nd,", "rd,", "th,"].iter().fold(written.to_owned(), |text, suffix| text.replace(suffix, ","));
    let written = written.trim_end().trim_end_matches('.');

    let now = ZonedDateTime::now();
    let today = Time::strptime("%I:%M %p", written).map(|time| now.date().to_datetime(time));
    let local = today.or_else(|_| DateTime::strptime("%b %d, %Y %I:%M %p", written)).ok()?;
    // Codex omits the seconds, so add a minute to be sure that the limit has ended.
    local.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp().checked_add(SignedDuration::from_mins(1)).ok()
}
