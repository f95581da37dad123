//! Runs a command's future, and closes the stores that it opened.

use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use hc_engine::Engine;
use hc_sync::Store;
use tokio::runtime::Builder;

/// Time for each task to be dropped, which kills the command that it runs. There is a limit since, after Ctrl-C, a large
/// file may still be being read for a sync that no one waits for.
const MAX_SHUTDOWN_TIME: Duration = Duration::from_secs(2);

static OPEN_STORES: Mutex<Vec<Store>> = Mutex::new(Vec::new());

/// Has the engine's store closed when the command ends, however it does.
pub(crate) fn close_at_exit(engine: Engine) -> Engine {
    OPEN_STORES.lock().unwrap_or_else(PoisonError::into_inner).push(engine.store().clone());
    engine
}

pub(crate) fn on_one_thread(command: impl AsyncFnOnce() -> Result<ExitCode>) -> Result<ExitCode> {
    block_on(&mut Builder::new_current_thread(), command)
}

/// Two threads let a sync parse one page while it stores another.
pub(crate) fn on_two_threads(command: impl AsyncFnOnce() -> Result<ExitCode>) -> Result<ExitCode> {
    block_on(Builder::new_multi_thread().worker_threads(2), command)
}

/// If this were inlined, every command would pay for the stack that the largest future needs.
#[inline(never)]
fn block_on(builder: &mut Builder, command: impl AsyncFnOnce() -> Result<ExitCode>) -> Result<ExitCode> {
    let runtime = builder.enable_all().build().context("cannot start the runtime")?;
    let outcome = runtime.block_on(Box::pin(command()));
    let stores = std::mem::take(&mut *OPEN_STORES.lock().unwrap_or_else(PoisonError::into_inner));
    for store in stores {
        runtime.block_on(store.close());
    }
    runtime.shutdown_timeout(MAX_SHUTDOWN_TIME);
    outcome
}
