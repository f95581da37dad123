//! A node that passes from one scope to another, with its runs and its history.

use std::collections::HashMap;

use hc_provider::Error;

use super::Stamp;
use crate::Store;
use crate::store::{NodeRef, Prior, ScopeId, Tx, concurrent_commit, sql};

/// Each candidate costs a request, and a bot may open one issue in hundreds of repositories in one second.
const MAX_CANDIDATES: usize = 5;

/// A stored node of another scope with the same fingerprint as a new record.
#[derive(sqlx::FromRow)]
pub(crate) struct MoveCandidate {
    #[sqlx(rename = "ref")]
    node: i64,
    fingerprint: String,
    #[sqlx(flatten)]
    pub(crate) prior: Prior,
}

impl MoveCandidate {
    pub(crate) fn node_ref(&self) -> NodeRef {
        NodeRef(self.node)
    }
}

impl Store {
    /// The newest few nodes outside `scope` with each of these fingerprints, deleted ones included.
    pub(crate) async fn move_candidates(
        &self,
        scope: ScopeId,
        fingerprints: &[&str],
    ) -> Result<HashMap<String, Vec<MoveCandidate>>, Error> {
        let mut move_candidates: HashMap<String, Vec<MoveCandidate>> = HashMap::new();
        if fingerprints.is_empty() {
            return Ok(move_candidates);
        }
        let mut select = sql("SELECT ref, fingerprint, key, id, type, version, deleted_at, attrs FROM nodes");
        select.push(" WHERE scope <> ").push_bind(scope.0);
        select.push(" AND fingerprint IN ").push_list(fingerprints.iter().copied()).push(" ORDER BY ref DESC");
        for candidate in select.cached_if(false).all::<MoveCandidate>(&self.pool).await? {
            let same_fingerprint = move_candidates.entry(candidate.fingerprint.clone()).or_default();
            if same_fingerprint.len() < MAX_CANDIDATES {
                same_fingerprint.push(candidate);
            }
        }
        Ok(move_candidates)
    }
}

/// Gives a node its place in `scope`. A deleted copy stays behind, so that a stale listing of the
/// old scope cannot bring the node back there.
pub(super) async fn move_node(
    tx: &mut Tx,
    node: NodeRef,
    scope: ScopeId,
    key: &str,
    stamp: Stamp,
) -> Result<(), Error> {
    let place = "SELECT scope, key, deleted_at FROM nodes WHERE ref = $1";
    let place: Option<(i64, String, Option<i64>)> = sql(place).bind(node.0).all(&mut *tx).await?.pop();
    let (old_scope, old_key, deleted_at) = place.ok_or_else(concurrent_commit)?;

    let relocate = "UPDATE nodes SET scope = $2, key = $3 WHERE ref = $1";
    sql(relocate).bind(node.0).bind(scope.0).bind(key).execute(&mut *tx).await?;
    let leave_copy = "INSERT INTO nodes (scope, key, id, type, url, version, revision, changed_at, deleted_at, attrs)
                      SELECT $2, $3, id, type, url, version, $4, $5, $5, attrs FROM nodes WHERE ref = $1";
    let mut leave_copy = sql(leave_copy);
    leave_copy
        .bind(node.0)
        .bind(old_scope)
        .bind(old_key)
        .bind(stamp.revision)
        .bind(stamp.now)
        .execute(&mut *tx)
        .await?;

    let recount = "UPDATE scopes SET nodes = nodes + $2 WHERE id = $1";
    sql(recount).bind(old_scope).bind(-i64::from(deleted_at.is_none())).execute(&mut *tx).await?;
    sql(recount).bind(scope.0).bind(1_i64).execute(tx).await.map(drop)
}
