//! How a sync went, in words.

use hc_engine::{Baseline, BaselineHook, SyncSummary};
use hc_sync::{Counts, SourceReport};

use super::{Printer, Text, bad, bold, dim, plural};

pub(crate) fn print(printer: Printer, summary: &SyncSummary) {
    summary.sources.iter().for_each(|source| printer.remark(sentence(source)));
    summary.warnings.iter().for_each(|warning| printer.warn(warning));
    print_baseline(printer, summary);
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

pub(super) fn print_baseline(printer: Printer, summary: &SyncSummary) {
    let Some(Baseline { nodes, hooks, has_only_comments, .. }) = &summary.baseline else { return };
    printer.remark(match has_only_comments {
        true => {
            format!("Comments are now mirrored too. No hook has fired for the {} so far.", plural(*nodes, "comment"))
        }
        false => {
            format!("This first pass is a baseline: it found {} and fired no hook for them.", plural(*nodes, "node"))
        }
    });
    for BaselineHook { name, matches, .. } in hooks.iter().filter(|hook| !has_only_comments || hook.matches > 0) {
        let how = if *matches > 0 { format!("; to fire them: hardcopy run {name} --matching") } else { String::new() };
        printer.remark(format!("  {name} would have fired for {}{how}", plural(*matches, "node")));
    }
    if hooks.iter().any(|hook| hook.matches > 0 && hook.is_restricted) {
        let caveat =
            "  `run` does not ask `by`, so it would fire for strangers' changes too; --dry-run shows the text.";
        printer.remark(dim(caveat));
    }
}
