#![doc = include_str!("../README.md")]

mod error;
mod files;
mod hooks;
mod host;
mod run;
pub mod sandbox;

pub use error::Error;
pub use files::{read_json, write_atomically};
pub use hooks::aliases::Aliases;
pub use hooks::config::Hook;
pub use hooks::dialect::Dialect;
pub use hooks::engine::HookEngine;
pub use hooks::event::Event;
pub use hooks::install::{Edit, Installation};
pub use hooks::scratch::{Note, Scratch};
pub use hooks::verdict::{HookResult, Permission, Verdict};
pub use host::{Answer, Host};
#[cfg(any(test, fuzzing))]
pub use run::check_stream;
pub use run::{
    Agent, AgentRun, Guards, McpServer, Price, ReviewVerdict, RunEvent, RunOutcome, RunResult, Share, Tokens,
};
