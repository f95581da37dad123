//! How nodes are joined.

use std::borrow::Cow;
use std::sync::Arc;

use hc_diff::Node;

/// No node has a longer id, and the database could not index one.
const MAX_TARGET_BYTES: usize = 2000;

/// An edge from a node. It names its target by id, so either end may arrive first.
#[derive(Clone, Debug)]
pub struct Edge {
    pub(crate) edge_type: Cow<'static, str>,
    pub(crate) target: String,
    pub(crate) target_type: Option<String>,
    pub(crate) implied: Option<Implied>,
}

/// A target that exists only through its edges. Its attrs are kept as JSON text, which is cheap to build.
#[derive(Clone, Debug)]
pub(crate) struct Implied {
    pub(crate) node_type: String,
    pub(crate) attrs: String,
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

    pub(crate) fn has_valid_target(&self) -> bool {
        !self.target.is_empty() && self.target.len() <= MAX_TARGET_BYTES
    }
}

type Rule = dyn Fn(&Node) -> Option<Edge> + Send + Sync;

/// A rule that gives a source's nodes more edges than their provider does.
#[derive(Clone)]
pub struct Link {
    pub(crate) name: String,
    pub(crate) edge: Arc<Rule>,
}

impl Link {
    /// `name` must change whenever `edge` does: a new name makes the next sync relink the stored nodes.
    pub fn new(name: impl Into<String>, edge: impl Fn(&Node) -> Option<Edge> + Send + Sync + 'static) -> Self {
        Self { name: name.into(), edge: Arc::new(edge) }
    }
}

impl std::fmt::Debug for Link {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Link").field(&self.name).finish()
    }
}
