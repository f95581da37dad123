//! What `hc-view` reads the graph by. It knows the schema and is released with this crate, so none
//! of this is for other callers.

use super::nodes::{NodeRow, SELECT_NODES};
use super::{Param, sql};
use crate::{Error, Store, StoredNode};

/// Steps from type to type in an index, and so reads no more as the nodes grow.
const WITH_TYPES: &str = "WITH RECURSIVE types (name) AS (
    SELECT min(type) FROM nodes
    UNION ALL SELECT (SELECT min(type) FROM nodes WHERE type > name) FROM types WHERE name IS NOT NULL
)";

#[doc(hidden)]
impl Store {
    /// Runs a `SELECT` of one text column, with `$1` and so on bound to `params`, until `take` says no.
    pub async fn select(
        &self,
        statement: &str,
        params: &[String],
        take: impl FnMut(String) -> bool + Send,
    ) -> Result<(), Error> {
        let mut statement = sql(statement);
        params.iter().for_each(|param| _ = statement.bind(param));
        self.read_slowly(&mut statement, take).await
    }

    /// The nodes with these refs, each with its ref.
    pub async fn nodes_at(&self, refs: &[i64]) -> Result<Vec<(i64, StoredNode)>, Error> {
        let mut nodes = Vec::new();
        for chunk in refs.chunks(500) {
            let mut select = sql(format!("{SELECT_NODES} WHERE ref IN "));
            for row in select
                .push_list(chunk.iter().copied().map(Param::from))
                .cached_if(false)
                .all::<NodeRow>(&self.pool)
                .await?
            {
                nodes.push(row.into_node().map(|node| (node.node_ref.0, node))?);
            }
        }
        Ok(nodes)
    }

    /// What tells this store from others, and its latest revision.
    pub async fn revision(&self) -> Result<(String, i64), Error> {
        sql("SELECT id, revision FROM store").all(&self.pool).await?.pop().ok_or_else(|| Error::damaged("it has no id"))
    }

    /// The ref and type of each node that was written or deleted after `revision`.
    pub async fn written_since(&self, revision: i64) -> Result<Vec<(i64, String)>, Error> {
        // Type by type, since one index serves both this and queries.
        let written =
            format!("{WITH_TYPES} SELECT ref, type FROM types CROSS JOIN nodes WHERE type = name AND revision > $1");
        sql(written).bind(revision).all(&self.readers).await
    }

    /// Each type that a node has.
    pub async fn node_types(&self) -> Result<Vec<String>, Error> {
        sql(format!("{WITH_TYPES} SELECT name FROM types WHERE name IS NOT NULL")).column(&self.pool).await
    }

    /// Each type that an edge has. This reads every edge.
    pub async fn edge_types(&self) -> Result<Vec<String>, Error> {
        sql("SELECT DISTINCT type FROM edges ORDER BY type").column(&self.readers).await
    }

    /// How many nodes of a type there are, counted up to 10,000.
    pub async fn estimate(&self, node_type: &str) -> Result<i64, Error> {
        sql("SELECT count(*) FROM (SELECT 1 FROM nodes WHERE type = $1 LIMIT 10000) AS some_nodes")
            .bind(node_type)
            .number(&self.pool)
            .await
    }
}
