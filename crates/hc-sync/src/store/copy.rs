//! A whole store, from one database to another.

use std::path::Path;

use futures_util::TryStreamExt;
use hc_provider::Error;
use serde_json::Value;

use super::{Param, Tx, from_json, sql};
use crate::Store;

/// The memo that a store which has been moved is refused with.
pub(super) const MOVED: &str = "moved";
/// Each table after those that it refers to, with its column of ids if it has one.
const TABLES: &[(&str, Option<&str>)] = &[
    ("store", None),
    ("scopes", Some("id")),
    ("addresses", None),
    ("nodes", Some("ref")),
    ("edges", None),
    ("changes", Some("id")),
    ("runs", Some("id")),
    ("step_records", None),
    ("kept_changes", None),
    ("scorecards", None),
    ("commits", None),
    ("writes", Some("id")),
    ("approvals", None),
    ("feedback", None),
    ("events", Some("id")),
    ("charges", None),
    ("pauses", None),
    ("holds", None),
    ("schedules", None),
    ("health", None),
    ("memos", None),
];
const CHUNK: usize = 100;

impl Store {
    /// Copies the whole store to a new SQLite file, and opens that.
    pub async fn copy_to(&self, path: impl AsRef<Path>) -> Result<Self, Error> {
        if !self.is_shared() {
            sql("VACUUM INTO $1").bind(&*path.as_ref().to_string_lossy()).execute(&self.pool).await?;
            return Self::open(path).await;
        }
        let copy = Self::open(path).await?;
        let mut from = self.pool.begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
        let mut to = copy.begin().await?;
        copy_tables(&mut from, &mut to).await?;
        to.commit().await?;
        Ok(copy)
    }

    /// Moves an SQLite store into an empty PostgreSQL one, unless a run is queued or under way.
    /// The old store then refuses to be opened or written to.
    pub async fn move_to(&self, target: &Self) -> Result<(), Error> {
        let refuse = |why: &str| Err(Error::Store(why.to_owned()));
        let (None, Some(team)) = (&self.team, &target.team) else {
            return refuse("only an SQLite store can be moved, and only to PostgreSQL");
        };
        let mut from = self.begin().await?;
        let mut to = target.begin().await?;
        if sql("SELECT count(*) FROM runs WHERE live = 1 OR state = 'queued'").number(&mut from).await? > 0 {
            return refuse("runs are queued or running; wait for them with `hardcopy sync --wait`, or cancel them");
        }
        if sql("SELECT (SELECT count(*) FROM nodes) + (SELECT count(*) FROM runs)").number(&mut to).await? > 0 {
            return refuse(&format!("{} already has nodes or runs; give an empty database", team.name));
        }
        copy_tables(&mut from, &mut to).await?;
        for (table, id) in TABLES.iter().filter_map(|(table, id)| Some((table, (*id)?))) {
            let last = format!(
                "SELECT max((SELECT coalesce(max({id}), 1) FROM {table}), coalesce(max(seq), 1)) FROM sqlite_sequence WHERE name = '{table}'"
            );
            let last = sql(last).number(&mut from).await?;
            sql(format!("SELECT setval(pg_get_serial_sequence('{table}', '{id}'), $1)"))
                .bind(last)
                .execute(&mut to)
                .await?;
        }

        let notice = format!("this store has been moved to {}; set `store` in the config to that", team.name);
        sql("INSERT INTO memos (key, value) VALUES ($1, $2)").bind(MOVED).bind(notice).execute(&mut from).await?;
        // For a process that has it open already.
        for table in ["nodes", "runs", "health"] {
            let refusal =
                "SELECT RAISE(ABORT, 'this store has been moved; set `store` in the config to its new place')";
            sql(format!("CREATE TRIGGER moved_{table} BEFORE INSERT ON {table} BEGIN {refusal}; END"))
                .execute(&mut from)
                .await?;
        }
        to.commit().await?;
        from.commit().await
    }
}

/// One of the two databases is SQLite, and that one is asked for each table's columns.
async fn copy_tables(from: &mut Tx, to: &mut Tx) -> Result<(), Error> {
    for (table, _) in TABLES.iter().rev() {
        sql(format!("DELETE FROM {table}")).execute(&mut *to).await?;
    }
    for (table, _) in TABLES {
        let (sqlite, as_array) =
            if matches!(from, Tx::Sqlite(_)) { (&mut *from, "json_array") } else { (&mut *to, "json_build_array") };
        let columns: Vec<(String, String)> =
            sql("SELECT name, type FROM pragma_table_info($1)").bind(*table).all(sqlite).await?;
        let names = columns.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
        let params = |row: Vec<Value>| {
            let param = |(value, (_, kind)): (Value, &(String, String))| {
                if kind == "TEXT" { value.as_str().into() } else { Param::from(value.as_i64()) }
            };
            row.into_iter().zip(&columns).map(param).collect::<Vec<_>>()
        };
        let rows =
            sql(format!("SELECT CAST({as_array}({names}) AS TEXT) FROM {table}")).rows::<(String,)>(&mut *from)?;
        let mut chunks = rows.try_chunks(CHUNK).map_err(|error| error.1);
        while let Some(chunk) = chunks.try_next().await? {
            let rows = chunk.iter().map(|(row,)| from_json(row).map(params)).collect::<Result<Vec<_>, _>>()?;
            sql(format!("INSERT INTO {table} ({names})"))
                .push_rows(rows)
                .cached_if(chunk.len() == CHUNK)
                .execute(&mut *to)
                .await?;
        }
    }
    Ok(())
}
