use hc_sync::{Files, Mapping, Source, Store, Syncer};
use serde_json::json;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

/// The type of a [`Mirror`]'s node.
pub const ISSUE: &str = "Issue";

/// A scratch store with one node.
pub struct Mirror {
    pub runtime: Runtime,
    pub store: Store,
    pub folder: TempDir,
}

impl Mirror {
    pub fn with_one_issue() -> Self {
        let folder = tempfile::tempdir().expect("a folder");
        let issue = json!({
            "id": "a", "number": 7, "title": "One", "state": "open", "labels": ["bug"], "milestone": "1.10", "body": "Text",
        });
        std::fs::write(folder.path().join("issues.json"), json!([issue]).to_string()).expect("a writable folder");
        let files = Files::new("issues", folder.path(), "issues.json", Mapping::new(ISSUE)).expect("a glob");

        let runtime = Builder::new_current_thread().enable_all().build().expect("a runtime");
        let store = runtime.block_on(Store::open(folder.path().join("store.db"))).expect("a store");
        let syncer = Syncer::new(store.clone(), vec![Source::new("issues", files)]);
        let report = runtime.block_on(syncer.sync(&Default::default(), &()));
        assert!(report.sources.iter().all(|source| source.errors.is_empty()), "{report:?}");
        Self { runtime, store, folder }
    }
}
