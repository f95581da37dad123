//! An edited file, and what became of it.

use hc_engine::{EditState, FileEdit};

use super::diagnostic::{self, short_path};
use super::{Printer, bold, change, dim};

/// With `shows_values`, each change follows as a diff. That is what was asked for, so `--quiet` leaves it in.
pub(crate) fn print(printer: Printer, file: &FileEdit, shows_values: bool) {
    let path = short_path(&file.path);
    let node = file.node.as_deref().unwrap_or_default();
    let fields: Vec<&str> = file.changes.iter().map(|change| change.field.as_str()).collect();
    let summary = match file.state {
        EditState::Edited => Some(format!("changes {node}")),
        EditState::Unsure => {
            Some(format!("differs from {node}; it is not known which side changed, so a push will ask"))
        }
        EditState::New => Some("is new".to_owned()),
        EditState::Created => Some(format!("opened {node}")),
        EditState::Unchanged => Some(format!("{node} has all of it already")),
        _ if fields.is_empty() => None,
        _ => Some(format!("sent {} to {node}", fields.join(", "))),
    };
    if let Some(summary) = summary {
        let heading = bold(&path).then(": ").then(summary);
        if shows_values {
            printer.line(heading);
            change::print(printer, &file.changes);
        } else {
            printer.remark(heading.then(dim(file.url.as_ref().map(|url| format!("  {url}")).unwrap_or_default())));
        }
    }
    match (&file.diagnostic, &file.error) {
        (Some(mistake), _) => super::report(&diagnostic::as_error(mistake)),
        (None, Some(error)) => printer.error(format!("{path}: {error}")),
        (None, None) if file.state == EditState::Conflict => {
            let advice = "edit the conflict markers away, or use `hardcopy resolve` with --ours or --theirs";
            let outcome = if shows_values { "a push would put conflict markers in the file" } else { advice };
            printer.error(format!("{path}: {} changed on {node} too; {outcome}", file.conflicts.join(", ")));
        }
        (None, None) => {}
    }
}
