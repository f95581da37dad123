//! `hardcopy agent hook`.

use std::process::ExitCode;

use anyhow::Result;
use hc_agent::{Aliases, Event, Host, Permission, Scratch, Verdict, read_json};
use serde_json::json;

use super::Hooks;
use crate::failure::{self, usage};
use crate::output::{Printer, Text, report};
use crate::signals::{INTERRUPTED, Interrupts};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The event's name, if not the payload's `hook_event_name`
    event: Option<String>,
    #[command(flatten)]
    hooks: Hooks,
    /// Read this host's payload, and answer as it expects
    #[arg(long, requires = "dialect", value_parser = super::host())]
    host: Option<Host>,
    /// Use the scripts beside the settings file, though the agent's folder has some of the same name
    #[arg(long)]
    own_scripts: bool,
}

impl Args {
    pub(super) async fn run(self, printer: Printer) -> Result<ExitCode> {
        let (payload, flaw) = match read_json(std::io::stdin().lock()) {
            Ok(payload) => (payload, None),
            Err(cause) => (Default::default(), Some(format!("cannot read the event on stdin: {cause}"))),
        };
        let Some(name) = self.event.clone().or_else(|| Some(payload.get("hook_event_name")?.as_str()?.to_owned()))
        else {
            return Err(usage(
                flaw.unwrap_or("the event has no `hook_event_name`; give its name as an argument".to_owned()),
            ));
        };
        let aliases = self.host.map(|host| host.sender(&payload).aliases()).unwrap_or_default();
        let event = match self.host {
            Some(host) => host.read(&name, payload),
            None => Event::from_payload(&name, payload),
        };
        let verdict = match flaw {
            Some(flaw) => Verdict::unguarded(&event, flaw),
            // The hooks have groups of their own, which end with the future and not by the host's signal.
            None => match Interrupts::catch()?.allow(self.judge(&event, aliases, printer)).await {
                Some(verdict) => verdict,
                None => return Ok(ExitCode::from(INTERRUPTED)),
            },
        };
        verdict
            .warnings
            .iter()
            .filter(|_| !verdict.blocked || self.host.is_none())
            .for_each(|warning| printer.warn(warning));
        match self.host {
            Some(host) => answer(host, &event, &verdict, printer),
            None => tell(&verdict, printer),
        }
    }

    async fn judge(&self, event: &Event, aliases: Aliases, printer: Printer) -> Verdict {
        let engine = match self.hooks.engine(&event.project()) {
            Ok(engine) => {
                engine.aliases(aliases).prefer_own_scripts(self.own_scripts).shared_through(Scratch::temporary())
            }
            Err(error) => return Verdict::unguarded(event, format!("hardcopy cannot read its hooks: {error}")),
        };
        let mut verdict = engine.process_event(event).await;
        if let Some(host) = self.host {
            host.carry_feedback(event, &mut verdict, &Scratch::temporary());
        }
        // A host takes all of stderr for the reason of a refusal.
        if !verdict.blocked || self.host.is_none() {
            engine.warnings().iter().for_each(|warning| printer.warn(warning));
        }
        verdict
    }
}

fn answer(host: Host, event: &Event, verdict: &Verdict, printer: Printer) -> Result<ExitCode> {
    let answer = host.answer(event, verdict);
    answer.stdout.map(|object| printer.json(&object)).transpose()?;
    answer.stderr.inspect(|reason| report(&Text::from(reason).painted()));
    Ok(ExitCode::from(answer.exit_code))
}

fn tell(verdict: &Verdict, printer: Printer) -> Result<ExitCode> {
    if printer.json {
        let results = verdict.results.iter().map(|result| {
            json!({
                "command": result.command,
                "exit_code": result.exit_code,
                "stdout": result.stdout,
                "stderr": result.stderr,
                "timed_out": result.timed_out,
                "duration_ms": result.duration.as_millis() as u64,
            })
        });
        printer.json(&json!({
            "blocked": verdict.blocked,
            "reason": verdict.reason,
            "feedback": verdict.feedback,
            "results": results.collect::<Vec<_>>(),
            "permission": verdict.permission.map(Permission::name),
            "updated_input": verdict.updated_input,
            "updated_output": verdict.updated_output,
            "warnings": verdict.warnings,
        }))?;
    } else {
        let said: Vec<&str> = verdict
            .results
            .iter()
            .filter(|result| result.exit_code == Some(0))
            .map(|result| result.stdout.trim())
            .collect();
        said.iter().filter(|words| !words.is_empty()).for_each(|words| printer.line(words));
        verdict
            .feedback
            .iter()
            .filter(|words| !said.contains(&words.as_str()))
            .for_each(|words| report(&Text::from(words).painted()));
    }
    verdict.reason.iter().for_each(|reason| report(&Text::from(reason).painted()));
    Ok(failure::unless(verdict.blocked))
}
