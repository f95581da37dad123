//! `hardcopy agent install` and `uninstall`, and the part that `discuss` shares.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use hc_agent::{Edit, Host, Installation};
use hc_template::quote;
use serde_json::json;

use super::Hooks;
use crate::failure::usage;
use crate::output::{Printer, dim};

#[derive(clap::Args)]
#[command(mut_arg("dialect", |arg| arg.required(true)), mut_arg("settings", |arg| arg.required(true)))]
pub(crate) struct Install {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    hooks: Hooks,
}

#[derive(clap::Args)]
#[command(mut_arg("dialect", |arg| arg.hide(true)), mut_arg("settings", |arg| arg.help("Only the bridge to this file; may be repeated")))]
pub(crate) struct Uninstall {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    hooks: Hooks,
}

#[derive(clap::Args)]
struct Target {
    /// The agent host
    #[arg(long, value_parser = super::host())]
    host: Host,
    /// Edit its file in the home folder, and not that in this one
    #[arg(long)]
    user: bool,
    /// Print the file as it would be, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Install {
    pub(super) fn run(self, printer: Printer) -> Result<ExitCode> {
        let Self { target: Target { host, dry_run, .. }, hooks } = &self;
        let file = self.target.file()?;
        let dialect = hooks.dialect();
        let arguments = arguments(hooks)?;
        let engine = hooks.engine(".".as_ref()).map_err(|error| usage(error.to_string()))?;
        let bridge = Installation::bridge(*host, dialect, &std::env::current_exe()?, &arguments, engine.hooks());
        let is_ours = |command: &str| Installation::is_bridge_with(command, &arguments);
        apply(&[bridge.plan(&file, is_ours)?], *dry_run, printer)?;

        engine.warnings().iter().for_each(|warning| printer.warn(warning));
        let events: BTreeSet<&str> = engine.hooks().iter().map(|hook| hook.event.as_str()).collect();
        for event in events.iter().filter(|event| host.event_name(event).is_none()) {
            printer.warn(format!(
                "the hooks for {event} will not run, since the bridge to {} has no such event",
                host.name()
            ));
        }
        let shared_file = host.settings_file(&if self.target.user { home()? } else { std::env::current_dir()? });
        let hosts_files = [file, shared_file].map(|file| file.canonicalize().ok());
        if hooks.settings.iter().any(|settings| hosts_files.contains(&settings.canonicalize().ok())) {
            printer.warn(format!(
                "{} runs the hooks in its own file itself, so they will run twice; move them to another file",
                host.name()
            ));
        }
        if let Some(advice) = host.trust_advice() {
            printer.warn(advice);
        }
        printer.remark(format!(
            "In the {} dialect, a hook blocks with exit {}.",
            dialect.name(),
            dialect.blocking_code()
        ));
        Ok(ExitCode::SUCCESS)
    }
}

impl Uninstall {
    pub(super) fn run(self, printer: Printer) -> Result<ExitCode> {
        let arguments = arguments(&self.hooks)?;
        let is_ours = |command: &str| match arguments.as_str() {
            "" => Installation::is_bridge(command),
            arguments => Installation::is_bridge_with(command, arguments),
        };
        let Target { host, dry_run, .. } = self.target;
        let file = self.target.file()?;
        apply(&[Installation::new(host).plan(&file, is_ours)?], dry_run, printer)?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Target {
    /// The file that a bridge belongs in.
    fn file(&self) -> Result<PathBuf> {
        if self.user {
            return Ok(self.host.user_settings_file(&home()?));
        }
        Ok(self.host.private_settings_file(&std::env::current_dir()?))
    }
}

/// How a bridge's command ends. Bridges to other files are other guards, and stay.
fn arguments(hooks: &Hooks) -> Result<String> {
    let each = hooks
        .settings
        .iter()
        .map(|file| Ok(format!("--settings {}", quote(&std::path::absolute(file)?.to_string_lossy()))));
    Ok(each.collect::<Result<Vec<_>>>()?.join(" "))
}

pub(crate) fn home() -> Result<PathBuf> {
    std::env::home_dir().context("cannot find the home folder; set HOME")
}

/// Makes the edits, or only shows them.
pub(crate) fn apply(edits: &[Edit], is_dry_run: bool, printer: Printer) -> Result<()> {
    for edit in edits {
        let path = edit.path.display();
        match &edit.text {
            None => printer.remark(format!("{path} needs no change.")),
            Some(text) if is_dry_run => printer.remark(dim(format!("{path} would become:\n")).then(text.trim_end())),
            Some(_) => edit.apply().map(|()| printer.remark(format!("Wrote {path}.")))?,
        }
    }
    if printer.json {
        let edits =
            edits.iter().map(|edit| json!({ "path": edit.path, "changed": edit.text.is_some(), "text": edit.text }));
        printer.json(&edits.collect::<Vec<_>>())?;
    }
    Ok(())
}
