//! Polling for ever: a loop for each source, and a worker beside them.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hc_exec::{DedupMap, StopRequest};
use hc_provider::Hint;
use hc_sync::{LockGuard, SyncOptions, Syncer};
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::Engine;
use super::poll::{Poll, PollRequest, Reported};
use super::sync::check_options;
use crate::config::{Config, Source};
use crate::error::{Error, Result};
use crate::observe::Event;
use crate::plan::fire_schedules;

const CONFIG_POLL_INTERVAL: Duration = Duration::from_secs(1);
const SCHEDULE_POLL_INTERVAL: Duration = Duration::from_millis(250);
/// How soon a watcher takes over from one that has died.
const STANDBY_POLL_INTERVAL: Duration = Duration::from_secs(1);

struct Watcher {
    engine: Engine,
    options: SyncOptions,
    /// Kept for as long as its config is, since it holds the open connections.
    syncer: Mutex<Option<(Arc<Config>, Arc<Syncer>)>>,
}

/// What a source's loop carries from poll to poll, and from one config to the next.
#[derive(Default)]
struct PollState {
    polled_at: Option<Instant>,
    /// Of several watchers, the one that holds this lock polls the source.
    source_lock: Option<LockGuard>,
    is_standing_by: bool,
    has_used_first_options: bool,
    reported: Reported,
    /// The polls that are under way. All but the newest have only quiet scopes or long passes left.
    polls: JoinSet<()>,
    /// A poll holds this for as long as no other may begin.
    turn: Arc<Mutex<()>>,
}

impl Engine {
    /// Polls each source at its interval and works the queue, for ever. It returns only if it cannot
    /// begin, or if the store is removed. `options.only` applies to every poll, and the other options
    /// to each source's first.
    pub async fn watch(&self, options: &SyncOptions) -> Error {
        let config = self.context.config.current().await;
        if let Err(error) = check_options(options, &config, &*self.context.observer) {
            return error;
        }
        let watcher = Arc::new(Watcher { engine: self.clone(), options: options.clone(), syncer: Mutex::default() });
        self.context.emit(Event::Watching(&watcher.sources(&config).map(Source::name).collect::<Vec<_>>()));
        tokio::select! {
            // The worker goes first, so that it is there for the runs of the first poll.
            biased;
            error = self.work() => error,
            never = Box::pin(self.keep_firing_schedules()) => match never {},
            never = watcher.keep_a_loop_for_each_source() => match never {},
        }
    }

    async fn keep_firing_schedules(&self) -> Infallible {
        let mut last_error = None;
        loop {
            let config = self.context.config.last_read();
            let fired = fire_schedules(self.queue(), &config, None).await.map_err(|error| error.to_string());
            match &fired {
                Ok(true) => self.context.queue_changed.notify_one(),
                Err(error) if last_error.as_ref() != Some(error) => self.context.emit(Event::Error(error)),
                _ => {}
            }
            last_error = fired.err();
            sleep(if config.schedules().is_empty() { CONFIG_POLL_INTERVAL } else { SCHEDULE_POLL_INTERVAL }).await;
        }
    }
}

impl Watcher {
    fn sources<'a>(&'a self, config: &'a Config) -> impl Iterator<Item = &'a Source> {
        let is_watched =
            |source: &&Source| self.options.only.as_ref().is_none_or(|only| only.contains(&source.feed.name));
        config.sources.iter().filter(is_watched)
    }

    /// When the config changes, each loop ends between two polls, and a new one takes its place.
    async fn keep_a_loop_for_each_source(self: Arc<Self>) -> Infallible {
        let mut loops = DedupMap::new();
        let mut states: HashMap<String, PollState> = HashMap::new();
        let mut last_config = self.engine.context.config.current().await;
        loop {
            let config = self.engine.context.config.current().await;
            if !Arc::ptr_eq(&config, &last_config) {
                for name in loops.keys() {
                    loops.stop(name);
                }
                last_config = config.clone();
            }
            for source in self.sources(&config) {
                let name = source.name().to_owned();
                loops.spawn(name.clone(), |stop| {
                    let state = states.remove(&name).unwrap_or_default();
                    self.clone().poll_until_stopped(name, source.interval, state, stop)
                });
            }
            tokio::select! {
                Some((name, state)) = loops.next() => {
                    // The state of a source that has left the config is dropped, and its lock with it.
                    if self.sources(&config).any(|source| source.name() == name) {
                        states.insert(name, state);
                    }
                }
                () = sleep(CONFIG_POLL_INTERVAL) => {}
            }
        }
    }

