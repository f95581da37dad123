use std::any::{Any, TypeId};
use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::memory::Transient;
use crate::{Error, Memory, lock, to_json};

/// What a [`Provider`](crate::Provider) may use during one sync of one source, or for one write.
#[derive(Clone)]
pub struct Context {
    memory: Arc<dyn Memory>,
    shared: SharedState,
    /// Whether its requests are for a write, and so go ahead of a sync's.
    pub(crate) is_urgent: bool,
    has_written: Arc<AtomicBool>,
    warnings: Arc<Mutex<BTreeSet<String>>>,
    gaps: Arc<Mutex<BTreeSet<String>>>,
    requests_left: Arc<Mutex<Option<u32>>>,
}

/// Values that outlast a [`Context`] and that all sources share, such as a server's connections.
#[derive(Clone, Default)]
pub struct SharedState(Arc<Mutex<HashMap<(TypeId, String), SharedValue>>>);

type SharedValue = Arc<dyn Any + Send + Sync>;

/// One that remembers nothing beyond its own life, as for a test.
impl Default for Context {
    fn default() -> Self {
        Self::new(Arc::new(Transient::default()), SharedState::default())
    }
}

impl Context {
    /// One with no warnings yet.
    pub fn new(memory: Arc<dyn Memory>, shared: SharedState) -> Self {
        Self {
            memory,
            shared,
            is_urgent: false,
            has_written: Arc::default(),
            warnings: Arc::default(),
            gaps: Arc::default(),
            requests_left: Arc::default(),
        }
    }

    /// Has its requests go ahead of a sync's.
    #[must_use]
    pub fn urgent(self) -> Self {
        Self { is_urgent: true, ..self }
    }

    /// The time by the clock that all processes share.
    pub fn now(&self) -> Timestamp {
        self.memory.now()
    }

    /// This process's value of this type under `key`, which `create` makes on first use.
    pub fn shared<T: Any + Send + Sync>(&self, key: String, create: impl FnOnce() -> T) -> Arc<T> {
        let value = lock(&self.shared.0).entry((TypeId::of::<T>(), key)).or_insert_with(|| Arc::new(create())).clone();
        value.downcast().expect("its type is a part of its key")
    }

    /// What was last remembered under `key`, unless it has another shape by now.
    pub async fn recall<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Error> {
        Ok(self.memory.get(key).await?.and_then(|json| serde_json::from_str(&json).ok()))
    }

    /// Stores a value for later syncs. Begin the key with the provider's name.
    pub async fn remember<T: Serialize>(&self, key: &str, value: &T) -> Result<(), Error> {
        self.memory.set(key, Some(&to_json(value)?)).await
    }

    /// Removes what was remembered under `key`.
    pub async fn forget(&self, key: &str) -> Result<(), Error> {
        self.memory.set(key, None).await
    }

    /// Changes what is remembered under `key`, with no other process coming between.
    pub async fn update<T, R>(&self, key: &str, mut change: impl FnMut(&mut T) -> R + Send) -> Result<R, Error>
    where
        T: Default + Serialize + DeserializeOwned,
        R: Send,
    {
        let mut result = None;
        let mut change_json = |json: Option<&str>| {
            let mut value = json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
            result = Some(change(&mut value));
            to_json(&value)
        };
        self.memory.update(key, &mut change_json).await?;
        result.ok_or_else(|| Error::Store(format!("`{key}` was not updated")))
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

    /// Each that has been [reported](Self::report_gap).
    pub fn gaps(&self) -> Vec<Error> {
        lock(&self.gaps).iter().cloned().map(Error::Source).collect()
    }

    /// Notes that a request of a write may have changed something. The write then counts as hardcopy's own even if
    /// a later request fails. [`HttpClient::write`](crate::HttpClient::write) does this after each success.
    pub fn note_write(&self) {
        self.has_written.store(true, Ordering::Relaxed);
    }

    /// Whether a write has been [noted](Self::note_write).
    pub fn has_written(&self) -> bool {
        self.has_written.load(Ordering::Relaxed)
    }

    /// Notes what a server has said is left of its rate limit. The least of one sync is kept.
    pub(crate) fn note_requests_left(&self, left: u32) {
        let mut least = lock(&self.requests_left);
        *least = Some(least.map_or(left, |least| least.min(left)));
    }

    /// The least that a server has said is left of its rate limit.
    pub fn requests_left(&self) -> Option<u32> {
        *lock(&self.requests_left)
    }

    /// Each that has been [given](Self::warn).
    pub fn warnings(&self) -> Vec<String> {
        lock(&self.warnings).iter().cloned().collect()
    }
}
