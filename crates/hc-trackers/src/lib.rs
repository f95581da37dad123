#![doc = include_str!("../README.md")]

mod detect;
mod forge;
mod gitea;
mod github;

pub use detect::DetectedForge;
pub use forge::{Forge, Mirrored, PullRequests};
