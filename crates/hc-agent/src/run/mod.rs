//! Running an agent host headless.
//!
//! A `Driver` knows one host's arguments and output. `attempt` runs the host's process, and the
//! driver tells the `Transcript` what each line means. The transcript passes that on as
//! [`RunEvent`]s, and decides how the run has ended. Agents that speak the Agent Client Protocol need no
//! driver: `acp` talks with them, and tells the same transcript.

mod acp;
mod agent;
mod attempt;
mod briefing;
mod commands;
mod driver;
mod event;
mod fallback;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod guards;
mod launch;
mod mcp_server;
mod meter;
mod price;
mod report;
mod review;
mod tokens;
mod tool_call;
mod transcript;

use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use hc_report::Usd;

pub use self::agent::Agent;
use self::attempt::{Attempt, RawFile, Stop};
pub use self::event::{RunEvent, RunOutcome, RunResult, Share};
use self::fallback::Trail;

#[cfg(any(test, fuzzing))]
pub use self::fuzzing::check_stream;
pub use self::guards::Guards;
pub use self::mcp_server::McpServer;
pub use self::price::Price;
use self::report::Reporter;
pub use self::review::ReviewVerdict;
pub use self::tokens::Tokens;
use self::transcript::{Ending, Transcript};

/// One task for an agent that has no person to ask.
///
/// The agent may edit files in [`folder`](Self::folder) and use git there, short of pushing.
///
/// ```no_run
/// use hc_agent::{AgentRun, Host, RunOutcome};
///
/// # async fn example() {
/// let mut run = AgentRun::new(Host::Claude, "Fix the failing test.");
/// run.allow.push("cargo test".to_owned());
///
/// let result = run.run(std::future::pending(), |event| println!("{event:?}")).await;
/// assert_eq!(result.outcome, RunOutcome::Finished);
/// # }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AgentRun {
    /// One of [`Agent::ALL`].
    pub agent: Agent,
    /// Goes on with the work if the first meets its usage limit. It gets no `program`, `model`, `price` or `flags`.
    pub fallback: Option<Agent>,
    /// What the agent is asked to do.
    pub prompt: String,
    /// Where the agent works: the current folder by default.
    pub folder: PathBuf,
    /// What to start in place of the host's own program, with the same arguments.
    pub program: Option<PathBuf>,
    /// The model, if not the host's default.
    pub model: Option<String>,
    /// The first words of further commands that the agent may run, such as `npm test`.
    pub allow: Vec<String>,
    /// Whether the agent may only read, apart from the commands in `allow`.
    pub read_only: bool,
    /// Whether all of this runs in a sandbox. The host then needs none of its own, and with no `allow` it may run any command.
    pub is_sandboxed: bool,
    /// The agents whose calls a sandbox's proxy counts, so that their reports leave that out.
    pub metered: Vec<Agent>,
    /// Where that proxy [keeps its count](crate::sandbox::CostMeter::share_count).
    pub tally_file: Option<PathBuf>,
    /// How long an agent that speaks the Agent Client Protocol may take to begin a session: two minutes by default.
    pub greeting_timeout: Duration,
    /// Further arguments for the host.
    pub flags: Vec<String>,
    /// An earlier result's [`session`](RunResult::session). If that cannot be continued, the run starts afresh.
    pub resume: Option<String>,
    /// What that session was first asked to do. A run that starts afresh gets this before its prompt.
    pub task: Option<String>,
    /// What earlier runs have told that session. A run that starts afresh gets this first of all.
    pub history: Option<String>,
    /// Whether its reports reach people, so that it is told how to ask them, and may.
    pub can_ask: bool,
    /// A folder outside its own with images that the prompt names.
    pub images: Option<PathBuf>,
    /// The agent is stopped when it has spent this much.
    pub max_cost: Option<Usd>,
    /// What tokens cost, for a host that reports no dollars, in place of the built-in prices.
    pub price: Option<Price>,
    /// Hooks for this run alone.
    pub guards: Option<Guards>,
    /// An MCP server for this run alone. The agent may call all of its tools.
    pub mcp_server: Option<McpServer>,
    /// A file for the host's own output.
    pub raw_file: Option<PathBuf>,
    /// A file to which progress, cost and the result are appended, one JSON object to a line.
    pub report_file: Option<PathBuf>,
    is_review: bool,
}

impl AgentRun {
    /// Gemini CLI cuts a longer prompt short.
    pub const MAX_PROMPT_BYTES: usize = 8 << 20;

    /// A run with the default permissions.
    pub fn new(agent: impl Into<Agent>, prompt: impl Into<String>) -> Self {
        Self {
            agent: agent.into(),
            fallback: None,
            prompt: prompt.into(),
            folder: PathBuf::from("."),
            program: None,
            model: None,
            allow: Vec::new(),
            read_only: false,
            is_sandboxed: false,
            metered: Vec::new(),
            tally_file: None,
            greeting_timeout: Duration::from_mins(2),
            flags: Vec::new(),
            resume: None,
            task: None,
            history: None,
            can_ask: false,
            images: None,
            max_cost: None,
            price: None,
            guards: None,
            mcp_server: None,
            raw_file: None,
            report_file: None,
            is_review: false,
        }
    }

