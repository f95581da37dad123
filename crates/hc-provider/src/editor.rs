//! What it takes to send a person's edits back to a service.

use std::time::Duration;

use async_trait::async_trait;
use hc_diff::{Attrs, Change, Node};
use jiff::Timestamp;

use crate::{Context, Hint, WriteError};

/// How a provider changes and creates nodes for a person. Its [`NodeType`](crate::NodeType)s say which attrs
/// may be edited. Unlike a run's write, such a change counts as made by the token's owner.
#[async_trait]
pub trait NodeEditor: Send + Sync {
    /// The node as its service has it at this moment.
    async fn read(&self, context: &Context, node: &Node) -> Result<Node, WriteError>;

    /// Makes these changes, and checks that the answers show them. After an error, some may have been made.
    async fn update(&self, context: &Context, node: &Node, changes: &[Change]) -> Result<(), WriteError>;

    /// Creates a node, with one request. What the service does not take at creation is left out.
    async fn create(&self, context: &Context, new: &NewNode) -> Result<Node, WriteError>;

    /// Looks for a node whose creation is in doubt. `None` means that a complete search found nothing.
    async fn find_created(&self, context: &Context, new: &NewNode) -> Result<Option<Node>, WriteError>;

    /// How long after a request its result may still be missing from a search.
    fn settle_time(&self) -> Duration;

    /// Whether it mirrors the [container](crate::NodeType::container_attr) with this name.
    fn covers(&self, container: &str) -> bool;

    /// The one container that it mirrors, if it can never have another.
    fn only_container(&self) -> Option<&str>;

    /// What has a sync ask for this node.
    fn hint(&self, node: &Node) -> Hint;
}

/// A node that is yet to be created.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct NewNode {
    /// Its editable attrs, and its container.
    pub attrs: Attrs,
    /// A random UUID, by which it is found again.
    pub marker: String,
    /// When it was first tried.
    pub since: Timestamp,
}

impl NewNode {
    /// One with a new marker. Store it before it is sent, and use the same for each try.
    pub fn new(attrs: Attrs) -> Self {
        Self { attrs, marker: crate::new_marker(), since: Timestamp::now() }
    }
}
