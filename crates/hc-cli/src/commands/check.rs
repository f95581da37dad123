//! `hardcopy check`, which uses no network and writes nothing.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use crate::cli::Globals;
use crate::config::ConfigFile;
use crate::output::{plural, report};

pub(crate) fn run(globals: &Globals) -> Result<ExitCode> {
    let file = ConfigFile::read(&globals.project()?.config_path)?;
    let printer = globals.printer();
    let config = file.compile_to_run()?;
    file.require_secrets(None, false)?;
    let mut warnings = config.lint(&file);
    warnings.sort_by_cached_key(|warning| warning.line(&file));
    if printer.json {
        let warnings = warnings
            .iter()
            .map(|warning| json!({ "line": warning.line(&file), "message": warning.message, "help": warning.help }));
        printer.json(&json!({ "sources": config.sources.len(), "hooks": config.hooks.len(), "warnings": warnings.collect::<Vec<_>>() }))?;
    } else {
        warnings.iter().for_each(|warning| report(&format!("{}\n", warning.as_warning(&file))));
    }
    let sources = plural(config.sources.len(), "source");
    let hooks = plural(config.hooks.len(), "hook");
    let warnings =
        if warnings.is_empty() { String::new() } else { format!(", with {}", plural(warnings.len(), "warning")) };
    printer.remark(format!("{} is valid: {sources} and {hooks}{warnings}", file.shown_path()));
    Ok(ExitCode::SUCCESS)
}
