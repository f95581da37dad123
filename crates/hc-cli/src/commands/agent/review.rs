//! `hardcopy agent review`, whose exit with 1 always means findings.

use std::io::Read;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, bail};
use hc_agent::{AgentRun, ReviewVerdict};

use super::options::{Options, exit_code, read_stdin, variable};
use crate::current_run;
use crate::failure::{self, is_mistake};
use crate::globals::Globals;

const NO_VERDICT: u8 = 3;
/// About 50,000 tokens. The reviewer reads a longer change for itself.
const MAX_DIFF_BYTES: usize = 200_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Review what has changed since this branch was left [default: a workspace's base, or origin/HEAD]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub(super) async fn run(self, globals: &Globals) -> ExitCode {
        self.start(globals).await.unwrap_or_else(|error| {
            current_run::report_not_started(&format!("{error:#}"));
            failure::report(globals.printer(), &error);
            ExitCode::from(if is_mistake(&error) { failure::USAGE } else { NO_VERDICT })
        })
    }

    async fn start(self, globals: &Globals) -> Result<ExitCode> {
        if self.options.lacks_a_sandbox() {
            return self.options.start_again_confined(globals).await;
        }
        let change = self.change()?;
        if change.is_empty() {
            current_run::report_no_cost();
            globals.printer().remark("Nothing has changed, so there is nothing to review.");
            return Ok(ExitCode::SUCCESS);
        }
        let run = AgentRun::review(self.options.agent, &read_stdin()?, &change);
        let result = self.options.run(run, globals).await?;
        Ok(match result.verdict {
            Some(ReviewVerdict::Fail) => ExitCode::FAILURE,
            _ => exit_code(result.outcome, ExitCode::from(NO_VERDICT)),
        })
    }

    fn change(&self) -> Result<String> {
        let of_verify = variable("HC_BASE_COMMIT").zip(variable("HC_WORK_COMMIT"));
        if let (None, Some((base, work))) = (&self.base, of_verify) {
            return diff(&[&base, &work]);
        }
        let base = self.base.clone().unwrap_or_else(|| "origin/HEAD".to_owned());
        let fork = git(&["merge-base", "--end-of-options", &base, "HEAD"])
            .with_context(|| format!("cannot tell where this branch has left {base}; name its base with --base"))?;
        let untracked = git(&["ls-files", "--others", "--exclude-standard"])?;
        let new_files: String =
            untracked.lines().map(|path| format!("A new file, for you to read: {path}\n")).collect();
        Ok(diff(&[fork.trim()])? + &new_files)
    }
}

/// The repository's own config may be an agent's, so it does not choose how a change is shown.
fn diff(commits: &[&str]) -> Result<String> {
    let with =
        |form| git(&[&["diff", "--no-ext-diff", "--no-textconv", "--no-color", form], commits, &["--"]].concat());
    let patch = with("--patch")?;
    if patch.len() <= MAX_DIFF_BYTES {
        return Ok(patch);
    }
    Ok(format!(
        "It is too long to show. Read it with `git diff {} -- FILE`.\n\n{}",
        commits.join(" "),
        with("--numstat")?
    ))
}

/// What it prints, up to one byte more than a diff may have.
fn git(arguments: &[&str]) -> Result<String> {
    let mut command = Command::new("git");
    // To compare the lines of a much larger file can take git gigabytes.
    command.args(["--no-replace-objects", "-c", "core.bigFileThreshold=8m"]);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped());
    let mut git = command.spawn().context("cannot start git")?;
    let mut printed = Vec::new();
    if let Some(stdout) = git.stdout.take() {
        stdout.take(MAX_DIFF_BYTES as u64 + 1).read_to_end(&mut printed)?;
    }
    if !git.wait()?.success() && printed.len() <= MAX_DIFF_BYTES {
        bail!("`git {}` has failed", arguments.join(" "));
    }
    Ok(String::from_utf8_lossy(&printed).into_owned())
}
