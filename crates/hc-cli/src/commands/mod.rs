//! One module for each command, and what several of them share.

pub(crate) mod accept;
pub(crate) mod agent;
pub(crate) mod cancel;
pub(crate) mod changes;
pub(crate) mod check;
pub(crate) mod cost;
pub(crate) mod describe;
pub(crate) mod discuss;
pub(crate) mod dismiss;
pub(crate) mod edits;
pub(crate) mod init;
pub(crate) mod logs;
pub(crate) mod mcp;
pub(crate) mod pause;
pub(crate) mod query;
pub(crate) mod refresh;
pub(crate) mod report;
pub(crate) mod rerun;
pub(crate) mod run;
pub(crate) mod runs;
pub(crate) mod sandbox;
pub(crate) mod serve;
pub(crate) mod show;
pub(crate) mod stats;
pub(crate) mod status;
pub(crate) mod store;
pub(crate) mod stream;
pub(crate) mod sync;
pub(crate) mod takeover;
pub(crate) mod why;
pub(crate) mod worker;
pub(crate) mod workspaces;

mod agent_lint;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use hc_engine::Engine;

use crate::signals::hand_over_if_interrupted;

/// How often a command that follows a log or a stream looks for more.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

/// For work that ends only with an error. Ctrl-C is the usual way to stop it, and is a success.
async fn until_interrupted(engine: &Engine, work: impl Future<Output = hc_engine::Error>) -> Result<ExitCode> {
    match hand_over_if_interrupted(engine, work).await? {
        Some(error) => Err(error.into()),
        None => Ok(ExitCode::SUCCESS),
    }
}
