//! The steps that write to a tracker.

use hc_provider::{Write, WriteResult, Writer};
use hc_sync::Target;

use super::code::Code;
use super::step_error::StepError;
use super::supervisor::Supervisor;
use super::ticket::{Place, Ticket};
use crate::command::{Invocation, Subject};
use crate::config::{Action, Step};

impl Supervisor {
    /// Does `comment`, `labels` or `set`.
    pub(super) async fn write(&self, invocation: &Invocation<'_>, step: &Step) -> Result<(), StepError> {
        let store = &self.context.store;
        let ticket = Ticket::required(&self.run, store, &self.config).await?;
        let place = match step.action {
            Action::Comment(_) => ticket.place_of_change(&self.run, &self.context.queue).await?,
            _ => ticket,
        };
        let Some(write) = invocation.write(step, Some(place.tracker()?))? else {
            self.log(&format!("step {}: `{}` has nothing to write", self.step(), step.name()));
            return Ok(());
        };
        let written = self.send(&place, write).await?;
        let place = written.url.unwrap_or(place.stored.node.id);
        self.log(&format!("step {}: wrote `{}` to {place}", self.step(), step.name()));
        Ok(())
    }

    /// Merges the pull request that the run's change was on, at the commit that the trigger saw.
    pub(super) async fn merge(&self, method: &str, subject: &Subject) -> Result<(), StepError> {
        let store = &self.context.store;
        let ticket = Ticket::required(&self.run, store, &self.config).await?;
        let commit =
            subject.commit(&self.config).ok_or_else(|| StepError::failed("its node is no followed pull request"))?;
        let (_, key) = store.keys_of(&ticket.place_of_change(&self.run, &self.context.queue).await?.stored).await?;
        let write = Write::Merge { key, commit: commit.to_owned(), method: method.to_owned() };
        let written = self.send_to_code_host(&ticket, &self.required_code(&ticket, None).await?, write).await?;
        let url = written.url.unwrap_or_default();
        self.worker.record_pull_request(&self.run, &url).await?;
        let done = if written.is_queued { format!("added {url} to the merge queue") } else { format!("merged {url}") };
        self.log(&format!("step {}: {done}", self.step()));
        Ok(())
    }

    pub(super) async fn send(&self, place: &Place<'_>, write: Write) -> Result<WriteResult, StepError> {
        self.send_by(place.writer_for(&write)?, (&place.stored).into(), write).await
    }

    pub(super) async fn send_to_code_host(
        &self,
        ticket: &Ticket<'_>,
        code: &Code<'_>,
        write: Write,
    ) -> Result<WriteResult, StepError> {
        self.send_by(code.host, code.target(ticket), write).await
    }

    async fn send_by(&self, writer: &dyn Writer, target: Target<'_>, write: Write) -> Result<WriteResult, StepError> {
        // A retry sets labels and attrs anew, but makes no comment and no pull request twice.
        let name = match (self.run.outcome(), &write) {
            (outcome, Write::Checks { .. }) => {
                let part = outcome.map_or(format!("attempt-{}", self.run.attempt), |_| "follow-up".to_owned());
                format!("{part}/{}/checks-of-round-{}", self.step(), self.run.position().round)
            }
            (Some(_), _) => format!("follow-up/{}", self.step()),
            (None, Write::Labels { .. } | Write::Set(_) | Write::Merge { .. }) => {
                format!("attempt-{}/{}", self.run.attempt, self.step())
            }
            (None, _) => format!("step/{}", self.step()),
        };
        Ok(self.context.outbox.write(writer, &self.run, &name, target, write).await?)
    }
}
