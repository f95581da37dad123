//! `check --online`: whether the sources can do what the hooks will ask of them.

use hc_provider::Finding;
use hc_sync::{Store, SyncOptions, Syncer};

use super::Project;
use super::dry_run::scratch_folder;
use crate::error::Result;

impl Project {
    /// Tries each source for all that its hooks need. It changes nothing, there or here.
    pub async fn probe(&self) -> Result<Vec<Finding>> {
        let config = self.read_config()?.compile()?;
        let scratch = scratch_folder()?;
        let store = Store::open(scratch.path().join("probe.db")).await?;
        let syncer = Syncer::new(store.clone(), config.sync_sources());
        let mut findings = Vec::new();
        for source in &config.sources {
            if let Some(found) = syncer.probe(&source.feed, &config.needs_of(source)).await {
                findings.extend(found);
                continue;
            }
            // A source with no way of its own to be tried is simply read.
            let mut options = SyncOptions::default();
            options.only = Some(vec![source.name().to_owned()]);
            let error = syncer.sync(&options, &()).await.sources.into_iter().flat_map(|source| source.errors).next();
            findings.push(Finding::new(source.name(), "read", error.map_or(Ok(()), Err)));
        }
        store.close().await;
        Ok(findings)
    }
}
