//! A hook engine for coding agents: it runs the commands that a settings file ties to an agent's
//! events, and says whether the agent may go on.
//!
//! ```
//! use hc_agent::{Dialect, Event, HookEngine};
//! use serde_json::json;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), hc_agent::Error> {
//! let guard = json!({ "type": "command", "command": "echo 'no shell today' >&2; exit 1" });
//! let config = json!({ "PreToolUse": [{ "matcher": "Bash", "hooks": [guard] }] });
//! let engine = HookEngine::new(Dialect::CodePuppy, &config)?;
//!
//! let event = Event::new("PreToolUse").tool("agent_run_shell_command", json!({ "command": "git status" }));
//! let verdict = engine.process_event(&event).await;
//! assert!(verdict.blocked);
//! assert_eq!(verdict.reason.as_deref(), Some("no shell today"));
//! # Ok(())
//! # }
//! ```
//!
//! [`Host`] translates to and from each agent host, and [`Installation`] edits its settings file.
//! [`AgentRun`] runs a host headless.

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
