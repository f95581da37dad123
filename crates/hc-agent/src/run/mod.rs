//! Running an agent host headless.
//!
//! A `Driver` knows one host's arguments and output. `attempt` runs the host's process, and the
//! driver tells the `Transcript` what each line means. The transcript passes that on as
//! [`RunEvent`]s, and decides how the run has ended.

mod attempt;
mod briefing;
mod commands;
mod driver;
mod event;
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

use std::fs::File;
use std::path::PathBuf;
use std::pin::pin;

use hc_report::Usd;

use self::attempt::{Attempt, Stop};
pub use self::event::{RunEvent, RunOutcome, RunResult};

#[cfg(any(test, fuzzing))]
pub use self::fuzzing::check_stream;
pub use self::guards::Guards;
pub use self::mcp_server::McpServer;
pub use self::price::Price;
use self::report::Reporter;
pub use self::review::ReviewVerdict;
pub use self::tokens::Tokens;
use self::transcript::{Ending, Transcript};
use crate::Host;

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
    /// One of [`AgentRun::HOSTS`].
    pub host: Host,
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
    /// Whether something else counts what it spends, so that its reports leave that out.
    pub is_metered: bool,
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
    /// The hosts that can be run.
    pub const HOSTS: &[Host] = &[Host::Claude, Host::Codex, Host::Gemini];
    /// Gemini CLI cuts a longer prompt short.
    pub const MAX_PROMPT_BYTES: usize = 8 << 20;

    /// A run with the default permissions.
    pub fn new(host: Host, prompt: impl Into<String>) -> Self {
        Self {
            host,
            prompt: prompt.into(),
            folder: PathBuf::from("."),
            program: None,
            model: None,
            allow: Vec::new(),
            read_only: false,
            is_sandboxed: false,
            is_metered: false,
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
        let mut reporter = self.report_file.clone().map(|path| Reporter::new(path, self));
        let mut report_and_observe = |event: &RunEvent| {
            if let Some(Err(message)) = reporter.as_mut().map(|reporter| reporter.report(event)) {
                observer(&RunEvent::Notice { message });
            }
            observer(event);
        };
        let mut transcript = Transcript::new(self, &mut report_and_observe);
        let ending = self.resume_or_start(pin!(stop), &mut transcript).await;
        transcript.finish(ending.unwrap_or_else(Ending::Failed))
    }

    /// An error is the reason why the host could not be started.
    async fn resume_or_start(&self, mut stop: Stop<'_>, transcript: &mut Transcript<'_>) -> Result<Ending, String> {
        if let Some(mistake) = self.mistake() {
            return Err(mistake);
        }
        let folder =
            self.folder.canonicalize().map_err(|cause| format!("cannot use {}: {cause}", self.folder.display()))?;
        let run = &Self { folder, ..self.clone() };
        let program = launch::find_program(run)?;
        let create =
            |path: &PathBuf| File::create(path).map_err(|cause| format!("cannot write {}: {cause}", path.display()));
        let raw_file = run.raw_file.as_ref().map(create).transpose()?;

        let hooks = tokio::select! {
            hooks = guards::prepare(run, &program, transcript) => hooks?,
            () = &mut stop => return Ok(Ending::Stopped),
        };
        let afresh = &Self { prompt: briefing::for_new_session(run), ..run.clone() };
        let mut attempt = Attempt { run, program: &program, hooks: hooks.as_ref(), raw_file, stop };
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

    /// The command with which a person goes on in this [`session`](RunResult::session), if it is one of a host's.
    pub fn interactive_command(session: &str, is_sandboxed: bool) -> Option<Vec<String>> {
        let (name, id) = session.split_once(':').filter(|(_, id)| transcript::is_uuid(id))?;
        let host = Self::HOSTS.iter().find(|host| host.name() == name)?;
        let run = Self { is_sandboxed, ..Self::new(*host, "") };
        Some([name.to_owned()].into_iter().chain(driver::of(&run).ok()?.interactive_arguments(id)).collect())
    }
}
