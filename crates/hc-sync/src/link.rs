use std::sync::Arc;

use hc_diff::Node;
use hc_provider::Edge;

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
