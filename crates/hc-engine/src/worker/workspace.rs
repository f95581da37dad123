//! Which worktree and which branch a run works in.

use hc_exec::Job;
use hc_provider::{Repository, Role, WriteError};
use hc_sync::OpenedPullRequest;
use hc_workspace::{ErrorKind, Remote, Spec, Workspace, safe_name};

use super::step_error::StepError;
use super::supervisor::Supervisor;
use super::ticket::Ticket;
use crate::command::{Subject, Worktree};
use crate::config::{Hook, Steps, WorkspaceSettings};
use crate::context::{Context, WorkspaceOwner};
use crate::error::Result;

const BRANCH_PREFIX: &str = "hardcopy";

/// Where a run's workspace is, and what it should be.
pub(super) struct Location<'a> {
    settings: &'a WorkspaceSettings,
    ticket: Option<Ticket<'a>>,
    /// The ticket's own repository, if it has one.
    repository: Option<Repository>,
    pub(super) spec: Spec,
}

/// A pull request from the workspace's branch that has not been merged.
pub(super) struct Existing {
    pub(super) url: String,
    /// Whether it is someone else's, and so is the ticket itself.
    pub(super) is_the_ticket: bool,
}

impl Location<'_> {
    pub(super) async fn open(&self) -> Result<Workspace, StepError> {
        Ok(Workspace::open(&self.settings.root, &self.spec).await?)
    }

    /// Adds what a token would need, if git was refused.
    pub(super) fn explain(&self, error: hc_workspace::Error) -> StepError {
        match self.repository.as_ref().filter(|_| error.kind() == ErrorKind::Denied) {
            Some(Repository { push_permission, .. }) => StepError::failed(format!(
                "{error}; the source's `write_token`, or else its token, needs {push_permission}"
            )),
            None => error.into(),
        }
    }
}

pub(super) fn worktree_of(workspace: &Workspace) -> Worktree {
    Worktree {
        path: workspace.path().to_owned(),
        branch: workspace.branch().to_owned(),
        base: workspace.base().to_owned(),
    }
}

impl Supervisor {
    /// Makes the worktree ready, and starts `setup` if that has yet to succeed there.
    pub(super) async fn prepare_workspace(
        &self,
        job: &mut Job,
        hook: &Hook,
        steps: &Steps,
        subject: &Subject,
    ) -> Result<(), StepError> {
        let Some(settings) = &steps.workspace else { return Ok(()) };
        let mut location = self.locate_workspace(settings).await?;
        self.choose_branch(&mut location, hook, subject).await?;
        let prepared = Workspace::prepare(&settings.root, &location.spec).await;
        let workspace = prepared.map_err(|error| location.explain(error))?;
        workspace.notes().iter().for_each(|note| self.log(note));

        let Some(setup) = settings.setup.as_ref().filter(|_| !workspace.is_set_up()) else { return Ok(()) };
        let invocation = self.invocation(hook, subject, Some(worktree_of(&workspace)));
        drop(workspace);
        self.log("setup");
        Ok(self.start_command(job, &invocation, invocation.setup_command(setup)).await?)
    }

    /// A step that is recorded as done must not lose its files to a power cut.
    pub(super) async fn flush_workspace(&self, steps: &Steps) {
        if let Some(settings) = steps.workspace.as_ref().filter(|settings| settings.root.exists())
            && let Err(error) = hc_workspace::flush(&settings.root).await
        {
            self.log(&format!("cannot flush the workspace: {error}"));
        }
    }

    pub(super) async fn mark_set_up(&self, steps: &Steps) -> Result<()> {
        let Some(settings) = &steps.workspace else { return Ok(()) };
        let mark = async { Ok(self.locate_workspace(settings).await?.open().await?.mark_set_up()?) };
        match mark.await {
            Err(StepError::Store(error)) => Err(error),
            // At worst, `setup` runs once more.
            _ => Ok(()),
        }
    }

    /// The worktree that a step after the first works in, if the run has one.
    pub(super) async fn worktree(&self, steps: &Steps) -> Result<Option<Worktree>, StepError> {
        let Some(settings) = &steps.workspace else { return Ok(None) };
        let workspace = async { self.locate_workspace(settings).await?.open().await }.await;
        match workspace {
            Ok(workspace) if workspace.exists() => Ok(Some(worktree_of(&workspace))),
            Err(StepError::Store(error)) => Err(StepError::Store(error)),
            // A follow-up must be able to tell of a clone that failed. It gets an empty folder, and never the project's.
            _ if self.run.outcome().is_some() => {
                let path = self.context.files(&self.run).empty_folder()?;
                Ok(Some(Worktree { path, ..Worktree::default() }))
            }
            Ok(gone) => Err(StepError::failed(format!("its workspace {} is gone", gone.path().display()))),
            Err(error) => Err(error),
        }
    }

