use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

/// The distance between two times in its largest unit, such as `5m`.
pub(crate) fn between(a: Timestamp, b: Timestamp) -> String {
    roughly(a.duration_since(b).unsigned_abs())
}

/// A duration in its largest unit.
pub(crate) fn roughly(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub(crate) fn ago(then: Timestamp) -> String {
    format!("{} ago", between(then, Timestamp::now()))
}

/// A duration as a config would have it, such as `1h 30m`.
pub(crate) fn exactly(duration: Duration) -> String {
    format!("{:#}", SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX))
}

/// The time of a line in a long-running command's output.
pub(crate) fn stamp() -> super::Text {
    super::dim(format!("{:.0} ", Timestamp::now()))
}
