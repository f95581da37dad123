//! One sync's way through its scopes: all of them, or as many as its time allows.
//!
//! A sync that takes turns has three classes of poll, which go side by side. It reads every active scope, goes through
//! the quiet ones until its time is up, and takes on those that must be read whole. The next such sync may
//! begin once the active ones are read, and leaves alone what this one still has.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures_util::future::{FutureExt, join_all};
use futures_util::stream::{FuturesUnordered, StreamExt};
use hc_provider::http::Priority;
use hc_provider::{Error, lock};
use jiff::Timestamp;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tracing::{Instrument, debug_span};

use super::rota::PollClass;
use super::{Found, Report, SyncOptions, Syncer};
use crate::store::Activity;
use crate::{Counts, Planner, Queue, Source};

/// Scopes read at once in one class.
const PARALLEL_SCOPES: usize = 8;
/// A sync that is killed then goes on, next time, about where it was.
const RECORD_POLLS_EVERY: Duration = Duration::from_secs(10);

/// How many polls of each class a source may have under way, which all of its syncs share.
pub(super) struct Slots {
    quiet: Semaphore,
    long: Semaphore,
}

impl Default for Slots {
    fn default() -> Self {
        Self { quiet: Semaphore::new(PARALLEL_SCOPES), long: Semaphore::new(PARALLEL_SCOPES) }
    }
}

pub(super) struct Round<'a> {
    syncer: &'a Syncer,
    /// By the index that a [`Found`] has of its finders.
    sources: &'a [&'a Source],
    options: &'a SyncOptions,
    planner: &'a dyn Planner,
    tally: Mutex<Tally>,
}

struct Tally {
    report: Report,
    /// The keys of the scopes that this round has read, well or not.
    read: HashSet<String>,
    unrecorded_polls: Vec<(String, Timestamp)>,
    recorded_at: Instant,
}

/// The scopes of one name, such as a repository's issues and then its comments. They take their turn together.
struct Group<'a> {
    scopes: Vec<&'a Found>,
    keys: Vec<String>,
    class: PollClass,
    polled_at: Option<Timestamp>,
    is_full_pass_due: bool,
    is_named_by_hint: bool,
}

