use std::any::Any;
use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Store};

/// What a [`Provider`](crate::Provider) may use during one sync of one source.
#[derive(Clone)]
pub struct Context {
    pub(crate) store: Store,
    pub(crate) shared: SharedState,
    /// Whether its requests are for a write, and so go ahead of a sync's.
    pub(crate) is_urgent: bool,
    has_written: Arc<AtomicBool>,
    warnings: Arc<Mutex<BTreeSet<String>>>,
    gaps: Arc<Mutex<BTreeSet<String>>>,
    requests_left: Arc<Mutex<Option<u32>>>,
}

/// Values that last as long as the syncer and that all its sources share, such as a server's connections.
#[derive(Clone, Default)]
pub(crate) struct SharedState(Arc<Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>>);

impl SharedState {
    /// The value under `key`, which `create` makes on first use. Each key must be used with one type only.
    pub(crate) fn get_or_create<T: Any + Send + Sync>(&self, key: String, create: impl FnOnce() -> T) -> Arc<T> {
        let value = lock(&self.0).entry(key).or_insert_with(|| Arc::new(create())).clone();
        value.downcast().expect("each key is used with one type")
    }
}

impl Context {
    pub(crate) fn new(store: Store, shared: SharedState) -> Self {
        Self {
            store,
            shared,
            is_urgent: false,
            has_written: Arc::default(),
            warnings: Arc::default(),
            gaps: Arc::default(),
            requests_left: Arc::default(),
        }
    }

    /// What was last remembered under `key`, unless it has another shape by now.
    pub async fn recall<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Error> {
        Ok(self.store.memo(key).await?.and_then(|json| serde_json::from_str(&json).ok()))
    }

    /// Stores a value for later syncs. Begin the key with the provider's name.
    pub async fn remember<T: Serialize>(&self, key: &str, value: &T) -> Result<(), Error> {
        self.store.set_memo(key, &crate::store::to_json(value)?).await
    }

    /// Tells the user of something that does not stop the sync.
    pub fn warn(&self, message: impl Into<String>) {
        lock(&self.warnings).insert(message.into());
    }

    /// Reports that `what` cannot be read. That is an error of the sync, which stores all the rest even so.
    /// A failure of the store is handed back, since nothing can go on after it.
    pub fn report_gap(&self, what: &str, cause: Error) -> Result<(), Error> {
        if let Error::Store(_) = cause {
            return Err(cause);
        }
        lock(&self.gaps).insert(format!("cannot see {what}: {cause}"));
        Ok(())
    }

    pub(crate) fn gaps(&self) -> Vec<Error> {
        lock(&self.gaps).iter().cloned().map(Error::Source).collect()
    }

    /// Notes that a request of a write may have changed something. A [`Writer`](crate::Writer) that sends several
    /// calls this after each, so that the write counts as hardcopy's own even if a later one fails.
    pub fn note_write(&self) {
        self.has_written.store(true, Ordering::Relaxed);
    }

    pub(crate) fn has_written(&self) -> bool {
        self.has_written.load(Ordering::Relaxed)
    }

    /// Notes what a server has said is left of its rate limit. The least of one sync is kept.
    pub(crate) fn note_requests_left(&self, left: u32) {
        let mut least = lock(&self.requests_left);
        *least = Some(least.map_or(left, |least| least.min(left)));
    }

    pub(crate) fn requests_left(&self) -> Option<u32> {
        *lock(&self.requests_left)
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        lock(&self.warnings).iter().cloned().collect()
    }
}

/// Locks a mutex and ignores poisoning: no code in this crate leaves a locked value half-updated.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
