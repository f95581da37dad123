//! `hardcopy discuss`. Whatever goes wrong, its two hooks print JSON and exit with 0.

use std::process::ExitCode;

use anyhow::Result;
use hc_agent::{Event, Host, Installation, Scratch, Verdict, read_json};
use hc_discuss::{Discussion, HOSTS, Tracker, host_of, installation, is_installed_command};
use serde_json::json;

use super::agent::install::{apply, home};
use super::agent::one_of;
use crate::failure;
use crate::output::{Printer, Table, caution, good};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// The hook for after an edit: note which discussion it belongs to
    Track(Hook),
    /// The hook for a stop: count a round, and remind the agent if a discussion is stale
    Check(Hook),
    /// List the discussions below this folder
    Status,
    /// Add both hooks to the hosts' files in the home folder
    Install(Setup),
    /// Take back what `install` wrote
    Uninstall(Setup),
}

#[derive(clap::Args)]
pub(crate) struct Hook {
    /// The host, if not the one that the payload shows
    #[arg(long, value_parser = one_of(HOSTS, Host::name))]
    host: Option<Host>,
}

#[derive(clap::Args)]
pub(crate) struct Setup {
    /// Only this host
    #[arg(long, value_parser = one_of(HOSTS, Host::name))]
    host: Option<Host>,
    /// Print the files as they would be, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Command {
    pub(crate) fn run(self, printer: Printer) -> Result<ExitCode> {
        let tracker = Tracker::new(Scratch::temporary());
        match self {
            Self::Track(hook) => {
                let edit =
                    hook.read(|host| if host == Host::Cursor { "afterFileEdit" } else { "PostToolUse" }, printer);
                edit.and_then(|(_, event)| tracker.track(&event).err()).inspect(|error| printer.error(error));
                printer.json(&json!({}))?;
            }
            Self::Check(hook) => {
                let answer = hook.read(|_| "Stop", printer).and_then(|(host, event)| {
                    let mut verdict: Verdict = tracker.check(&event);
                    verdict.warnings.drain(..).for_each(|error| printer.error(error));
                    host.answer(&event, &verdict).stdout
                });
                printer.json(&answer.unwrap_or(json!({})))?;
            }
            Self::Status => return status(printer),
            Self::Install(setup) => {
                let program = std::env::current_exe()?;
                setup.apply(|host| installation(host, &program), printer)?;
            }
            Self::Uninstall(setup) => setup.apply(Installation::new, printer)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Hook {
    fn read(&self, event_name: fn(Host) -> &'static str, printer: Printer) -> Option<(Host, Event)> {
        let payload = read_json(std::io::stdin().lock());
        let payload =
            payload.inspect_err(|cause| printer.error(format!("cannot read the event on stdin: {cause}"))).ok()?;
        let host = self.host.unwrap_or_else(|| host_of(&payload));
        // Cursor gives the hooks in Claude Code's file an edit as a tool call.
        let name = if payload.contains_key("tool_input") { "PostToolUse" } else { event_name(host) };
        Some((host, host.read(name, payload)))
    }
}

impl Setup {
    /// No file is written unless each can be read.
    fn apply(&self, wanted: impl Fn(Host) -> Installation, printer: Printer) -> Result<()> {
        let home = home()?;
        let mut edits = Vec::new();
        for &host in HOSTS.iter().filter(|host| self.host.is_none_or(|only| only == **host)) {
            let file = host.user_settings_file(&home);
            edits.push(wanted(host).plan(&file, is_installed_command)?);
        }
        apply(&edits, self.dry_run, printer)
    }
}

fn status(printer: Printer) -> Result<ExitCode> {
    let here = std::env::current_dir()?;
    let discussions = Discussion::below(&here);
    let readable =
        discussions.iter().filter_map(|discussion| discussion.status().inspect_err(|error| printer.error(error)).ok());
    let mut table = Table::new(["DISCUSSION", "ROUND", "SINCE AN UPDATE", "STATE"]);
    let mut listed = Vec::new();
    for status in readable {
        let folder = status.folder.strip_prefix(&here).ok().filter(|below| !below.as_os_str().is_empty());
        let folder = folder.unwrap_or(".".as_ref()).to_string_lossy();
        let idle = format!("{} of {}", status.idle_rounds, status.stale_threshold);
        table.row([
            (&folder).into(),
            status.round.to_string().into(),
            idle.into(),
            if status.is_stale() { caution("stale") } else { good("current") },
        ]);
        listed.push(json!({
            "path": folder,
            "round": status.round,
            "rounds_since_update": status.idle_rounds,
            "stale_threshold": status.stale_threshold,
            "stale": status.is_stale(),
        }));
    }
    match (printer.json, listed.is_empty()) {
        (true, _) => printer.json(&listed)?,
        (false, true) => printer.remark("No discussion is found below this folder."),
        (false, false) => table.print(printer),
    }
    Ok(failure::unless(listed.len() < discussions.len()))
}
