use hc_sync::{Counts, Report, SourceReport};
use serde::{Serialize, Serializer};
use serde_json::json;

/// How a sync went. It serializes as `sync --json` prints it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SyncSummary {
    /// What was stored, in all.
    pub counts: Counts,
    /// What was stored for each source.
    pub sources: Vec<SourceReport>,
    /// Set if a first pass stored nodes and fired no hook for them.
    pub baseline: Option<Baseline>,
    /// What failed: a source, a view or a foreground run.
    pub errors: Vec<String>,
    /// What the user should know.
    pub warnings: Vec<String>,
}

/// What a first pass stored and did not fire for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Baseline {
    /// How many nodes it stored.
    pub nodes: u64,
    /// Whether all of them are comments, as when those have just been turned on.
    pub has_only_comments: bool,
    /// Each hook that has a trigger.
    pub hooks: Vec<BaselineHook>,
}

/// What one hook would have made of a baseline.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BaselineHook {
    /// Its name.
    pub name: String,
    /// How many nodes it would have fired for.
    pub matches: u64,
    /// Whether it has a `by`, which was not asked.
    pub is_restricted: bool,
}

impl SyncSummary {
    pub(crate) fn new(Report { counts, sources, .. }: Report, baseline: Option<Baseline>) -> Self {
        let mut errors = Vec::new();
        let mut warnings = Vec::new();
        for source in &sources {
            errors.extend(source.errors.iter().map(|error| format!("{}: {error}", source.name)));
            warnings.extend(source.warnings.iter().map(|warning| format!("{}: {warning}", source.name)));
        }
        Self { counts, sources, baseline, errors, warnings }
    }

    pub(crate) fn has_changes(&self) -> bool {
        self.counts.created + self.counts.updated + self.counts.deleted > 0
    }

    /// Adds an error of the store, unless a source has met the same one.
    pub(crate) fn add_store_error(&mut self, error: &hc_provider::Error) {
        if !self.sources.iter().any(|source| source.errors.contains(error)) {
            self.errors.push(error.to_string());
        }
    }
}

impl Serialize for SyncSummary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Counts { created, updated, deleted, queued, skipped, .. } = self.counts;
        let json = json!({
            "created": created,
            "updated": updated,
            "deleted": deleted,
            "queued": queued,
            "skipped": skipped,
            "errors": self.errors,
            "warnings": self.warnings,
        });
        json.serialize(serializer)
    }
}
