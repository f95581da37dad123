use hc_diff::{Node, NodeChange};
use hc_provider::Error;
use serde_json::{Value, json};

use crate::store::{Tx, from_json, sql};
use crate::{Queue, Run, RunId};

/// What a run is about, as it stood when the run was queued.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cause {
    /// A change that a sync saw.
    Change(Box<NodeChange>),
    /// A person's request, on a node or on none.
    Manual(Option<Node>),
    /// The time of a schedule, for a node or for none.
    Schedule(Option<Node>),
    /// An event, as a node with the event's type and attrs, and the id of its ticket if it has one.
    Event(Node),
}

impl Cause {
    /// The node, if there is one.
    pub fn node(&self) -> Option<&Node> {
        match self {
            Self::Change(change) => Some(&change.node),
            Self::Manual(node) | Self::Schedule(node) => node.as_ref(),
            Self::Event(event) => Some(event),
        }
    }

    /// `created`, `updated`, `deleted`, `manual`, `schedule` or `event`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Change(change) => change.change_type.as_str(),
            Self::Manual(_) => "manual",
            Self::Schedule(_) => "schedule",
            Self::Event(_) => "event",
        }
    }

    /// `{node, prior, type, changes}`, whichever kind it is.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Change(change) => json!(change),
            _ => json!({ "node": self.node(), "prior": null, "type": self.name(), "changes": [] }),
        }
    }

    fn parse(name: &str, json: &str) -> Result<Self, Error> {
        #[derive(serde::Deserialize)]
        struct OnlyNode<T> {
            node: T,
        }

        Ok(match name {
            "manual" => Self::Manual(from_json::<OnlyNode<_>>(json)?.node),
            "schedule" => Self::Schedule(from_json::<OnlyNode<_>>(json)?.node),
            "event" => Self::Event(from_json::<OnlyNode<_>>(json)?.node),
            _ => Self::Change(from_json(json)?),
        })
    }
}

impl Queue {
    /// A run's own copy of what it is about.
    pub async fn cause(&self, run: RunId) -> Result<Cause, Error> {
        let row = sql("SELECT change, cause FROM runs WHERE id = $1").bind(run.0).all(&self.store.pool).await?.pop();
        let (name, json): (String, String) = row.ok_or_else(|| Error::Store(format!("run {run} has been pruned")))?;
        Cause::parse(&name, &json)
    }

    /// A run's ticket as it stood when the run was queued, unless that is the node of its [`Cause`].
    pub async fn ticket_copy(&self, run: &Run) -> Result<Option<Node>, Error> {
        if run.ticket == run.node && run.change != "event" {
            return Ok(None);
        }
        let copy: Option<Option<String>> =
            sql("SELECT ticket_copy FROM runs WHERE id = $1").bind(run.id.0).value(&self.store.pool).await?;
        copy.flatten().as_deref().map(from_json).transpose()
    }
}

/// A run's copy of its ticket, whether that is its own node or another.
pub(super) async fn ticket_as_queued(tx: &mut Tx, run: RunId) -> Result<Option<Node>, Error> {
    let mut select = sql("SELECT ticket, ticket_copy, change, cause FROM runs WHERE id = $1");
    let row: Option<(Option<i64>, Option<String>, String, String)> = select.bind(run.0).all(tx).await?.pop();
    match row {
        Some((_, Some(copy), ..)) => from_json(&copy).map(Some),
        Some((None, None, name, json)) => Ok(Cause::parse(&name, &json)?.node().cloned()),
        _ => Ok(None),
    }
}
