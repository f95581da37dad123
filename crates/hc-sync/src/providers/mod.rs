//! One module for each kind of source. Nothing outside a module knows what it talks to.

mod exec;
mod file;
mod git;
mod gitea;
mod github;
mod http;

mod documents;
mod forge;
mod mapping;
mod snapshot;
mod snapshot_source;

pub use exec::Exec;
pub use file::Files;
pub use forge::{DetectedForge, Forge, PullRequests};
pub use git::Git;
pub use http::{Http, HttpWrites};
pub use mapping::Mapping;
