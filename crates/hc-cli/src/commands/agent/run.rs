//! `hardcopy agent run`.

use std::io::{IsTerminal, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use hc_agent::{AgentRun, Dialect, Guards, Host, Price, RunOutcome};

use super::one_of;
use crate::current_run;
use crate::failure::usage;
use crate::globals::Globals;
use crate::mcp::{self, Permission};
use crate::output::transcript;
use crate::signals::{INTERRUPTED, Interrupts};

/// `EX_TEMPFAIL` of sysexits.h: not now, but later.
const TRY_AGAIN_LATER: u8 = 75;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent host
    #[arg(value_parser = one_of(AgentRun::HOSTS, Host::name))]
    host: Host,
    /// Also allow commands that begin like this, such as "npm test"; may be repeated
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
        let writes: Vec<_> = self.mcp.iter().flatten().filter_map(|permission| permission.request_kind()).collect();
        let run = self.into_run(read_prompt()?, globals)?;
        if let Some(mistake) = run.mistake() {
            return Err(usage(mistake));
        }
        if let Some(requests) = current_run::request_folder() {
            // An agent that can run commands could ask the worker itself, whichever tools it is offered.
            requests.allow_only(&writes)?;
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
        if let Some(dollars) = variable("HC_MAX_COST") {
            let parsed = dollars.parse();
            run.max_cost =
                Some(parsed.map_err(|_| usage(format!("HC_MAX_COST is `{dollars}`, which is no number from 0")))?);
        }
        Ok(run)
    }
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
