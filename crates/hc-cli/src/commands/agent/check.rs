//! `hardcopy agent check`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use hc_agent::{Error, Event, Host, Installation};
use serde_json::json;

use super::Hooks;
use crate::failure::usage;
use crate::output::time::exactly;
use crate::output::{Printer, Table, plural};

pub(super) fn run(hooks: &Hooks, printer: Printer) -> Result<ExitCode> {
    let project = Event::new("SessionStart").project();
    let dialect = hooks.dialect();
    let engine = hooks.engine(&project).map_err(|error| usage(error.to_string()))?;
    let mut warnings = engine.check(&project);
    warnings.extend(trust_warnings(&project));
    if printer.json {
        let listed = engine.hooks().iter().map(|hook| {
            let timeout_ms = hook.timeout.as_millis() as u64;
            json!({ "event": hook.event, "matcher": hook.matcher, "if": hook.condition, "command": hook.command, "timeout_ms": timeout_ms, "once": hook.once })
        });
        let warnings = warnings.iter().map(|warning| json!({ "place": warning.place, "message": warning.message }));
        printer.json(&json!({ "dialect": dialect.name(), "hooks": listed.collect::<Vec<_>>(), "warnings": warnings.collect::<Vec<_>>() }))?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut table = Table::new(["EVENT", "MATCHER", "IF", "TIMEOUT", "ONCE", "COMMAND"]);
    for hook in engine.hooks() {
        let matcher = if hook.matcher.is_empty() { "*" } else { &hook.matcher };
        let once = if hook.once { "yes" } else { "" };
        let condition = hook.condition.as_deref().unwrap_or_default();
        table.row([&hook.event, matcher, condition, &exactly(hook.timeout), once, &hook.command].map(Into::into));
    }
    if !engine.hooks().is_empty() {
        table.print(printer);
    }
    warnings.iter().for_each(|warning| printer.warn(warning));
    let count = plural(engine.hooks().len(), "hook");
    let files = plural(hooks.files(&project).len(), "file");
    printer.remark(format!(
        "{count} from {files}. In the {} dialect, exit {} blocks.",
        dialect.name(),
        dialect.blocking_code()
    ));
    Ok(ExitCode::SUCCESS)
}

/// A warning for each bridge in the file of a host that skips hooks until its user trusts them.
fn trust_warnings(project: &Path) -> Vec<Error> {
    let mut warnings = Vec::new();
    for &host in Host::ALL {
        let Some(advice) = host.trust_advice() else { continue };
        let user_file = std::env::home_dir().map(|home| host.user_settings_file(&home));
        for file in [host.private_settings_file(project)].into_iter().chain(user_file) {
            let removal = Installation::new(host).plan(&file, Installation::is_bridge);
            if removal.is_ok_and(|removal| removal.text.is_some()) {
                warnings.push(Error::new(file.display(), advice));
            }
        }
    }
    warnings.dedup();
    warnings
}
