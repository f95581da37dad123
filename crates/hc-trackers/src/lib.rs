#![doc = include_str!("../README.md")]

mod detect;
mod edges;
mod events;
mod following;
mod forge;
mod gitea;
mod github;
mod gitlab;
mod jira;
mod linear;
mod names;
mod polling;
mod service;
mod signature;
mod tickets;

pub use detect::DetectedForge;
pub use following::PullRequests;
pub use forge::{Forge, Mirrored};
pub use gitlab::GitLab;
pub use jira::Jira;
#[cfg(fuzzing)]
pub use jira::adf::check_documents;
pub use linear::Linear;
pub use service::Options;
