//! `check --online`: whether the sources can do what the hooks will ask of them.

use hc_provider::{Finding, FindingStatus, Needs, Repository};
use hc_sync::{Outbox, Store, SyncOptions, Syncer};

use super::Project;
use super::dry_run::scratch_folder;
use crate::error::Result;

/// What trying the sources has shown.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Probed {
    /// For each thing that was tried.
    pub findings: Vec<Finding>,
    pub(super) repositories: Vec<ProbedRepository>,
}

/// A repository that could be read.
#[derive(Debug)]
pub(super) struct ProbedRepository {
    pub(super) source: String,
    pub(super) name: String,
    pub(super) repository: Repository,
}

impl Project {
    /// Tries each source for all that its hooks need. It changes nothing, there or here, unless it `creates_labels`.
    pub async fn probe(&self, creates_labels: bool) -> Result<Probed> {
        let config = self.read_config()?.compile()?;
        let scratch = scratch_folder()?;
        let store = Store::open(scratch.path().join("probe.db")).await?;
        let syncer = Syncer::new(store.clone(), config.sync_sources());
        let context = Outbox::new(store.clone()).context();
        let (mut findings, mut repositories) = (Vec::new(), Vec::new());
        for source in &config.sources {
            let needs = Needs { creates_labels, ..config.needs_of(source) };
            if let Some(found) = syncer.probe(&source.feed, &needs).await {
                let readable = found.iter().filter(|it| it.ability == "read" && it.status == FindingStatus::Ok);
                for (code_host, Finding { subject, .. }) in
                    readable.filter_map(|it| source.feed.provider.code_host().zip(Some(it)))
                {
                    if let Ok(repository) = code_host.repository_named(&context, subject).await {
                        repositories.push(ProbedRepository {
                            source: source.name().to_owned(),
                            name: subject.clone(),
                            repository,
                        });
                    }
                }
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
        Ok(Probed { findings, repositories })
    }
}
