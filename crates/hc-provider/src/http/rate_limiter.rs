//! Pauses requests to a server that has rate-limited us. The pause is stored, so other processes obey it too.

use std::sync::Mutex;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Context, Error, lock};

/// The first pause when the server does not say how long. It doubles while the refusals go on.
const DEFAULT_PAUSE_SECS: i64 = 60;
/// Caps a pause, so that one absurd header cannot disable a source for ever.
const MAX_PAUSE_SECS: i64 = 24 * 60 * 60;

pub(super) struct RateLimiter {
    memo: String,
    /// A longer pause is an error.
    max_wait: Duration,
    state: Mutex<State>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct State {
    closed_until: Timestamp,
    /// How many pauses in a row had no length from the server.
    blind_pauses: u32,
}

impl RateLimiter {
    pub(super) fn new(key: &str, max_wait: Duration) -> Self {
        Self { memo: format!("rate-limit {key}"), max_wait, state: Mutex::default() }
    }

    /// Loads a pause that an earlier or concurrent process stored.
    pub(super) async fn load(&self, context: &Context) -> Result<(), Error> {
        if let Some(stored) = context.recall::<State>(&self.memo).await? {
            let mut state = lock(&self.state);
            if stored.closed_until > state.closed_until {
                *state = stored;
            }
        }
        Ok(())
    }

    /// Pauses for so many seconds, or for a growing time if the server did not say.
    pub(super) async fn pause(&self, seconds: Option<i64>, context: &Context) -> Result<(), Error> {
        let now = Timestamp::now();
        let closed = {
            let mut state = lock(&self.state);
            let seconds = match seconds {
                Some(seconds) => seconds.clamp(1, MAX_PAUSE_SECS),
                // A concurrent request has already started this pause.
                None if state.closed_until > now => return Ok(()),
                None => {
                    state.blind_pauses += 1;
                    DEFAULT_PAUSE_SECS << (state.blind_pauses - 1).min(6)
                }
            };
            state.closed_until = state.closed_until.max(now + SignedDuration::from_secs(seconds));
            *state
        };
        context.remember(&self.memo, &closed).await
    }

    /// Notes that the server answers again.
    pub(super) async fn reset_backoff(&self, context: &Context) -> Result<(), Error> {
        let relaxed = {
            let mut state = lock(&self.state);
            if state.blind_pauses == 0 || state.closed_until > Timestamp::now() {
                return Ok(());
            }
            state.blind_pauses = 0;
            *state
        };
        context.remember(&self.memo, &relaxed).await
    }

    /// When the pause ends, if there is one.
    pub(super) fn paused_until(&self) -> Option<Timestamp> {
        Some(lock(&self.state).closed_until).filter(|until| *until > Timestamp::now())
    }

    /// Waits for the pause to end, or fails if that would take too long.
    pub(super) async fn wait(&self, server: &str) -> Result<(), Error> {
        loop {
            let until = lock(&self.state).closed_until;
            let Ok(wait) = Duration::try_from(until.duration_since(Timestamp::now())) else { return Ok(()) };
            if wait > self.max_wait {
                return Err(Error::RateLimited { server: server.to_owned(), until });
            }
            tracing::warn!("{server} has rate-limited this client; waiting until {until:.0}");
            tokio::time::sleep(wait + Duration::from_millis(1)).await;
        }
    }
}
