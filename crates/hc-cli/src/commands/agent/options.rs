//! What `agent run` and `agent review` share: their flags, their sandbox, and their way to run a host.

use std::io::{IsTerminal, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use hc_agent::{Agent, AgentRun, Dialect, Guards, Host, Price, RunOutcome, RunResult};
use hc_report::Usd;

use super::one_of;
use crate::failure::usage;
use crate::globals::Globals;
use crate::mcp::{self, Permission};
use crate::output::transcript;
use crate::signals::{INTERRUPTED, Interrupts};
use crate::{confine, current_run};

/// `EX_TEMPFAIL` of sysexits.h: not now, but later.
const TRY_AGAIN_LATER: u8 = 75;

#[derive(clap::Args)]
pub(super) struct Options {
    /// The agent; `acp` is any that speaks the Agent Client Protocol, with --program
    #[arg(value_parser = one_of(Agent::ALL, Agent::name))]
    pub(super) agent: Agent,
    /// Go on with this agent if the first meets its usage limit
    #[arg(long, value_name = "AGENT", value_parser = one_of(Agent::ALL, Agent::name), hide_possible_values = true)]
    fallback: Option<Agent>,
    /// Allow only git and the commands that begin like this, such as "npm test"; may be repeated
    #[arg(long, value_name = "COMMAND")]
    allow: Vec<String>,
    /// The model, if not the host's default
    #[arg(long)]
    model: Option<String>,
    /// Start this in place of the agent's own program, with the same arguments
    #[arg(long, value_name = "PATH")]
    program: Option<PathBuf>,
    /// Dollars for a million input and output tokens, in place of the built-in prices
    #[arg(long, value_name = "IN,OUT")]
    price: Option<Price>,
    /// Apply the agent hooks in this file to this run; may be repeated
    #[arg(long, value_name = "FILE", requires = "dialect")]
    guards: Vec<PathBuf>,
    /// What the guards mean: in code-puppy, exit 1 blocks; in claude, exit 2
    #[arg(long, requires = "guards", value_parser = one_of(Dialect::ALL, Dialect::name))]
    dialect: Option<Dialect>,
    /// Give the agent the tools of `hardcopy mcp`: those that read, and these
    #[arg(long, value_name = "TOOLS", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    mcp: Option<Vec<Permission>>,
    /// Do not put the agent into a sandbox around this folder
    #[arg(long)]
    no_sandbox: bool,
    /// Keep the host's own output in this file
    #[arg(long, value_name = "FILE")]
    raw: Option<PathBuf>,
    /// Further arguments for the host
    #[arg(last = true)]
    flags: Vec<String>,
}

impl Options {
    pub(super) fn lacks_a_sandbox(&self) -> bool {
        !self.no_sandbox && variable(current_run::SANDBOX).is_none()
    }

    /// Starts this very command again, in a sandbox around its folder.
    pub(super) async fn start_again_confined(&self, globals: &Globals) -> Result<ExitCode> {
        let guards = self.guards.iter().map(|file| ("--guards", file.as_path()));
        let program = self.program.as_deref().filter(|path| path.exists()).map(|path| ("--program", path));
        let inputs = guards.chain(program).collect();
        Box::pin(confine::around_agent(inputs, self.raw.as_deref(), max_cost()?, globals)).await
    }

    /// Gives `run` these flags, and what the variables say. An error means that no agent has started.
    pub(super) async fn run(self, mut run: AgentRun, globals: &Globals) -> Result<RunResult> {
        self.apply_to(&mut run, globals)?;
        if run.is_sandboxed && run.read_only && goes_by_the_sandbox(&run) {
            if let Some(raw) = &run.raw_file {
                // Only a file that exists can be spared.
                std::fs::File::create(raw).with_context(|| format!("cannot write {}", raw.display()))?;
            }
            // If this sandbox cannot be narrowed, the agent has to do as it does without one.
            let own_files = ["HOME", "TMPDIR", "HC_REPORT", "HC_REQUESTS"].into_iter().filter_map(current_run::path_in);
            run.is_sandboxed =
                hc_sandbox::forbid_writes(&own_files.chain(run.raw_file.clone()).collect::<Vec<_>>()).is_ok();
        }
        if let Some(mistake) = run.mistake() {
            return Err(usage(mistake));
        }
        let printer = globals.printer();
        let interrupts = Interrupts::catch()?;
        Ok(run.run(interrupts.received(), |event| transcript::print(event, printer)).await)
    }

    fn apply_to(self, run: &mut AgentRun, globals: &Globals) -> Result<()> {
        run.fallback = self.fallback;
        run.allow = self.allow;
        run.model = self.model;
        run.program = self.program;
        run.price = self.price;
        run.raw_file = self.raw;
        run.flags = self.flags;
        if let Some(dialect) = self.dialect {
            let hardcopy = std::env::current_exe().context("cannot find this program")?;
            run.guards = Some(Guards::new(self.guards, dialect, hardcopy));
        }
        if let Some(allowed) = &self.mcp {
            run.mcp_server = Some(mcp::registration(allowed, globals)?);
        }
        run.report_file = current_run::report_file();
        run.max_cost = max_cost()?;
        run.is_sandboxed = current_run::is_sandboxed();
        run.metered = variable(current_run::METERED).unwrap_or_default().split(',').filter_map(Agent::named).collect();
        run.tally_file = current_run::path_in(current_run::TALLY);
        Ok(())
    }
}

/// Whether a read-only run needs a sandbox in which nothing can be written.
fn goes_by_the_sandbox(run: &AgentRun) -> bool {
    [run.agent].into_iter().chain(run.fallback).any(|agent| match agent.host() {
        // Codex has no list of commands.
        Some(host) => host == Host::Codex,
        // The named ones ask before each change, so a command that is allowed can be left to write.
        None => agent == Agent::ACP || run.allow.is_empty(),
    })
}

pub(super) fn exit_code(outcome: RunOutcome, of_failure: ExitCode) -> ExitCode {
    match outcome {
        RunOutcome::Finished => ExitCode::SUCCESS,
        RunOutcome::Limited => ExitCode::from(TRY_AGAIN_LATER),
        RunOutcome::Stopped => ExitCode::from(INTERRUPTED),
        _ => of_failure,
    }
}

fn max_cost() -> Result<Option<Usd>> {
    let parse = |dollars: String| {
        dollars.parse().map_err(|_| usage(format!("HC_MAX_COST is `{dollars}`, which is no number from 0")))
    };
    variable("HC_MAX_COST").map(parse).transpose()
}

pub(super) fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

/// It is empty if stdin is a terminal.
pub(super) fn read_stdin() -> Result<String> {
    let stdin = std::io::stdin();
    let mut bytes = Vec::new();
    if !stdin.is_terminal() {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stdin);
        // One byte more than is allowed, so that a longer prompt is refused and not cut.
        text.take(AgentRun::MAX_PROMPT_BYTES as u64 + 1).read_to_end(&mut bytes).context("cannot read the prompt")?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
