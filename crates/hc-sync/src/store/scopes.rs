//! Each scope's progress, and the addresses that lead to it.

use hc_provider::Error;
use jiff::Timestamp;

use super::damaged;
use super::{concurrent_commit, sql, time};
use crate::Store;

pub(crate) const ADDRESSES_BY_KEY: &str =
    "SELECT scope, address FROM addresses JOIN scopes ON scopes.id = addresses.scope WHERE key = $1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ScopeId(pub(crate) i64);

#[derive(Debug)]
pub(crate) struct ScopeState {
    /// As of the last complete pass: `None` until the baseline is done.
    pub(crate) name: Option<String>,
    pub(crate) cursor: Option<String>,
    pub(crate) baseline_from: Option<Timestamp>,
    pub(crate) full_at: Option<Timestamp>,
    pub(crate) full_tried_at: Option<Timestamp>,
    /// The rules that its nodes' edges were made by.
    pub(crate) links: String,
    /// The settings of its follower, as of the last pass that read everything.
    pub(crate) following: String,
    /// Of its last commit.
    pub(crate) revision: i64,
    /// How many nodes it had when this state was read.
    pub(crate) nodes: i64,
    pub(crate) refused_deletion: Option<Deletion>,
}

impl ScopeState {
    pub(crate) fn has_baseline(&self) -> bool {
        self.name.is_some()
    }
}

/// How many of a scope's nodes a pass found gone.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deletion {
    pub(crate) missing: i64,
    pub(crate) of: i64,
}

#[derive(sqlx::FromRow)]
struct ScopeRow {
    name: Option<String>,
    cursor: Option<String>,
    baseline_from: Option<i64>,
    full_at: Option<i64>,
    full_tried_at: Option<i64>,
    links: String,
    following: String,
    revision: i64,
    nodes: i64,
    missing: Option<i64>,
    missing_of: Option<i64>,
}

impl Store {
    /// The scope with this key, and every address that has led to it, these included.
    pub(crate) async fn register_scope(
        &self,
        key: &str,
        addresses: &[String],
    ) -> Result<(ScopeId, Vec<String>), Error> {
        let rows: Vec<(i64, String)> = sql(ADDRESSES_BY_KEY).bind(key).all(&self.pool).await?;
        let stored = rows.first().map(|(id, _)| ScopeId(*id));
        let mut known: Vec<String> = rows.into_iter().map(|(_, address)| address).collect();
        let new: Vec<String> = addresses.iter().filter(|address| !known.contains(address)).cloned().collect();
        if let Some(id) = stored.filter(|_| new.is_empty()) {
            return Ok((id, known));
        }

        let mut tx = self.begin().await?;
        let upsert =
            "INSERT INTO scopes (key) VALUES ($1) ON CONFLICT (key) DO UPDATE SET key = excluded.key RETURNING id";
        let id = sql(upsert).bind(key).number(&mut tx).await?;
        for address in &new {
            let upsert = "INSERT INTO addresses (address, scope) VALUES ($1, $2)
                          ON CONFLICT (address) DO UPDATE SET scope = excluded.scope";
            sql(upsert).bind(address).bind(id).execute(&mut tx).await?;
        }
        tx.commit().await?;
        known.extend(new);
        Ok((ScopeId(id), known))
    }

    pub(crate) async fn scope_state(&self, scope: ScopeId) -> Result<ScopeState, Error> {
        let row: Option<ScopeRow> =
            sql("SELECT * FROM scopes WHERE id = $1").bind(scope.0).all(&self.pool).await?.pop();
        let row = row.ok_or_else(|| damaged("a scope is missing"))?;
        Ok(ScopeState {
            name: row.name,
            cursor: row.cursor,
            baseline_from: row.baseline_from.map(time),
            full_at: row.full_at.map(time),
            full_tried_at: row.full_tried_at.map(time),
            links: row.links,
            following: row.following,
            revision: row.revision,
            nodes: row.nodes,
            refused_deletion: row.missing.zip(row.missing_of).map(|(missing, of)| Deletion { missing, of }),
        })
    }

    pub(crate) async fn set_refused_deletion(&self, scope: ScopeId, deletion: Option<Deletion>) -> Result<(), Error> {
        let mut update = sql("UPDATE scopes SET missing = $2, missing_of = $3 WHERE id = $1");
        update.bind(scope.0).bind(deletion.map(|deletion| deletion.missing)).bind(deletion.map(|deletion| deletion.of));
        update.execute(&self.pool).await.map(drop)
    }

    pub(crate) async fn begin_full_pass(&self, scope: ScopeId) -> Result<(), Error> {
        let now = self.now().as_millisecond();
        sql("UPDATE scopes SET full_tried_at = $2 WHERE id = $1")
            .bind(scope.0)
            .bind(now)
            .execute(&self.pool)
            .await
            .map(drop)
    }

    pub(crate) async fn set_links(&self, scope: ScopeId, links: &str) -> Result<(), Error> {
        sql("UPDATE scopes SET links = $2 WHERE id = $1").bind(scope.0).bind(links).execute(&self.pool).await.map(drop)
    }

    /// Records that a pass has committed all of its pages, and has left the scope in this state.
    pub(crate) async fn end_pass(&self, scope: ScopeId, state: &ScopeState) -> Result<(), Error> {
        let mut end = sql(
            "UPDATE scopes SET name = $3, cursor = $4, full_at = $5, following = $6 WHERE id = $1 AND revision = $2",
        );
        end.bind(scope.0)
            .bind(state.revision)
            .bind(&state.name)
            .bind(&state.cursor)
            .bind(state.full_at.map(Timestamp::as_millisecond))
            .bind(&state.following);
        if end.execute(&self.pool).await? == 0 { Err(concurrent_commit()) } else { Ok(()) }
    }
}
