//! The reports through which a hook's command tells hardcopy its progress, cost and result.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::tool_call::one_line;
use super::{McpServer, RunEvent};

const MAX_PROGRESS_CHARS: usize = 200;
/// Below the size limit of a comment on a forge such as GitHub.
const MAX_SUMMARY_BYTES: usize = 32 << 10;

pub(super) struct Reporter<'a> {
    path: PathBuf,
    mcp_server: Option<&'a McpServer>,
    /// Whether the agent reports its own progress, which its next call must not overwrite.
    has_own_progress: bool,
    has_failed: bool,
}

impl<'a> Reporter<'a> {
    pub(super) fn new(path: PathBuf, mcp_server: Option<&'a McpServer>) -> Self {
        Self { path, mcp_server, has_own_progress: false, has_failed: false }
    }

    /// Only the first failure is returned, so that the user is told once.
    pub(super) fn report(&mut self, event: &RunEvent) -> Result<(), String> {
        let Some(Value::Object(mut report)) = report_of(event) else { return Ok(()) };
        if let (RunEvent::Tool { tool, .. }, Some(server)) = (event, self.mcp_server) {
            self.has_own_progress |= server.reports_progress(tool);
        }
        if self.has_own_progress {
            report.remove("progress");
        }
        report.retain(|_, value| !value.is_null());
        if report.is_empty() {
            return Ok(());
        }
        // In a single write, since the agent may append to this file too.
        let line = format!("{}\n", Value::Object(report));
        let file = OpenOptions::new().create(true).append(true).open(&self.path);
        match file.and_then(|mut file| file.write_all(line.as_bytes())) {
            Err(cause) if !self.has_failed => {
                self.has_failed = true;
                Err(format!("cannot report to {}: {cause}", self.path.display()))
            }
            _ => Ok(()),
        }
    }
}

fn report_of(event: &RunEvent) -> Option<Value> {
    let progress = |text: &str| json!({ "progress": one_line(text, MAX_PROGRESS_CHARS) });
    Some(match event {
        RunEvent::Started { session, .. } => json!({ "session": session }),
        RunEvent::Text { text } => progress(text),
        RunEvent::Tool { tool, input } => progress(&format!("{tool} {input}")),
        RunEvent::Usage { tokens, cost_usd } => json!({ "cost_usd": cost_usd, "tokens": tokens.total() }),
        RunEvent::Result(result) => json!({
            "summary": result.summary.as_deref().map(shorten),
            "error": result.error,
            "retry_at": result.retry_at,
        }),
        RunEvent::Refusal { .. } | RunEvent::Notice { .. } => return None,
    })
}

fn shorten(summary: &str) -> String {
    if summary.len() <= MAX_SUMMARY_BYTES {
        return summary.to_owned();
    }
    format!("{}\n\n(The rest is in the log.)", &summary[..summary.floor_char_boundary(MAX_SUMMARY_BYTES)])
}
