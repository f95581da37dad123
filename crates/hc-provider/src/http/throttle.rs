//! Keeps all requests to one server within a cap for each minute. The pace is stored, so all processes share it.
//!
//! This is a token bucket. It holds a tenth of the cap and is refilled with the other nine tenths, so no
//! minute can see more than the cap.

use std::num::NonZeroU32;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::millis;
use crate::{Context, Error, lock};

const MINUTE_MILLIS: i64 = 60_000;
/// A secondary limit halves the cap for this long. A server with no cap counts as having [`ASSUMED_CAP`].
const LOWERED_FOR: Duration = Duration::from_secs(10 * 60);
const MIN_LOWERED_CAP: u32 = 10;
const ASSUMED_CAP: u32 = 600;

/// Which request goes first when the cap is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// It takes the next free slot, ahead of all that wait in any process.
    Urgent,
    /// The default.
    Normal,
    /// Of all such requests, only one at a time waits among the normal ones.
    Background,
}

tokio::task_local! {
    static PRIORITY: Priority;
}

impl Priority {
    /// That of this task.
    pub fn current() -> Self {
        PRIORITY.try_with(|priority| *priority).unwrap_or(Self::Normal)
    }

    /// Gives this priority to each request that `work` makes, through whichever provider.
    pub fn of<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        PRIORITY.scope(self, work)
    }
}

pub(super) struct Throttle {
    memo: String,
    /// As last seen in the store. With no cap, this alone tells whether the store need be asked.
    lowered: Mutex<Option<Lowered>>,
    waited_at: Mutex<Option<Instant>>,
    queue: tokio::sync::Mutex<()>,
    background_queue: tokio::sync::Mutex<()>,
}

/// Times are in milliseconds, by the store's clock.
#[derive(Default, Serialize, Deserialize)]
struct State {
    /// When the bucket is full again.
    full_at: i64,
    lowered: Option<Lowered>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Lowered {
    cap: u32,
    until: i64,
}

enum Slot {
    /// It is the caller's, once this time has passed.
    Taken(Duration),
    /// None is free for this long.
    Wait(Duration),
}

impl State {
    fn cap(&self, configured: Option<NonZeroU32>, now: i64) -> Option<u32> {
        let lowered = self.lowered.filter(|lowered| lowered.until > now).map(|lowered| lowered.cap);
        lowered.into_iter().chain(configured.map(NonZeroU32::get)).min()
    }

    fn take(&mut self, cap: u32, is_urgent: bool, now: i64) -> Slot {
        let bucket = (cap / 10).max(1);
        let refill = i64::from((MINUTE_MILLIS as u32).div_ceil(cap - bucket + 1)) + 1;
        // A clock that was set back must not stop all requests for as long.
        self.full_at = self.full_at.clamp(now, now + 10 * MINUTE_MILLIS);
        let wait = Duration::from_millis((self.full_at - i64::from(bucket - 1) * refill - now).max(0).unsigned_abs());
        if !wait.is_zero() && !is_urgent {
            return Slot::Wait(wait);
        }
        self.full_at += refill;
        Slot::Taken(wait)
    }
}

impl Throttle {
    pub(super) fn new(origin: &str) -> Self {
        Self {
            memo: format!("throttle {origin}"),
            lowered: Mutex::default(),
            waited_at: Mutex::default(),
            queue: Default::default(),
            background_queue: Default::default(),
        }
    }

    /// Learns of a secondary limit that another process has met.
    pub(super) async fn load(&self, context: &Context) -> Result<(), Error> {
        let stored = context.recall::<State>(&self.memo).await?;
        *lock(&self.lowered) = stored.and_then(|state| state.lowered);
        Ok(())
    }

    /// Waits until one more request may be sent.
    pub(super) async fn wait_for_slot(&self, cap: Option<NonZeroU32>, context: &Context) -> Result<(), Error> {
        let known = State { lowered: *lock(&self.lowered), ..State::default() };
        if known.cap(cap, context.now().as_millisecond()).is_none() {
            return Ok(());
        }
        let priority = if context.is_urgent { Priority::Urgent } else { Priority::current() };
        let is_urgent = priority == Priority::Urgent;
        let _background =
            if priority == Priority::Background { Some(self.background_queue.lock().await) } else { None };
        let _first_in_line = if is_urgent { None } else { Some(self.queue.lock().await) };
        loop {
            let take = |state: &mut State, now| state.cap(cap, now).map(|cap| state.take(cap, is_urgent, now));
            match self.update(context, take).await? {
                None => return Ok(()),
                Some(Slot::Taken(wait)) if wait.is_zero() => return Ok(()),
                Some(Slot::Taken(wait)) => {
                    tokio::time::sleep(wait).await;
                    return Ok(());
                }
                Some(Slot::Wait(wait)) => {
                    *lock(&self.waited_at) = Some(Instant::now());
                    tokio::time::sleep(wait).await;
                }
            }
        }
    }

    /// Halves the cap for a while.
    pub(super) async fn lower(&self, cap: Option<NonZeroU32>, context: &Context) -> Result<(), Error> {
        let halve = |state: &mut State, now| {
            let cap = state.cap(cap, now).unwrap_or(ASSUMED_CAP);
            let lowered = Lowered { cap: (cap / 2).max(MIN_LOWERED_CAP).min(cap), until: now + millis(LOWERED_FOR) };
            state.lowered = Some(lowered);
            lowered.cap
        };
        let cap = self.update(context, halve).await?;
        tracing::debug!(cap, "lowered the requests for each minute");
        Ok(())
    }

    /// Whether a request has had to wait within the last minute.
    pub(super) fn is_reached(&self) -> bool {
        lock(&self.waited_at).is_some_and(|at| millis(at.elapsed()) < MINUTE_MILLIS)
    }

    async fn update<T: Send>(
        &self,
        context: &Context,
        change: impl Fn(&mut State, i64) -> T + Sync,
    ) -> Result<T, Error> {
        let change_now = |state: &mut State| {
            let result = change(state, context.now().as_millisecond());
            *lock(&self.lowered) = state.lowered;
            result
        };
        context.update(&self.memo, change_now).await
    }
}
