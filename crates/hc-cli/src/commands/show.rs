//! `hardcopy show`.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::Value;

use crate::globals::Globals;
use crate::node_details::NodeDetails;
use crate::output::run::print_table;
use crate::output::time::ago;
use crate::output::{Printer, bad, bold, change, dim};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The node's id or URL, or `repo#12`
    node: String,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = globals.open_despite_errors().await?;
        let printer = globals.printer();
        let details = NodeDetails::find(&engine, &self.node).await?;
        if printer.json {
            printer.json(&details.to_json())?;
            return Ok(ExitCode::SUCCESS);
        }
        let NodeDetails { stored, changes, runs } = details;
        let node = &stored.node;
        let deleted = stored.deleted_at.map(|at| bad(format!(", deleted {}", ago(at)))).unwrap_or_default();
        printer.line(bold(&node.id).then(format!(" ({})", node.node_type)).then(deleted));
        print_attrs(printer, &node.attrs);
        for seen in &changes {
            printer.line(bold(format!("\n{}", seen.change_type)).then(format!(" {}", ago(seen.at))));
            change::print(printer, &seen.changes);
        }
        if !runs.is_empty() {
            printer.line("");
            print_table(printer, &runs, engine.store());
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print_attrs(printer: Printer, attrs: &hc_diff::Attrs) {
    let width = attrs.keys().map(|name| name.chars().count()).max().unwrap_or(0).min(40);
    for (name, value) in attrs {
        let text = match value {
            Value::String(text) if !text.trim().is_empty() => text.clone(),
            other => other.to_string(),
        };
        for (index, line) in text.lines().enumerate() {
            let label = if index == 0 { name.as_str() } else { "" };
            printer.line(if line.is_empty() && index > 0 {
                "".into()
            } else {
                dim(format!("  {label:width$}  ")).then(line)
            });
        }
    }
}
