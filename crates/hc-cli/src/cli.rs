//! The command line's top level. Each command's own arguments are in its module.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{
    accept, agent, cancel, changes, check, cost, describe, discuss, dismiss, edits, init, logs, mcp, pause, query,
    refresh, report, rerun, run, runs, sandbox, serve, show, stats, status, store, stream, sync, takeover, why, worker,
    workspaces,
};
use crate::globals::Globals;
use crate::runtime::{on_one_thread, on_two_threads};

/// Has a coding agent take labelled issues to checked pull requests, or runs any command on a change
#[derive(Parser)]
#[command(name = "hardcopy", version, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) globals: Globals,
}

/// As `--help` lists the commands: first the way from a new config to running unattended, and then what few need.
const GROUPS: [(&str, &[&str]); 7] = [
    ("Getting started", &["init", "check", "sync", "serve"]),
    ("Following the work", &["status", "runs", "logs", "changes", "why", "show", "stats", "cost"]),
    ("Stepping in", &["run", "rerun", "cancel", "dismiss", "takeover", "pause", "resume"]),
    ("Running unattended", &["accept", "worker", "workspaces", "store", "stream"]),
    ("For agents", &["agent", "report", "mcp", "discuss"]),
    ("The mirror as a graph and as files", &["query", "refresh", "diff", "push", "resolve"]),
    ("For editors and shells", &["schema", "completions"]),
];

impl Cli {
    /// As [`Parser::try_parse`], with the commands in groups in `--help`.
    pub(crate) fn from_arguments() -> Result<Self, clap::Error> {
        let cli = Self::command();
        let (header, literal) = (cli.get_styles().get_header(), cli.get_styles().get_literal());
        let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
        for (heading, names) in GROUPS {
            template += &format!("\n{header}{heading}:{header:#}\n");
            for name in names {
                let about = cli.find_subcommand(name).and_then(|command| command.get_about());
                template += &format!("  {literal}{name:12}{literal:#} {}\n", about.cloned().unwrap_or_default());
            }
        }
        template += &format!("\n{header}Options:{header:#}\n{{options}}");
        Self::from_arg_matches_mut(&mut cli.help_template(template).try_get_matches()?)
    }
}

// Deferred, since an agent waits for `agent hook` at each step, and needs no other command's arguments.
// A doc comment on a struct of arguments would then take the place of its command's own.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Write a hardcopy.yaml to start from
    Init(init::Args),
    /// Validate the config, and warn of what will never fire or is unsafe
    Check(check::Args),
    /// Use the config and the prompts that a git checkout has brought
    Accept,
    /// Mirror the sources, and start the hooks that their changes call for
    Sync(sync::Args),
    /// Show each source's health, and the active and recent runs
    Status(status::Args),
    /// List runs, newest first
    Runs(runs::Args),
    /// Print a run's output
    Logs(logs::Args),
    /// Show what a ticket's workspace has changed, pushed or not
    Changes(changes::Args),
    /// Go on in a ticket's workspace yourself, in its agent's session or in a shell
    Takeover(takeover::Args),
    /// Start a hook by hand
    Run(run::Args),
    /// Queue a run's change again, under today's config; this approves a skipped run
    Rerun(rerun::Args),
    /// Take a failed or skipped run off the list of what needs a person
    Dismiss(dismiss::Args),
    /// End queued and running runs
    Cancel(cancel::Args),
    /// Start no further run of a hook, or of any, on every machine
    Pause(pause::Args),
    /// Lift a pause, or the hold of a usage limit
    Resume(pause::Args),
    /// Add up what runs have cost
    Cost(cost::Args),
    /// Show what has come of the tickets: how many were merged, and at what cost
    Stats(stats::Args),
    /// Tell hardcopy of a run's progress, cost or result, from within that run
    Report(report::Args),
    /// List the tickets' workspaces on this machine
    Workspaces(workspaces::Args),
    /// Show a node, with its recent changes and runs
    Show(show::Args),
    /// Explain what each hook made of a node's latest change
    Why(why::Args),
    /// Ask the local graph a question in Cypher
    Query(query::Args),
    /// Write the views' files
    Refresh(refresh::Args),
    /// Show what was edited in the views' files
    Diff(edits::DiffArgs),
    /// Send the edits in the views' files to their issues
    Push(edits::PushArgs),
    /// Settle a conflict that a push has left in a file
    Resolve(edits::ResolveArgs),
    /// Read the event streams
    #[command(subcommand)]
    Stream(stream::Command),
    /// Work the queue in the foreground
    Worker(worker::Args),
    /// Watch the sources, take webhooks, and serve a page of runs
    Serve(serve::Args),
    /// Give a model the graph and the runs as tools, over MCP on stdio
    Mcp(mcp::Args),
    /// Manage the store
    #[command(subcommand)]
    Store(store::Command),
    /// Run a coding agent, or guard it with hooks
    #[command(subcommand)]
    Agent(agent::Command),
    /// Remind a coding agent to write a discussion's decisions down
    #[command(subcommand)]
    Discuss(discuss::Command),
    /// Print a JSON Schema of hardcopy.yaml, for editors
    Schema,
    /// Print a shell's completions
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Run a command as a worker has described it, or else try the sandbox
    #[command(hide = true)]
    Sandbox(sandbox::Args),
    /// Write the man pages to a folder
    #[command(hide = true)]
    Man { folder: PathBuf },
}

