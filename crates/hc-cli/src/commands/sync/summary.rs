//! How a sync went, in words and as JSON.

use hc_sync::{Counts, Outcome, Report, Run, SourceReport};
use serde::Serialize;

use crate::config::Config;
use crate::hooks::{Baseline, Engine};
use crate::output::run::excerpt;
use crate::output::{Printer, Text, bad, bold, dim, plural};
use crate::project::Project;
use crate::views;

#[derive(Serialize)]
pub(super) struct Summary {
    created: u64,
    updated: u64,
    deleted: u64,
    queued: u64,
    skipped: u64,
    pub(super) errors: Vec<String>,
    pub(super) warnings: Vec<String>,
    #[serde(skip)]
    pub(super) sources: Vec<SourceReport>,
}

impl Summary {
    pub(super) fn new(Report { counts, sources, .. }: Report) -> Self {
        let Counts { created, updated, deleted, queued, skipped, .. } = counts;
        let mut errors = Vec::new();
        let mut warnings = Vec::new();
        for source in &sources {
            errors.extend(source.errors.iter().map(|error| format!("{}: {error}", source.name)));
            warnings.extend(source.warnings.iter().map(|warning| format!("{}: {warning}", source.name)));
        }
        Self { created, updated, deleted, queued, skipped, errors, warnings, sources }
    }

    pub(super) fn runs(&self) -> u64 {
        self.queued + self.skipped
    }

    pub(super) fn has_changes(&self) -> bool {
        self.created + self.updated + self.deleted > 0
    }

    /// Adds the error of a chore, unless it is one that the sync has met already.
    pub(super) fn add_failure(&mut self, chore: anyhow::Result<()>) {
        let error = chore.err().map(|error| format!("{error:#}"));
        self.errors.extend(error.filter(|error| !self.errors.iter().any(|known| known.ends_with(error))));
    }

    pub(super) async fn refresh_views(&mut self, engine: &Engine, config: &Config) {
        let outcome =
            views::refresh(&engine.project, &engine.store, config, &config.views, hc_view::Care::Changes).await;
        self.errors.extend(outcome.errors);
        self.warnings.extend(outcome.warnings);
    }

    pub(super) fn add_foreground(&mut self, runs: &[Run], project: &Project) {
        let failed = runs.iter().filter(|run| run.outcome().is_some_and(Outcome::is_failure));
        self.errors.extend(failed.map(|run| excerpt(run, project)));
    }

    pub(super) fn print_sources(&self, printer: Printer) {
        self.sources.iter().for_each(|source| printer.remark(sentence(source)));
        self.warnings.iter().for_each(|warning| printer.warn(warning));
    }
}

/// `issues: 2 created, 1 updated, 1 run queued`.
pub(super) fn sentence(source: &SourceReport) -> Text {
    let Counts { created, updated, deleted, queued, skipped, .. } = source.counts;
    let nodes = [(created, "created"), (updated, "updated"), (deleted, "deleted")]
        .map(|(count, verb)| (count, format!("{count} {verb}")));
    let runs = [(queued, "queued"), (skipped, "skipped")]
        .map(|(count, verb)| (count, format!("{} {verb}", plural(count, "run"))));
    let parts: Vec<String> =
        nodes.into_iter().chain(runs).filter(|(count, _)| *count > 0).map(|(_, part)| part).collect();
    let heading = bold(&source.name).then(": ");
    match (parts.is_empty(), source.errors.is_empty()) {
        (true, true) => heading.then("no changes"),
        (true, false) => heading.then(bad("failed")),
        (false, true) => heading.then(parts.join(", ")),
        (false, false) => heading.then(parts.join(", ")).then(", and ").then(bad("an error")),
    }
}

pub(super) fn print_baseline(printer: Printer, baseline: Option<Baseline<'_>>) {
    let Some(Baseline { nodes, hooks }) = baseline else { return };
    printer.remark(format!(
        "This first pass is a baseline: it found {} and fired no hook for them.",
        plural(nodes, "node")
    ));
    for (hook, count) in &hooks {
        let how =
            if *count > 0 { format!("; to fire them: hardcopy run {} --matching", hook.name) } else { String::new() };
        printer.remark(format!("  {} would have fired for {}{how}", hook.name, plural(*count, "node")));
    }
    if hooks.iter().any(|(hook, count)| *count > 0 && hook.restricted_to().is_some()) {
        printer.remark(dim(
            "  `run` does not ask `by`, so it would fire for strangers' changes too; --dry-run shows the text.",
        ));
    }
}
