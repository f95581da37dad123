//! The database. Writers take turns, in PostgreSQL as in SQLite, so one logic is right for both.

mod activity;
mod copy;
mod errors;
mod events;
mod graph;
mod health;
mod identity;
mod ids;
mod lock;
mod logs;
mod memos;
mod nodes;
mod open;
mod outline;
mod reviews;
mod scopes;
mod search;
mod slow_read;
mod sql;
mod team;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::activity::SCOPE_OF_PULL_REQUEST;
pub(crate) use activity::Activity;
pub(crate) use errors::{concurrent_commit, damaged};
pub use events::{ALERTS_STREAM, Event, HOOKS_STREAM, Stream};
pub(crate) use events::{NewEvent, emit};
pub use graph::Graph;
pub(crate) use hc_provider::to_json;
pub use health::Health;
pub use identity::WorkerInfo;
pub(crate) use identity::{Identity, WorkerName};
pub use ids::{ChangeId, NodeRef, RunId};
use jiff::Timestamp;
pub use lock::LockGuard;
pub(crate) use nodes::{Prior, stored_node};
pub use nodes::{StoredChange, StoredNode};
pub use outline::{EdgeEnds, Outline};
pub(crate) use scopes::{ADDRESSES_BY_KEY, Deletion, ScopeId, ScopeState};
pub(crate) use sql::{Db, Param, Pool, Sql, Tx, sql};
pub(crate) use team::Team;

use hc_provider::Error;

/// Nodes, edges, cursors, runs and events. Any number of processes may use one store at once.
#[derive(Clone)]
pub struct Store {
    pub(crate) pool: Pool,
    /// For reads that may take long. SQLite's `pool` is one connection, which supervision needs at all times.
    pub(crate) readers: Pool,
    query_timeout: Duration,
    /// The folder of the files that this machine's processes lock.
    locks: PathBuf,
    pub(crate) identity: Arc<Identity>,
    /// Set for PostgreSQL.
    pub(crate) team: Option<Arc<Team>>,
}

impl Store {
    /// The time by the store's clock, which for PostgreSQL is the server's.
    pub fn now(&self) -> Timestamp {
        self.team.as_ref().map_or_else(Timestamp::now, |team| team.now())
    }

    /// Whether other machines may be using it, as with PostgreSQL.
    pub fn is_shared(&self) -> bool {
        self.team.is_some()
    }

    /// The SQL for the text at a dotted `path` of the JSON in `column`.
    pub(crate) fn json_text(&self, column: &str, path: &str) -> String {
        match self.pool {
            Pool::Sqlite(_) => format!("CAST({column} ->> '$.{path}' AS TEXT)"),
            Pool::Postgres(_) => format!("(as_json({column}) #>> '{{{}}}')", path.replace('.', ",")),
        }
    }

    /// Takes the write lock at once, since SQLite does not wait for it in a transaction that has already read.
    pub(crate) async fn begin(&self) -> Result<Tx, Error> {
        self.pool.begin(if self.is_shared() { team::BEGIN_WRITING } else { "BEGIN IMMEDIATE" }).await
    }

    /// As [`begin`](Self::begin), for statements of bounded size. SQLite then keeps each
    /// statement's undo journal in memory, and not in a temporary file.
    pub(crate) async fn begin_bounded(&self) -> Result<Tx, Error> {
        if self.is_shared() {
            return self.begin().await;
        }
        self.pool.begin("PRAGMA temp_store = MEMORY; BEGIN IMMEDIATE; PRAGMA temp_store = DEFAULT").await
    }

    /// As [`begin`](Self::begin), for taking the first row in an index's order. PostgreSQL would sort
    /// them all whenever its statistics do not yet know of a long queue.
    pub(crate) async fn begin_unsorted(&self) -> Result<Tx, Error> {
        if !self.is_shared() {
            return self.begin().await;
        }
        self.pool.begin(&format!("{}; SET LOCAL enable_sort = off", team::BEGIN_WRITING)).await
    }

    /// For several reads that take no lock.
    pub(crate) async fn begin_reading(&self) -> Result<Tx, Error> {
        self.pool.begin("BEGIN").await
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}

/// A stored time.
pub(crate) fn time(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis).unwrap_or(Timestamp::MAX)
}

pub(crate) fn millis(duration: Duration) -> i64 {
    // Small enough to add to any time.
    duration.as_millis().min(i64::MAX as u128 / 4) as i64
}

pub(crate) fn from_json<T: serde::de::DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(damaged)
}
