use hc_sync::{Outcome, State};
use serde_json::{Value, json};

use super::RunFiles;
use crate::verify::Verification;

impl RunFiles<'_> {
    /// The run as `--json` prints it, and as templates see it.
    pub(crate) fn run_json(&self) -> Value {
        let run = self.run;
        let finished_at = if let State::Ended { at, .. } = run.state { Some(at) } else { None };
        let failure = run.reason.as_ref().filter(|_| run.outcome().is_some_and(Outcome::is_failure));
        let position = run.position();
        json!({
            "id": run.id.0,
            "hook": run.hook,
            "node": run.node_id,
            "ticket": run.ticket_id,
            "change": run.change,
            "state": run.state.name(),
            "reason": run.reason,
            "attempt": run.attempt,
            "step": position.step_of_attempt,
            "step_name": position.step_name.filter(|_| run.outcome().is_none()),
            "waits_for": run.wait().map(|wait| &wait.reason),
            "wait": run.wait().map(|wait| json!({ "cause": wait.cause, "since": wait.since, "deadline": wait.deadline })),
            "progress": run.report.progress,
            "summary": run.report.summary,
            "error": run.report.error.as_ref().or(failure),
            "question": run.report.question,
            "no_change": run.report.no_change,
            "session": run.report.session,
            "cost_usd": run.report.cost_usd,
            "tokens": run.report.tokens,
            "output": run.report.output,
            "pull_request": run.pull_request,
            "verified": Verification::of(run).to_json(),
            "worker": run.worker,
            "pid": run.pid,
            "exit_code": run.exit_code(),
            "log": self.latest_log().as_deref().map(|log| log.to_string_lossy()),
            "queued_at": run.queued_at,
            "started_at": run.started_at,
            "finished_at": finished_at,
            "rerun_of": run.rerun_of.map(|id| id.0),
            "rerun_as": run.rerun_as.map(|id| id.0),
            "dismissed": run.is_dismissed,
        })
    }
}
