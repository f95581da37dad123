//! The names that a store's graph uses, for someone who is about to write a query.

use std::collections::{BTreeMap, BTreeSet};

use hc_provider::Error;
use serde::Serialize;
use serde::de::IgnoredAny;

use super::{from_json, sql};
use crate::Store;

const MAX_NODE_TYPES: usize = 200;
const MAX_EDGE_KINDS: u32 = 1000;
const NODES_SAMPLED: u32 = 50;

/// The types in a store. Any name in it may come from remote data.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Outline {
    /// The first 200 types of node, each with the attrs that its 50 most recently written nodes have.
    pub nodes: BTreeMap<String, BTreeSet<String>>,
    /// Each type of edge.
    pub edges: BTreeMap<String, EdgeEnds>,
}

/// The types of node that one type of edge joins.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct EdgeEnds {
    /// Where it begins.
    pub from: BTreeSet<String>,
    /// Where it leads. An edge to a node that is not mirrored may add none.
    pub to: BTreeSet<String>,
}

impl Store {
    /// Its types of nodes and edges. This reads every edge.
    pub async fn outline(&self) -> Result<Outline, Error> {
        let mut outline = Outline::default();
        for node_type in self.graph().node_types().await?.into_iter().take(MAX_NODE_TYPES) {
            let mut latest =
                sql("SELECT attrs FROM nodes WHERE type = $1 AND deleted_at IS NULL ORDER BY revision DESC LIMIT $2");
            let samples: Vec<String> = latest.bind(&node_type).bind(NODES_SAMPLED).column(&self.readers).await?;
            for attrs in samples {
                let attrs: BTreeMap<String, IgnoredAny> = from_json(&attrs)?;
                outline.nodes.entry(node_type.clone()).or_default().extend(attrs.into_keys());
            }
        }

        let mut kinds =
            sql("SELECT DISTINCT edges.type, origin.type, coalesce(target_type, destination.type) FROM edges
             JOIN nodes AS origin ON origin.ref = edges.source
             LEFT JOIN nodes AS destination ON destination.id = edges.target LIMIT $1");
        let kinds: Vec<(String, String, Option<String>)> = kinds.bind(MAX_EDGE_KINDS).all(&self.readers).await?;
        for (edge_type, from, to) in kinds {
            let ends = outline.edges.entry(edge_type).or_default();
            ends.from.insert(from);
            ends.to.extend(to);
        }
        Ok(outline)
    }
}
