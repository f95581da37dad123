//! The `hardcopy` binary, which composes the library crates.

mod allocator;
mod ask;
mod cli;
mod commands;
mod confine;
mod current_run;
mod cypher;
mod failure;
mod globals;
mod logging;
mod mcp;
mod node_details;
mod output;
mod runtime;
mod signals;
mod web;

use std::process::ExitCode;

use anyhow::Result;

use self::cli::{Cli, Command};

fn main() -> ExitCode {
    if let Some(status) = hc_sandbox::run_helper() {
        return status;
    }
    let cli = Cli::from_arguments().unwrap_or_else(|error| {
        let words: Vec<_> = std::env::args_os().skip(1).take(2).collect();
        if words == ["agent", "run"] {
            current_run::report_no_cost();
        } else if words == ["agent", "review"] && error.use_stderr() {
            current_run::report_not_started("the flags of `agent review` are wrong");
        }
        error.exit()
    });
    let printer = cli.globals.printer();
    let outcome = run(cli).and_then(|code| match printer.failure() {
        Some(cause) => Err(anyhow::anyhow!("cannot write the output: {cause}")),
        None => Ok(code),
    });
    outcome.unwrap_or_else(|error| {
        failure::report(printer, &error);
        failure::exit_code(&error)
    })
}

fn run(Cli { globals, command }: Cli) -> Result<ExitCode> {
    if !matches!(command, Command::Agent(_) | Command::Discuss(_) | Command::Report(_) | Command::Sandbox(_)) {
        allocator::switch_to_mimalloc();
    }
    logging::start(&globals);
    if let Some(folder) = &globals.directory {
        std::env::set_current_dir(folder)
            .map_err(|cause| failure::usage(format!("cannot change to {}: {cause}", folder.display())))?;
    }
    command.run(&globals)
}
