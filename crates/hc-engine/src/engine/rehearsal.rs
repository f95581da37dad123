//! `check --online`: whether `setup` and each `verify` work on the base, as a run would start them.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, FutureExt, Shared};
use hc_exec::{Job, Leftovers, Outcome as Exit};
use hc_provider::{Finding, FindingStatus};
use hc_sync::Cause;
use hc_template::ShellTemplate;
use hc_workspace::{Remote, Spec, Workspace};
use serde_json::json;

use super::dry_run::scratch_folder;
use super::probe::ProbedRepository;
use super::{Probed, Project};
use crate::command::{Checkout, Invocation, REPORT_FILE, Subject};
use crate::config::{Config, Hook, Script, WorkspaceSettings};
use crate::error::{Error, Result};
use crate::text::one_line;
use crate::verify::{end_of, excerpt};

const GRACE_PERIOD: Duration = Duration::from_secs(2);
const MAX_COMMAND_CHARS: usize = 60;
const MAX_OUTPUT_BYTES: usize = 1500;

/// One hook's commands, on one repository.
struct Rehearsal<'a> {
    project: &'a Project,
    config: &'a Config,
    hook: &'a Hook,
    settings: &'a WorkspaceSettings,
    name: &'a str,
    stop: &'a Shared<BoxFuture<'static, ()>>,
}

impl Project {
    /// Runs each hook's `setup` and `verify` commands in a scratch workspace of each repository that was `probed`, and
    /// passes on what it finds. They get no model, and one that `is_agent` is left out. `stop` ends this early.
    pub async fn rehearse(
        &self,
        probed: &Probed,
        is_agent: impl Fn(&ShellTemplate) -> bool,
        stop: impl Future<Output = ()> + Send + 'static,
        mut found: impl FnMut(Finding),
    ) -> Result<()> {
        let config = self.read_config()?.compile()?;
        let stop = &stop.boxed().shared();
        let mut rehearsed = HashSet::new();
        for hook in &config.hooks {
            let Some(settings) = hook.steps.workspace.as_deref() else { continue };
            let mut checks: Vec<&Script> = hook.steps.verifies().map(|(_, verify)| &verify.script).collect();
            checks.retain(|script| !is_agent(&script.template));
            if checks.is_empty() && settings.setup.is_none() {
                continue;
            }
            for (name, remote) in remotes_of(hook, settings, &config, probed) {
                let commands: Vec<&String> = checks.iter().map(|script| &script.source).collect();
                // Hooks that extend one another have the same.
                if stop.peek().is_none()
                    && rehearsed.insert(json!([name, settings.to_record(), commands, hook.surroundings()]).to_string())
                {
                    let rehearsal = Rehearsal { project: self, config: &config, hook, settings, name: &name, stop };
                    Box::pin(rehearsal.run(remote, &checks, &mut found)).await?;
                }
            }
        }
        Ok(())
    }
}

/// Each repository that the hook may work in, with its name.
fn remotes_of(hook: &Hook, settings: &WorkspaceSettings, config: &Config, probed: &Probed) -> Vec<(String, Remote)> {
    let may_run_on = |source: &str| {
        hook.trigger.as_ref().is_none_or(|trigger| config.sources_for(trigger).any(|it| it.name() == source))
    };
    let remote_of = |it: &ProbedRepository, url: &str| {
        let mut remote = Remote::new(url);
        remote.token = it.repository.token.clone().map(|token| (it.repository.url.clone(), token));
        remote
    };
    let as_it_is = |it: &ProbedRepository| (it.name.clone(), remote_of(it, &it.repository.url));
    let mut of_its_tickets = probed.repositories.iter().filter(|it| may_run_on(&it.source));
    let Some(setting) = &settings.repository else { return of_its_tickets.map(as_it_is).collect() };
    if setting.template().is_some() {
        return probed
            .repositories
            .iter()
            .filter(|it| it.name.starts_with(setting.fixed_start()))
            .map(as_it_is)
            .collect();
    }
    match config.host_of(setting, None) {
        Some(hosted) => {
            let found = probed.repositories.iter().find(|it| it.name.eq_ignore_ascii_case(&hosted.name));
            found
                .map(|it| (it.name.clone(), remote_of(it, setting.url().unwrap_or(&it.repository.url))))
                .into_iter()
                .collect()
        }
        None => {
            let url = &setting.remote;
            vec![(url.clone(), of_its_tickets.next().map_or_else(|| Remote::new(url), |it| remote_of(it, url)))]
        }
    }
}

