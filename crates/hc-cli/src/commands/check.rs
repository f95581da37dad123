//! `hardcopy check`, which uses no network and writes nothing.

use std::process::ExitCode;

use anyhow::Result;
use hc_engine::Checked;
use serde_json::json;

use super::agent_lint;
use crate::globals::Globals;
use crate::output::{diagnostic, plural, report};

pub(crate) fn run(globals: &Globals) -> Result<ExitCode> {
    let project = globals.project()?;
    let printer = globals.printer();
    let Checked { sources, hooks, warnings, .. } = project.check(agent_lint::lint)?;
    if printer.json {
        let warnings = warnings.iter().map(|it| json!({ "line": it.line(), "message": it.message, "help": it.help }));
        printer.json(&json!({ "sources": sources, "hooks": hooks, "warnings": warnings.collect::<Vec<_>>() }))?;
    } else {
        warnings.iter().for_each(|warning| report(&format!("{}\n", diagnostic::as_warning(warning))));
    }
    let path = diagnostic::short_path(project.config_path());
    let sources = plural(sources, "source");
    let hooks = plural(hooks, "hook");
    let warnings =
        if warnings.is_empty() { String::new() } else { format!(", with {}", plural(warnings.len(), "warning")) };
    printer.remark(format!("{path} is valid: {sources} and {hooks}{warnings}"));
    Ok(ExitCode::SUCCESS)
}
