use hc_engine::Preview;

use super::{Printer, Text, bold, dim};

pub(crate) fn print(printer: Printer, preview: &Preview) {
    let node = preview.node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
    let verb = if preview.command.is_some() { "would run " } else { "would skip " };
    let reason = preview.reason.as_ref().map(|reason| format!(" {reason}")).unwrap_or_default();
    printer.line(Text::from(verb).then(bold(&preview.hook)).then(format!("{node}:{reason}")));
    for line in preview.command.as_deref().unwrap_or_default().lines() {
        printer.line(format!("  {line}"));
    }
    if preview.status_comment {
        printer.line("  status_comment: one comment on the ticket, edited as the run goes");
    }
    for (key, steps) in &preview.follow_ups {
        for line in steps.lines() {
            printer.line(dim(format!("  {key}> ")).then(line));
        }
    }
    for line in preview.stdin.as_deref().unwrap_or_default().lines() {
        printer.line(dim("  stdin> ").then(line));
    }
    for line in &preview.left_out {
        printer.line(dim(format!("  {line}")));
    }
}
