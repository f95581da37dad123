//! What a syncer remembers of each scope from one sync to the next, and the order that follows from it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use hc_provider::{Error, lock};
use jiff::Timestamp;

use crate::store::Activity;

/// How long a change or a webhook keeps a scope active.
const ACTIVE_FOR: Duration = Duration::from_secs(60 * 60);

/// How a sync gets to a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PollClass {
    /// It is read whole, which may take long.
    Long,
    /// It is polled every time.
    Active,
    /// It takes turns with the other quiet ones.
    Quiet,
}

/// By each scope's key.
#[derive(Default)]
pub(super) struct Rota(Mutex<HashMap<String, Entry>>);

#[derive(Clone, Default)]
pub(super) struct Entry {
    /// When its last good pass began or, before that, when it was found.
    pub(super) polled_at: Option<Timestamp>,
    /// Of its last pass. It stands in each sync that does not get to the scope.
    pub(super) error: Option<Error>,
    /// The class in which a sync has taken it on.
    pub(super) claimed_in: Option<PollClass>,
}

/// Keeps other syncs off some scopes until it is dropped.
pub(super) struct Claim<'a> {
    rota: &'a Rota,
    keys: &'a [String],
}

impl Rota {
    pub(super) fn entry(&self, key: &str) -> Entry {
        lock(&self.0).get(key).cloned().unwrap_or_default()
    }

    /// Takes in what the store knows of a scope, and returns its class.
    pub(super) fn class_of(&self, key: &str, stored: Activity, now: Timestamp) -> PollClass {
        let mut entries = lock(&self.0);
        let entry = entries.entry(key.to_owned()).or_default();
        entry.polled_at = entry.polled_at.max(stored.polled_at).or(stored.full_at).or(Some(now));
        let is_recent = stored.active_at.is_some_and(|at| now.duration_since(at).unsigned_abs() < ACTIVE_FOR);
        match stored.has_baseline {
            false => PollClass::Long,
            // One that fails is tried each time, so that its error does not outlast its cause.
            true if is_recent || stored.has_work || entry.error.is_some() => PollClass::Active,
            true => PollClass::Quiet,
        }
    }

    /// `None` if another sync has one of them.
    pub(super) fn claim<'a>(&'a self, keys: &'a [String], class: PollClass) -> Option<Claim<'a>> {
        let mut entries = lock(&self.0);
        if keys.iter().any(|key| entries.get(key).is_some_and(|entry| entry.claimed_in.is_some())) {
            return None;
        }
        for key in keys {
            entries.entry(key.clone()).or_default().claimed_in = Some(class);
        }
        Some(Claim { rota: self, keys })
    }

    pub(super) fn record(&self, key: &str, began: Timestamp, error: Option<Error>) {
        let mut entries = lock(&self.0);
        let entry = entries.entry(key.to_owned()).or_default();
        if error.is_none() {
            entry.polled_at = Some(began);
        }
        entry.error = error;
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut entries = lock(&self.rota.0);
        for key in self.keys {
            entries.entry(key.clone()).or_default().claimed_in = None;
        }
    }
}
