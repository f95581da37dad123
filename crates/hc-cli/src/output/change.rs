//! A change, as a diff.

use hc_diff::Change;
use hc_sync::{StoredChange, StoredNode};
use serde_json::Value;

use super::time::ago;
use super::{Printer, Text, bad, dim, good, plural};

/// Text longer than this, or of several lines, is shown as a unified diff.
const SHORT_TEXT: usize = 60;
/// Of one attr. `show --json` has all of it.
const MAX_LINES: usize = 30;
const MAX_LINE_WIDTH: usize = 200;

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
                let mut lines = hunks.lines();
                for line in lines.by_ref().take(MAX_LINES) {
                    printer.line(Text::from("    ").then(paint(line).cut_to(MAX_LINE_WIDTH)));
                }
                if let left_out @ 1.. = lines.count() {
                    printer.line(dim(format!("    and {}", plural(left_out, "more line"))));
                }
            }
            None => {
                let [old, new] = [bad(&change.old_value), good(&change.new_value)].map(|it| it.cut_to(MAX_LINE_WIDTH));
                printer.line(heading.then(" ").then(old).then(" → ").then(new));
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
