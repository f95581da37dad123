//! Reading the whole graph, for queries and views.

use hc_provider::Error;

use super::damaged;
use super::nodes::{NodeRow, SELECT_NODES};
use super::{Param, sql};
use crate::{Store, StoredNode};

/// Finds each type by one step in an index, so its cost does not grow with the number of nodes.
const WITH_TYPES: &str = "WITH RECURSIVE types (name) AS (
    SELECT min(type) FROM nodes
    UNION ALL SELECT (SELECT min(type) FROM nodes WHERE type > name) FROM types WHERE name IS NOT NULL
)";

/// A store's nodes and edges, for programs that read many at once. A node goes by its `ref`, a number.
#[derive(Clone, Copy, Debug)]
pub struct Graph<'a>(&'a Store);

impl Store {
    /// Its nodes and edges.
    pub fn graph(&self) -> Graph<'_> {
        Graph(self)
    }
}

impl Graph<'_> {
    /// Runs a `SELECT` of one text column, with `$1` and so on bound to `params`, until `take` says no.
    ///
    /// The statement cannot write, and has the store's [time limit](Store::with_query_timeout). It is
    /// PostgreSQL's SQL if the store [is shared](Store::is_shared), and else SQLite's. These columns
    /// stay in later releases:
    ///
    /// | Table | Columns |
    /// |---|---|
    /// | `nodes` | `ref`, `id`, `type`, `attrs` (JSON as text), `revision`, `deleted_at` (null unless it is gone) |
    /// | `edges` | `source` (a ref), `type`, `target` (an id), `target_type` (null for any) |
    pub async fn select(
        &self,
        statement: &str,
        params: &[String],
        take: impl FnMut(String) -> bool + Send,
    ) -> Result<(), Error> {
        let mut statement = sql(statement);
        for param in params {
            statement.bind(param);
        }
        self.0.read_slowly(&mut statement, take).await
    }

    /// The nodes with these refs, each with its ref.
    pub async fn nodes_at(&self, refs: &[i64]) -> Result<Vec<(i64, StoredNode)>, Error> {
        let mut nodes = Vec::new();
        for chunk in refs.chunks(500) {
            let mut select = sql(format!("{SELECT_NODES} WHERE ref IN "));
            for row in select
                .push_list(chunk.iter().copied().map(Param::from))
                .cached_if(false)
                .all::<NodeRow>(&self.0.pool)
                .await?
            {
                nodes.push(row.into_node().map(|node| (node.node_ref.0, node))?);
            }
        }
        Ok(nodes)
    }

    /// The store's id, and the number of its latest commit of nodes.
    pub async fn revision(&self) -> Result<(String, i64), Error> {
        sql("SELECT id, revision FROM store").all(&self.0.pool).await?.pop().ok_or_else(|| damaged("it has no id"))
    }

    /// The ref and type of each node that was written or deleted after `revision`.
    pub async fn written_since(&self, revision: i64) -> Result<Vec<(i64, String)>, Error> {
        // Type by type, since one index serves both this and queries.
        let written =
            format!("{WITH_TYPES} SELECT ref, type FROM types CROSS JOIN nodes WHERE type = name AND revision > $1");
        sql(written).bind(revision).all(&self.0.readers).await
    }

    /// Each type that a node has.
    pub async fn node_types(&self) -> Result<Vec<String>, Error> {
        sql(format!("{WITH_TYPES} SELECT name FROM types WHERE name IS NOT NULL")).column(&self.0.pool).await
    }

    /// Each type that an edge has. This reads every edge.
    pub async fn edge_types(&self) -> Result<Vec<String>, Error> {
        sql("SELECT DISTINCT type FROM edges ORDER BY type").column(&self.0.readers).await
    }

    /// How many nodes of a type there are, counted up to 10,000.
    pub async fn estimate(&self, node_type: &str) -> Result<i64, Error> {
        sql("SELECT count(*) FROM (SELECT 1 FROM nodes WHERE type = $1 LIMIT 10000) AS some_nodes")
            .bind(node_type)
            .number(&self.0.pool)
            .await
    }
}
