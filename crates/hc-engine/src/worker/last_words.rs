//! Makes the writes that a run has left for after its end. Any worker does so, along with the status comments.

use hc_provider::{Write, WriteError};
use hc_sync::{PendingWrite, Run, Target};

use super::code::no_code_host;
use super::step_error::StepError;
use super::ticket::{Ticket, source_of};
use crate::config::Config;
use crate::context::Context;
use crate::observe::Event;

/// One that is refused is a warning, and holds up no other.
pub(super) async fn write_pending(context: &Context, config: &Config, run: &Run) -> Result<(), StepError> {
    let Context { store, outbox, .. } = context;
    let pending = if run.outcome().is_some() { outbox.pending(run).await? } else { Vec::new() };
    for PendingWrite { name, node, elsewhere, write, .. } in pending {
        let ticket = Ticket::required(run, store, config).await?;
        let place = ticket.beside(store.node(node).await?.unwrap_or(ticket.stored.clone()), store).await?;
        let writer = match &elsewhere {
            Some(elsewhere) => {
                let source = source_of(&elsewhere.scope, Some(ticket.source.name()), store, config).await?;
                source.and_then(|source| source.feed.provider.code_host()).ok_or_else(no_code_host)?
            }
            None => place.writer_for(&write)?,
        };
        let target = Target { node: &place.stored, elsewhere: elsewhere.as_ref() };
        let mut written = outbox.write(writer, run, &name, target, write.clone()).await;
        // The thread may have been deleted, and the answer is still wanted.
        if let (Err(WriteError::Refused(_) | WriteError::Gone(_)), Write::Reply { text, .. }) = (&written, write) {
            let name = format!("{name}/as-comment");
            written = outbox.write(place.tracker()?, run, &name, target, Write::Comment(text)).await;
        }
        match written.map_err(StepError::from) {
            Ok(_) => {}
            Err(StepError::Failed(reason)) => {
                warn(context, run, &format!("a write of run {} is refused: {reason}", run.id))
            }
            Err(error) => return Err(error),
        }
        outbox.settle(run, &name).await?;
    }
    Ok(())
}

pub(super) fn warn(context: &Context, run: &Run, warning: &str) {
    context.files(run).append_to_log(&format!("hardcopy: warning: {warning}"));
    context.emit(Event::Warning(warning));
}
