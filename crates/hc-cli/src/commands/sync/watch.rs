//! `sync --watch`: a loop for each source, and a worker beside them.

use std::convert::Infallible;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use hc_exec::{DedupMap, StopRequest};
use hc_sync::{Hold, SyncOptions, Syncer};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use super::summary::{self, Summary};
use crate::config::{Config, Source};
use crate::hooks::{Dispatcher, Engine, HookPlanner, Inboxes, run_reserved};
use crate::output::run::sentence;
use crate::output::{plural, progress, stamp_complaints, time};
use crate::signals::Interrupts;

const CONFIG_CHECK: Duration = Duration::from_secs(1);
/// How soon a watcher takes over from one that has died.
const STANDBY_CHECK: Duration = Duration::from_secs(1);

pub(crate) struct Watch {
    pub(crate) inboxes: Inboxes,
    engine: Arc<Engine>,
    options: SyncOptions,
    /// Kept for as long as its config is, since it holds the open connections.
    syncer: Mutex<Option<(Arc<Config>, Arc<Syncer>)>>,
}

/// What a source's loop carries from poll to poll.
#[derive(Default)]
struct Memory {
    polled_at: Option<Instant>,
    /// Of several watchers, the one that has this polls the source.
    turn: Option<Hold>,
    is_standing_by: bool,
    /// The errors and warnings of the last poll, which are not said again while they last.
    complaints: Vec<String>,
}

impl Watch {
    pub(crate) fn new(engine: Arc<Engine>, options: SyncOptions) -> Arc<Self> {
        Arc::new(Self { inboxes: Inboxes::default(), engine, options, syncer: Mutex::default() })
    }

    pub(crate) async fn run(self: Arc<Self>) -> Result<ExitCode> {
        stamp_complaints();
        let interrupts = Interrupts::catch()?;
        let engine = self.engine.clone();
        let sources = plural(self.sources(&*engine.config.current().await).count(), "source");
        engine.printer.remark(
            time::stamp().then(format!("watching {sources}; Ctrl-C stops that and leaves running hooks alone")),
        );

        let mut dispatcher = Dispatcher::new(&engine).await?.narrated();
        let work = async {
            tokio::select! { error = dispatcher.work_for_ever() => error, never = self.keep_loops() => match never {} }
        };
        interrupts.allow(work).await.map_or(Ok(()), Err)?;
        drop(dispatcher);
        engine.hand_over().await?;
        Ok(ExitCode::SUCCESS)
    }

    fn sources<'a>(&'a self, config: &'a Config) -> impl Iterator<Item = &'a Source> {
        config
            .sources
            .iter()
            .filter(|source| self.options.only.as_ref().is_none_or(|only| only.contains(&source.feed.name)))
    }

    /// Keeps one loop for each source. A new config ends them between polls, for new ones to follow.
    async fn keep_loops(self: Arc<Self>) -> Infallible {
        let mut loops = DedupMap::new();
        let mut memories = std::collections::HashMap::new();
        let mut known = self.engine.config.current().await;
        loop {
            let config = self.engine.config.current().await;
            if !Arc::ptr_eq(&config, &std::mem::replace(&mut known, config.clone())) {
                loops.keys().for_each(|name| _ = loops.stop(name));
            }
            for source in self.sources(&config) {
                let watch = self.clone();
                let name = source.feed.name.clone();
                loops.spawn(name.clone(), |stop| {
                    let memory = memories.remove(&name).unwrap_or_default();
                    watch.poll_until_stopped(name, source.interval, memory, stop)
                });
            }
            tokio::select! {
                // A source that has left the config gives up its turn.
                Some((name, memory)) = loops.next() => memories.extend(self.sources(&config).any(|source| source.name() == name).then_some((name, memory))),
                () = sleep(CONFIG_CHECK) => {}
            }
        }
    }

