//! The step `pull_request`, and what ends a run on a pull request before it gets there.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hc_provider::{Role, Write};
use hc_sync::{Cause, Ledger, Outcome, Selection, StoredNode};
use hc_workspace::{ErrorKind, Pushed, Workspace};

use super::branch::Existing;
use super::code::no_code_host;
use super::conclusion::StepEnd;
use super::step_error::StepError;
use super::supervisor::Supervisor;
use super::ticket::Ticket;
use super::workspace::Location;
use crate::command::{Checkout, Subject};
use crate::config::{Hook, Step, Steps};
use crate::context::Context;
use crate::text::{TrackerText, commit_message};
use crate::verify::Verification;

/// How soon a command is stopped after a sync has seen its pull request closed.
const REJECTION_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// As git abbreviates it.
const SHORT_COMMIT_CHARS: usize = 7;

impl Supervisor {
    pub(super) async fn open_pull_request(
        &self,
        hook: &Hook,
        steps: &Steps,
        step: &Step,
        subject: &Subject,
    ) -> Result<StepEnd, StepError> {
        let run = &self.run;
        if let Some(reader) = self.step_with_news(hook, steps).await?.filter(|_| !self.is_handed_back()) {
            return Ok(StepEnd::Feedback(reader));
        }
        let ticket = Ticket::required(run, &self.context.store, &self.config).await?;
        let settings = steps.workspace.as_deref().ok_or_else(|| StepError::failed("the run has no workspace"))?;
        let mut location = self.locate_workspace(settings).await?;
        let existing = self.choose_branch(&mut location, hook, steps, subject).await?;
        self.add_rules(&mut location, hook, &ticket).await?;
        let code = location.code.as_ref().ok_or_else(no_code_host)?;
        let mut workspace = location.open().await?;
        let write = |workspace: &Workspace| {
            self.invocation(hook, subject, Some(Checkout::of(workspace))).write(step, Some(code.host))
        };
        // A template that fails does so before anything is pushed.
        write(&workspace)?;

        let summary = run.report.summary.as_deref().unwrap_or_default();
        let pusher = self.context.files(run).lasting_name();
        let pushed = async {
            workspace.commit_all(&location.spec, |files| commit_message(summary, files, &run.hook, run.id)).await?;
            workspace.push(&location.spec, &pusher, &settings.protect).await
        };
        let pushed = pushed.await;
        self.log_notes(&mut workspace);
        let pushed = match pushed {
            Err(error) if error.kind() == ErrorKind::Unchecked => return Ok(StepEnd::Unchecked),
            Err(error) if error.kind() == ErrorKind::Refused => return Ok(StepEnd::Refused(error.to_string())),
            pushed => pushed.map_err(|error| location.explain(error))?,
        };
        self.note_commits(&ticket, &pushed, existing.as_ref()).await?;
        // An earlier run may have pushed, and then have failed to open the pull request.
        let has_work_to_show = pushed.is_new || (pushed.has_changes && existing.is_none());
        let section = self.section_for(&pushed.commit, code).await?;
        if !has_work_to_show {
            // A person may have pushed the commit that has now been checked.
            let own = existing.filter(|it| it.pull.is_open && !it.is_the_ticket && section.has_checked());
            if let Some(Existing { key, .. }) = &own {
                self.update_section(section, &ticket, code, key.clone()).await?;
            }
            let is_for_checks = subject.cause.node().is_some_and(|node| self.config.mends_checks(hook, node));
            let may_change_nothing =
                own.is_some() || is_for_checks || hook.occasion.is_feedback() || self.is_handed_back();
            return match may_change_nothing && run.outcome().is_none() {
                true => Ok(StepEnd::Concluded(Outcome::Unchanged)),
                false => Err(StepError::failed("the run has changed nothing")),
            };
        }
        // The push may have moved the work to another branch, or have found the base renamed.
        let (url, key) = match (existing.filter(|existing| existing.is_the_ticket), write(&workspace)?) {
            (Some(existing), _) => {
                (self.comment_with_section(section, &ticket).await.map(|()| existing.pull.url)?, None)
            }
            (None, Some(mut write)) => {
                section.add_to(&mut write);
                self.name_ticket(&mut write, &ticket, code);
                let is_draft = matches!(write, Write::PullRequest { draft: true, .. });
                let opened = self.send_to_code_host(&ticket, code, write).await?;
                let key = opened.key.clone().unwrap_or_default();
                self.update_section(section, &ticket, code, key.clone()).await?;
                if !opened.was_there {
                    let reviewers =
                        match self.invocation(hook, subject, Some(Checkout::of(&workspace))).reviewers(step)? {
                            Some(named) => named,
                            None if is_draft || !code.knows_the_tickets_people() => Vec::new(),
                            None => self.starters(&ticket).await?,
                        };
                    self.request_review("reviewers", code.target(&ticket), &key, reviewers).await?;
                    self.link_ticket(&ticket, code, &opened).await?;
                }
                (opened.url.unwrap_or_default(), Some(key))
            }
            (None, None) => return Ok(StepEnd::Done),
        };
        self.answer_with_commit(hook, &pushed.commit, key.as_deref().map(|key| (code.target(&ticket), key))).await?;
        self.worker.record_pull_request(run, &url).await?;
        self.log(&format!("step {}: pushed {} for {url}", self.step(), workspace.branch()));
        Ok(StepEnd::Pushed(pushed.commit))
    }

