//! The texts that Markdown files were written with.

use serde_json::json;

use super::{ViewLedger, ledger_error};
use crate::Error;

/// An editor may hold a text long after a refresh has replaced its file, and then save it with an edit.
pub(super) const RETENTION_SECS: i64 = 7 * 24 * 60 * 60;

/// A node as some file showed it.
#[derive(Clone, Debug, sqlx::FromRow)]
pub(in crate::view) struct Base {
    pub(in crate::view) digest: String,
    pub(in crate::view) node_id: String,
    /// The id of the store in which `node` is its ref.
    pub(in crate::view) store: String,
    pub(in crate::view) node: i64,
    pub(in crate::view) text: String,
    /// Whether no view has written it: it is an earlier base with what a push of one file has sent.
    pub(in crate::view) is_pushed: bool,
}

impl ViewLedger<'_> {
    /// Those that the file at `path` may have: the one with this digest, and then the others of its node,
    /// or of the node `node_id`, newest first.
    pub(in crate::view) async fn bases(&self, path: &str, digest: &str, node_id: &str) -> Result<Vec<Base>, Error> {
        let select = "SELECT *, only_for IS NOT NULL AS is_pushed FROM bases
                      WHERE node_id = coalesce((SELECT node_id FROM bases WHERE digest = $1), $2)
                          AND (digest = $1 OR coalesce(only_for, $3) = $3)
                      ORDER BY digest = $1 DESC, id DESC";
        let select = sqlx::query_as(select).bind(digest).bind(node_id).bind(format!("{}/{path}", self.id));
        select.fetch_all(self.pool).await.map_err(ledger_error)
    }

    /// Saves a base that no other file was written from, unless a view has written the same text.
    pub(in crate::view) async fn save_pushed_base(&self, path: &str, base: &Base) -> Result<(), Error> {
        let insert = "INSERT INTO bases (digest, node_id, store, node, text, only_for) VALUES ($1, $2, $3, $4, $5, $6)
                      ON CONFLICT DO NOTHING";
        let insert = sqlx::query(insert).bind(&base.digest).bind(&base.node_id).bind(&base.store).bind(base.node);
        insert
            .bind(&base.text)
            .bind(format!("{}/{path}", self.id))
            .execute(self.pool)
            .await
            .map_err(ledger_error)
            .map(drop)
    }

    pub(in crate::view) async fn save_bases(&self, bases: &[Base]) -> Result<(), Error> {
        if bases.is_empty() {
            return Ok(());
        }
        let rows: Vec<_> = bases.iter().map(|it| (&it.digest, &it.node_id, &it.store, it.node, &it.text)).collect();
        let replace = "REPLACE INTO bases (digest, node_id, store, node, text)
                       SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4 FROM json_each($1)";
        sqlx::query(replace).bind(json!(rows).to_string()).execute(self.pool).await.map_err(ledger_error).map(drop)
    }

    /// Forgets the bases that no file has had for a week, and the pushes that have expired.
    pub(in crate::view) async fn prune(&self, now: i64) -> Result<(), Error> {
        let statements = [
            "UPDATE bases SET unused_since = $1 WHERE unused_since IS NULL AND digest NOT IN (SELECT digest FROM files)",
            "DELETE FROM bases WHERE unused_since < $1 - $2 AND digest NOT IN (SELECT digest FROM files)",
            "DELETE FROM pushes WHERE expires_at < $1",
        ];
        for statement in statements {
            sqlx::query(statement).bind(now).bind(RETENTION_SECS).execute(self.pool).await.map_err(ledger_error)?;
        }
        Ok(())
    }
}
