use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Change, Comparison, Node};

/// What happened to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeType {
    /// The node is new.
    Created,
    /// At least one attr differs.
    Updated,
    /// The node is gone from its source.
    Deleted,
}

impl ChangeType {
    /// `created`, `updated` or `deleted`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Deleted => "deleted",
        }
    }
}

impl fmt::Display for ChangeType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The difference between two copies of one node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeChange {
    /// The node as it is now, or as it was last seen if it is deleted.
    pub node: Node,
    /// The node as it was before, unless it is new.
    pub prior: Option<Node>,
    /// What happened.
    #[serde(rename = "type")]
    pub change_type: ChangeType,
    /// The attrs that differ. Empty unless the node was updated.
    pub changes: Vec<Change>,
}

impl NodeChange {
    /// What turned `prior` into `node`, or `None` if they differ only in the paths to `ignore`.
    pub fn between(prior: Option<Node>, node: Node, ignore: &[String]) -> Option<Self> {
        let Some(prior) = prior else { return Some(Self::created(node)) };
        Comparison::new().ignore(ignore).change(prior, node)
    }

    /// The arrival of a node.
    pub fn created(node: Node) -> Self {
        Self { node, prior: None, change_type: ChangeType::Created, changes: Vec::new() }
    }

    /// An update that ends in `node`. The prior node is computed by undoing `changes`.
    pub fn updated(node: Node, changes: Vec<Change>) -> Self {
        let mut prior = node.clone();
        prior.attrs.extend(changes.iter().map(|change| (change.field.clone(), change.old_value.clone())));
        Self { node, prior: Some(prior), change_type: ChangeType::Updated, changes }
    }

    /// The removal of a node.
    pub fn deleted(node: Node) -> Self {
        Self { prior: Some(node.clone()), node, change_type: ChangeType::Deleted, changes: Vec::new() }
    }
}
