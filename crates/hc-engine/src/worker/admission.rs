//! What turns a run away before it has spent anything. A person can approve most of that with `hardcopy rerun`.

use hc_provider::Role;
use hc_sync::{Outcome, Run, RunFilter, Starter};

use super::step_error::StepError;
use super::supervisor::Supervisor;
use super::ticket::Ticket;
use super::workspace::Location;
use crate::command::Subject;
use crate::config::{Hook, Steps};

const RIVAL: &str = "would close this ticket";
const PERSONS_CHANGES: &str = "a person has changed its workspace";
const FILES_NAMED: usize = 3;

/// Why a run is skipped after all.
pub(super) struct Skip {
    pub(super) reason: String,
    pub(super) can_be_approved: bool,
}

impl Supervisor {
    /// For a run on feedback that another has taken along.
    pub(super) async fn needless(
        &self,
        hook: &Hook,
        steps: &Steps,
        subject: &Subject,
    ) -> Result<Option<Skip>, StepError> {
        let is_for_news = hook.occasion.is_feedback() && hook.reader_of_feedback(steps).is_some() && !self.is_by_hand();
        let Some(remark) = subject.cause.node().filter(|_| is_for_news) else { return Ok(None) };
        let feedback = self.feedback(hook, subject).await?;
        // Any comment may be the answer to a question, such as one that took the place of this remark.
        if feedback.has_fresh_pieces() && !self.runs_awaiting_answer().await?.is_empty() {
            return Ok(None);
        }
        let reason = feedback.why_needless(remark);
        Ok(reason.map(|reason| Skip { reason, can_be_approved: false }))
    }

    /// For a run that would open a pull request beside someone else's.
    pub(super) async fn rival(&self, ticket: &Ticket<'_>) -> Result<Option<Skip>, StepError> {
        let own = &ticket.stored.node;
        let mut pulls = Vec::new();
        for node_type in self.config.pull_request_types().iter().filter(|_| self.config.role_of(own) == Role::Item) {
            pulls.extend(self.context.store.nodes_linked_to(&own.id, node_type).await?);
        }
        pulls.retain(|pull| ticket.source.node_type(&pull.node.node_type).is_some());
        pulls.retain(|pull| !ticket.provider.is_closed(&pull.node) && ticket.provider.would_close(&pull.node, own));
        for pull in pulls {
            let is_ours = self.context.store.relations(&pull, ticket.provider).origin().await?.is_some();
            let url = pull.node.attr("url").as_str().unwrap_or(&pull.node.id);
            let reason = format!("the pull request {url} {RIVAL}");
            if !is_ours && !self.approved_skips().await?.iter().any(|run| is_for(run, &reason)) {
                return Ok(Some(Skip { reason, can_be_approved: true }));
            }
        }
        Ok(None)
    }

    /// For a run that would take a person's half-done changes for its own. If there is none, they are the run's from now on.
    pub(super) async fn persons_changes(&self, location: &Location<'_>) -> Result<Option<Skip>, StepError> {
        let mut workspace = location.open().await?;
        let is_approval = self
            .approved_skips()
            .await?
            .iter()
            .any(|run| Some(run.id) == self.run.rerun_of && is_for(run, PERSONS_CHANGES));
        // Someone who mends a workspace and then starts a run means it to go on from there.
        let is_asked_for = is_approval || (self.is_by_hand() && !workspace.keeps_persons_changes());
        let changes =
            if is_asked_for { Vec::new() } else { workspace.persons_changes(location.settings.limits).await? };
        if changes.is_empty() {
            workspace.adopt_persons_changes()?;
            return Ok(None);
        }
        let names: Vec<&str> = changes.iter().take(FILES_NAMED).map(|file| file.path.as_str()).collect();
        let more = if changes.len() > FILES_NAMED { " and more" } else { "" };
        let reason =
            format!("{PERSONS_CHANGES} ({}{more}); `hardcopy takeover` pushes or drops that", names.join(", "));
        Ok(Some(Skip { reason, can_be_approved: true }))
    }

    pub(super) fn is_by_hand(&self) -> bool {
        self.run.started_by == Starter::Operator && (self.run.rerun_of.is_some() || self.run.change == "manual")
    }

    async fn approved_skips(&self) -> Result<Vec<Run>, StepError> {
        let mut filter = RunFilter::default();
        filter.ticket = self.run.ticket;
        filter.state = Some(Outcome::Skipped.name().to_owned());
        let mut runs = if self.run.ticket.is_some() { self.context.queue.runs(&filter).await? } else { Vec::new() };
        runs.retain(|run| run.rerun_as.is_some());
        Ok(runs)
    }
}

fn is_for(run: &Run, cause: &str) -> bool {
    run.reason.as_ref().is_some_and(|reason| reason.starts_with(cause))
}
