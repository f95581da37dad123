//! Workspaces of real repositories in a folder.

mod branches;
mod isolation;
mod lfs;
mod migration;
mod random_edits;
mod refusals;
mod submodules;
mod support;
mod what_is_committed;