impl Command {
    pub(crate) fn run(self, globals: &Globals) -> Result<ExitCode> {
        match self {
            Self::Init(args) => on_one_thread(async || args.run(globals).await),
            Self::Check(args) => on_one_thread(async || args.run(globals).await),
            Self::Accept => accept::run(globals),
            Self::Sync(args) => on_two_threads(async || Box::pin(args.run(globals)).await),
            Self::Status(args) => on_one_thread(async || args.run(globals).await),
            Self::Runs(args) => on_one_thread(async || args.run(globals).await),
            Self::Logs(args) => on_one_thread(async || args.run(globals).await),
            Self::Changes(args) => on_one_thread(async || args.run(globals).await),
            Self::Takeover(args) => on_one_thread(async || Box::pin(args.run(globals)).await),
            Self::Run(args) => on_one_thread(async || args.run(globals).await),
            Self::Rerun(args) => on_one_thread(async || args.run(globals).await),
            Self::Cancel(args) => on_one_thread(async || args.run(globals).await),
            Self::Pause(args) => on_one_thread(async || args.pause(globals).await),
            Self::Resume(args) => on_one_thread(async || args.resume(globals).await),
            Self::Cost(args) => on_one_thread(async || args.run(globals).await),
            Self::Stats(args) => on_one_thread(async || args.run(globals).await),
            Self::Dismiss(args) => on_one_thread(async || args.run(globals).await),
            Self::Report(args) => args.run(globals.printer()),
            Self::Workspaces(args) => on_one_thread(async || args.run(globals).await),
            Self::Show(args) => on_one_thread(async || args.run(globals).await),
            Self::Why(args) => on_one_thread(async || args.run(globals).await),
            Self::Stream(command) => on_one_thread(async || command.run(globals).await),
            Self::Worker(args) => on_one_thread(async || args.run(globals).await),
            Self::Query(args) => on_one_thread(async || args.run(globals).await),
            Self::Refresh(args) => on_one_thread(async || args.run(globals).await),
            Self::Diff(args) => on_one_thread(async || args.run(globals).await),
            Self::Push(args) => on_one_thread(async || args.run(globals).await),
            Self::Resolve(args) => on_one_thread(async || args.run(globals).await),
            Self::Serve(args) => on_two_threads(async || args.run(globals).await),
            Self::Mcp(args) => on_one_thread(async || args.run(globals).await),
            Self::Store(command) => on_one_thread(async || command.run(globals).await),
            Self::Sandbox(args) => on_one_thread(async || args.run(globals).await),
            Self::Schema => describe::schema(globals.printer()),
            Self::Completions { shell } => describe::completions(Cli::command(), shell, globals.printer()),
            Self::Man { folder } => describe::man(Cli::command(), &folder),
            Self::Agent(command) => on_one_thread(async || command.run(globals).await),
            Self::Discuss(command) => command.run(globals.printer()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_command_is_in_a_group() {
        let cli = Cli::command();
        let shown: BTreeSet<&str> =
            cli.get_subcommands().filter(|it| !it.is_hide_set()).map(|it| it.get_name()).collect();
        assert_eq!(GROUPS.iter().flat_map(|(_, names)| *names).copied().collect::<BTreeSet<_>>(), shown);
    }
}
