//! Which workspace a run works in, and making that ready.

use hc_exec::{Job, Outcome as Exit};
use hc_provider::Repository;
use hc_workspace::{Account, ErrorKind, Limits, Remote, Spec, Workspace, safe_name};

use super::conclusion::StepEnd;
use super::step_error::StepError;
use super::supervisor::{Supervisor, WORKSPACE_STEP};
use super::ticket::Ticket;
use crate::command::{Checkout, Subject};
use crate::config::{Hook, Steps, WorkspaceSettings};
use crate::context::WorkspaceOwner;
use crate::error::Result;

const BRANCH_PREFIX: &str = "hardcopy";

/// Where a run's workspace is, and what it should be.
pub(super) struct Location<'a> {
    pub(super) settings: &'a WorkspaceSettings,
    pub(super) ticket: Option<Ticket<'a>>,
    /// The ticket's own repository, if it has one.
    pub(super) repository: Option<Repository>,
    pub(super) spec: Spec,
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

impl Supervisor {
    /// Makes the workspace ready, and starts `setup` if that has yet to succeed there.
    pub(super) async fn prepare_workspace(
        &self,
        job: &mut Job,
        hook: &Hook,
        steps: &Steps,
        subject: &Subject,
    ) -> Result<StepEnd, StepError> {
        let Some(settings) = &steps.workspace else { return Ok(StepEnd::Done) };
        let mut location = self.locate_workspace(settings).await?;
        let pull_request = self.choose_branch(&mut location, hook, steps, subject).await?;
        let would_open_one = steps.pushes_after(0) && pull_request.as_ref().is_none_or(|it| !it.pull.is_open);
        if let Some(ticket) = location.ticket.as_ref().filter(|_| would_open_one)
            && let Some(skip) = self.rival(ticket).await?
        {
            return Ok(StepEnd::Skipped(skip));
        }
        if let Some(skip) = self.persons_changes(&location).await? {
            return Ok(StepEnd::Skipped(skip));
        }
        location.spec.account = self.account(&location).await?;
        let (prepared, sandbox) =
            tokio::join!(Workspace::prepare(&settings.root, &location.spec), self.try_sandbox(settings));
        sandbox?;
        let mut workspace = prepared.map_err(|error| location.explain(error))?;
        if pull_request.as_ref().is_some_and(|existing| existing.is_the_ticket) {
            workspace.take_from_base(&self.context.sandbox.trusted_files).await?;
        }
        self.log_notes(&mut workspace);
        if let Some(pull_request) = &pull_request {
            self.begin_on(pull_request, &workspace, hook, steps, subject).await?;
        }

        self.mark(&mut workspace, settings.limits).await;

        let Some(setup) = settings.setup.as_ref().filter(|_| !workspace.is_set_up()) else { return Ok(StepEnd::Done) };
        let invocation = self.invocation(hook, subject, Some(Checkout::of(&workspace)));
        workspace.begin_setup().await?;
        drop(workspace);
        self.log("setup");
        self.start_command(job, &invocation, steps, setup, invocation.setup_command(setup)).await?;
        Ok(StepEnd::Done)
    }

    /// Notes how far the run has come, for `hardcopy changes`. That is no reason to fail a run.
    async fn mark(&self, workspace: &mut Workspace, limits: Limits) {
        if let Err(error) = workspace.mark(&self.context.files(&self.run).lasting_name(), limits).await {
            tracing::debug!(%error, "cannot note what the run has changed");
        }
    }

    /// For a run that does no more in its workspace. What changes there from now on is a person's.
    pub(super) async fn leave_workspace(&self, steps: Option<&Steps>) -> Result<()> {
        let Some(steps) = steps.filter(|steps| steps.workspace.as_ref().is_some_and(|it| it.root.exists())) else {
            return Ok(());
        };
        let leave = async {
            let (mut workspace, limits) = self.open_workspace(steps).await?;
            Ok(workspace.leave(limits).await?)
        };
        match leave.await {
            Err(StepError::Store(error)) => Err(error),
            _ => Ok(()),
        }
    }

