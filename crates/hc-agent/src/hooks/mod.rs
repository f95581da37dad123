//! Hooks inside an agent: guards and reminders, in Claude Code's dialect or in Code Puppy's.

pub(crate) mod aliases;
pub(crate) mod bridge;
pub(crate) mod checkout;
pub(crate) mod config;
pub(crate) mod dialect;
pub(crate) mod engine;
pub(crate) mod event;
pub(crate) mod handler;
pub(crate) mod install;
pub(crate) mod lint;
pub(crate) mod matcher;
pub(crate) mod scratch;
pub(crate) mod scripts;
pub(crate) mod sessions;
pub(crate) mod verdict;
