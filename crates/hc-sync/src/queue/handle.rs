use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use hc_provider::Error;

use super::Subscriber;
use crate::Store;
use crate::store::{Db, Tx};

/// The runs in a store: queued, under way and ended.
#[derive(Clone)]
pub struct Queue {
    pub(crate) store: Store,
    subscriber: Option<Arc<dyn Subscriber>>,
}

impl From<Store> for Queue {
    fn from(store: Store) -> Self {
        Self { store, subscriber: None }
    }
}

impl Queue {
    /// Has `subscriber` asked about each event that is stored through this queue or its clones.
    #[must_use]
    pub fn with_subscriber(self, subscriber: Arc<dyn Subscriber>) -> Self {
        Self { subscriber: Some(subscriber), ..self }
    }

    /// The store that it is kept in.
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) async fn begin(&self) -> Result<QueueTx, Error> {
        Ok(self.join(self.store.begin().await?))
    }

    /// Lets a transaction of its store change the queue too.
    pub(crate) fn join(&self, tx: Tx) -> QueueTx {
        QueueTx { tx, subscriber: self.subscriber.clone() }
    }
}

impl std::fmt::Debug for Queue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Queue").finish_non_exhaustive()
    }
}

/// A transaction in which events can be published, since it knows who subscribes to them.
pub(crate) struct QueueTx {
    tx: Tx,
    pub(super) subscriber: Option<Arc<dyn Subscriber>>,
}

impl QueueTx {
    pub(crate) async fn commit(self) -> Result<(), Error> {
        self.tx.commit().await
    }

    pub(crate) async fn commit_and_notify(self) -> Result<(), Error> {
        self.tx.commit_and_notify().await
    }

    pub(crate) async fn rollback(self) -> Result<(), Error> {
        self.tx.rollback().await
    }
}

impl Deref for QueueTx {
    type Target = Tx;

    fn deref(&self) -> &Tx {
        &self.tx
    }
}

impl DerefMut for QueueTx {
    fn deref_mut(&mut self) -> &mut Tx {
        &mut self.tx
    }
}

impl<'a> From<&'a mut QueueTx> for Db<'a> {
    fn from(tx: &'a mut QueueTx) -> Self {
        Self::Tx(&mut tx.tx)
    }
}
