//! `hardcopy init`, which never overwrites.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use hc_engine::CONFIG_NAME;

use crate::globals::Globals;

const TEMPLATE: &str = include_str!("init.yaml");
const EXAMPLE_REPOSITORY: &str = "OWNER/REPO";

pub(crate) fn run(globals: &Globals) -> Result<ExitCode> {
    let path = globals.config.as_deref().unwrap_or(Path::new(CONFIG_NAME));
    let printer = globals.printer();
    let repository = github_remote();
    let written = File::create_new(path).and_then(|mut file| file.write_all(config(repository.as_deref()).as_bytes()));
    let is_new = !written.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists);
    if is_new {
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    if printer.json {
        printer.json(&serde_json::json!({ "path": path, "created": is_new }))?;
    }
    let path = path.display();
    printer.remark(match repository {
        _ if !is_new => format!("{path} already exists, and is left as it is."),
        Some(name) => {
            format!("Wrote {path} for {name}. Read it, then run `hardcopy check` and `hardcopy sync --watch`.\n\
                     Whoever can change that file can run commands as you. If strangers' branches are checked out here, \
                     move it to a folder of its own.")
        }
        None => format!(
            "Wrote {path}. This is no clone of a GitHub repository, so name one there, then run `hardcopy check`."
        ),
    });
    Ok(ExitCode::SUCCESS)
}

fn config(repository: Option<&str>) -> String {
    match repository {
        Some(name) => {
            format!("# `hardcopy check` validates this file.\n\n{}", TEMPLATE.replace(EXAMPLE_REPOSITORY, name))
        }
        None => {
            let comment_out =
                |line: &str| if line.starts_with(' ') { format!("#{line}\n") } else { format!("{line}\n") };
            let example: String = TEMPLATE.lines().map(comment_out).collect();
            format!(
                "# Name a repository in place of {EXAMPLE_REPOSITORY}, and remove the first # of each line below.\n\n{example}"
            )
        }
    }
}

/// The `owner/name` of the remote `origin`, if that is on github.com.
fn github_remote() -> Option<String> {
    let output = Command::new("git").args(["remote", "get-url", "origin"]).stdin(Stdio::null()).output().ok()?;
    let url = String::from_utf8_lossy(&output.stdout);
    let (before, path) = url.trim().split_once("github.com")?;
    let path = path
        .strip_prefix([':', '/'])
        .filter(|_| before.is_empty() || before.ends_with(['@', '/']))?
        .trim_end_matches('/');
    let name = path.strip_suffix(".git").unwrap_or(path);
    // Only what the provider accepts, so that a remote's name cannot write config.
    hc_sync::Forge::github(None).and_then(|github| github.repo(name)).is_ok().then(|| name.to_owned())
}
