//! `hardcopy accept`: use the config and the prompts that a checkout has brought.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use crate::globals::Globals;
use crate::output::diagnostic::short_path;

pub(crate) fn run(globals: &Globals) -> Result<ExitCode> {
    let accepted = globals.project()?.accept()?;
    let printer = globals.printer();
    if printer.json {
        printer.json(&json!({ "accepted": accepted }))?;
    }
    accepted.iter().for_each(|file| printer.remark(format!("Accepted {}.", short_path(file))));
    if accepted.is_empty() {
        printer.remark("Nothing is held back.");
    }
    Ok(ExitCode::SUCCESS)
}
