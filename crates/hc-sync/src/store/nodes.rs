//! Reading nodes and their past.

use std::collections::HashMap;

use hc_diff::{Change, ChangeType, Node, NodeChange};
use hc_provider::Error;
use jiff::Timestamp;

use super::damaged;
use super::{ChangeId, Db, NodeRef, ScopeId, Sql, from_json, sql, time};
use crate::Store;

/// A node as the store has it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredNode {
    /// Its place in the store.
    pub node_ref: NodeRef,
    /// Its content.
    pub node: Node,
    /// When a sync last saw it change: never, if it has not since its baseline.
    pub changed_at: Option<Timestamp>,
    /// When a sync found it gone.
    pub deleted_at: Option<Timestamp>,
    pub(crate) scope: ScopeId,
    pub(crate) key: String,
}

/// A change as the store has it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredChange {
    /// Its place in the store.
    pub id: ChangeId,
    /// When a sync saw it.
    pub at: Timestamp,
    /// What happened.
    pub change_type: ChangeType,
    /// The attrs that differed.
    pub changes: Vec<Change>,
}

impl StoredChange {
    /// The whole change, given the node that it led to.
    pub fn leading_to(&self, node: Node) -> NodeChange {
        match self.change_type {
            ChangeType::Created => NodeChange::created(node),
            ChangeType::Updated => NodeChange::updated(node, self.changes.clone()),
            ChangeType::Deleted => NodeChange::deleted(node),
        }
    }
}

/// The stored copy that an incoming record is compared with. Most never need their attrs parsed.
#[derive(Clone, Debug, sqlx::FromRow)]
pub(crate) struct Prior {
    pub(crate) key: String,
    pub(crate) id: String,
    #[sqlx(rename = "type")]
    pub(crate) node_type: String,
    pub(crate) version: Option<i64>,
    pub(crate) deleted_at: Option<i64>,
    pub(crate) attrs: String,
}

impl Prior {
    pub(crate) fn node(&self) -> Result<Node, Error> {
        Ok(Node::new(&self.id, &self.node_type, from_json(&self.attrs)?))
    }
}

pub(super) const SELECT_NODES: &str = "SELECT ref, scope, id, type, changed_at, deleted_at, attrs, key FROM nodes";

#[derive(sqlx::FromRow)]
pub(super) struct NodeRow(i64, i64, String, String, Option<i64>, Option<i64>, String, String);

impl NodeRow {
    pub(super) fn into_node(self) -> Result<StoredNode, Error> {
        let Self(node, scope, id, node_type, changed_at, deleted_at, attrs, key) = self;
        Ok(StoredNode {
            node_ref: NodeRef(node),
            node: Node::new(id, node_type, from_json(&attrs)?),
            changed_at: changed_at.map(time),
            deleted_at: deleted_at.map(time),
            scope: ScopeId(scope),
            key,
        })
    }
}