    /// Returns what is wrong with these settings, if anything. [`run`](Self::run) would fail for the same reason.
    pub fn mistake(&self) -> Option<String> {
        if self.prompt.trim().is_empty() {
            return Some("the prompt is empty".to_owned());
        }
        if self.prompt.len() > Self::MAX_PROMPT_BYTES {
            return Some(format!("the prompt is over the limit of {} MiB", Self::MAX_PROMPT_BYTES >> 20));
        }
        if self.max_cost == Some(Usd::ZERO) {
            return Some("the cost limit must be a number of dollars above zero".to_owned());
        }
        if self.agent == Agent::ACP && self.program.is_none() {
            return Some("name the agent's program with --program".to_owned());
        }
        if self.agent == Agent::ACP && self.read_only && !self.is_sandboxed {
            return Some("only a sandbox can keep this agent from changing anything, and it has none".to_owned());
        }
        if self.fallback.is_some_and(|fallback| fallback == self.agent || fallback.program().is_none()) {
            return Some("the fallback has to be another agent, and one with a name of its own".to_owned());
        }
        if self.price.is_some() && self.model.is_none() && self.fallback.is_some_and(|it| it.host().is_none()) {
            return Some("this fallback may use the same provider, so name the --model that --price is for".to_owned());
        }
        self.allow.iter().find_map(|prefix| commands::check_prefix(prefix).err())
    }

    /// Runs the agent until it ends, or until `stop` completes, and leaves none of its processes alive.
    ///
    /// `observer` gets each event as it happens, and the result last. Needs a Tokio runtime.
    pub async fn run(
        &self,
        stop: impl Future<Output = ()> + Send,
        mut observer: impl FnMut(&RunEvent) + Send,
    ) -> RunResult {
        let (mut stop, mut raw_file, mut trail) = (pin!(stop), RawFile::default(), Trail::default());
        let mut reporter = Reporter::new(self);
        let mut tell = |event: &RunEvent, agent: Agent| {
            if let Err(message) = reporter.report(event, agent) {
                observer(&RunEvent::Notice { message });
            }
            observer(event);
        };
        let mut note_and_tell = |event: &RunEvent| {
            trail.note(event);
            tell(event, self.agent);
        };
        let mut result = self.run_agent(stop.as_mut(), &mut raw_file, &mut note_and_tell).await;
        if let Some(agent) = self.fallback.filter(|_| result.outcome == RunOutcome::Limited)
            && let Some(second) = fallback::second_run(self, agent, &result, &trail)
        {
            let reason = result.error.clone().unwrap_or_default();
            tell(&RunEvent::Fallback { from: self.agent.name(), to: agent.name(), reason }, agent);
            let seconds = second.run_agent(stop, &mut raw_file, &mut |event| tell(event, agent)).await;
            result = fallback::join(self, result, seconds, agent);
        }
        tell(&RunEvent::Result(result.clone()), self.agent);
        result
    }

    async fn run_agent(
        &self,
        stop: Stop<'_>,
        raw_file: &mut RawFile,
        observer: &mut (dyn FnMut(&RunEvent) + Send),
    ) -> RunResult {
        let mut transcript = Transcript::new(self, observer);
        let ending = self.resume_or_start(stop, raw_file, &mut transcript).await;
        transcript.finish(ending.unwrap_or_else(Ending::Failed))
    }

    /// An error is the reason why the agent could not be started.
    async fn resume_or_start(
        &self,
        mut stop: Stop<'_>,
        raw_file: &mut RawFile,
        transcript: &mut Transcript<'_>,
    ) -> Result<Ending, String> {
        if let Some(mistake) = self.mistake() {
            return Err(mistake);
        }
        let folder =
            self.folder.canonicalize().map_err(|cause| format!("cannot use {}: {cause}", self.folder.display()))?;
        let run = &Self { folder, ..self.clone() };
        let program = launch::find_program(run)?;
        raw_file.open(run.raw_file.as_deref())?;

        let guards = tokio::select! {
            guards = guards::prepare(run, &program, transcript) => guards?,
            () = &mut stop => return Ok(Ending::Stopped),
        };
        let afresh = &Self { prompt: briefing::for_new_session(run), ..run.clone() };
        let mut attempt = Attempt { run, program: &program, guards: &guards, raw_file, stop };
        if let Some(session) = transcript.session_to_resume() {
            match attempt.run(Some(&session), transcript).await? {
                // No model has answered yet, so starting again repeats no work.
                Ending::Failed(cause) if !transcript.has_started() => transcript.start_afresh(&session, &cause),
                Ending::BadRequest(cause) if !transcript.has_answer() => transcript.start_afresh(&session, &cause),
                ending => return Ok(ending),
            }
        }
        attempt.run = afresh;
        attempt.run(None, transcript).await
    }
}
