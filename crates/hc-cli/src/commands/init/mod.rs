//! `hardcopy init`, which never overwrites.

mod config;
mod remote;
mod toolchain;
mod tracker;

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use hc_agent::Agent;
use hc_engine::CONFIG_NAME;
use serde_json::json;

use self::config::Config;
use self::remote::Remote;
use self::tracker::Tracker;
use super::agent::one_of;
use crate::globals::Globals;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write the whole job for this agent: from a label to a pull request, its checks and its feedback
    #[arg(long, value_parser = one_of(Agent::ALL, Agent::name))]
    agent: Option<Agent>,
    /// Take the tickets from this tracker, and only the code from this repository
    #[arg(long)]
    tracker: Option<Tracker>,
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let path = globals.config.as_deref().unwrap_or(Path::new(CONFIG_NAME));
        let printer = globals.printer();
        let remote = if path.exists() { None } else { Remote::of_this_clone().await };
        let toolchains = if remote.is_some() { toolchain::of_this_clone() } else { Vec::new() };
        let config =
            Config { remote: remote.as_ref(), toolchains: &toolchains, agent: self.agent, tracker: self.tracker };
        let is_new = create(path, &config.text())?;
        let mut prompts = Vec::new();
        for (name, text) in config.prompts().into_iter().filter(|_| is_new) {
            let prompt = path.with_file_name(name);
            fs::create_dir_all(prompt.with_file_name("")).with_context(|| format!("cannot write {name}"))?;
            prompts.extend(create(&prompt, &text)?.then_some(prompt));
        }
        let names: Vec<&str> = toolchains.iter().map(|toolchain| toolchain.name).collect();
        let checks = config.checks();
        if printer.json {
            printer.json(
                &json!({ "path": path, "created": is_new, "prompts": prompts, "toolchains": names, "verify": checks }),
            )?;
        }

        let written = format!("{}{}", path.display(), if prompts.is_empty() { "" } else { " and prompts/" });
        match &remote {
            _ if !is_new => printer.remark(format!("{} already exists, and is left as it is.", path.display())),
            None => printer.remark(format!(
                "Wrote {written}. This is no clone of a repository on GitHub, GitLab or Gitea, so name one there, then run `hardcopy check`."
            )),
            Some(Remote { repository, .. }) => {
                printer.remark(format!("Wrote {written} for {repository}."));
                printer.remark(if checks.is_empty() {
                    "Its files do not tell how it is tested, so fill in the line marked TODO. Until then, no work is checked.".to_owned()
                } else {
                    format!("It uses {}, so the work is checked with `{}`.", names.join(" and "), checks.join("` and `"))
                });
                if self.tracker.is_some() {
                    printer.remark("Fill in the lines about the tracker that are marked TODO.");
                }
                printer.remark("Read the config, then run `hardcopy check --online` and `hardcopy sync --watch`.");
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Returns whether the file is new.
fn create(path: &Path, text: &str) -> Result<bool> {
    match File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        written => written.map(|()| true).with_context(|| format!("cannot write {}", path.display())),
    }
}

/// What it prints, if it succeeds.
fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
}
