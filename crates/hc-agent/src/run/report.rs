//! The reports through which a hook's command tells hardcopy its progress, cost and result.

use std::path::PathBuf;

use hc_report::Report;

use super::tool_call::one_line;
use super::{AgentRun, McpServer, RunEvent};

const MAX_PROGRESS_CHARS: usize = 200;
/// Below the size limit of a comment on a forge such as GitHub.
const MAX_SUMMARY_BYTES: usize = 32 << 10;

pub(super) struct Reporter<'a> {
    path: PathBuf,
    mcp_server: Option<&'a McpServer>,
    /// Whether the agent reports its own progress, which its next call must not overwrite.
    has_own_progress: bool,
    is_metered: bool,
    has_history: bool,
    has_failed: bool,
}

impl<'a> Reporter<'a> {
    pub(super) fn new(path: PathBuf, run: &'a AgentRun) -> Self {
        Self {
            path,
            mcp_server: run.mcp_server.as_ref(),
            is_metered: run.is_metered,
            has_history: run.history.is_some(),
            has_own_progress: false,
            has_failed: false,
        }
    }

    /// Only the first failure is returned, so that the user is told once.
    pub(super) fn report(&mut self, event: &RunEvent) -> Result<(), String> {
        let mut report = report_of(event);
        if let (RunEvent::Tool { tool, .. }, Some(server)) = (event, self.mcp_server) {
            self.has_own_progress |= server.reports_progress(tool);
        }
        if self.has_history && matches!(event, RunEvent::Started { resumed: false, .. }) {
            report.has_history = Some(true);
        }
        if self.has_own_progress {
            report.progress = None;
        }
        if self.is_metered {
            report = Report { cost_usd: None, cost_is_assumed: None, cost_is_final: None, tokens: None, ..report };
        }
        if report == Report::default() {
            return Ok(());
        }
        match report.append_to(&self.path) {
            Err(cause) if !self.has_failed => {
                self.has_failed = true;
                Err(format!("cannot report to {}: {cause}", self.path.display()))
            }
            _ => Ok(()),
        }
    }
}

fn report_of(event: &RunEvent) -> Report {
    let progress = |text: &str| Report { progress: Some(one_line(text, MAX_PROGRESS_CHARS)), ..Report::default() };
    match event {
        RunEvent::Started { session, .. } => {
            Report { session: Some(session.clone()), cost_is_final: Some(false), ..Report::default() }
        }
        RunEvent::Text { text } => progress(text),
        RunEvent::Tool { tool, input } => progress(&format!("{tool} {input}")),
        RunEvent::Usage { tokens, cost_usd, cost_is_assumed } => Report {
            cost_usd: *cost_usd,
            cost_is_assumed: cost_is_assumed.then_some(true),
            tokens: Some(tokens.total()),
            ..Report::default()
        },
        RunEvent::Result(result) => Report {
            session: result.session.clone(),
            summary: result.summary.as_deref().map(shorten),
            error: result.error.clone(),
            cost_is_final: Some(result.cost_is_final),
            retry_at: result.retry_at,
            ..Report::default()
        },
        RunEvent::Failure { .. } | RunEvent::Refusal { .. } | RunEvent::Notice { .. } => Report::default(),
    }
}

fn shorten(summary: &str) -> String {
    if summary.len() <= MAX_SUMMARY_BYTES {
        return summary.to_owned();
    }
    format!("{}\n\n(The rest is in the log.)", &summary[..summary.floor_char_boundary(MAX_SUMMARY_BYTES)])
}