    async fn poll_until_stopped(
        self: Arc<Self>,
        name: String,
        interval: Duration,
        mut state: PollState,
        mut stop: StopRequest,
    ) -> PollState {
        let inbox = self.engine.inboxes.of(&name);
        loop {
            let turn = state.turn.clone().lock_owned().await;
            while let Some(ended) = state.polls.try_join_next() {
                ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            }
            let pause = if state.is_standing_by { STANDBY_POLL_INTERVAL } else { interval };
            let next_poll = state.polled_at.map_or_else(Instant::now, |last| last + pause);
            let request = tokio::select! {
                () = stop.received() => return state,
                hints = inbox.take() => Ok(Some(self.for_webhook(&name, hints, next_poll))),
                () = sleep_until(next_poll) => self.scheduled(&name, interval, &mut state).await,
            };
            let (engine, reported) = (self.engine.clone(), state.reported.clone());
            match request {
                Ok(Some(request)) => {
                    let (config, syncer) = self.syncer().await;
                    state.polls.spawn(Poll { engine, config, syncer, request, reported }.run(name.clone(), Some(turn)));
                }
                Ok(None) => {}
                Err(error) => reported.report(vec![format!("{name}: {error}")], Vec::new(), &engine),
            }
        }
    }

    fn for_webhook(&self, name: &str, hints: Vec<Hint>, next_poll: Instant) -> PollRequest {
        let mut options = SyncOptions::default();
        options.only = Some(vec![name.to_owned()]);
        options.hints = hints;
        options.take_turns_until = Some(next_poll.into_std());
        PollRequest { options, is_first: false }
    }

    /// Returns `None` if another watcher polls the source.
    async fn scheduled(&self, name: &str, interval: Duration, state: &mut PollState) -> Result<Option<PollRequest>> {
        let is_first = state.polled_at.is_none() || state.is_standing_by;
        let now = Instant::now();
        state.polled_at = Some(now);
        if !self.lock_source(name, state).await? {
            return Ok(None);
        }
        // A watcher runs for weeks, so a flag such as `allow_deletes` must not hold for every poll.
        let mut options = if state.has_used_first_options { SyncOptions::default() } else { self.options.clone() };
        state.has_used_first_options = true;
        options.only = Some(vec![name.to_owned()]);
        options.fresh_for = interval;
        options.take_turns_until = Some((now + interval).into_std());
        Ok(Some(PollRequest { options, is_first }))
    }

    /// Returns whether this watcher has the source's lock.
    async fn lock_source(&self, name: &str, state: &mut PollState) -> Result<bool> {
        if let Some(lock) = &mut state.source_lock
            && lock.is_kept().await
        {
            return Ok(true);
        }
        state.source_lock = None;
        state.source_lock = self.engine.store().try_lock(&format!("source-{name}")).await?;
        let has_lock = state.source_lock.is_some();
        if !has_lock && !state.is_standing_by {
            self.engine.context.emit(Event::StandingBy(name));
        }
        state.is_standing_by = !has_lock;
        Ok(has_lock)
    }

    async fn syncer(&self) -> (Arc<Config>, Arc<Syncer>) {
        let config = self.engine.context.config.current().await;
        let mut kept = self.syncer.lock().await;
        kept.take_if(|(built_for, _)| !Arc::ptr_eq(built_for, &config));
        let build = || (config.clone(), Arc::new(Syncer::new(self.engine.queue().clone(), config.sync_sources())));
        kept.get_or_insert_with(build).clone()
    }
}