impl Rehearsal<'_> {
    async fn run(&self, remote: Remote, checks: &[&Script], found: &mut impl FnMut(Finding)) -> Result<()> {
        let scratch = scratch_folder()?;
        let mut spec = Spec::new(remote, "check", "hardcopy/check");
        spec.base.clone_from(&self.settings.base);
        let checkout = match Workspace::prepare(&scratch.path().join("workspaces"), &spec).await {
            Ok(workspace) => Checkout::of(&workspace),
            Err(error) => {
                found(Finding::new(self.name, "make a workspace", Err(error)));
                return Ok(());
            }
        };
        let subject = Subject::new(Cause::Manual(None), None, None);
        let invocation = Invocation::new(self.config, self.hook, &subject, json!({}), Some(checkout));
        let setup = self.settings.setup.iter().map(|setup| ("setup", setup));
        for (index, (key, script)) in setup.chain(checks.iter().map(|script| ("verify", *script))).enumerate() {
            let folder = scratch.path().canonicalize()?.join(index.to_string());
            let began = Instant::now();
            let result = self.run_command(&invocation, script, key == "setup", &folder).await;
            let ability = format!("{key} `{}`", one_line(&script.source, MAX_COMMAND_CHARS));
            let took = format!("{:.1}s", began.elapsed().as_secs_f64());
            let has_failed = result.is_err();
            found(match result {
                Ok(()) => Finding::noted(self.name, ability, FindingStatus::Ok, format!("took {took}")),
                Err(error) => {
                    Finding::new(self.name, ability, Err(format!("it fails on the base, after {took}: {error}")))
                }
            });
            if (has_failed && key == "setup") || self.stop.peek().is_some() {
                break;
            }
        }
        Ok(())
    }

    async fn run_command(
        &self,
        invocation: &Invocation<'_>,
        script: &Script,
        is_setup: bool,
        folder: &Path,
    ) -> Result<()> {
        let Project { config_path, root, sandbox, .. } = self.project;
        let log = folder.join("log");
        let mut job = Job::new(folder, &log).leftovers(Leftovers::Kill);
        let report_file = job.attach(REPORT_FILE, "")?;
        let command = if is_setup { invocation.setup_command(script) } else { invocation.command(script, None, root) };
        let command = command?.stdin("").env("HC_CONFIG", config_path).env("HC_REPORT", &report_file);
        let mut confinement = invocation.confinement(self.settings, script, config_path, is_setup);
        if let Some(confinement) = &mut confinement {
            confinement.sandbox.write.push(report_file);
            confinement.has_model = false;
            confinement.log = Some(log.clone());
        }
        job.start(&invocation.confine(command, confinement, &job, || sandbox.program())?)?;

        let timeout = self.hook.policy.timeout;
        let exit = tokio::select! {
            biased;
            () = self.stop.clone() => None,
            exit = job.wait() => Some(exit?),
            () = tokio::time::sleep(timeout.unwrap_or_default()), if timeout.is_some() => None,
        };
        let cause = match exit {
            Some(Exit::Exited(0)) => return Ok(()),
            Some(Exit::Exited(code)) => format!("exit code {code}"),
            _ => job.stop(GRACE_PERIOD).await.map(|_| "it was stopped".to_owned())?,
        };
        let output = self.config.secrets(Some(self.hook)).mask(&String::from_utf8_lossy(&std::fs::read(log)?));
        let output = excerpt(output.as_bytes());
        let lines = end_of(&output, MAX_OUTPUT_BYTES).lines().map(|line| format!("\n  | {line}"));
        Err(Error::system(cause + &lines.collect::<String>()))
    }
}
