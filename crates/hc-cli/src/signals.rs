use anyhow::{Context, Result};
use hc_engine::Engine;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The status of a command that was interrupted before it was done, as a shell reports it.
pub(crate) const INTERRUPTED: u8 = 130;

/// Ctrl-C and TERM, which no longer end the process once this exists.
pub(crate) struct Interrupts([Signal; 2]);

impl Interrupts {
    pub(crate) fn catch() -> Result<Self> {
        let catch = |kind| signal(kind).context("cannot catch signals");
        Ok(Self([catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?]))
    }

    pub(crate) async fn received(mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }

    /// The result of `work`, unless a signal comes first.
    pub(crate) async fn allow<T>(self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            done = work => Some(done),
            () = self.received() => None,
        }
    }
}

/// The result of `work`, or `None` after Ctrl-C or TERM. What `work` leaves undone then goes to a detached worker.
pub(crate) async fn hand_over_if_interrupted<T>(engine: &Engine, work: impl Future<Output = T>) -> Result<Option<T>> {
    let done = Interrupts::catch()?.allow(Box::pin(work)).await;
    if done.is_none() {
        engine.hand_over().await?;
    }
    Ok(done)
}