    async fn poll_until_stopped(
        self: Arc<Self>,
        name: String,
        interval: Duration,
        mut memory: Memory,
        mut stop: StopRequest,
    ) -> Memory {
        let inbox = self.inboxes.of(&name);
        loop {
            let pause = if memory.is_standing_by { STANDBY_CHECK } else { interval };
            let hints = tokio::select! {
                () = stop.received() => return memory,
                hints = inbox.take() => Some(hints),
                () = sleep_until(memory.polled_at.map_or_else(Instant::now, |last| last + pause)) => None,
            };
            let mut options = SyncOptions::default();
            options.only = Some(vec![name.clone()]);
            let is_first =
                hints.is_none() && (memory.polled_at.replace(Instant::now()).is_none() || memory.is_standing_by);
            let poll = async {
                match hints {
                    Some(hints) => options.hints = hints,
                    None if !self.has_turn(&name, &mut memory).await? => return Ok(None),
                    None => {
                        options.fresh_for = interval;
                        // These flags are for the first poll. A watcher runs for weeks, and needs its guard.
                        options.full = is_first && self.options.full;
                        options.allow_deletes = is_first && self.options.allow_deletes;
                        options.estimate_totals = is_first && self.options.estimate_totals;
                    }
                }
                self.poll(&options, is_first, &memory.complaints).await.map(Some)
            };
            let (errors, warnings) = match poll.await {
                Ok(None) => continue,
                Ok(Some(summary)) => (summary.errors, summary.warnings),
                Err(error) => (vec![format!("{name}: {error:#}")], Vec::new()),
            };
            let printer = self.engine.printer;
            let is_new = |complaint: &&String| !memory.complaints.contains(complaint);
            warnings.iter().filter(is_new).for_each(|warning| printer.warn(warning));
            errors.iter().filter(is_new).for_each(|error| printer.error(error));
            memory.complaints = [errors, warnings].concat();
        }
    }

    async fn has_turn(&self, name: &str, memory: &mut Memory) -> Result<bool> {
        if let Some(turn) = &mut memory.turn
            && turn.is_kept().await
        {
            return Ok(true);
        }
        memory.turn = None;
        memory.turn = self.engine.store.try_hold(&format!("source-{name}")).await?;
        if !std::mem::replace(&mut memory.is_standing_by, memory.turn.is_none()) && memory.is_standing_by {
            self.engine
                .printer
                .remark(time::stamp().then(format!("{name}: another watcher polls it, and this one stands by")));
        }
        Ok(memory.turn.is_some())
    }

    async fn poll(&self, options: &SyncOptions, is_first: bool, complaints: &[String]) -> Result<Summary> {
        let engine = &*self.engine;
        let printer = self.engine.printer;
        let (config, syncer) = self.syncer().await;
        let foreground = engine.store.worker().await?;
        let planner = HookPlanner::new(&config, Some(&foreground), &engine.bell);
        let pass = syncer.sync(options, &planner);
        let mut summary = Summary::new(if is_first { progress::during(printer, pass).await } else { pass.await });
        summary.refresh_views(engine, &config).await;
        let is_news =
            is_first || summary.has_changes() || !summary.errors.iter().chain(&summary.warnings).eq(complaints);
        if is_news {
            summary.sources.iter().for_each(|source| printer.remark(time::stamp().then(summary::sentence(source))));
        }
        summary::print_baseline(printer, planner.baseline());

        let ended = run_reserved(engine, foreground).await?;
        ended.iter().for_each(|run| printer.remark(time::stamp().then(sentence(run, &config))));
        summary.add_foreground(&ended, &engine.project);
        summary.add_failure(engine.prune(&config).await);
        if is_news && printer.json {
            printer.json(&summary)?;
        }
        Ok(summary)
    }

    async fn syncer(&self) -> (Arc<Config>, Arc<Syncer>) {
        let config = self.engine.config.current().await;
        let mut kept = self.syncer.lock().await;
        kept.take_if(|(built_for, _)| !Arc::ptr_eq(built_for, &config));
        kept.get_or_insert_with(|| (config.clone(), Arc::new(Syncer::new(self.engine.store.clone(), config.feeds()))))
            .clone()
    }
}
