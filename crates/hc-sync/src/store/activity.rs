//! Which scopes are busy, and when each was last polled.

use std::collections::{HashMap, HashSet};

use hc_diff::Node;
use hc_provider::Error;
use jiff::Timestamp;

use super::{ScopeId, from_json, sql, time};
use crate::Store;

/// SQL for the scope of the pull request that `writes` has opened for `ticket`.
pub(crate) const SCOPE_OF_PULL_REQUEST: &str =
    "CASE WHEN writes.scope IS NULL THEN ticket.scope ELSE (SELECT id FROM scopes WHERE scopes.key = writes.scope) END";

/// What decides how soon a scope is polled.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Activity {
    pub(crate) has_baseline: bool,
    pub(crate) polled_at: Option<Timestamp>,
    /// Of its last change or webhook.
    pub(crate) active_at: Option<Timestamp>,
    pub(crate) full_at: Option<Timestamp>,
    pub(crate) full_tried_at: Option<Timestamp>,
    /// Whether it has an unfinished run, or an open pull request that a run has opened.
    pub(crate) has_work: bool,
}

#[derive(sqlx::FromRow)]
struct Row {
    id: i64,
    key: String,
    name: Option<String>,
    polled_at: Option<i64>,
    active_at: Option<i64>,
    full_at: Option<i64>,
    full_tried_at: Option<i64>,
}

impl Store {
    /// By each scope's key.
    pub(crate) async fn activity(&self, is_closed: impl Fn(&Node) -> bool) -> Result<HashMap<String, Activity>, Error> {
        let with_runs =
            "SELECT DISTINCT scope FROM nodes WHERE ref IN (SELECT node FROM runs WHERE finished_at IS NULL)";
        let mut with_work: HashSet<i64> = sql(with_runs).column(&self.pool).await?.into_iter().collect();
        with_work.extend(self.scopes_with_open_pull_requests(is_closed).await?);

        let select = "SELECT id, key, name, polled_at, active_at, full_at, full_tried_at FROM scopes";
        let activity = |row: &Row| Activity {
            has_baseline: row.name.is_some(),
            polled_at: row.polled_at.map(time),
            active_at: row.active_at.map(time),
            full_at: row.full_at.map(time),
            full_tried_at: row.full_tried_at.map(time),
            has_work: with_work.contains(&row.id),
        };
        Ok(sql(select).all::<Row>(&self.pool).await?.iter().map(|row| (row.key.clone(), activity(row))).collect())
    }

    /// Of the pull requests that runs have opened. One that is found closed is not read again until it changes.
    async fn scopes_with_open_pull_requests(&self, is_closed: impl Fn(&Node) -> bool) -> Result<Vec<i64>, Error> {
        let mut select = sql(format!(
            "SELECT writes.id, pull.revision, pull.scope, pull.id, pull.type, pull.attrs FROM writes
             JOIN nodes AS ticket ON ticket.ref = writes.node
             JOIN nodes AS pull ON pull.scope = {SCOPE_OF_PULL_REQUEST} AND pull.key = writes.remote_key
             WHERE kind = 'pull_request' AND pull.deleted_at IS NULL AND pull.revision <> writes.closed_in_revision"
        ));
        let rows: Vec<(i64, i64, i64, String, String, String)> = select.all(&self.pool).await?;
        let mut scopes = Vec::new();
        for (write, revision, scope, id, node_type, attrs) in rows {
            if is_closed(&Node::new(id, node_type, from_json(&attrs)?)) {
                let mut update = sql("UPDATE writes SET closed_in_revision = $2 WHERE id = $1");
                update.bind(write).bind(revision).execute(&self.pool).await?;
            } else {
                scopes.push(scope);
            }
        }
        Ok(scopes)
    }

    /// Records when the scopes with these keys were polled.
    pub(crate) async fn record_polls(&self, polls: &[(String, Timestamp)]) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        for (key, at) in polls {
            let update = "UPDATE scopes SET polled_at = $2 WHERE key = $1";
            sql(update).bind(key).bind(at.as_millisecond()).execute(&mut tx).await?;
        }
        tx.commit().await
    }

    pub(crate) async fn record_webhook(&self, scope: ScopeId) -> Result<(), Error> {
        let update = "UPDATE scopes SET active_at = $2 WHERE id = $1";
        sql(update).bind(scope.0).bind(self.now().as_millisecond()).execute(&self.pool).await.map(drop)
    }
}
