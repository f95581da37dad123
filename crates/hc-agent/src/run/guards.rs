//! Hooks for one run, and the proof that its host loads them.
//!
//! A setting, a flag, a policy, or a container without `hardcopy` can make any host skip hooks silently. So
//! the host is first started without a prompt, as a probe.

use std::path::{Path, PathBuf};
use std::time::Duration;

use hc_exec::Output;
use hc_template::quote;
use tokio::time::timeout;

use super::agent::Kind;
use super::attempt::StderrTail;
use super::driver::{self, Hooks};
use super::launch::Launch;
use super::transcript::Transcript;
use super::{AgentRun, acp};
use crate::{Dialect, HookEngine, Host, Installation};

/// A wrapper may have to fetch a container's image first.
const PROBE_TIMEOUT: Duration = Duration::from_secs(300);
/// What the probe's hook prints. The hook's command builds the text from two parts, so that a host that
/// echoes the command does not pass the probe.
const PROOF: &str = "hardcopy-guards-loaded";
const PRINT_PROOF: &str = r#"printf '{"systemMessage": "hardcopy-guards-%s"}' loaded"#;

/// Agent hooks that apply to one [`AgentRun`]. Nothing is written to the agent's folder for them.
#[derive(Clone, Debug)]
pub struct Guards {
    files: Vec<PathBuf>,
    dialect: Dialect,
    hardcopy: PathBuf,
}

impl Guards {
    /// The hooks in these settings files. The host calls them through the `hardcopy` program at this path.
    pub fn new(files: Vec<PathBuf>, dialect: Dialect, hardcopy: PathBuf) -> Self {
        Self { files, dialect, hardcopy }
    }

    fn settings_flags(&self) -> Result<String, String> {
        let mut flags = Vec::new();
        for file in &self.files {
            let file = std::path::absolute(file).map_err(|cause| format!("{}: {cause}", file.display()))?;
            flags.push(format!("--settings {}", quote(&file.to_string_lossy())));
        }
        Ok(flags.join(" "))
    }
}

/// A run's guards, in the form that its agent needs.
#[derive(Default)]
pub(super) struct Prepared {
    /// For a host, which calls them by itself.
    pub(super) hooks: Option<Hooks>,
    /// For an agent that asks hardcopy for each permission.
    pub(super) engine: Option<HookEngine>,
}

/// Checks that the run's guards will be called.
pub(super) async fn prepare(
    run: &AgentRun,
    program: &Path,
    transcript: &mut Transcript<'_>,
) -> Result<Prepared, String> {
    let Some(guards) = &run.guards else { return Ok(Prepared::default()) };
    let engine = HookEngine::from_files(guards.dialect, &guards.files).map_err(|error| error.to_string())?;
    if engine.hooks().is_empty() {
        return Err("the guards' file has no hook that can run".to_owned());
    }
    for warning in engine.check(&run.folder) {
        transcript.notice(warning.to_string());
    }
    let prepared = match run.agent.0 {
        Kind::Host(host) => {
            let hooks = load_into(host, guards, &engine, run, program).await;
            hooks.map(|hooks| Prepared { hooks: Some(hooks), engine: None })
        }
        Kind::Acp(profile) => acp::check_guards(&engine, profile, run)
            .map(|()| Prepared { hooks: None, engine: Some(engine.prefer_own_scripts(true)) }),
    };
    prepared.map_err(|cause| format!("the agent was not started, since {cause}"))
}

/// Returns the hooks to give the host, once it has shown that it loads them.
async fn load_into(
    host: Host,
    guards: &Guards,
    engine: &HookEngine,
    run: &AgentRun,
    program: &Path,
) -> Result<Hooks, String> {
    let name = host.name();
    if let Some(hook) = engine.hooks().iter().find(|hook| host.event_name(&hook.event).is_none()) {
        return Err(format!("{name} would never call the guards for {}", hook.event));
    }

    let settings = guards.settings_flags()?;
    let arguments = format!("--own-scripts {settings}");
    let bridge = Installation::bridge(host, guards.dialect, &guards.hardcopy, &arguments, engine.hooks());
    let hardcopy = quote(&guards.hardcopy.to_string_lossy());
    let check = format!("{hardcopy} agent check --dialect {} {settings} >/dev/null 2>&1", guards.dialect.name());
    let probe = Installation::new(host).hook("SessionStart", None, &format!("{check} && {PRINT_PROOF}"));

    let mut hooks = Hooks { events: bridge.to_hooks(), flags: Vec::new() };
    let probe = Hooks { events: probe.to_hooks(), flags: Vec::new() };
    let mut driver = driver::of(run)?;
    let proof = match driver.list_hooks(&hooks) {
        Some(launch) => run_probe(&launch, program, run, |line| driver.trust_hooks(line, &mut hooks)).await,
        None => {
            // With no prompt, the host runs the hooks for the start of a session and calls no model.
            let idle = AgentRun { prompt: String::new(), read_only: true, mcp_server: None, ..run.clone() };
            let launch = driver::of(&idle)?.launch(None, Some(&probe))?;
            run_probe(&launch, program, run, |line| line.contains(PROOF).then_some(Ok(()))).await
        }
    };
    proof.map_err(|cause| format!("{name} would not load the guards: {cause}"))?;
    Ok(hooks)
}

/// Starts the host, passes each line of output to `answer`, and kills the host as soon as `answer` returns `Some`.
async fn run_probe(
    launch: &Launch,
    program: &Path,
    run: &AgentRun,
    mut answer: impl FnMut(&str) -> Option<Result<(), String>>,
) -> Result<(), String> {
    let mut process = launch.spawn(program, &run.folder)?;
    // Keep stdin open after sending requests: a server would exit at the end of its input, before answering.
    if launch.stdin.is_empty() {
        process.close_stdin();
    }
    let mut stderr = StderrTail::default();
    let read_lines = async {
        loop {
            let line = match process.next().await {
                Output::Stdout(line) => String::from_utf8_lossy(&line).into_owned(),
                Output::Stderr(line) => stderr.push(&line).to_owned(),
                Output::Exited(code) => {
                    return Err(format!(
                        "its hooks may be switched off, or unable to reach hardcopy or the guards' file \
                         (it exited with {code}{})",
                        stderr.cause()
                    ));
                }
                _ => continue,
            };
            if let Some(answer) = answer(&line) {
                return answer;
            }
        }
    };
    let answer = timeout(PROBE_TIMEOUT, read_lines).await;
    answer.unwrap_or_else(|_| Err(format!("it gave no answer in {} s", PROBE_TIMEOUT.as_secs())))
}
