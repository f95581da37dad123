//! The providers that are for no service in particular. Those for trackers are in `hc-trackers`.

mod exec;
mod file;
mod git;
mod http;

mod documents;
mod mapping;
mod record_size;
mod snapshot;
mod snapshot_source;

pub use exec::Exec;
pub use file::Files;
pub use git::Git;
pub use http::{Http, HttpWrites};
pub use mapping::Mapping;