impl<'a> Round<'a> {
    pub(super) fn new(
        syncer: &'a Syncer,
        sources: &'a [&'a Source],
        options: &'a SyncOptions,
        planner: &'a dyn Planner,
        report: Report,
    ) -> Self {
        let tally =
            Tally { report, read: Default::default(), unrecorded_polls: Vec::new(), recorded_at: Instant::now() };
        Self { syncer, sources, options, planner, tally: Mutex::new(tally) }
    }

    /// Returns the report, and whether any scope was read.
    pub(super) async fn run(self, found: &[Found]) -> (Report, bool) {
        if let [only] = found {
            // With nothing to choose between, the store need not be asked or told.
            self.read(only, false).await;
        } else {
            let groups = self.groups(found).await;
            match self.options.take_turns_until {
                Some(deadline) => self.take_turns(&groups, deadline).await,
                None => self.read_all(&groups).await,
            }
            self.record_polls(Duration::ZERO).await;
        }
        let mut tally = lock(&self.tally);
        for found in found {
            let key = found.scope.key();
            if !tally.read.contains(&key) {
                tally.report.add(&found.finders, Counts::default(), self.syncer.rota.entry(&key).error);
            }
        }
        (tally.report.clone(), !tally.read.is_empty())
    }

    /// The active ones come first, and within each class the longest unpolled.
    async fn groups<'f>(&self, found: &'f [Found]) -> Vec<Group<'f>> {
        let Syncer { queue: Queue { store, .. }, rota, .. } = self.syncer;
        let is_closed = |node: &_| self.sources.iter().any(|source| source.provider.is_closed(node));
        // If the store fails, each pass meets the same error and reports it.
        let activity: HashMap<String, Activity> = store.activity(is_closed).await.unwrap_or_default();
        let now = store.now();
        let mut by_name: BTreeMap<(usize, String), Group<'f>> = BTreeMap::new();
        for found in found {
            let key = found.scope.key();
            let stored = activity.get(&key).copied().unwrap_or_default();
            let is_named_by_hint = self.options.hints.iter().any(|hint| hint.names(&found.addresses));
            let class = match rota.class_of(&key, stored, now) {
                _ if self.options.full => PollClass::Long,
                PollClass::Quiet if is_named_by_hint => PollClass::Active,
                class => class,
            };
            let group = by_name.entry((found.finders[0], found.scope.name())).or_insert_with(|| Group {
                scopes: Vec::new(),
                keys: Vec::new(),
                class,
                polled_at: rota.entry(&key).polled_at,
                is_full_pass_due: false,
                is_named_by_hint: false,
            });
            group.class = group.class.min(class);
            group.is_full_pass_due |= self.source_of(found).is_full_pass_due(stored.full_at, stored.full_tried_at, now);
            group.is_named_by_hint |= is_named_by_hint;
            group.scopes.push(found);
            group.scopes.sort_by_key(|found| found.scope.has_parents());
            group.keys.push(key);
        }
        let mut groups: Vec<Group<'f>> = by_name.into_values().collect();
        groups.sort_by_key(|group| (group.class != PollClass::Active, group.polled_at));
        groups
    }

    async fn read_all(&self, groups: &[Group<'_>]) {
        for has_parents in [false, true] {
            let mut running = FuturesUnordered::new();
            for group in groups {
                for found in &group.scopes {
                    if found.scope.has_parents() != has_parents {
                        continue;
                    }
                    if running.len() == PARALLEL_SCOPES {
                        running.next().await;
                    }
                    running.push(self.read(found, false));
                }
            }
            while running.next().await.is_some() {}
        }
    }

    async fn take_turns(&self, groups: &[Group<'_>], deadline: Instant) {
        let active_places = Semaphore::new(PARALLEL_SCOPES);
        // Each active group holds a sender until it is read, or has begun a full pass.
        let (unread, mut all_read) = mpsc::channel::<()>(1);
        let mut active = Vec::new();
        let mut quiet = Vec::new();
        let mut long = Vec::new();
        for group in groups {
            match group.class {
                PollClass::Active => active.push(self.read_active(group, &active_places, unread.clone())),
                PollClass::Quiet => quiet.push(group),
                PollClass::Long => long.push(self.read_whole(group)),
            }
        }
        drop(unread);
        let announce = async {
            all_read.recv().await;
            self.planner.active_scopes_read();
        };
        tokio::join!(join_all(active), join_all(long), self.read_quiet(quiet, deadline), announce);
    }

    async fn read_active(&self, group: &Group<'_>, places: &Semaphore, unread: mpsc::Sender<()>) {
        let place = places.acquire().await.ok();
        self.read_changes(group, (place, unread)).await;
    }

    /// Begins one group after another, as places come free. Those that are free at once are taken even after the deadline.
    async fn read_quiet(&self, groups: Vec<&Group<'_>>, deadline: Instant) {
        let mut running = FuturesUnordered::new();
        'groups: for group in groups {
            let mut next_place =
                std::pin::pin!(tokio::time::timeout_at(deadline.into(), self.slots_of(group).quiet.acquire()));
            let place = loop {
                tokio::select! {
                    biased;
                    place = &mut next_place => match place {
                        Ok(place) => break place.ok(),
                        Err(_) => break 'groups,
                    },
                    Some(()) = running.next() => {}
                }
            };
            // A turn that the last sync began may have ended since the groups were put in order.
            if self.syncer.rota.entry(&group.keys[0]).polled_at == group.polled_at {
                running.push(Priority::Background.of(self.read_changes(group, place)));
            }
        }
        while running.next().await.is_some() {}
    }

    async fn read_whole(&self, group: &Group<'_>) {
        let Some(_claim) = self.syncer.rota.claim(&group.keys, PollClass::Long) else { return };
        let _place = self.slots_of(group).long.acquire().await;
        Priority::Background.of(self.read_group(group, false)).await;
    }

    /// `place` is what the group holds in its class. A full pass gives that up, so that it holds no other group up.
    async fn read_changes<P>(&self, group: &Group<'_>, place: P) {
        let rota = &self.syncer.rota;
        let long_place: Option<SemaphorePermit<'_>> =
            if group.is_full_pass_due { self.slots_of(group).long.try_acquire().ok() } else { None };
        let claim = rota.claim(&group.keys, if long_place.is_some() { PollClass::Long } else { group.class });
        // A pass that is under way may have missed what a hint is about, and is waited for unless it is a long one.
        let waits = group.is_named_by_hint && rota.entry(&group.keys[0]).claimed_in != Some(PollClass::Long);
        match (&claim, long_place) {
            (Some(_), Some(_long_place)) => {
                drop(place);
                Priority::Background.of(self.read_group(group, false)).await;
            }
            _ if claim.is_some() || waits => self.read_group(group, true).await,
            _ => {}
        }
    }

    async fn read_group(&self, group: &Group<'_>, defers_full_pass: bool) {
        for found in &group.scopes {
            self.read(found, defers_full_pass).await;
        }
    }

    async fn read(&self, found: &Found, defers_full_pass: bool) {
        let source = self.source_of(found);
        let (key, name) = (found.scope.key(), found.scope.name());
        let began = self.syncer.queue.store.now();
        let mut counts = Counts::default();
        // On the heap, so that a thousand groups which wait for their turn are small.
        let passes =
            self.syncer.sync_scope(found, source, self.options, self.planner, defers_full_pass, &mut counts).boxed();
        let result = passes.instrument(debug_span!("scope", source = source.name, scope = name)).await;
        let error =
            result.err().filter(|error| !matches!(error, Error::NotListedYet(_))).map(|error| error.within(&name));
        self.syncer.rota.record(&key, began, error.clone());
        let has_others = {
            let mut tally = lock(&self.tally);
            tally.unrecorded_polls.extend(error.is_none().then(|| (key.clone(), began)));
            tally.report.add(&found.finders, counts, error);
            tally.read.insert(key);
            tally.read.len() > 1
        };
        if has_others {
            self.record_polls(RECORD_POLLS_EVERY).await;
        }
    }

    /// Stores when each scope was polled, unless that was last done within `min_interval`.
    async fn record_polls(&self, min_interval: Duration) {
        let polls = {
            let mut tally = lock(&self.tally);
            if tally.recorded_at.elapsed() < min_interval || tally.unrecorded_polls.is_empty() {
                return;
            }
            tally.recorded_at = Instant::now();
            std::mem::take(&mut tally.unrecorded_polls)
        };
        // This only orders a later process's polls, so a failure is no error of the sync.
        if let Err(error) = self.syncer.queue.store.record_polls(&polls).await {
            tracing::debug!(%error, "cannot record the polls");
        }
    }

    fn source_of(&self, found: &Found) -> &'a Source {
        self.sources[found.finders[0]]
    }

    fn slots_of(&self, group: &Group<'_>) -> &'a Slots {
        &self.syncer.slots[&self.source_of(group.scopes[0]).name]
    }
}
