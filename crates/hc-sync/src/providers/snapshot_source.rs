//! What the `file` and `exec` providers share: each is one scope, which is read as a whole snapshot.

use hc_provider::{Coverage, Ending, Error, Page, Pages};

use super::snapshot::Snapshot;
use crate::Mapping;

#[derive(Clone, Debug)]
pub(super) struct SnapshotSource {
    name: String,
    pub(super) scope_key: String,
    pub(super) selectors: Vec<String>,
    pub(super) mapping: Mapping,
}

impl SnapshotSource {
    pub(super) fn new(provider: &str, name: &str, mapping: Mapping) -> Self {
        let scope_key = format!("{provider}:{name}");
        Self { name: name.to_owned(), selectors: vec![format!("{scope_key}/")], scope_key, mapping }
    }

    /// Sends the snapshot's records, and ends the pass.
    pub(super) async fn send(
        &self,
        snapshot: Snapshot,
        pages: &Pages,
        cursor: Option<String>,
    ) -> Result<Ending, Error> {
        snapshot.send(&self.name, pages, Page::new).await?;
        Ok(Ending::done(Coverage::Snapshot, cursor))
    }
}

/// Implements `Provider` for a `Scope` that has a [`SnapshotSource`] in its field `source`.
macro_rules! impl_provider {
    ($scope:ty, listing_may_be_wrong: $may_be_wrong:literal) => {
        #[async_trait::async_trait]
        impl hc_provider::Provider for $scope {
            fn selectors(&self) -> &[String] {
                &self.source.selectors
            }

            fn node_types(&self) -> Vec<hc_provider::NodeType> {
                vec![self.source.mapping.describe()]
            }

            fn listing_may_be_wrong(&self) -> bool {
                $may_be_wrong
            }

            async fn scopes(&self, _: &hc_provider::Context) -> Vec<Result<std::sync::Arc<dyn Scope>, Error>> {
                vec![Ok(std::sync::Arc::new(self.clone()))]
            }
        }
    };
}
pub(super) use impl_provider;
