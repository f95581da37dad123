//! The numbers by which the store knows things. None is ever used again.

use std::fmt;

/// A run's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(pub i64);

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A node's place in the store, which stays the same when its id changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeRef(pub(crate) i64);

/// The `ref` that a [`Graph`](crate::Graph) knows it by.
impl From<NodeRef> for i64 {
    fn from(node: NodeRef) -> Self {
        node.0
    }
}

/// A change's place in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChangeId(pub(crate) i64);
