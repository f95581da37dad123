//! Sends the edits in the views' files to their sources.

use std::collections::BTreeSet;
use std::path::PathBuf;

use hc_provider::Hint;
use hc_sync::{SyncOptions, Syncer};
use hc_view::{Edit, RefreshMode, Remote};
use serde::Serialize;

use super::Engine;
use super::edits::Candidate;
use crate::config::Config;
use crate::error::Result;
use crate::observe::{Event, FileEdit};

/// What a push did. It serializes as `push --json` prints it.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct PushSummary {
    /// Each edited file.
    pub files: Vec<FileEdit>,
    /// How many runs the sync at its end has queued.
    pub queued: u64,
    /// What failed in that sync. The next one makes up for it.
    pub warnings: Vec<String>,
}

impl Engine {
    /// Pushes the files at or below `paths`, or all if there are none. One that fails holds up no other.
    ///
    /// It ends with a sync of what it has read, or a refresh would put the old text back. That sync queues
    /// runs as any other does, but starts none. For `by`, a pushed change is the token's owner's, so do not
    /// call this on behalf of a run.
    pub async fn push(&self, paths: &[PathBuf], is_dry_run: bool) -> Result<PushSummary> {
        let config = self.context.config.current().await;
        let ledger = self.context.ledger().await?;
        let _push_lock = ledger.lock_for_push().await?;
        let context = self.context.outbox.context();
        let mut summary = PushSummary::default();
        let mut to_sync = BTreeSet::new();
        for Candidate { file, mut report, source } in self.files_to_push(paths, &config).await? {
            if let Some((source, editor)) = source.and_then(|source| Some((source, source.feed.provider.editor()?))) {
                if matches!(file.edit, Edit::New { is_in_doubt: true, .. }) {
                    let path = self.short_path(&file.path);
                    self.context.emit(Event::Warning(&format!("{path}: looking whether an earlier push has arrived")));
                }
                let mut remote = Remote::new(editor, &context);
                remote.is_dry_run = is_dry_run;
                let pushed = file.push(remote, self.store(), &ledger).await;
                to_sync.extend(pushed.node.as_ref().map(|node| (source.name().to_owned(), editor.hint(node))));
                report = report.after(pushed, is_dry_run);
            }
            self.context.emit(Event::Pushed(&report));
            summary.files.push(report);
        }
        if !is_dry_run && !to_sync.is_empty() {
            self.catch_up(to_sync, &config, &mut summary).await;
        }
        Ok(summary)
    }

    /// Syncs these nodes, each of the source with that name, and then moves each file to where its view has it.
    async fn catch_up(&self, nodes: BTreeSet<(String, Hint)>, config: &Config, summary: &mut PushSummary) {
        let (sources, hints) = nodes.into_iter().unzip();
        let mut options = SyncOptions::default();
        options.only = Some(sources);
        options.hints = hints;
        let syncer = Syncer::new(self.queue().clone(), config.sync_sources());
        let synced = self.read_sources(&syncer, &options, config, None, None).await;
        summary.queued = synced.counts.queued;
        summary.warnings = synced.errors;
        if summary.warnings.is_empty() {
            summary.warnings = self.context.refresh_views(config, &config.views, RefreshMode::Everything).await.errors;
        }
    }
}
