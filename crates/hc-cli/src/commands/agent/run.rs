//! `hardcopy agent run`.

use std::io::{IsTerminal, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use hc_agent::{AgentRun, Dialect, Guards, Host, Price, RunOutcome};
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
pub(crate) struct Args {
    /// The agent host
    #[arg(value_parser = one_of(AgentRun::HOSTS, Host::name))]
    host: Host,
    /// Allow only git and the commands that begin like this, such as "npm test"; may be repeated
    #[arg(long, value_name = "COMMAND")]
    allow: Vec<String>,
    /// Let the agent read, and change nothing
    #[arg(long)]
    read_only: bool,
    /// The model, if not the host's default
    #[arg(long)]
    model: Option<String>,
    /// Start this in place of the host, with the same arguments
    #[arg(long, value_name = "PATH")]
    program: Option<PathBuf>,
    /// Dollars for a million input and output tokens, in place of the built-in prices
    #[arg(long, value_name = "IN,OUT")]
    price: Option<Price>,
    /// Continue the session in $HC_SESSION, or else start afresh
    #[arg(long)]
    resume: bool,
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

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let printer = globals.printer();
        if !self.no_sandbox && variable(current_run::SANDBOX).is_none() {
            let guards = self.guards.iter().map(|file| ("--guards", file.as_path()));
            let inputs = guards
                .chain(self.program.as_deref().filter(|path| path.exists()).map(|path| ("--program", path)))
                .collect();
            let confined = async { confine::around_agent(inputs, self.raw.as_deref(), max_cost()?, globals).await };
            return Box::pin(confined).await.inspect_err(|_| current_run::report_no_cost());
        }
        let run = self.prepare(globals).inspect_err(|_| current_run::report_no_cost())?;
        let interrupts = Interrupts::catch()?;
        let result = run.run(interrupts.received(), |event| transcript::print(event, printer)).await;
        Ok(match result.outcome {
            RunOutcome::Finished => ExitCode::SUCCESS,
            RunOutcome::Limited => ExitCode::from(TRY_AGAIN_LATER),
            RunOutcome::Stopped => ExitCode::from(INTERRUPTED),
            _ => ExitCode::FAILURE,
        })
    }

    fn prepare(self, globals: &Globals) -> Result<AgentRun> {
        let mut run = self.into_run(read_prompt()?, globals)?;
        if let Some(mistake) = run.mistake() {
            return Err(usage(mistake));
        }
        run.is_sandboxed = current_run::is_sandboxed();
        run.is_metered =
            variable(current_run::METERED).is_some_and(|hosts| hosts.split(',').any(|it| it == run.host.name()));
        if run.is_sandboxed && run.read_only && run.host == Host::Codex {
            // Codex has no list of commands, and goes by a sandbox alone. If this one cannot be narrowed, it tries its own.
            let own_files = ["HOME", "TMPDIR", "HC_REPORT", "HC_REQUESTS"].into_iter().filter_map(current_run::path_in);
            run.is_sandboxed =
                hc_sandbox::forbid_writes(&own_files.chain(run.raw_file.clone()).collect::<Vec<_>>()).is_ok();
        }
        Ok(run)
    }

    fn into_run(self, prompt: String, globals: &Globals) -> Result<AgentRun> {
        let mut run = AgentRun::new(self.host, prompt);
        run.allow = self.allow;
        run.read_only = self.read_only;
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
        if self.resume {
            run.resume = Some(variable("HC_SESSION").unwrap_or_default());
        }
        run.report_file = current_run::report_file();
        run.max_cost = max_cost()?;
        Ok(run)
    }
}

fn max_cost() -> Result<Option<Usd>> {
    let parse = |dollars: String| {
        dollars.parse().map_err(|_| usage(format!("HC_MAX_COST is `{dollars}`, which is no number from 0")))
    };
    variable("HC_MAX_COST").map(parse).transpose()
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

fn read_prompt() -> Result<String> {
    let stdin = std::io::stdin();
    let advice = "give the prompt on stdin, with a pipe or with the hook's `stdin`";
    if stdin.is_terminal() {
        return Err(usage(advice));
    }
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stdin);
    let mut prompt = Vec::new();
    // One byte more than is allowed, so that a longer prompt is refused and not cut.
    text.take(AgentRun::MAX_PROMPT_BYTES as u64 + 1).read_to_end(&mut prompt).context("cannot read the prompt")?;
    match String::from_utf8_lossy(&prompt) {
        prompt if prompt.trim().is_empty() => Err(usage(format!("stdin is empty; {advice}"))),
        prompt => Ok(prompt.into_owned()),
    }
}