    /// For `merged_unedited`. A head that no run has pushed is a person's, and so is work that was handed back.
    async fn note_commits(
        &self,
        ticket: &Ticket<'_>,
        pushed: &Pushed,
        existing: Option<&Existing>,
    ) -> Result<(), StepError> {
        let (ledger, ticket) = (Ledger::new(self.context.store.clone()), ticket.stored.node_ref);
        if pushed.is_new || (pushed.has_changes && existing.is_none()) {
            ledger.note_commit(ticket, &pushed.commit, self.is_handed_back()).await?;
        }
        if let Some(Existing { pull, .. }) = existing.filter(|existing| existing.pull.is_open) {
            ledger.note_commit(ticket, &pull.head_commit, true).await?;
        }
        Ok(())
    }

    /// Says in whose name to commit, which files have been checked, what no file may hold, and what no message may order.
    async fn add_rules(&self, location: &mut Location<'_>, hook: &Hook, ticket: &Ticket<'_>) -> Result<(), StepError> {
        location.spec.account = self.account(location).await?;
        let node = &ticket.stored.node;
        let own_issue = node.attr("number").as_u64().filter(|_| self.config.role_of(node) == Role::Item);
        let own_issue = own_issue.filter(|_| location.code.as_ref().is_some_and(|code| code.elsewhere.is_none()));
        let secrets = self.config.secrets(Some(hook));
        location.spec.rules.checked_files = Verification::of_current_steps(&self.run).checked_files();
        location.spec.rules.secrets = secrets.all().to_vec();
        location.spec.rules.edit_message = Some(Arc::new(move |message| {
            let mut text = TrackerText::new(&secrets);
            text.push_value(message);
            text.into_commit_message(own_issue)
        }));
        Ok(())
    }

    fn is_handed_back(&self) -> bool {
        Verification::of_current_steps(&self.run).first_step.is_some()
    }

    pub(super) fn has_yet_to_push(&self, steps: &Steps) -> bool {
        steps.pushes_after(self.step().saturating_sub(1))
    }

    /// Drops a run that is for an old head of the pull request. Otherwise notes that the run is on it, so that
    /// closing it ends the run.
    pub(super) async fn begin_on(
        &self,
        Existing { pull, .. }: &Existing,
        workspace: &Workspace,
        hook: &Hook,
        steps: &Steps,
        subject: &Subject,
    ) -> Result<(), StepError> {
        // A further attempt finds the head that the first has pushed, and a person who reruns knows what they ask for.
        let may_be_outdated = self.run.attempt <= 1
            && self.run.rerun_of.is_none()
            && matches!(subject.cause, Cause::Change(_))
            && self.config.works_on_each_head(hook);
        if let Some(commit) = subject.commit(&self.config).filter(|_| may_be_outdated && pull.is_open) {
            // A forge takes a moment to notice a push, which the fetch has seen.
            if commit != pull.head_commit || workspace.has_moved_on_from(commit).await {
                let commit: String = commit.chars().take(SHORT_COMMIT_CHARS).collect();
                return Err(StepError::Cancelled(format!(
                    "it is for the commit {commit}, and the pull request has a newer head by now"
                )));
            }
        }
        if pull.is_open && self.has_yet_to_push(steps) {
            self.worker.record_pull_request(&self.run, &pull.url).await?;
        }
        Ok(())
    }

    /// Cancels the run once a sync has seen its pull request closed, so that no agent works on for nothing.
    pub(super) async fn cancel_once_rejected(&self, steps: Option<&Steps>) -> Infallible {
        let is_on_pull_request = self.run.pull_request.is_some() && self.run.outcome().is_none();
        let Some((hook, steps)) =
            self.hook().zip(steps).filter(|(_, steps)| is_on_pull_request && self.has_yet_to_push(steps))
        else {
            return std::future::pending().await;
        };
        let mut asked_about = None;
        loop {
            tokio::time::sleep(REJECTION_POLL_INTERVAL).await;
            // The step `pull_request` asks again, so an error here costs only time.
            if let Ok(Some(closed)) = self.closed_pull_request().await
                && asked_about.replace(closed.changed_at) != Some(closed.changed_at)
            {
                let _ = Box::pin(self.cancel_if_rejected(hook, steps)).await;
            }
        }
    }

    /// The run's pull request, if the store has it as closed or merged.
    async fn closed_pull_request(&self) -> Result<Option<StoredNode>, StepError> {
        let Context { store, outbox, .. } = &self.context;
        let ticket = Ticket::required(&self.run, store, &self.config).await?.stored;
        let opened = outbox.pull_requests(&ticket).await?.into_iter().map(|opened| (opened.scope, opened.key));
        for (scope, key) in opened.chain([store.keys_of(&ticket).await?]) {
            let Some(stored) = store.node_with_keys(&scope, &key).await? else { continue };
            if stored.node.attr("url").as_str() == self.run.pull_request.as_deref() {
                let is_closed = self.config.provider_of(&stored.node).is_some_and(|it| it.is_closed(&stored.node));
                return Ok(is_closed.then_some(stored));
            }
        }
        Ok(None)
    }

    /// The store may be behind, or may not know a merge from a rejection, so the forge decides.
    async fn cancel_if_rejected(&self, hook: &Hook, steps: &Steps) -> Result<(), StepError> {
        let Some(settings) = &steps.workspace else { return Ok(()) };
        let subject = Subject::of(&self.run, &self.context.queue).await?;
        let mut location = self.locate_workspace(settings).await?;
        if let Err(StepError::Cancelled(reason)) = self.choose_branch(&mut location, hook, steps, &subject).await {
            let mut selection = Selection::default();
            selection.run = Some(self.run.id);
            self.context.queue.cancel(&selection, &reason).await?;
            self.context.queue_changed.notify_one();
        }
        Ok(())
    }
}
