//! A run's ticket as it is now, and the way to write to it.

use hc_provider::{CodeHost, Provider, Tracker, Write, Writer};
use hc_sync::{Queue, Run, Store, StoredNode};

use super::step_error::StepError;
use crate::config::{Config, Source};
use crate::context::Context;

pub(super) struct Ticket<'a> {
    pub(super) stored: StoredNode,
    pub(super) source: &'a Source,
    pub(super) provider: &'a dyn Provider,
}

impl<'a> Ticket<'a> {
    /// A run that was started by hand may have none.
    pub(super) async fn of(run: &Run, store: &Store, config: &'a Config) -> Result<Option<Self>, StepError> {
        let Some(ticket) = run.ticket else { return Ok(None) };
        let stored = store.node(ticket).await?.ok_or_else(|| StepError::failed("its ticket is gone"))?;
        let source = run.source.as_deref().and_then(|name| config.source(name));
        let source = source.ok_or_else(|| StepError::failed("the config no longer has the source of its ticket"))?;
        Ok(Some(Self { stored, source, provider: &*source.feed.provider }))
    }

    pub(super) async fn required(run: &Run, store: &Store, config: &'a Config) -> Result<Self, StepError> {
        Self::of(run, store, config).await?.ok_or_else(|| StepError::failed("the run has no ticket to write to"))
    }

    pub(super) fn tracker(&self) -> Result<&'a dyn Tracker, StepError> {
        self.provider.tracker().ok_or_else(|| StepError::failed("the source of its ticket only reads"))
    }

    pub(super) fn code_host(&self) -> Result<&'a dyn CodeHost, StepError> {
        self.provider.code_host().ok_or_else(|| StepError::failed("the source of its ticket has no pull requests"))
    }

    pub(super) fn writer_for(&self, write: &Write) -> Result<&'a dyn Writer, StepError> {
        self.provider
            .writer_for(write)
            .map_err(|refusal| StepError::failed(format!("its source cannot do this: {refusal}")))
    }

    /// The ticket, and then each of its pull requests that a sync has stored, oldest first.
    pub(super) async fn with_pull_requests(&self, context: &Context) -> Result<Vec<StoredNode>, StepError> {
        let (scope, _) = context.store.keys_of(&self.stored).await?;
        let mut places = vec![self.stored.clone()];
        for opened in context.outbox.pull_requests(&self.stored).await? {
            places
                .extend(context.store.node_with_keys(&scope, &opened.key).await?.filter(|it| it.deleted_at.is_none()));
        }
        Ok(places)
    }

    /// Where the run's change was made: the ticket, or a pull request for it.
    pub(super) async fn place_of_change(&self, run: &Run, queue: &Queue) -> Result<StoredNode, StepError> {
        let place = match queue.node_of(run).await? {
            Some(own) => match self.provider.parent_of(&own.node) {
                Some(parent) => queue.store().find_nodes(&parent, 1).await?.pop(),
                None => Some(own),
            },
            None => None,
        };
        Ok(place.unwrap_or_else(|| self.stored.clone()))
    }
}
