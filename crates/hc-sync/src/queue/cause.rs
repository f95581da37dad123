use hc_diff::{Node, NodeChange};
use serde_json::{Value, json};

use crate::store::{from_json, sql};
use crate::{Error, Run, RunId, Store};

/// What a run is about, as it stood when the run was queued.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cause {
    /// A change that a sync saw.
    Change(Box<NodeChange>),
    /// A person's request, on a node or on none.
    Manual(Option<Node>),
}

impl Cause {
    /// The node, if there is one.
    pub fn node(&self) -> Option<&Node> {
        match self {
            Self::Change(change) => Some(&change.node),
            Self::Manual(node) => node.as_ref(),
        }
    }

    /// `created`, `updated`, `deleted` or `manual`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Change(change) => change.change_type.as_str(),
            Self::Manual(_) => "manual",
        }
    }

    /// `{node, prior, type, changes}`, whichever kind it is.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Change(change) => json!(change),
            Self::Manual(node) => json!({ "node": node, "prior": null, "type": self.name(), "changes": [] }),
        }
    }
}

impl Store {
    /// A run's own copy of what it is about.
    pub async fn cause(&self, run: RunId) -> Result<Cause, Error> {
        #[derive(serde::Deserialize)]
        struct Manual {
            node: Option<Node>,
        }

        let row = sql("SELECT change, cause FROM runs WHERE id = $1").bind(run.0).all(&self.pool).await?.pop();
        let (change, json): (String, String) = row.ok_or_else(|| Error::Store(format!("run {run} has been pruned")))?;
        Ok(if change == "manual" {
            Cause::Manual(from_json::<Manual>(&json)?.node)
        } else {
            Cause::Change(from_json(&json)?)
        })
    }

    /// A run's ticket as it stood when the run was queued, unless that is the run's own node.
    pub async fn ticket_copy(&self, run: &Run) -> Result<Option<Node>, Error> {
        if run.ticket == run.node {
            return Ok(None);
        }
        let copy: Option<Option<String>> =
            sql("SELECT ticket_copy FROM runs WHERE id = $1").bind(run.id.0).value(&self.pool).await?;
        match (copy.flatten(), run.ticket) {
            (Some(json), _) => from_json(&json).map(Some),
            // A run from store format 1 has no copy.
            (None, Some(ticket)) => Ok(self.node(ticket).await?.map(|stored| stored.node)),
            (None, None) => Ok(None),
        }
    }
}
