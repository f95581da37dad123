//! `hardcopy check`, which opens no store, and uses the network only when asked to.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;
use hc_engine::{Checked, Upcoming};
use hc_provider::{Finding, FindingStatus};
use serde_json::json;

use super::agent_lint;
use crate::failure;
use crate::globals::Globals;
use crate::output::{Printer, bad, caution, diagnostic, good, plural, report};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also try each token, label and agent that the hooks need, and exit with 1 if one fails
    #[arg(long)]
    online: bool,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let project = globals.project()?;
        let printer = globals.printer();
        let agents = RefCell::new(BTreeSet::new());
        let Checked { sources, hooks, warnings, schedules, held, has_sandbox, .. } = project.check(|command| {
            agents.borrow_mut().extend(agent_lint::agents(command));
            agent_lint::lint(command)
        })?;
        if !printer.json {
            held.iter().for_each(|file| printer.warn(file));
            warnings.iter().for_each(|warning| report(&format!("{}\n", diagnostic::as_warning(warning))));
        }
        let mut findings = Vec::new();
        let sandbox = if has_sandbox { Some(hc_sandbox::try_out().await) } else { None };
        if let Some(Err(error)) = &sandbox {
            findings.push(Finding::new("this machine", "confine a command", Err(error.to_string())));
        }
        if self.online {
            findings.extend(project.probe().await?);
            let folder = project.config_path().with_file_name("");
            findings.extend(agents.take().iter().map(|program| agent_lint::probe(program, &folder)));
        }
        if printer.json {
            let warnings =
                warnings.iter().map(|it| json!({ "line": it.line(), "message": it.message, "help": it.help }));
            let mut checked = json!({ "sources": sources, "hooks": hooks, "warnings": warnings.collect::<Vec<_>>() });
            if !schedules.is_empty() {
                let next = |it: &Upcoming| json!({ "hook": it.hook, "next": times(it, "%FT%T%:z") });
                checked["schedules"] = schedules.iter().map(next).collect();
            }
            if !held.is_empty() {
                checked["held"] = json!(held);
            }
            if let Some(sandbox) = &sandbox {
                checked["sandbox"] = json!({ "mechanism": sandbox.as_ref().ok(), "error": sandbox.as_ref().err().map(ToString::to_string) });
            }
            if self.online {
                checked["online"] = json!(findings);
            }
            printer.json(&checked)?;
        }
        let path = diagnostic::short_path(project.config_path());
        let sources = plural(sources, "source");
        let hooks = plural(hooks, "hook");
        let warnings =
            if warnings.is_empty() { String::new() } else { format!(", with {}", plural(warnings.len(), "warning")) };
        printer.remark(format!("{path} is valid: {sources} and {hooks}{warnings}"));
        for schedule in &schedules {
            printer.remark(format!("{} fires next at {}", schedule.hook, times(schedule, "%a %F %T %Z").join(", ")));
        }
        findings.iter().for_each(|finding| print_finding(printer, finding));
        Ok(failure::unless(findings.iter().any(|finding| finding.status == FindingStatus::Failed)))
    }
}

fn times(schedule: &Upcoming, format: &str) -> Vec<String> {
    schedule.times.iter().map(|time| time.strftime(format).to_string()).collect()
}

fn print_finding(printer: Printer, Finding { subject, ability, status, problem, note, .. }: &Finding) {
    let label = match status {
        FindingStatus::Ok => good("ok      "),
        FindingStatus::Warning => caution("warning "),
        FindingStatus::Unknown => caution("unknown "),
        FindingStatus::Failed => bad("failed  "),
    };
    let line = label.then(format!("{subject}: {ability}"));
    match problem.as_ref().or(note.as_ref()) {
        None => printer.remark(line),
        Some(reason) if !printer.json => printer.line(line.then(format!(": {reason}"))),
        Some(_) => {}
    }
}
