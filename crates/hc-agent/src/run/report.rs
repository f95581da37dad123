//! The reports through which a hook's command tells hardcopy its progress, cost and result.

use hc_report::Report;

use super::tool_call::one_line;
use super::{Agent, AgentRun, RunEvent};

const MAX_PROGRESS_CHARS: usize = 200;
/// Below the size limit of a comment on a forge such as GitHub.
const MAX_SUMMARY_BYTES: usize = 32 << 10;

pub(super) struct Reporter<'a> {
    run: &'a AgentRun,
    /// Whether the agent reports its own progress, which its next call must not overwrite.
    has_own_progress: bool,
    has_failed: bool,
}

impl<'a> Reporter<'a> {
    pub(super) fn new(run: &'a AgentRun) -> Self {
        Self { run, has_own_progress: false, has_failed: false }
    }

    /// Only the first failure is returned, so that the user is told once.
    pub(super) fn report(&mut self, event: &RunEvent, agent: Agent) -> Result<(), String> {
        let Some(path) = &self.run.report_file else { return Ok(()) };
        let mut report = report_of(event);
        if let (RunEvent::Tool { tool, .. }, Some(server)) = (event, &self.run.mcp_server) {
            self.has_own_progress |= server.reports_progress(tool);
        }
        if self.run.history.is_some() && matches!(event, RunEvent::Started { resumed: false, .. }) {
            report.has_history = Some(true);
        }
        if self.has_own_progress {
            report.progress = None;
        }
        // A step costs the greater of its reports and the proxy's count. So if any part may be uncounted, all is reported.
        let is_metered = |agent: Agent| self.run.metered.contains(&agent);
        let mut agents = [self.run.agent].into_iter().chain(self.run.fallback);
        let is_all_counted = agents.all(|agent| agent.host().is_some() && is_metered(agent));
        if is_all_counted || (is_metered(agent) && matches!(event, RunEvent::Started { .. })) {
            report = Report { cost_usd: None, cost_is_assumed: None, cost_is_final: None, tokens: None, ..report };
        }
        if report == Report::default() {
            return Ok(());
        }
        match report.append_to(path) {
            Err(cause) if !self.has_failed => {
                self.has_failed = true;
                Err(format!("cannot report to {}: {cause}", path.display()))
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
        RunEvent::Fallback { from, to, .. } => progress(&format!("{from} has met its usage limit, and {to} goes on")),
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
