//! What `show` tells of a node, to a person and to a model alike.

use anyhow::Result;
use hc_engine::{Engine, RunInfo};
use hc_sync::{RunFilter, StoredChange, StoredNode};
use serde_json::{Value, json};

const CHANGES_SHOWN: u32 = 5;
const RUNS_SHOWN: u32 = 10;

pub(crate) struct NodeDetails {
    pub(crate) stored: StoredNode,
    pub(crate) changes: Vec<StoredChange>,
    pub(crate) runs: Vec<RunInfo>,
}

impl NodeDetails {
    pub(crate) async fn find(engine: &Engine, name: &str) -> Result<Self> {
        let stored = engine.node(name).await?;
        let changes = engine.store().history(stored.node_ref, CHANGES_SHOWN).await?;
        let mut filter = RunFilter::default();
        filter.ticket = Some(stored.node_ref);
        filter.limit = Some(RUNS_SHOWN);
        let runs = engine.runs(&filter).await?;
        Ok(Self { stored, changes, runs })
    }

    pub(crate) fn to_json(&self) -> Value {
        let node = &self.stored.node;
        let changes =
            self.changes.iter().map(|seen| json!({ "type": seen.change_type, "at": seen.at, "changes": seen.changes }));
        json!({
            "id": node.id,
            "type": node.node_type,
            "attrs": node.attrs,
            "deleted_at": self.stored.deleted_at,
            "changes": changes.collect::<Vec<_>>(),
            "runs": self.runs,
        })
    }
}