impl Store {
    /// Up to `limit` nodes that `name` could mean, newest first: by exact id if there is one, else
    /// in any letter case by URL or by the end of an id, such as `web#12`.
    pub async fn find_nodes(&self, name: &str, limit: u32) -> Result<Vec<StoredNode>, Error> {
        let by_url = "lower(url) = lower($1)";
        let page = name.split(['#', '?']).next().unwrap_or(name).trim_end_matches('/');
        let by_end = "ref IN (SELECT ref FROM nodes WHERE lower(substr(':' || id, length(id) + 1 - length($1)))
                          IN (':' || lower($1), '/' || lower($1), '#' || lower($1)))";
        let loosely = if name.contains("://") {
            // A page may add a tab or a title to the node's own URL.
            vec![(by_url, name), (by_url, page), (by_url, page.rsplit_once('/').map_or(page, |(start, _)| start))]
        } else {
            vec![(by_end, name.trim_start_matches('#'))]
        };
        // A loose match reads every node.
        let loosely = loosely.into_iter().map(|(condition, name)| (condition, name, &self.readers));
        for (condition, name, pool) in [("id = $1", name, &self.pool)].into_iter().chain(loosely) {
            let mut select = sql(format!("{SELECT_NODES} WHERE {condition} ORDER BY ref DESC LIMIT $2"));
            let rows: Vec<NodeRow> = select.bind(name).bind(limit).all(pool).await?;
            if !rows.is_empty() {
                return rows.into_iter().map(NodeRow::into_node).collect();
            }
        }
        Ok(Vec::new())
    }

    /// The node at this place, as it is now.
    pub async fn node(&self, node: NodeRef) -> Result<Option<StoredNode>, Error> {
        stored_node(&self.pool, node).await
    }

    /// The newest node with exactly this id.
    pub(crate) async fn node_with_id(&self, id: &str) -> Result<Option<StoredNode>, Error> {
        Ok(self.nodes(sql(format!("{SELECT_NODES} WHERE id = $1 ORDER BY ref DESC LIMIT 1")).bind(id)).await?.pop())
    }

    /// The [key](hc_provider::Scope::key) of a node's scope, and its [key](hc_provider::Record::key) there. Unlike
    /// its id, these outlast a rename, and are the same in every store.
    pub async fn keys_of(&self, node: &StoredNode) -> Result<(String, String), Error> {
        let scope = sql("SELECT key FROM scopes WHERE id = $1").bind(node.scope.0).value(&self.pool).await?;
        Ok((scope.unwrap_or_default(), node.key.clone()))
    }

    /// The node with these [keys](Self::keys_of).
    pub async fn node_with_keys(&self, scope: &str, key: &str) -> Result<Option<StoredNode>, Error> {
        let mut select =
            sql(format!("{SELECT_NODES} WHERE scope = (SELECT id FROM scopes WHERE key = $1) AND key = $2"));
        Ok(self.nodes(select.bind(scope).bind(key)).await?.pop())
    }

    /// The nodes of this type that have an edge to the node with this id, and are not deleted.
    pub async fn nodes_linked_to(&self, id: &str, node_type: &str) -> Result<Vec<StoredNode>, Error> {
        let linked = "ref IN (SELECT source FROM edges WHERE target = $1) AND type || '' = $2 AND deleted_at IS NULL";
        self.nodes(sql(format!("{SELECT_NODES} WHERE {linked} ORDER BY ref")).bind(id).bind(node_type)).await
    }

    /// The next few nodes of a type that are not deleted, in the order that they arrived.
    pub async fn nodes_of_type(&self, node_type: &str, after: Option<NodeRef>) -> Result<Vec<StoredNode>, Error> {
        // Not by the index of types, which would have each page sort them all.
        let next =
            format!("{SELECT_NODES} WHERE ref > $1 AND type || '' = $2 AND deleted_at IS NULL ORDER BY ref LIMIT 500");
        self.nodes(sql(next).bind(after.map_or(0, |node| node.0)).bind(node_type)).await
    }

    /// A node's latest changes, newest first.
    pub async fn history(&self, node: NodeRef, limit: u32) -> Result<Vec<StoredChange>, Error> {
        let latest = "SELECT id, at, type, changes FROM changes WHERE node = $1 ORDER BY id DESC LIMIT $2";
        let rows: Vec<(i64, i64, String, String)> = sql(latest).bind(node.0).bind(limit).all(&self.pool).await?;
        let changes = rows.into_iter().map(|(id, at, change_type, changes)| {
            let change_type = serde_json::from_value(change_type.into()).map_err(damaged)?;
            Ok(StoredChange { id: ChangeId(id), at: time(at), change_type, changes: from_json(&changes)? })
        });
        changes.collect()
    }

    pub(crate) async fn priors(&self, scope: ScopeId, keys: &[&str]) -> Result<HashMap<String, Prior>, Error> {
        let mut select = sql("SELECT key, id, type, version, deleted_at, attrs FROM nodes WHERE scope = ");
        select
            .push_bind(scope.0)
            .push(" AND key IN ")
            .push_list(keys.iter().copied())
            .cached_if(keys.len().is_multiple_of(100));
        Ok(select.all::<Prior>(&self.pool).await?.into_iter().map(|prior| (prior.key.clone(), prior)).collect())
    }

    /// The nodes of a scope that each pass asks about.
    pub(crate) async fn followed(&self, scope: ScopeId) -> Result<Vec<Prior>, Error> {
        let select = "SELECT key, id, type, version, deleted_at, attrs FROM nodes WHERE scope = $1 AND followed = 1 ORDER BY ref";
        sql(select).bind(scope.0).all(&self.pool).await
    }

    /// The next few keys of a scope's nodes, deleted ones included, so that the index can answer.
    pub(crate) async fn keys_after(&self, scope: ScopeId, key: &str) -> Result<Vec<String>, Error> {
        sql("SELECT key FROM nodes WHERE scope = $1 AND key > $2 ORDER BY key LIMIT 1000")
            .bind(scope.0)
            .bind(key)
            .column(&self.pool)
            .await
    }

    async fn nodes(&self, select: &mut Sql) -> Result<Vec<StoredNode>, Error> {
        select.all(&self.pool).await?.into_iter().map(NodeRow::into_node).collect()
    }
}

pub(crate) async fn stored_node<'a>(db: impl Into<Db<'a>>, node: NodeRef) -> Result<Option<StoredNode>, Error> {
    let row: Option<NodeRow> = sql(format!("{SELECT_NODES} WHERE ref = $1")).bind(node.0).all(db).await?.pop();
    row.map(NodeRow::into_node).transpose()
}
