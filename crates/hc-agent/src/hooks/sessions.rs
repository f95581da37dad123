//! Counters that last for an agent's session: which `once` hooks have succeeded, and how many stops in a row
//! were blocked.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OwnedMutexGuard;

use crate::{Note, Scratch};

type Counters = HashMap<String, Arc<tokio::sync::Mutex<u32>>>;

#[derive(Debug)]
pub(crate) enum Sessions {
    Memory(Mutex<HashMap<String, Counters>>),
    Shared(Scratch),
}

/// A locked counter. No other task or process can read or set it until this value is dropped.
pub(crate) enum Counter {
    Memory(OwnedMutexGuard<u32>),
    Shared(Note),
}

impl Sessions {
    pub(crate) async fn counter(&self, session: &str, name: &str) -> io::Result<Counter> {
        match self {
            Self::Memory(sessions) => {
                let counter = {
                    let mut sessions = sessions.lock().unwrap_or_else(PoisonError::into_inner);
                    sessions.entry(session.to_owned()).or_default().entry(name.to_owned()).or_default().clone()
                };
                Ok(Counter::Memory(counter.lock_owned().await))
            }
            Self::Shared(scratch) => {
                let scratch = scratch.clone();
                let key = format!("agent\0{session}\0{name}");
                tokio::task::spawn_blocking(move || scratch.open(&key)).await?.map(Counter::Shared)
            }
        }
    }

    /// Drops a session's counters from memory. Shared counters are left to expire, since another process may use them.
    pub(crate) fn forget(&self, session: &str) {
        if let Self::Memory(sessions) = self {
            sessions.lock().unwrap_or_else(PoisonError::into_inner).remove(session);
        }
    }
}

impl Counter {
    pub(crate) fn get(&self) -> u32 {
        match self {
            Self::Memory(count) => **count,
            Self::Shared(note) => note.read().ok().and_then(|count| count.parse().ok()).unwrap_or(0),
        }
    }

    pub(crate) fn set(&mut self, count: u32) -> io::Result<()> {
        match self {
            Self::Memory(kept) => **kept = count,
            Self::Shared(note) => note.write(&count.to_string())?,
        }
        Ok(())
    }
}