    /// This asks no server. The branch is the ticket's first, until [`choose_branch`](Self::choose_branch) has been called.
    pub(super) async fn locate_workspace<'a>(
        &'a self,
        settings: &'a WorkspaceSettings,
    ) -> Result<Location<'a>, StepError> {
        let store = &self.context.store;
        let ticket = Ticket::of(&self.run, store, &self.config).await?;
        let mut owner = WorkspaceOwner { hook: self.run.hook.clone(), ..WorkspaceOwner::default() };
        let mut repository = None;
        if let Some(ticket) = &ticket {
            owner.ticket = Some(ticket.stored.node.id.clone());
            owner.keys = Some(store.keys_of(&ticket.stored).await?);
            if let Ok(code_host) = ticket.code_host() {
                repository = code_host.repository(&self.context.outbox.context(), &ticket.stored.node).await?;
            }
        }
        let scope = owner.keys.as_ref().map(|(scope, _)| scope.clone()).unwrap_or_default();
        let id = owner.ticket.as_ref().unwrap_or(&owner.hook);

        let mut spec = match (&settings.repository, &repository) {
            (None, Some(Repository { url, slug, .. })) => {
                let mut remote = Remote::new(url);
                remote.identity = scope;
                Spec::new(remote, slug, slug)
            }
            // Issue 1 of two repositories may both be worked on in this one.
            (Some(url), Some(Repository { slug, .. })) => {
                let branch = if self.config.mirrors_one_repository() { slug.clone() } else { safe_name(id) };
                Spec::new(Remote::new(url), format!("{slug} of {scope}"), branch)
            }
            (Some(url), None) => Spec::new(Remote::new(url), id, safe_name(id)),
            (None, None) => return Err(StepError::failed("the run has no ticket with a repository; set `repository`")),
        };
        spec.branch = format!("{BRANCH_PREFIX}/{}", spec.branch);
        spec.remote.token = repository.as_ref().and_then(|own| Some((own.url.clone(), own.token.clone()?)));
        spec.base.clone_from(&settings.base);
        spec.owner = serde_json::json!(owner);
        Ok(Location { settings, ticket, repository, spec })
    }

    /// Work goes on in the branch of the ticket's pull request. Once that is merged, it begins in a new branch,
    /// since the old one could be brought back to the base only by force.
    pub(super) async fn choose_branch(
        &self,
        location: &mut Location<'_>,
        hook: &Hook,
        subject: &Subject,
    ) -> Result<Option<Existing>, StepError> {
        if let Some(branch) = &location.settings.branch {
            location.spec.branch = self.invocation(hook, subject, None).branch(branch)?;
        }
        let Location { ticket: Some(ticket), repository: Some(_), spec, .. } = location else { return Ok(None) };
        let Context { outbox, store, .. } = &self.context;
        let code_host = ticket.code_host()?;
        let node = &ticket.stored.node;
        if self.config.role_of(node) == Role::PullRequest {
            let (_, key) = store.keys_of(&ticket.stored).await?;
            let theirs = code_host.pull_request(&outbox.context(), node, &key).await?;
            spec.base = Some(theirs.base);
            if !theirs.is_merged {
                spec.read_only_ref = theirs.read_only_ref;
                if spec.read_only_ref.is_none() {
                    spec.branch = theirs.head;
                }
                return Ok(Some(Existing { url: theirs.url, is_the_ticket: true }));
            }
        }

        let opened = outbox.pull_requests(&ticket.stored).await?;
        let (_, place_of_change) =
            store.keys_of(&ticket.place_of_change(&self.run, &self.context.queue).await?).await?;
        let meant = match opened.iter().find(|pull| pull.key == place_of_change) {
            Some(pull) => Some(pull),
            None => opened.iter().rfind(|pull| self.is_same_base(spec.base.as_deref(), &pull.base)),
        };
        if let Some(OpenedPullRequest { key, head, base, .. }) = meant {
            spec.base = Some(base.clone());
            match code_host.pull_request(&outbox.context(), node, key).await {
                Ok(pull) if !pull.is_merged => {
                    spec.branch.clone_from(head);
                    return Ok(Some(Existing { url: pull.url, is_the_ticket: false }));
                }
                Ok(_) | Err(WriteError::Gone(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let first_choice = spec.branch.clone();
        for number in 2.. {
            if opened.iter().all(|pull| pull.head != spec.branch) {
                break;
            }
            spec.branch = format!("{first_choice}-{number}");
        }
        Ok(None)
    }

    /// The default branch is not known before a fetch. It is taken to be any base that no hook names.
    fn is_same_base(&self, wanted: Option<&str>, base: &str) -> bool {
        let mut named = self.config.hooks.iter().filter_map(|hook| hook.steps.workspace.as_ref()?.base.as_deref());
        wanted.map_or_else(|| named.all(|named| named != base), |wanted| wanted == base)
    }
}
