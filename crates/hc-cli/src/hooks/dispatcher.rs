//! Works the queue. Each round makes this process's tasks agree with what the store says that it
//! holds, so a new claim, an adoption after a crash and a cancellation all take one path.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use hc_sync::{Hold, Run, Selection};
use tokio::time::{Instant, sleep};

use super::Engine;
use super::crew::{BUSY_ROUND, Crew, lane};
use super::supervisor::HOOK_REMOVED;
use crate::config::Config;
use crate::output::run::sentence;
use crate::output::time;

const IDLE_ROUND: Duration = Duration::from_secs(1);
const PRUNE_EVERY: Duration = Duration::from_secs(60 * 60);

/// A worker for background runs. Dropping it leaves their commands running, for another to adopt.
pub(crate) struct Dispatcher<'a> {
    engine: &'a Engine,
    crew: Crew,
    /// While it has this, no other process here leaves a worker behind, with an environment of its own.
    duty: Option<Hold>,
    sign_of_all: Option<Hold>,
    /// Under the top-level cap, it claims nothing before this, so that another worker gets a turn.
    yields_until: Option<Instant>,
    /// When each hook last had a turn, counted in claims.
    turns: HashMap<String, u64>,
    claims: u64,
    /// Each hook that its config has ever had.
    known_hooks: HashSet<String>,
    pruned_at: Instant,
    narrates: bool,
    /// The last round's error, which is not said again while it lasts.
    reported: Option<String>,
}

impl<'a> Dispatcher<'a> {
    pub(crate) async fn new(engine: &'a Engine) -> Result<Self> {
        let crew = Crew::new(&engine.project, &engine.store, engine.store.worker().await?, false);
        Ok(Self {
            engine,
            crew,
            duty: None,
            sign_of_all: None,
            yields_until: None,
            turns: HashMap::new(),
            claims: 0,
            known_hooks: HashSet::new(),
            pruned_at: Instant::now(),
            narrates: false,
            reported: None,
        })
    }

    /// Has it print each run's start and end.
    pub(crate) fn narrated(self) -> Self {
        Self { narrates: true, ..self }
    }

    pub(super) fn take_duty(&mut self) -> Result<bool> {
        if self.duty.is_none() {
            self.duty = self.engine.hold_duty()?;
        }
        if self.sign_of_all.is_none() && self.engine.share.covers_all() {
            self.sign_of_all = self.engine.hold_sign_of_all()?;
        }
        Ok(self.duty.is_some())
    }

    pub(super) fn leave_duty(&mut self) {
        self.duty = None;
    }

    /// A store that was removed can still be used while it is open, and would start runs that nobody can see.
    pub(super) fn require_store(&self) -> Result<()> {
        ensure!(self.crew.worker.is_recognised(), "the store was removed, so this worker has stopped");
        Ok(())
    }

    /// Works until no run of this hook, or of any, is under way or will start by itself.
    pub(crate) async fn work_off(&mut self, hook: Option<&str>) -> Result<()> {
        while self.engine.has_work(hook).await? {
            self.require_store()?;
            self.round(BUSY_ROUND).await?;
        }
        Ok(())
    }

    /// Returns only if the store is removed.
    pub(crate) async fn work_for_ever(&mut self) -> anyhow::Error {
        loop {
            if let Err(error) = self.patient_round().await {
                return error;
            }
        }
    }

    /// Works until `other` is done, and then to the end of its round: one that was cut short would
    /// lose track of whose turn it is.
    pub(crate) async fn work_beside<T>(&mut self, other: impl Future<Output = Result<T>>) -> Result<T> {
        let is_done = Cell::new(false);
        let bell = &self.engine.bell;
        let other = async {
            let done = other.await;
            is_done.set(true);
            bell.notify_one();
            done
        };
        let work = async {
            while !is_done.get() {
                self.patient_round().await?;
            }
            Ok(())
        };
        tokio::try_join!(other, work).map(|(done, ())| done)
    }

    /// Whether it is watching a command, whose timeout needs no store.
    pub(super) fn is_supervising(&mut self) -> bool {
        self.crew.forget_ended();
        self.crew.under_way() > 0
    }

