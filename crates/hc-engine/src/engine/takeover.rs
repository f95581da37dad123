//! A person at work in a ticket's workspace, in place of its agent.

use std::path::PathBuf;

use hc_exec::Job;
use hc_sync::{Cause, LockGuard, RunFilter, StoredNode};
use hc_workspace::{ChangedFile, Limits, Workspace};
use serde_json::json;
use tempfile::TempDir;

use super::Engine;
use super::dry_run::scratch_folder;
use crate::command::{Checkout, Invocation, Subject};
use crate::config::{Config, Hook, Script};
use crate::error::{Error, Result};
use crate::observe::RunInfo;
use crate::plan::{review_waiting_runs, ticket_of};

/// While this lives, no run begins in the ticket's workspace. If it is dropped, the person's changes are kept.
#[derive(Debug)]
pub struct Takeover {
    engine: Engine,
    ticket: StoredNode,
    path: PathBuf,
    limits: Limits,
    scratch: TempDir,
    _lock: LockGuard,
}

/// What becomes of a person's changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// A run checks and pushes all that the workspace has.
    Push,
    /// They stay, and each run there is skipped until a person approves it.
    Keep,
    /// The workspace is as the last run has left it.
    Drop,
}

/// What a [`Choice`] has come to.
#[derive(Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct HandedBack {
    /// The run that has pushed, or has tried to.
    pub run: Option<RunInfo>,
    /// A commit in the workspace with what was dropped.
    pub dropped: Option<String>,
}

impl Engine {
    /// Takes over the workspace of this node's ticket. A run may still be [under way](Takeover::runs_under_way) there.
    pub async fn take_over(&self, node: StoredNode) -> Result<Takeover> {
        let config = self.context.config.current().await;
        let ticket = ticket_of(Some(&node), self.store(), &config).await?.unwrap_or(node);
        let id = &ticket.node.id;
        let found = self.context.workspaces_of(Some(ticket.node_ref), &config).await?.into_iter().next();
        let (path, limits) = found.ok_or_else(|| Error::usage(format!("{id} has no workspace on this machine")))?;
        let lock = self.queue().take_over(ticket.node_ref).await?;
        let lock = lock.ok_or_else(|| Error::usage(format!("someone has taken over {id} already")))?;
        Ok(Takeover { engine: self.clone(), ticket, path, limits, scratch: scratch_folder()?, _lock: lock })
    }
}

impl Takeover {
    /// The runs that have begun in the workspace. Stop them or wait for them before anything else.
    pub async fn runs_under_way(&self) -> Result<Vec<RunInfo>> {
        let config = self.engine.context.config.current().await;
        let mut runs = self.engine.queue().active_runs_on(self.ticket.node_ref).await?;
        runs.retain(|run| run.attempt > 0 && config.hook(&run.hook).is_none_or(|hook| hook.steps.workspace.is_some()));
        Ok(self.engine.run_infos(runs).await)
    }

    /// The latest session that a run on the ticket has reported.
    pub async fn session(&self) -> Result<Option<String>> {
        Ok(self.runs().await?.into_iter().find_map(|run| run.report.session))
    }

    /// A program for the person's terminal, with the workspace, the variables and the sandbox that the agent had.
    /// `words` gets whether there is a sandbox, and gives the program and its arguments.
    pub async fn command(
        &self,
        words: impl FnOnce(bool) -> Result<Vec<String>, String>,
    ) -> Result<std::process::Command> {
        let context = &self.engine.context;
        let config = context.config.current().await;
        let hook =
            self.hook(&config, |_| true).await?.ok_or_else(|| Error::usage("no hook of the config has a workspace"))?;
        let settings = hook.steps.workspace.as_deref().unwrap_or(&config.workspace);
        let script = Script::of_words(&words(settings.sandbox.is_some()).map_err(Error::usage)?)?;

        let mut workspace = self.workspace().await?;
        workspace.restore().await.map_err(Error::system)?;
        workspace.leave(self.limits).await.map_err(Error::system)?;
        // This is said now, since a terminal that dies can say nothing.
        workspace.keep_persons_changes().map_err(Error::system)?;
        let subject = Subject::new(Cause::Manual(Some(self.ticket.node.clone())), None, None);
        let invocation = Invocation::new(&config, hook, &subject, json!({}), Some(Checkout::of(&workspace)));
        let mut confinement = invocation.confinement(settings, &script, &context.config_path, false);
        if let Some(confinement) = &mut confinement {
            confinement.lent_secrets_file = Some(config.lent_secrets_file.clone());
        }
        let job = Job::new(self.scratch.path().join("job"), self.scratch.path().join("log"));
        let command = invocation.setup_command(&script)?;
        Ok(invocation.confine(command, confinement, &job, || context.sandbox.program())?.interactive())
    }

    /// What differs from how the last run has left the workspace.
    pub async fn changes(&self) -> Result<Vec<ChangedFile>> {
        self.workspace().await?.persons_changes(self.limits).await.map_err(Error::system)
    }

    /// Lets runs go on. A push is waited for.
    pub async fn hand_back(self, choice: Choice) -> Result<HandedBack> {
        let engine = &self.engine;
        let config = engine.context.config.current().await;
        let mut handed_back = HandedBack::default();
        let mut pusher = None;
        let mut workspace = self.workspace().await?;
        match choice {
            Choice::Keep => {}
            Choice::Drop => {
                handed_back.dropped = Some(workspace.drop_persons_changes(self.limits).await.map_err(Error::system)?)
            }
            Choice::Push => {
                let hook = self.hook(&config, |hook| hook.steps.pushes_after(0)).await?;
                pusher = Some(
                    hook.ok_or_else(|| Error::usage("no hook has a `pull_request` step, so the changes are kept"))?,
                );
                workspace.adopt_persons_changes().map_err(Error::system)?;
            }
        }
        drop(workspace);
        engine.queue().hand_back(self.ticket.node_ref).await?;
        if let Some(hook) = pusher {
            handed_back.run =
                Box::pin(engine.start_at(hook, &self.ticket, hook.steps.first_check_or_push())).await?.pop();
        }
        review_waiting_runs(engine.queue(), &config).await?;
        engine.hand_over().await.map(|()| handed_back)
    }

    /// Of the hooks with a workspace that `fit`, the one that was last started on the ticket itself, or else the first.
    async fn hook<'a>(&self, config: &'a Config, fit: impl Fn(&Hook) -> bool) -> Result<Option<&'a Hook>> {
        let runs = self.runs().await?;
        let on_ticket = runs.iter().filter(|run| run.attempt > 0 && run.node == Some(self.ticket.node_ref));
        let mut hooks = on_ticket.filter_map(|run| config.hook(&run.hook)).chain(&config.hooks);
        Ok(hooks.find(|hook| hook.steps.workspace.is_some() && fit(hook)))
    }

    async fn runs(&self) -> Result<Vec<hc_sync::Run>> {
        let mut filter = RunFilter::default();
        filter.ticket = Some(self.ticket.node_ref);
        Ok(self.engine.queue().runs(&filter).await?)
    }

    async fn workspace(&self) -> Result<Workspace> {
        Workspace::at(&self.path).await.map_err(Error::system)
    }
}
