//! Where a provider's values outlast a sync.

use std::collections::HashMap;
use std::sync::Mutex;

use async_trait::async_trait;
use jiff::Timestamp;

use crate::{Error, lock};

/// Makes a key's new text from its old one.
pub type MemoryChange<'a> = &'a mut (dyn FnMut(Option<&str>) -> Result<String, Error> + Send);

/// Texts by key, and a clock, which all processes that sync together share. A store is one.
#[async_trait]
pub trait Memory: Send + Sync {
    /// The time by the shared clock.
    fn now(&self) -> Timestamp;

    /// The text under this key.
    async fn get(&self, key: &str) -> Result<Option<String>, Error>;

    /// Sets the text under this key, or removes it.
    async fn set(&self, key: &str, text: Option<&str>) -> Result<(), Error>;

    /// Changes the text under this key, with no other process coming between.
    async fn update(&self, key: &str, change: MemoryChange<'_>) -> Result<(), Error>;
}

/// One that goes with its process.
#[derive(Default)]
pub(crate) struct Transient(Mutex<HashMap<String, String>>);

#[async_trait]
impl Memory for Transient {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn get(&self, key: &str) -> Result<Option<String>, Error> {
        Ok(lock(&self.0).get(key).cloned())
    }

    async fn set(&self, key: &str, text: Option<&str>) -> Result<(), Error> {
        match text {
            Some(text) => lock(&self.0).insert(key.to_owned(), text.to_owned()),
            None => lock(&self.0).remove(key),
        };
        Ok(())
    }

    async fn update(&self, key: &str, change: MemoryChange<'_>) -> Result<(), Error> {
        let mut texts = lock(&self.0);
        let text = change(texts.get(key).map(String::as_str))?;
        texts.insert(key.to_owned(), text);
        Ok(())
    }
}
