#![doc = include_str!("../README.md")]

mod context;
mod edge;
mod editor;
mod error;
pub mod http;
mod memory;
mod node_type;
mod probe;
mod provider;
mod section;
mod variables;
mod webhook;
mod write;

pub use async_trait::async_trait;
pub use context::{Context, SharedState};
pub use edge::{Edge, Implied};
pub use editor::{NewNode, NodeEditor};
pub use error::{Error, ErrorKind};
pub use http::{HttpClient, HttpOptions, HttpResponse};
pub use memory::{Memory, MemoryChange};
pub use node_type::{AttrForm, NodeType, Role};
pub use probe::{Finding, FindingStatus, Needs};
pub use provider::{
    Act, Coverage, Ending, Fate, Follower, Incomplete, LastEdit, Mode, Page, Pages, People, Provider, Record, Scope,
};
pub use section::ChecksSection;
pub use variables::{expand_variables, expand_variables_with};
pub use webhook::{Hint, Webhook};
pub use write::{
    Account, CodeHost, Outgoing, PullRequest, Repository, Tracker, Write, WriteError, WriteResult, Writer, is_marker,
    marked, marker_in, new_marker,
};

/// A short hash that tells values apart. Another release may compute another, so it is no lasting key.
pub fn digest(value: &impl std::hash::Hash) -> String {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(value))
}

/// A value as JSON text, such as for a cursor.
pub fn to_json(value: &impl serde::Serialize) -> Result<String, Error> {
    serde_json::to_string(value).map_err(|error| Error::Store(format!("cannot store a value: {error}")))
}

/// Locks a mutex and ignores poisoning, for values that no code leaves half-updated.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
