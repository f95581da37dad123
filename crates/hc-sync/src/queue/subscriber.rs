//! Events, and the runs that they call for. Both are stored in the transaction of what happened.

use hc_diff::Node;
use hc_provider::Error;
use serde_json::{Value, json};

use super::QueueTx;
use super::cause::ticket_as_queued;
use super::row::{fetch_runs, select_runs};
use super::{Cause, Subject, admit};
use crate::store::{ALERTS_STREAM, NewEvent, emit, stored_node};
use crate::{Outcome, Request, Run, RunId, StoredNode};

const HOOK_SKIPPED: &str = "hook.skipped";

/// Decides which runs an event calls for. It is asked inside a transaction, and so must not use the store.
pub trait Subscriber: Send + Sync {
    /// Whether any event of this type could call for a run.
    fn wants(&self, event_type: &str) -> bool;

    /// The runs for an `event`, which comes as a node with the event's type and attrs. If it is about
    /// a run, that is given too, with its `ticket` as it is now.
    fn runs_for(&self, event: &Node, run: Option<&Run>, ticket: Option<&StoredNode>) -> Vec<Request>;
}

/// Something that has happened.
pub(crate) struct Occurrence<'a> {
    pub(super) stream: &'static str,
    pub(super) event_type: &'static str,
    pub(super) attrs: Value,
    pub(super) run: Option<&'a Run>,
}

impl Occurrence<'_> {
    /// One that is about no run.
    pub(crate) fn alert(event_type: &'static str, attrs: Value) -> Self {
        Self { stream: ALERTS_STREAM, event_type, attrs, run: None }
    }

    /// The event as a hook sees it, with the result of its run beside what the stream has.
    fn to_node(&self) -> Node {
        let id = self.run.and_then(|run| run.ticket_id.clone()).unwrap_or_default();
        let mut node = Node::from_json(id, self.event_type, self.attrs.clone());
        node.attrs.insert("event".to_owned(), self.event_type.into());
        if let Some(run) = self.run {
            let result = [
                ("run", json!(run.id.0)),
                ("state", json!(run.state.name())),
                ("node", json!(run.node_id)),
                ("summary", json!(run.report.summary)),
                ("output", json!(run.report.output)),
                ("cost_usd", json!(run.report.cost_usd)),
                ("pull_request", json!(run.pull_request)),
            ];
            node.attrs.extend(result.map(|(attr, value)| (attr.to_owned(), value)));
        }
        node
    }
}

/// Adds the event to its stream, and admits the runs that the queue's subscriber asks for.
pub(crate) async fn publish(tx: &mut QueueTx, occurrence: Occurrence<'_>, now: i64) -> Result<(), Error> {
    let Occurrence { stream, event_type, ref attrs, run } = occurrence;
    let source_id = run.and_then(|run| run.node_id.as_deref());
    emit(tx, NewEvent { stream, event_type, attrs, source_id, run: run.map(|run| run.id), at: now }).await?;
    let Some(subscriber) = tx.subscriber.clone().filter(|subscriber| subscriber.wants(event_type)) else {
        return Ok(());
    };
    let ticket = match run.and_then(|run| run.ticket) {
        Some(ticket) => stored_node(&mut *tx, ticket).await?,
        None => None,
    };
    let event = occurrence.to_node();
    let requests = subscriber.runs_for(&event, run, ticket.as_ref());

    // A run that follows another gets the text that was approved for that one, and not today's.
    let mut approved = ticket;
    if let (Some(run), Some(ticket), false) = (run, &mut approved, requests.is_empty()) {
        ticket.node = ticket_as_queued(tx, run.id).await?.unwrap_or(ticket.node.clone());
    }
    let subject = Subject::on(approved.as_ref().map(|ticket| ticket.node_ref));
    let cause = Cause::Event(event);
    for mut request in requests {
        request.ticket.clone_from(&approved);
        Box::pin(admit(tx, &request, &subject, &cause, now)).await?;
    }
    Ok(())
}

pub(super) async fn publish_skip(tx: &mut QueueTx, run: RunId, cause: &Cause, now: i64) -> Result<(), Error> {
    // Two hooks on this event that are both at their limit would skip each other's skips for ever.
    if matches!(cause, Cause::Event(event) if event.node_type == HOOK_SKIPPED) {
        return Ok(());
    }
    let runs = fetch_runs(select_runs("id = ").push_bind(run.0), &mut *tx).await?;
    let Some(run) = runs.first().filter(|run| run.outcome() == Some(Outcome::Skipped)) else { return Ok(()) };
    announce_skip(tx, run, now).await
}

pub(super) async fn announce_skip(tx: &mut QueueTx, run: &Run, now: i64) -> Result<(), Error> {
    let attrs = json!({ "hook": run.hook, "reason": run.reason, "limit": run.hit_limit });
    publish(tx, Occurrence { stream: ALERTS_STREAM, event_type: HOOK_SKIPPED, attrs, run: Some(run) }, now).await
}
