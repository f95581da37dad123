//! `hardcopy takeover`: a person goes on in the agent's session, or in a shell.

use std::process::ExitCode;

use anyhow::{Context, Result};
use hc_agent::AgentRun;
use hc_engine::{Choice, Engine, HookFilter, Takeover};
use hc_sync::{Outcome, Selection};
use serde_json::json;

use super::FOLLOW_INTERVAL;
use crate::failure::usage;
use crate::globals::Globals;
use crate::output::run::sentence;
use crate::output::{Printer, Text, plural, report};
use crate::runtime::close_at_exit;
use crate::signals::Interrupts;
use crate::{ask, failure};

const CHOICES: [(&str, Choice); 3] = [("push", Choice::Push), ("keep", Choice::Keep), ("drop", Choice::Drop)];
const FILES_SHOWN: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The ticket's id or URL, or `repo#12`
    ticket: String,
    /// Open a shell in place of the agent's session
    #[arg(long)]
    shell: bool,
    /// Stop a run that is under way, without asking
    #[arg(long, conflicts_with = "wait")]
    stop: bool,
    /// Wait for a run that is under way, without asking
    #[arg(long)]
    wait: bool,
    /// What becomes of your changes, without asking
    #[arg(long, value_name = "CHOICE", value_parser = CHOICES.map(|(word, _)| word))]
    then: Option<String>,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = close_at_exit(globals.project_with_worker(HookFilter::All)?.open().await?);
        let printer = globals.printer();
        let takeover = engine.take_over(engine.node(&self.ticket).await?).await?;
        self.clear_the_way(&takeover, &engine).await?;

        let session = takeover.session().await?;
        let command = takeover.command(|is_sandboxed| self.program(session.as_deref(), is_sandboxed)).await?;
        // Ctrl-C is for the program, which shares this terminal.
        let interrupts = Interrupts::catch()?;
        tokio::process::Command::from(command).status().await.context("cannot start the session")?;
        hc_exec::take_back_terminal();
        drop(interrupts);

        let changes = takeover.changes().await?;
        let mut choice =
            CHOICES.iter().find(|(word, _)| Some(*word) == self.then.as_deref()).map(|(_, choice)| *choice);
        if choice.is_none() && !changes.is_empty() && ask::has_person() {
            report(&format!("You have changed {}:", plural(changes.len(), "file")));
            changes.iter().take(FILES_SHOWN).for_each(|file| report(&Text::from(format!("  {}", file.path)).painted()));
            choice = ask::choose("Push, keep or drop that? [p/K/d]", &CHOICES)?;
        }
        let handed_back = takeover.hand_back(choice.unwrap_or(Choice::Keep)).await?;
        if printer.json {
            printer.json(&json!({ "files": changes, "run": handed_back.run, "dropped": handed_back.dropped }))?;
        }
        match (&handed_back.run, &handed_back.dropped) {
            (Some(run), _) => printer.remark(sentence(run)),
            (_, Some(commit)) => {
                printer.remark(format!("Dropped. `git restore --source={commit} FILE` there brings a file back."))
            }
            _ => say_kept(printer, changes.len()),
        }
        let outcome = handed_back.run.and_then(|run| run.outcome());
        Ok(failure::unless(outcome.is_some_and(|it| it.is_failure() || it == Outcome::Skipped)))
    }

    /// Returns once no run is under way in the workspace.
    async fn clear_the_way(&self, takeover: &Takeover, engine: &Engine) -> Result<()> {
        let runs = takeover.runs_under_way().await?;
        let Some(first) = runs.first() else { return Ok(()) };
        report(&sentence(first).painted());
        let stops = match self.stop || self.wait {
            true => Some(self.stop),
            false => ask::choose("Stop it, or wait for it? [s/w]", &[("stop", true), ("wait", false)])?,
        };
        if stops.ok_or_else(|| usage("a run is under way there; add --stop or --wait"))? {
            for run in &runs {
                let mut selection = Selection::default();
                selection.run = Some(run.id);
                engine.wait_until_stopped(&engine.cancel(&selection, "a person has taken over").await?).await?;
            }
        }
        engine.hand_over().await?;
        while !takeover.runs_under_way().await?.is_empty() {
            tokio::time::sleep(FOLLOW_INTERVAL).await;
        }
        Ok(())
    }

    fn program(&self, session: Option<&str>, is_sandboxed: bool) -> Result<Vec<String>, String> {
        if self.shell {
            return Ok(vec![std::env::var("SHELL").unwrap_or_else(|_| "/bin/sh".to_owned())]);
        }
        let command = session.and_then(|session| AgentRun::interactive_command(session, is_sandboxed));
        command.ok_or_else(|| "no run on the ticket has left a session of an agent host; add --shell".to_owned())
    }
}

fn say_kept(printer: Printer, files: usize) {
    printer.remark(match files {
        0 => "Nothing has changed, and runs go on.",
        _ => {
            "Your changes are kept. Each run on the ticket is skipped until you push or drop them, or approve that run."
        }
    });
}
