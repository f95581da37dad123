//! The writes that a step's command asks for while it runs.
//!
//! Any process of the run can ask, so the rules are kept here: a request cannot name a node, and the
//! writes are counted in the store.

use std::convert::Infallible;
use std::time::Duration;

use hc_exec::StopRequest;
use hc_provider::Write;

use super::step_error::StepError;
use super::supervisor::Supervisor;
use super::ticket::Ticket;
use crate::config::RequestKind;
use crate::requests::{RequestFolder, WriteOutcome, checked, digest};
use crate::text::one_line;

/// For all attempts of a run together.
const MAX_WRITES: usize = 20;
/// For one command. A request that is repeated is no further write, and yet may reach the service.
const MAX_REQUESTS: u32 = 100;
/// What the outbox's name for each of these writes begins with.
const NAME_PREFIX: &str = "request/";
const MAX_REASON_CHARS: usize = 500;
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const LONGEST_RETRY_INTERVAL: Duration = Duration::from_secs(30);
/// The step cannot go back to the queue to wait, since that would start its command again. So it keeps its place.
const MAX_WAIT_AFTER_EXIT: Duration = Duration::from_secs(5 * 60);

impl Supervisor {
    /// Makes them one at a time, in the order in which they were asked for.
    pub(super) async fn make_requested_writes(&self) -> Infallible {
        let folder = self.request_folder();
        let mut requests = 0_u32;
        loop {
            for name in folder.open_requests() {
                requests = requests.saturating_add(1);
                let outcome = if requests <= MAX_REQUESTS {
                    self.write_with_retries(&folder, &name).await
                } else {
                    WriteOutcome::Refused {
                        reason: format!("a command may ask {MAX_REQUESTS} times, and this one has"),
                    }
                };
                answer(&folder, &name, &outcome);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Returns once each request has its outcome, the run is cancelled, or that has taken too long.
    pub(super) async fn await_requested_writes(&self, stop: &mut StopRequest) {
        let folder = self.request_folder();
        let all_answered = async {
            while !folder.open_requests().is_empty() {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        tokio::select! {
            _ = tokio::time::timeout(MAX_WAIT_AFTER_EXIT, all_answered) => {}
            () = stop.received() => {}
        }
    }

    pub(super) fn warn_of_unmade_writes(&self) {
        let unmade = self.request_folder().open_requests().len();
        if unmade > 0 {
            self.log(&format!("warning: {unmade} of the writes that the command asked for may not have been made"));
        }
    }

    fn request_folder(&self) -> RequestFolder {
        RequestFolder::new(self.context.files(&self.run).request_folder())
    }

    async fn write_with_retries(&self, folder: &RequestFolder, name: &str) -> WriteOutcome {
        let for_the_command = |reason: &str| one_line(&self.config.secrets(self.hook()).mask(reason), MAX_REASON_CHARS);
        let mut backoff = POLL_INTERVAL;
        loop {
            let (reason, until) = match self.write_requested(folder, name).await {
                Ok(at) => {
                    self.log(&format!("wrote to {at}, as the command asked"));
                    return WriteOutcome::Made { at };
                }
                Err(StepError::Failed(reason) | StepError::Cancelled(reason)) => {
                    let reason = for_the_command(&reason);
                    self.log(&format!("warning: a write that the command asked for is refused: {reason}"));
                    return WriteOutcome::Refused { reason };
                }
                Err(StepError::NotNow { reason, until }) => (reason, until),
                Err(StepError::Store(error)) => (error.to_string(), None),
            };
            answer(folder, name, &WriteOutcome::Waiting { reason: for_the_command(&reason) });
            let asked_for = until.and_then(|until| until.duration_since(self.context.store.now()).try_into().ok());
            tokio::time::sleep(asked_for.unwrap_or(backoff)).await;
            backoff = (backoff * 2).min(LONGEST_RETRY_INTERVAL);
        }
    }

    /// Returns where it was written. This is safe to repeat, since a request always has the same name in the outbox.
    async fn write_requested(&self, folder: &RequestFolder, request: &str) -> Result<String, StepError> {
        let asked = folder.request(request).map_err(StepError::Failed)?;
        let allowed = self.hook().map_or(&[][..], |hook| &hook.requests);
        if let Some(kind) = RequestKind::of(&asked).filter(|kind| !allowed.contains(kind)) {
            return Err(StepError::failed(format!("its hook does not have `{}` in `requests`", kind.name())));
        }
        let ticket = Ticket::required(&self.run, &self.context.store, &self.config).await?;
        let tracker = ticket.tracker()?;
        let write = checked(&asked, tracker, &self.config.secrets(self.hook())).map_err(StepError::Failed)?;
        let name = match asked {
            // By its text, so that neither a command that asks again nor a retry makes a comment twice.
            Write::Comment(_) => format!("{NAME_PREFIX}comment/{}", digest(&asked)),
            _ => format!("{NAME_PREFIX}{}/{}/{request}", self.context.files(&self.run).current(), self.step()),
        };

        let outbox = &self.context.outbox;
        let mut earlier = outbox.names(&self.run).await?;
        earlier.retain(|earlier| earlier.starts_with(NAME_PREFIX));
        if earlier.len() >= MAX_WRITES && !earlier.contains(&name) {
            return Err(StepError::failed(format!("a run may ask for {MAX_WRITES} writes, and this one has")));
        }
        let written = outbox.write(tracker, &self.run, &name, &ticket.stored, write).await?;
        Ok(written.url.unwrap_or(ticket.stored.node.id))
    }
}

/// A command that has spoilt its folder gets no answer, which is no reason to fail its run.
fn answer(folder: &RequestFolder, name: &str, outcome: &WriteOutcome) {
    if let Err(error) = folder.answer(name, outcome) {
        tracing::debug!("cannot answer a request: {error}");
    }
}
