use hc_provider::Error;
use jiff::Timestamp;
use serde_json::Value;

use super::{Tx, from_json, sql, time};
use crate::{RunId, Store};

/// The stream of `hook.fired`, `hook.completed` and `hook.failed`.
pub const HOOKS_STREAM: &str = "hardcopy.hooks";
/// The stream of `hook.skipped`, `source.failing`, `source.recovered` and `budget.spent`.
pub const ALERTS_STREAM: &str = "hardcopy.alerts";

/// Something that happened, in a stream.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// Its position, which only grows.
    pub position: i64,
    /// Such as `hook.fired`.
    pub event_type: String,
    /// Its details.
    pub attrs: Value,
    /// The id of the node that it concerns.
    pub source_id: Option<String>,
    /// The run that it concerns.
    pub run: Option<RunId>,
    /// When it happened.
    pub at: Timestamp,
}

/// A stream of events.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stream {
    /// Such as [`HOOKS_STREAM`].
    pub name: String,
    /// How many events it has.
    pub events: u64,
    /// When the last one happened.
    pub last_event: Option<Timestamp>,
}

/// An event as it is added.
pub(crate) struct NewEvent<'a> {
    pub(crate) stream: &'a str,
    pub(crate) event_type: &'a str,
    pub(crate) attrs: &'a Value,
    pub(crate) source_id: Option<&'a str>,
    pub(crate) run: Option<RunId>,
    pub(crate) at: i64,
}

impl Store {
    /// Every stream, by name.
    pub async fn streams(&self) -> Result<Vec<Stream>, Error> {
        let each = "SELECT stream, count(*), max(at) FROM events GROUP BY stream ORDER BY stream";
        let rows: Vec<(String, i64, i64)> = sql(each).all(&self.readers).await?;
        let mut streams = Vec::new();
        for (name, events, last_event) in rows {
            streams.push(Stream { name, events: events.unsigned_abs(), last_event: Some(time(last_event)) });
        }
        if !streams.iter().any(|stream| stream.name == HOOKS_STREAM) {
            streams.push(Stream { name: HOOKS_STREAM.to_owned(), events: 0, last_event: None });
        }
        Ok(streams)
    }

    /// The position from which [`events_after`](Self::events_after) gives the last `count` events.
    pub async fn position_before_last(&self, stream: &str, count: u32) -> Result<i64, Error> {
        let before = "SELECT id FROM events WHERE stream = $1 ORDER BY id DESC LIMIT 1 OFFSET $2";
        Ok(sql(before).bind(stream).bind(count).value(&self.pool).await?.unwrap_or(0))
    }

    /// The next few events past a position, oldest first.
    pub async fn events_after(&self, stream: &str, position: i64) -> Result<Vec<Event>, Error> {
        let next = "SELECT id, type, attrs, source_id, run, at FROM events WHERE stream = $1 AND id > $2 ORDER BY id LIMIT 1000";
        let rows = sql(next).bind(stream).bind(position).all::<(_, _, String, _, Option<i64>, _)>(&self.pool).await?;
        let events = rows.into_iter().map(|(position, event_type, attrs, source_id, run, at)| {
            Ok(Event { position, event_type, attrs: from_json(&attrs)?, source_id, run: run.map(RunId), at: time(at) })
        });
        events.collect()
    }
}

pub(crate) async fn emit(tx: &mut Tx, event: NewEvent<'_>) -> Result<(), Error> {
    let NewEvent { stream, event_type, attrs, source_id, run, at } = event;
    let mut insert =
        sql("INSERT INTO events (stream, at, type, source_id, run, attrs) VALUES ($1, $2, $3, $4, $5, $6)");
    insert.bind(stream).bind(at).bind(event_type).bind(source_id).bind(run.map(|run| run.0));
    insert.bind(attrs.to_string()).execute(tx).await.map(drop)
}
