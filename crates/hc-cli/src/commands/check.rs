//! `hardcopy check`, which opens no store, and uses the network only when asked to.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;
use hc_engine::{Checked, Probed, Project, Upcoming};
use hc_provider::{Finding, FindingStatus};
use hc_template::ShellTemplate;
use serde_json::json;

use super::agent_lint;
use crate::globals::Globals;
use crate::output::{Printer, Text, bad, caution, diagnostic, good, plural, report};
use crate::signals::Interrupts;
use crate::{ask, failure};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also try each token, label, agent, `setup` and `verify` that the hooks need, and exit with 1 if one fails
    #[arg(long)]
    online: bool,
    /// Create the labels that are missing, without asking
    #[arg(long, requires = "online")]
    create_labels: bool,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let project = globals.project()?;
        let printer = globals.printer();
        let agents = RefCell::new(BTreeSet::new());
        let Checked { sources, hooks, warnings, schedules, held, has_sandbox, .. } = project.check(|command| {
            agents.borrow_mut().extend(agent_lint::agents(command.template));
            agent_lint::lint(command)
        })?;
        if !printer.json {
            held.iter().for_each(|file| printer.warn(file));
            warnings.iter().for_each(|warning| report(&format!("{}\n", diagnostic::as_warning(warning))));
        }
        let path = diagnostic::short_path(project.config_path());
        let counts = format!("{} and {}", plural(sources, "source"), plural(hooks, "hook"));
        let doubts =
            if warnings.is_empty() { String::new() } else { format!(", with {}", plural(warnings.len(), "warning")) };
        printer.remark(format!("{path} is valid: {counts}{doubts}"));
        for schedule in &schedules {
            printer.remark(format!("{} fires next at {}", schedule.hook, times(schedule, "%a %F %T %Z").join(", ")));
        }

        // Each is printed as it is found, since a `setup` may take minutes.
        let mut findings = Vec::new();
        let mut found = |finding| {
            print_finding(printer, &finding);
            findings.push(finding);
        };
        let sandbox = if has_sandbox { Some(hc_sandbox::try_out().await) } else { None };
        if let Some(Err(error)) = &sandbox {
            found(Finding::new("this machine", "confine a command", Err(error.to_string())));
        }
        if self.online {
            let probed = self.probe(&project, printer).await?;
            probed.findings.iter().cloned().for_each(&mut found);
            let folder = project.config_path().with_file_name("");
            agents.take().iter().for_each(|program| found(agent_lint::probe(program, &folder)));
            if !matches!(sandbox, Some(Err(_))) {
                let is_agent = |command: &ShellTemplate| !agent_lint::agents(command).is_empty();
                project.rehearse(&probed, is_agent, Interrupts::catch()?.received(), found).await?;
            }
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
        Ok(failure::unless(findings.iter().any(|finding| finding.status == FindingStatus::Failed)))
    }

    /// Offers a person to create the missing labels.
    async fn probe(&self, project: &Project, printer: Printer) -> Result<Probed> {
        let probed = project.probe(self.create_labels).await?;
        let missing: Vec<&Finding> = probed.findings.iter().filter(|finding| finding.is_missing_label).collect();
        let has_person = ask::has_person() && !printer.json;
        if missing.is_empty() || self.create_labels || !has_person {
            return Ok(probed);
        }
        for Finding { subject, ability, .. } in missing {
            report(&Text::from(format!("{subject} has no {ability}.")).painted());
        }
        let agrees = ask::choose("Create what is missing? [y/N]", &[("yes", true), ("no", false)])? == Some(true);
        Ok(if agrees { project.probe(true).await? } else { probed })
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
        Some(reason) if *status == FindingStatus::Ok => printer.remark(line.then(format!(": {reason}"))),
        Some(reason) if !printer.json => printer.line(line.then(format!(": {reason}"))),
        Some(_) => {}
    }
}
