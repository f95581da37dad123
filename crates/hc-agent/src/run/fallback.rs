//! A second agent, which goes on where the first has met its usage limit.

use std::collections::VecDeque;

use hc_report::Usd;

use super::tool_call::one_line;
use super::{Agent, AgentRun, RunEvent, RunOutcome, RunResult, Share};

const MAX_LINES: usize = 60;
const MAX_LINE_CHARS: usize = 400;

/// The last things that the first agent has said and done.
#[derive(Default)]
pub(super) struct Trail(VecDeque<String>);

impl Trail {
    pub(super) fn note(&mut self, event: &RunEvent) {
        let line = match event {
            RunEvent::Text { text } => format!("It said: {text}"),
            RunEvent::Tool { tool, input } => format!("It called {tool}: {input}"),
            RunEvent::Failure { output, .. } => format!("That failed: {output}"),
            RunEvent::Refusal { reason, .. } => format!("That was refused: {reason}"),
            _ => return,
        };
        if self.0.len() == MAX_LINES {
            self.0.pop_front();
        }
        self.0.push_back(format!("- {}", one_line(&line, MAX_LINE_CHARS)));
    }
}

/// The run of the second agent, unless the first has left it nothing to spend.
pub(super) fn second_run(run: &AgentRun, agent: Agent, first: &RunResult, trail: &Trail) -> Option<AgentRun> {
    let max_cost = run.max_cost.map(|limit| limit.saturating_sub(first.cost_usd.unwrap_or_default()));
    let mut prompt = run.prompt.clone();
    if !trail.0.is_empty() {
        let lines: Vec<&str> = trail.0.iter().map(String::as_str).collect();
        prompt = format!(
            "{}\n\nAnother agent began this in this folder, and met its usage limit. Its changes are still there, so look at \
             `git status` and `git log`, and finish the work. These were its last steps:\n\n{}",
            prompt.trim_end(),
            lines.join("\n")
        );
    }
    // The rest of what is left out here is particular to the first agent.
    let second = AgentRun {
        agent,
        fallback: None,
        prompt,
        max_cost,
        program: None,
        model: None,
        price: None,
        flags: Vec::new(),
        ..run.clone()
    };
    (max_cost != Some(Usd::ZERO)).then_some(second)
}

/// The result of both together.
pub(super) fn join(run: &AgentRun, first: RunResult, second: RunResult, second_agent: Agent) -> RunResult {
    let (one, other) = (run.agent.name(), second_agent.name());
    let shares = vec![Share::of(one, &first), Share::of(other, &second)];
    let session = match (first.has_answer, second.has_answer) {
        (_, true) => second.session.clone(),
        (true, false) => first.session.clone(),
        (false, false) => run.resume.clone().filter(|session| !session.is_empty()).or(first.session.clone()),
    };
    let totals = RunResult {
        session,
        shares,
        tokens: first.tokens.plus(second.tokens),
        cost_usd: [first.cost_usd, second.cost_usd].into_iter().flatten().reduce(|one, other| one + other),
        cost_is_assumed: first.cost_is_assumed || second.cost_is_assumed,
        cost_is_final: first.cost_is_final && second.cost_is_final,
        refusals: first.refusals + second.refusals,
        ..second
    };
    let is_first_sooner = match totals.outcome {
        // If the second cannot even begin, the work is still worth trying again with the first.
        RunOutcome::Failed => !totals.has_answer,
        RunOutcome::Limited => first.retry_at < totals.retry_at,
        _ => false,
    };
    if is_first_sooner {
        let error = first.error.zip(totals.error.as_ref()).map(|(own, others)| format!("{own}; and {other}: {others}"));
        let RunResult { retry_at, retry_at_is_guess, .. } = first;
        return RunResult { outcome: RunOutcome::Limited, error, retry_at, retry_at_is_guess, ..totals };
    }
    let credit = match first.has_answer {
        true => format!("{one} began this and met its usage limit, and {other} went on."),
        false => format!("{other} did this, since {one} had met its usage limit."),
    };
    RunResult { summary: totals.summary.as_ref().map(|summary| format!("{summary}\n\n({credit})")), ..totals }
}
