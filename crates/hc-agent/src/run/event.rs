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
