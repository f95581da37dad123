#![doc = include_str!("../README.md")]

mod build_output;
mod catch_up;
mod clone;
mod commit;
mod difference;
mod error;
mod files;
mod flush;
mod git;
mod globs;
mod identity;
mod lfs;
mod lock;
mod migrate;
mod persons_changes;
mod prepare;
mod publish;
mod removal;
mod repository;
mod setup_cache;
mod snapshot;
mod spec;
mod submodules;
mod tidy;
mod workspace;

pub use build_output::Caches;
pub use difference::{ChangedFile, Difference, FileStatus};
pub use error::{Error, ErrorKind};
pub use globs::Globs;
pub use identity::Account;
pub use publish::{Limits, Pushed, Rules, Secret};
pub use setup_cache::Cached;
pub use snapshot::Snapshot;
pub use spec::{Remote, Spec, flat_branch_name, safe_name};
pub use tidy::tidy;
pub use workspace::Workspace;
