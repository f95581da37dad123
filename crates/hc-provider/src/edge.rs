//! How nodes are joined.

use std::borrow::Cow;

use hc_diff::Node;

/// No node has a longer id, and the database could not index one.
const MAX_TARGET_BYTES: usize = 2000;

/// An edge from a node. It names its target by id, so either end may arrive first.
#[derive(Clone, Debug)]
pub struct Edge {
    /// Such as `github.HAS_LABEL`.
    pub edge_type: Cow<'static, str>,
    /// The id of the node that it leads to.
    pub target: String,
    /// The type that this node must have.
    pub target_type: Option<String>,
    /// That node, if it exists only through its edges.
    pub implied: Option<Implied>,
}

/// A target that exists only through its edges.
#[derive(Clone, Debug)]
pub struct Implied {
    /// Its type.
    pub node_type: String,
    /// Its attrs as JSON text, which is cheap to build.
    pub attrs: String,
}

impl Edge {
    /// An edge to whichever node has this id, now or later.
    pub fn to(edge_type: impl Into<Cow<'static, str>>, id: impl Into<String>) -> Self {
        Self { edge_type: edge_type.into(), target: id.into(), target_type: None, implied: None }
    }

    /// An edge to a node that exists for as long as any edge leads to it, such as a label. Such a
    /// node is never a change, and its attrs must follow from its id.
    pub fn implying(edge_type: impl Into<Cow<'static, str>>, node: Node) -> Self {
        let attrs = serde_json::Value::Object(node.attrs).to_string();
        Self { implied: Some(Implied { node_type: node.node_type, attrs }), ..Self::to(edge_type, node.id) }
    }

    /// Restricts the target to a node of this type.
    #[must_use]
    pub fn of_type(self, node_type: impl Into<String>) -> Self {
        Self { target_type: Some(node_type.into()), ..self }
    }

    /// Whether a node could have its target as an id.
    pub fn has_valid_target(&self) -> bool {
        !self.target.is_empty() && self.target.len() <= MAX_TARGET_BYTES
    }
}