    /// Fails only if the store is removed. Any other error may pass, as a full disk does, so it is
    /// reported once and the work goes on.
    async fn patient_round(&mut self) -> Result<()> {
        self.require_store()?;
        let error = self.round(IDLE_ROUND).await.err().map(|error| format!("{error:#}"));
        if let Some(error) = &error {
            if self.reported.as_ref() != Some(error) {
                self.engine.printer.error(error);
            }
            sleep(IDLE_ROUND).await;
        }
        self.reported = error;
        Ok(())
    }

    /// Ends with a pause, which is `idle` long if this worker has nothing to do.
    pub(super) async fn round(&mut self, idle: Duration) -> Result<()> {
        let config = self.engine.config.current().await;
        self.engine.store.set_lease(config.lease);
        self.take_duty()?;
        self.crew.worker.adopt(false).await?;
        let is_waiting = self.yields_until > Some(Instant::now()) || self.claim(&config).await?;
        self.crew.take_held(&config).await?;
        if self.pruned_at.elapsed() > PRUNE_EVERY {
            self.pruned_at = Instant::now();
            self.engine.prune(&config).await?;
        }

        let pause = if is_waiting || self.crew.under_way() > 0 { BUSY_ROUND } else { idle };
        let ended = tokio::select! {
            ended = self.crew.next(pause) => ended?,
            () = self.engine.bell.notified() => None,
            () = self.engine.store.queue_changed() => None,
        };
        if ended.is_some() && config.concurrency.is_some() && self.others_wait(&config).await? {
            self.yields_until =
                self.yields_until.filter(|until| *until > Instant::now()).or(Some(Instant::now() + 2 * BUSY_ROUND));
        }
        // A run with a follow-up is told of once, when that has ended too.
        ended.filter(|run| run.outcome().is_none() || !run.is_active()).inspect(|run| self.narrate(run, &config));
        Ok(())
    }

    /// Whether a run waits that only another worker would start.
    async fn others_wait(&self, config: &Config) -> Result<bool> {
        let queued = self.engine.store.queued_hooks().await?;
        let mut hooks = queued.iter().filter_map(|name| config.hook(name)).filter(|hook| !hook.policy.paused);
        Ok(hooks.any(|hook| !hook.policy.background || !self.engine.share.covers(&hook.name)))
    }

    /// Takes one run from each hook in turn, so that a busy one starves no other. Returns whether
    /// any may still be waiting.
    async fn claim(&mut self, config: &Arc<Config>) -> Result<bool> {
        let mut lanes = Vec::new();
        self.known_hooks.extend(config.hooks.iter().map(|hook| hook.name.clone()));
        for name in self.engine.store.queued_hooks().await?.into_iter().filter(|name| self.engine.share.covers(name)) {
            match config.hook(&name) {
                Some(hook) if hook.policy.paused => {}
                Some(hook) => lanes.push(lane(hook, config)),
                // Another machine may have a newer config.
                None if self.engine.store.is_shared() && !self.known_hooks.contains(&name) => {}
                None => self.cancel_queued(name, config).await?,
            }
        }
        let is_waiting = !lanes.is_empty();
        lanes.sort_by_key(|lane| self.turns.get(&lane.hook).copied());
        while !lanes.is_empty() {
            for lane in std::mem::take(&mut lanes) {
                // Room that comes up in the middle of a round would go to whichever hook is asking.
                if config.concurrency.is_some_and(|cap| self.crew.under_way() >= cap as usize) {
                    return Ok(is_waiting);
                }
                if let Some(run) = self.crew.worker.claim(&lane).await? {
                    self.narrate(&run, config);
                    self.crew.take(run, config);
                    self.claims += 1;
                    self.turns.insert(lane.hook.clone(), self.claims);
                    lanes.push(lane);
                }
            }
        }
        Ok(is_waiting)
    }

    async fn cancel_queued(&self, hook: String, config: &Arc<Config>) -> Result<()> {
        // Another process may know the hook from a config that is newer than this round's.
        if self.engine.config.is_outdated(config).await {
            return Ok(());
        }
        let mut selection = Selection::default();
        selection.hook = Some(hook);
        selection.only_queued = true;
        self.engine.store.cancel(&selection, HOOK_REMOVED).await?.iter().for_each(|run| self.narrate(run, config));
        Ok(())
    }

    fn narrate(&self, run: &Run, config: &Config) {
        if self.narrates {
            self.engine.printer.remark(time::stamp().then(sentence(run, config)));
        }
    }
}
