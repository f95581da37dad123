#![doc = include_str!("../README.md")]

mod aliases;
mod bridge;
mod checkout;
mod config;
mod dialect;
mod engine;
mod error;
mod event;
mod files;
mod handler;
mod host;
mod install;
mod lint;
mod matcher;
mod run;
mod scratch;
mod scripts;
mod sessions;
mod verdict;

pub use aliases::Aliases;
pub use config::Hook;
pub use dialect::Dialect;
pub use engine::HookEngine;
pub use error::Error;
pub use event::Event;
pub use files::{read_json, write_atomically};
pub use host::{Answer, Host};
pub use install::{Edit, Installation};
#[cfg(any(test, fuzzing))]
pub use run::check_stream;
pub use run::{AgentRun, Guards, McpServer, Price, RunEvent, RunOutcome, RunResult, Tokens};
pub use scratch::{Note, Scratch};
pub use verdict::{HookResult, Permission, Verdict};
