//! Attrs that no listing has, and that change without a trace, such as the result of a pull request's checks.

use async_trait::async_trait;
use hc_diff::Node;
use serde_json::Value;

use crate::{Error, Record};

/// Asks for the attrs that a [`Scope`](crate::Scope)'s listing lacks.
///
/// It is asked about each listed node that may have changed, and on each pass about those that it
/// [follows](Self::follows). When one of its attrs first appears on a stored node, or goes, that is no change.
#[async_trait]
pub trait Follower: Send + Sync {
    /// The name of every attr that it could give, whatever its settings.
    fn attrs(&self) -> &[&str];

    /// Its settings as text, which is empty if it gives nothing. When they change, everything is read again.
    fn settings(&self) -> String;

    /// Whether to ask about this node on each pass.
    fn follows(&self, node: &Node) -> bool;

    /// Adds its attrs to each node. It may also return records that belong to them, such as reviews.
    /// After an error the nodes are stored even so, with these attrs as they were.
    async fn complete(&self, nodes: &mut [Incomplete]) -> Result<Vec<Record>, Error>;
}

/// A node without the attrs of a [`Follower`].
#[derive(Clone, Debug)]
pub struct Incomplete {
    /// Its [key](Record::key).
    pub key: String,
    /// What is to be stored.
    pub node: Node,
    /// What is stored now.
    pub stored: Option<Node>,
    /// Whether it is new to the store, and no part of a baseline.
    pub is_new: bool,
    /// Whether it is a pull request that a run of this store has opened.
    pub is_ours: bool,
}

impl Incomplete {
    /// Gives it these attrs as they are stored.
    pub fn keep(&mut self, attrs: &[&str]) {
        let stored = self.stored.iter().flat_map(|stored| &stored.attrs);
        let kept = stored.filter(|(attr, _)| attrs.contains(&attr.as_str()));
        self.node.attrs.extend(kept.map(|(attr, value)| (attr.clone(), value.clone())));
    }

    /// For attrs that cannot be had now. They stay as they are stored. On a new node they are null, so that
    /// their first values will be changes.
    pub fn leave_unknown(&mut self, attrs: &[&str]) {
        if self.is_new {
            self.node.attrs.extend(attrs.iter().map(|attr| ((*attr).to_owned(), Value::Null)));
        }
        self.keep(attrs);
    }
}
