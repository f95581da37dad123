//! Which workspace a run works in, and making that ready.

use hc_exec::{Job, Leftovers, Outcome as Exit};
use hc_provider::Repository;
use hc_workspace::{Account, Cached, ErrorKind, Limits, Remote, Spec, Workspace, safe_name};

use super::code::Code;
use super::conclusion::StepEnd;
use super::step_error::StepError;
use super::supervisor::{Supervisor, WORKSPACE_STEP};
use super::ticket::Ticket;
use crate::command::{Checkout, Subject};
use crate::config::{Hook, RepositorySetting, Steps, WorkspaceSettings};
use crate::context::WorkspaceOwner;
use crate::error::Result;

const BRANCH_PREFIX: &str = "hardcopy";

/// Where a run's workspace is, and what it should be.
pub(super) struct Location<'a> {
    pub(super) settings: &'a WorkspaceSettings,
    pub(super) ticket: Option<Ticket<'a>>,
    /// Where its pull requests go, if anywhere.
    pub(super) code: Option<Code<'a>>,
    pub(super) spec: Spec,
}

impl Location<'_> {
    pub(super) async fn open(&self) -> Result<Workspace, StepError> {
        Ok(Workspace::open(&self.settings.root, &self.spec).await?)
    }

    /// Adds what a token would need, if git was refused.
    pub(super) fn explain(&self, error: hc_workspace::Error) -> StepError {
        match self.code.as_ref().map(|code| &code.repository).filter(|_| error.kind() == ErrorKind::Denied) {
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
        // Outside a sandbox `setup` may change anything, and a process that it leaves may still be writing.
        let is_contained = settings.sandbox.is_some() && hook.policy.leftovers == Leftovers::Kill;
        if let Some(inputs) = settings.cache.as_ref().filter(|_| is_contained) {
            let cached = workspace.set_up_from_cache(&invocation.recipe_of(setup, settings)?, inputs).await?;
            if cached == Cached::All {
                workspace.end_setup(true).await?;
            }
            self.log_notes(&mut workspace);
            match cached {
                Cached::Nothing => {}
                Cached::Dependencies => self.log("copied the dependencies from the cache"),
                Cached::All => {
                    self.log("setup: copied from the cache");
                    return Ok(StepEnd::Done);
                }
            }
        }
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

    /// Whose token pushes, if a source hosts the repository.
    pub(super) async fn account(&self, location: &Location<'_>) -> Result<Option<Account>, StepError> {
        let Some(code) = location.code.as_ref().filter(|_| location.spec.remote.has_token()) else {
            return Ok(None);
        };
        let account = code.host.account(&self.context.outbox.context(), &code.repository.name).await?;
        Ok(account.map(|hc_provider::Account { login, name, email }| Account { login, name, email }))
    }

    /// Does what is due in the workspace once a command has ended so, and returns how its step has ended.
    pub(super) async fn settle_workspace(&self, steps: &Steps, end: StepEnd) -> Result<StepEnd> {
        if steps.workspace.as_ref().is_none_or(|settings| !settings.root.exists()) {
            return Ok(end);
        }
        let has_succeeded = matches!(end, StepEnd::Exited(Exit::Exited(0)));
        // A step that is recorded as done must not lose its files to a power cut.
        if has_succeeded {
            self.flush_workspace(steps).await?;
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
                self.log_notes(&mut workspace);
                self.keep_changes(workspace, false, limits).await;
                return Ok(());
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

    async fn flush_workspace(&self, steps: &Steps) -> Result<()> {
        let flush = async {
            let (workspace, _) = self.open_workspace(steps).await?;
            if workspace.exists() { Ok(workspace.flush().await?) } else { Ok(()) }
        };
        match flush.await {
            Err(StepError::Store(error)) => return Err(error),
            Err(StepError::Failed(reason) | StepError::NotNow { reason, .. }) => {
                self.log(&format!("cannot flush the workspace: {reason}"));
            }
            _ => {}
        }
        Ok(())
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
                let scratch_folder = path.with_extension("scratch");
                Ok(Some(Checkout { home: scratch_folder.join("home"), scratch_folder, path, ..Checkout::default() }))
            }
            Ok(gone) => Err(StepError::failed(format!("its workspace {} is gone", gone.path().display()))),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn open_workspace(&self, steps: &Steps) -> Result<(Workspace, Limits), StepError> {
        let settings = steps.workspace.as_deref().ok_or_else(|| StepError::failed("the run has no workspace"))?;
        Ok((self.locate_workspace(settings).await?.open().await?, settings.limits))
    }

    /// This asks a server only what a name means, and only once. The branch is the ticket's first, until [`choose_branch`](Self::choose_branch) has been called.
    pub(super) async fn locate_workspace<'a>(
        &'a self,
        settings: &'a WorkspaceSettings,
    ) -> Result<Location<'a>, StepError> {
        let store = &self.context.store;
        let ticket = Ticket::of(&self.run, store, &self.config).await?;
        let mut owner = WorkspaceOwner { hook: self.run.hook.clone(), ..WorkspaceOwner::default() };
        let mut code = None;
        if let Some(ticket) = &ticket {
            owner.ticket = Some(ticket.stored.node.id.clone());
            owner.keys = Some(store.keys_of(&ticket.stored).await?);
            code = Box::pin(self.code(ticket, Some(settings))).await?;
        }
        let id = owner.ticket.as_ref().unwrap_or(&owner.hook);
        let mut spec = match (&settings.repository, ticket.as_ref().zip(code.as_ref())) {
            (setting, Some((ticket, code))) if setting.is_none() || code.is_named => {
                let url = setting.as_ref().and_then(|setting| setting.url());
                let url = url.filter(|url| code.host.hosted(url).as_ref() == Some(&code.repository.name));
                let mut remote = Remote::new(url.unwrap_or(&code.repository.url));
                code.scope(ticket).clone_into(&mut remote.identity);
                match code.elsewhere {
                    Some(_) => Spec::new(remote, id, ticket.key_in_a_branch()),
                    None => Spec::new(remote, &code.repository.slug, &code.repository.slug),
                }
            }
            // Issue 1 of two repositories may both be worked on in this one.
            (Some(setting), Some((ticket, code))) => {
                let slug = &code.repository.slug;
                let branch = if self.config.mirrors_one_repository() { slug.clone() } else { safe_name(id) };
                Spec::new(Remote::new(&setting.remote), format!("{slug} of {}", ticket.scope), branch)
            }
            (Some(setting), None) => Spec::new(self.remote_without_a_ticket(setting).await?, id, safe_name(id)),
            (None, _) => return Err(StepError::failed("the run has no ticket with a repository; set `repository`")),
        };
        spec.branch = format!("{BRANCH_PREFIX}/{}", spec.branch);
        if let Some(Code { repository, .. }) = &code {
            spec.remote.token = repository.token.clone().map(|token| (repository.url.clone(), token));
        }
        spec.base.clone_from(&settings.base);
        spec.rules.limits = settings.limits;
        spec.owner = serde_json::json!(owner);
        Ok(Location { settings, ticket, code, spec })
    }

    async fn remote_without_a_ticket(&self, setting: &RepositorySetting) -> Result<Remote, StepError> {
        if setting.template().is_some() {
            return Err(StepError::failed("`repository` is a template, and the run has no ticket to fill it in from"));
        }
        let Some(hosted) = self.config.host_of(setting, None).filter(|hosted| !hosted.is_by_url) else {
            return Ok(Remote::new(&setting.remote));
        };
        let repository = hosted.host.repository_named(&self.context.outbox.context(), &hosted.name).await?;
        let mut remote = Remote::new(&repository.url);
        remote.token = repository.token.map(|token| (repository.url, token));
        Ok(remote)
    }
}