    pub(super) fn log_notes(&self, workspace: &mut Workspace) {
        workspace.take_notes().iter().for_each(|note| self.log(note));
    }

    /// Whose token pushes, if the repository is on the ticket's forge.
    pub(super) async fn account(&self, location: &Location<'_>) -> Result<Option<Account>, StepError> {
        let Some(ticket) = location.ticket.as_ref().filter(|_| location.spec.remote.has_token()) else {
            return Ok(None);
        };
        let account = ticket.code_host()?.account(&self.context.outbox.context(), &ticket.stored.node).await?;
        Ok(account.map(|hc_provider::Account { login, name, email }| Account { login, name, email }))
    }

    /// Does what is due in the workspace once a command has ended so, and returns how its step has ended.
    pub(super) async fn settle_workspace(&self, steps: &Steps, end: StepEnd) -> Result<StepEnd> {
        let Some(settings) = steps.workspace.as_ref().filter(|settings| settings.root.exists()) else { return Ok(end) };
        let has_succeeded = matches!(end, StepEnd::Exited(Exit::Exited(0)));
        // A step that is recorded as done must not lose its files to a power cut.
        if has_succeeded && let Err(error) = hc_workspace::flush(&settings.root).await {
            self.log(&format!("cannot flush the workspace: {error}"));
        }
        let is_check = steps.verify_at(self.step()).is_some();
        if !is_check && (self.run.outcome().is_some() || !self.context.files(&self.run).job().has_started()?) {
            return Ok(end);
        }
        let record = async {
            let (mut workspace, limits) = self.open_workspace(steps).await?;
            if is_check {
                workspace.restore().await?;
            } else if self.step() == WORKSPACE_STEP {
                workspace.end_setup(has_succeeded).await?;
            } else {
                self.mark(&mut workspace, limits).await;
            }
            self.log_notes(&mut workspace);
            Ok(())
        };
        match record.await {
            Err(StepError::Store(error)) => Err(error),
            // If the run went on, its work would be mixed up with what `setup` or the check has left.
            Err(StepError::Failed(reason) | StepError::NotNow { reason, .. })
                if is_check || (has_succeeded && self.step() == WORKSPACE_STEP) =>
            {
                Ok(StepEnd::Failed(reason))
            }
            _ => Ok(end),
        }
    }

    /// The workspace that a step after the first works in, if the run has one.
    pub(super) async fn checkout(&self, steps: &Steps) -> Result<Option<Checkout>, StepError> {
        let Some(settings) = &steps.workspace else { return Ok(None) };
        let workspace = async { self.locate_workspace(settings).await?.open().await }.await;
        match workspace {
            Ok(workspace) if workspace.exists() => Ok(Some(Checkout::of(&workspace))),
            Err(StepError::Store(error)) => Err(StepError::Store(error)),
            // A follow-up must be able to tell of a clone that failed. It gets an empty folder, and never the project's.
            _ if self.run.outcome().is_some() => {
                let path = self.context.files(&self.run).empty_folder()?;
                Ok(Some(Checkout { scratch_folder: path.with_extension("scratch"), path, ..Checkout::default() }))
            }
            Ok(gone) => Err(StepError::failed(format!("its workspace {} is gone", gone.path().display()))),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn open_workspace(&self, steps: &Steps) -> Result<(Workspace, Limits), StepError> {
        let settings = steps.workspace.as_deref().ok_or_else(|| StepError::failed("the run has no workspace"))?;
        Ok((self.locate_workspace(settings).await?.open().await?, settings.limits))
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
        spec.rules.limits = settings.limits;
        spec.owner = serde_json::json!(owner);
        Ok(Location { settings, ticket, repository, spec })
    }
}
