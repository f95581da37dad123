//! `hardcopy agent run` outside a workspace starts itself again, in a sandbox around its folder.

use std::ffi::OsString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use hc_engine::{Confinement, Project};
use hc_report::Usd;
use hc_sandbox::Sandbox;

use crate::current_run;
use crate::failure::{is_mistake, usage};
use crate::globals::Globals;

const ADVICE: &str = "--no-sandbox runs the agent unconfined";

/// `inputs` are files that the flags name, as `(flag, path)`, and `output` is one that the run writes.
pub(crate) async fn run(
    inputs: Vec<(&str, &Path)>,
    output: Option<&Path>,
    max_cost: Option<Usd>,
    globals: &Globals,
) -> Result<ExitCode> {
    let folder = std::env::current_dir().context("cannot use the working directory")?;
    let users_home = std::env::home_dir().context("there is no home folder; set HOME")?;
    if users_home.canonicalize().is_ok_and(|home| home.starts_with(&folder)) {
        return Err(usage(format!(
            "the agent would get all of your home; start it in a project's folder, or {ADVICE}"
        )));
    }
    hc_sandbox::try_out().await.map_err(|error| anyhow::anyhow!("{error}; {ADVICE}"))?;

    // It lasts, since the sessions are kept there.
    let state = std::env::var_os("XDG_STATE_HOME").map_or_else(|| users_home.join(".local/state"), PathBuf::from);
    let own = state
        .join(format!("hardcopy/sandboxes/{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(&folder)));
    let mut sandbox = Sandbox::new(own.join("home"), own.join("tmp"));
    hc_agent::sandbox::allow_checkout(&mut sandbox, &folder);
    sandbox.write.push(folder.clone());
    sandbox.write.extend(["HC_REPORT", "HC_REQUESTS"].into_iter().filter_map(current_run::path_in));
    sandbox
        .read
        .extend(["HC_CHANGE_FILE", "HC_TASK_FILE", "HC_HISTORY_FILE"].into_iter().filter_map(current_run::path_in));
    // One in the folder is left to the sandbox to create, since an earlier agent may have put a link there.
    if let Some(output) = output.map(|output| resolve(&folder, output)).filter(|output| !leads_into(&folder, output)) {
        std::fs::File::create(&output).with_context(|| format!("cannot write {}", output.display()))?;
        sandbox.write.push(output);
    }
    let config = current_run::config().or_else(|| Some(globals.project().ok()?.config_path().to_owned()));
    sandbox
        .hidden
        .extend(config.iter().filter_map(|config| Project::at(config).ok()).flat_map(|project| project.own_files()));

    // The flags' paths come first, and absolute, since they may lead out of the folder.
    let mut words = vec!["hardcopy".to_owned()];
    for (flag, path) in inputs {
        words.push(format!("{flag}={}", resolve(&folder, path).display()));
    }
    words.extend(std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()));
    let mut confinement = Confinement::new(sandbox, words);
    confinement.max_cost = max_cost;
    if let Some((config, report_file)) = current_run::config().zip(current_run::report_file()) {
        confinement.within_run(&config, &report_file);
    }
    let command = [std::env::current_exe()?.into()].into_iter().chain(own_arguments()).collect();
    let advise = |error| if is_mistake(&error) { error } else { anyhow::anyhow!("{error:#}; {ADVICE}") };
    super::run(confinement, command, globals).await.map_err(advise)
}

/// `path` from `folder`, with no `..` in it. No link is followed, since an earlier agent may have made it.
fn resolve(folder: &Path, path: &Path) -> PathBuf {
    let mut resolved = folder.to_owned();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
    }
    resolved
}

/// Whether `path` passes through `folder`, under any of that one's names.
fn leads_into(folder: &Path, path: &Path) -> bool {
    path.ancestors().any(|above| above.canonicalize().is_ok_and(|real| real == folder))
}

/// This process's arguments without `-C`, which has done its work.
fn own_arguments() -> Vec<OsString> {
    let mut arguments = std::env::args_os().skip(1);
    let mut kept = Vec::new();
    while let Some(argument) = arguments.next() {
        match argument.to_str() {
            Some("--") => kept.extend([argument].into_iter().chain(&mut arguments)),
            Some("-C") => drop(arguments.next()),
            Some(flag) if flag.starts_with("-C") => {}
            _ => kept.push(argument),
        }
    }
    kept
}
