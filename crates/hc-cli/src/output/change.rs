//! A change, as a diff.

use hc_diff::Change;
use hc_sync::{StoredChange, StoredNode};
use serde_json::Value;

use super::time::ago;
use super::{Printer, Text, bad, dim, good};

/// Text longer than this, or of several lines, is shown as a unified diff.
const SHORT_TEXT: usize = 60;

/// Completes a sentence about a node: ` was updated 5m ago`.
pub(crate) fn heading(stored: &StoredNode, latest: Option<&StoredChange>) -> String {
    match (latest, stored.changed_at) {
        (Some(latest), _) => format!(" was {} {}", latest.change_type, ago(latest.at)),
        (None, Some(at)) => format!(" last changed {}", ago(at)),
        (None, None) => " has not changed since its baseline".to_owned(),
    }
}

pub(crate) fn print(printer: Printer, changes: &[Change]) {
    for change in changes.iter().flat_map(Change::by_path) {
        let heading = Text::from(format!("  {}:", change.field));
        match change.unified().filter(|_| is_long(&change.old_value) || is_long(&change.new_value)) {
            Some(hunks) => {
                printer.line(heading);
                hunks.lines().for_each(|line| printer.line(Text::from("    ").then(paint(line))));
            }
            None => {
                printer.line(heading.then(" ").then(bad(&change.old_value)).then(" → ").then(good(&change.new_value)))
            }
        }
    }
}

fn is_long(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.len() > SHORT_TEXT || text.contains('\n'))
}

fn paint(line: &str) -> Text {
    match line.chars().next() {
        Some('+') => good(line),
        Some('-') => bad(line),
        Some('@') => dim(line),
        _ => line.into(),
    }
}
