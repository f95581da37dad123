use std::collections::HashMap;
use std::hash::Hash;

use tokio::sync::watch;
use tokio::task::JoinSet;

/// The tasks that are under way, at most one for each key.
///
/// A key stays taken until [`next`](Self::next) has returned its task's result. Dropping the map
/// aborts the tasks, which leaves their [`Job`](crate::Job)s running.
#[derive(Debug)]
pub struct DedupMap<K, T> {
    stops: HashMap<K, watch::Sender<bool>>,
    tasks: JoinSet<(K, T)>,
}

/// Tells a task in a [`DedupMap`] that it should end.
#[derive(Debug)]
pub struct StopRequest(watch::Receiver<bool>);

impl StopRequest {
    /// Completes once [`DedupMap::stop`] has been called for this task.
    pub async fn received(&mut self) {
        if self.0.wait_for(|stop| *stop).await.is_err() {
            std::future::pending().await
        }
    }
}

impl<K, T> Default for DedupMap<K, T> {
    fn default() -> Self {
        Self { stops: HashMap::new(), tasks: JoinSet::new() }
    }
}

impl<K: Clone + Eq + Hash + Send + 'static, T: Send + 'static> DedupMap<K, T> {
    /// An empty map.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts `task` and returns true, unless `key` is taken.
    pub fn spawn<F>(&mut self, key: K, task: impl FnOnce(StopRequest) -> F) -> bool
    where
        F: Future<Output = T> + Send + 'static,
    {
        if self.stops.contains_key(&key) {
            return false;
        }
        let (stop, request) = watch::channel(false);
        let task = task(StopRequest(request));
        self.stops.insert(key.clone(), stop);
        self.tasks.spawn(async move { (key, task.await) });
        true
    }

    /// Asks the task with this key to end. Returns whether there is such a task.
    pub fn stop(&self, key: &K) -> bool {
        self.stops.get(key).map(|stop| stop.send_replace(true)).is_some()
    }

    /// Waits for any task to end and frees its key, or returns `None` if there is none.
    /// Safe to cancel. A task's panic is passed on.
    pub async fn next(&mut self) -> Option<(K, T)> {
        let (key, result) = match self.tasks.join_next().await? {
            Ok(ended) => ended,
            Err(failure) => std::panic::resume_unwind(failure.try_into_panic().ok()?),
        };
        self.stops.remove(&key);
        Some((key, result))
    }

    /// The keys that are taken.
    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.stops.keys()
    }

    /// Whether no task is under way.
    pub fn is_empty(&self) -> bool {
        self.stops.is_empty()
    }
}
