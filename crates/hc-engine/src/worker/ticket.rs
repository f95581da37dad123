//! A run's ticket and its pull requests as they are now, each with the source through which it is written to.

use hc_provider::{Provider, Tracker, Write, Writer};
use hc_sync::{Queue, Run, Store, StoredNode};

use super::step_error::StepError;
use crate::config::{Config, Source};
use crate::context::Context;

/// A ticket or a pull request.
#[derive(Clone)]
pub(super) struct Place<'a> {
    pub(super) stored: StoredNode,
    /// The key of its scope.
    pub(super) scope: String,
    pub(super) source: &'a Source,
    pub(super) provider: &'a dyn Provider,
    config: &'a Config,
}

/// The place that a run's work is about.
pub(super) type Ticket<'a> = Place<'a>;

impl<'a> Place<'a> {
    /// A run's ticket. One that was started by hand may have none.
    pub(super) async fn of(run: &Run, store: &Store, config: &'a Config) -> Result<Option<Self>, StepError> {
        let Some(ticket) = run.ticket else { return Ok(None) };
        let stored = store.node(ticket).await?.ok_or_else(|| StepError::failed("its ticket is gone"))?;
        Self::new(stored, run.source.as_deref(), store, config).await.map(Some)
    }

    pub(super) async fn required(run: &Run, store: &Store, config: &'a Config) -> Result<Self, StepError> {
        Self::of(run, store, config).await?.ok_or_else(|| StepError::failed("the run has no ticket to write to"))
    }

    async fn new(
        stored: StoredNode,
        preferred: Option<&str>,
        store: &Store,
        config: &'a Config,
    ) -> Result<Self, StepError> {
        let (scope, _) = store.keys_of(&stored).await?;
        let has_its_type = |source: &&Source| source.node_type(&stored.node.node_type).is_some();
        let source = source_of(&scope, preferred, store, config).await?;
        let source = source.or(preferred.and_then(|name| config.source(name)).filter(has_its_type));
        let source = source
            .ok_or_else(|| StepError::failed(format!("the config no longer has the source of {}", stored.node.id)))?;
        Ok(Self { stored, scope, source, provider: &*source.feed.provider, config })
    }

    /// Another node, with this one's source if that has both.
    pub(super) async fn beside(&self, stored: StoredNode, store: &Store) -> Result<Self, StepError> {
        Self::new(stored, Some(self.source.name()), store, self.config).await
    }

    pub(super) fn is_of_same_source(&self, other: &Self) -> bool {
        self.source.name() == other.source.name()
    }

    pub(super) fn tracker(&self) -> Result<&'a dyn Tracker, StepError> {
        self.provider.tracker().ok_or_else(|| StepError::failed("the source of its ticket only reads"))
    }

    pub(super) fn writer_for(&self, write: &Write) -> Result<&'a dyn Writer, StepError> {
        self.provider
            .writer_for(write)
            .map_err(|refusal| StepError::failed(format!("its source cannot do this: {refusal}")))
    }

    /// The ticket, and then each of its pull requests that a sync has stored, oldest first.
    pub(super) async fn with_pull_requests(&self, context: &Context) -> Result<Vec<Self>, StepError> {
        let mut places = vec![self.clone()];
        for opened in context.outbox.pull_requests(&self.stored).await? {
            let pull = context.store.node_with_keys(&opened.scope, &opened.key).await?;
            let Some(pull) = pull.filter(|pull| pull.deleted_at.is_none()) else { continue };
            match self.beside(pull, &context.store).await {
                Err(StepError::Store(error)) => return Err(StepError::Store(error)),
                place => places.extend(place.ok()),
            }
        }
        Ok(places)
    }

    /// Where the run's change was made: the ticket, or a pull request for it.
    pub(super) async fn place_of_change(&self, run: &Run, queue: &Queue) -> Result<Self, StepError> {
        let place = match queue.node_of(run).await? {
            Some(own) => match self.config.provider_of(&own.node).and_then(|provider| provider.parent_of(&own.node)) {
                Some(parent) => queue.store().find_nodes(&parent, 1).await?.pop(),
                None => Some(own),
            },
            None => None,
        };
        match place.filter(|place| place.node_ref != self.stored.node_ref) {
            Some(place) => self.beside(place, queue.store()).await,
            None => Ok(self.clone()),
        }
    }
}

/// A source that covers the scope with this key: the `preferred` one if that does.
pub(super) async fn source_of<'a>(
    scope: &str,
    preferred: Option<&str>,
    store: &Store,
    config: &'a Config,
) -> Result<Option<&'a Source>, StepError> {
    let covering = store.sources_covering(scope, config.sources.iter().map(|source| &source.feed)).await?;
    let chosen = covering.iter().find(|feed| Some(feed.name.as_str()) == preferred).or(covering.first());
    Ok(chosen.and_then(|feed| config.source(&feed.name)))
}
