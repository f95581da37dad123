//! What a run tells its observer, in one form for all hosts.

use hc_report::Usd;
use jiff::Timestamp;
use serde::Serialize;

use super::{ReviewVerdict, Tokens};

/// Something that has happened in a run. As JSON, the variant's name is in the key `event`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunEvent {
    /// The host has begun a session, or continued one.
    #[non_exhaustive]
    Started {
        /// What a later run can [`resume`](super::AgentRun::resume).
        session: String,
        /// The model, if it is known.
        model: Option<String>,
        /// Whether the session is an earlier one.
        resumed: bool,
    },
    /// The agent has said something.
    #[non_exhaustive]
    Text {
        /// Markdown.
        text: String,
    },
    /// The agent has called a tool.
    #[non_exhaustive]
    Tool {
        /// Claude Code's name for the tool, or else the host's own.
        tool: String,
        /// Its command, file or other main argument.
        input: String,
    },
    /// A call was made, and has failed.
    #[non_exhaustive]
    Failure {
        /// As in the call's [`Tool`](Self::Tool) event.
        tool: String,
        /// As in the call's [`Tool`](Self::Tool) event.
        input: String,
        /// That of a command.
        exit_code: Option<i32>,
        /// The last lines of what it has printed.
        output: String,
    },
    /// The host or a guard has refused a call.
    #[non_exhaustive]
    Refusal {
        /// As in the call's [`Tool`](Self::Tool) event.
        tool: String,
        /// As in the call's [`Tool`](Self::Tool) event.
        input: String,
        /// Why, in one line.
        reason: String,
        /// The flag of `hardcopy agent run` that would allow the call, if there is one.
        flag: Option<String>,
    },
    /// The host has a warning, or the run does something other than was asked.
    #[non_exhaustive]
    Notice {
        /// One line.
        message: String,
    },
    /// More has been spent.
    #[non_exhaustive]
    Usage {
        /// The tokens spent since the last `Usage` event.
        tokens: Tokens,
        /// The cost since the last `Usage` event, if it is known.
        cost_usd: Option<Usd>,
        /// Whether that is for a model whose price is not known, at the price of its provider's dearest.
        cost_is_assumed: bool,
    },
    /// The run's [`fallback`](super::AgentRun::fallback) goes on with the work.
    #[non_exhaustive]
    Fallback {
        /// The name of the agent that has met its usage limit.
        from: &'static str,
        /// The name of the one that goes on.
        to: &'static str,
        /// The first agent's error.
        reason: String,
    },
    /// The run is over. This is always the last event.
    Result(RunResult),
}

/// How a run has ended, and what it has spent.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RunResult {
    /// How the run has ended.
    pub outcome: RunOutcome,
    /// Why the agent has not finished, in one line.
    pub error: Option<String>,
    /// The agent's last words, as Markdown.
    pub summary: Option<String>,
    /// That of a review which has finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<ReviewVerdict>,
    /// The host's name, a colon, and the host's id for the session.
    pub session: Option<String>,
    /// The tokens of this run, without the earlier runs of a resumed session.
    pub tokens: Tokens,
    /// What the tokens cost, if it is known.
    pub cost_usd: Option<Usd>,
    /// Whether a part of that is for a model whose price is not known.
    pub cost_is_assumed: bool,
    /// Whether that is all that was spent. It is not if the host was killed before it could tell.
    pub cost_is_final: bool,
    /// How many tool calls were refused.
    pub refusals: usize,
    /// After a usage limit, when to try again.
    pub retry_at: Option<Timestamp>,
    /// Whether `retry_at` is a guess, because the host named no time.
    pub retry_at_is_guess: bool,
    /// What each agent has done, if the fallback was started.
    #[serde(rename = "agents", skip_serializing_if = "Vec::is_empty")]
    pub shares: Vec<Share>,
    /// Whether a model has said or done anything.
    #[serde(skip)]
    pub(super) has_answer: bool,
}

/// One agent's part in a run that had two.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Share {
    /// Its name.
    pub agent: &'static str,
    /// How its part has ended.
    pub outcome: RunOutcome,
    /// Its session.
    pub session: Option<String>,
    /// Its tokens.
    pub tokens: Tokens,
    /// What they cost, if it is known.
    pub cost_usd: Option<Usd>,
}

impl Share {
    pub(super) fn of(agent: &'static str, result: &RunResult) -> Self {
        let RunResult { outcome, tokens, cost_usd, .. } = *result;
        Self { agent, outcome, session: result.session.clone(), tokens, cost_usd }
    }
}

/// How a run has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunOutcome {
    /// The agent has finished.
    Finished,
    /// The agent could not start, could not go on, or was not allowed to change anything.
    Failed,
    /// The account has reached its usage limit, and can be used again later.
    Limited,
    /// The caller has stopped the agent.
    Stopped,
}
