//! The real queue against a simple model of it, through random histories with crashes and lapsed leases.

use std::path::{Path, PathBuf};
use std::time::Duration;

use hc_sync::{
    Cause, Ended, Files, HOOKS_STREAM, IfRunning, Lane, Mapping, Next, NodeRef, Outcome, Postponement, Queue, Request,
    RunFilter, RunId, Selection, Source, State, Stop, Store, Syncer, Worker,
};
use hc_testkit::{Database, eventually};
use sqlx::Connection;

const HOOKS: [&str; 2] = ["plan", "implement"];
const NODES: usize = 2;
const WORKERS: usize = 3;
const CONCURRENCY: usize = 1;
const STEPS: usize = 120;

/// What the model knows of a run. The hooks are one group, so they take turns on a node.
#[derive(Clone, Debug, Default)]
struct ModelRun {
    hook: usize,
    node: usize,
    attempts: u32,
    outcome: Option<Outcome>,
    /// Set while its attempt, or its follow-up if it has an outcome, is under way.
    holder: Option<Holder>,
    stop: Option<Stop>,
    is_in_doubt: bool,
    was_lost: bool,
    /// Whether its next claim goes on with its attempt.
    is_postponed: bool,
}

/// A worker, and how often it had crashed when it took the run.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Holder {
    worker: usize,
    crashes: u32,
}

impl ModelRun {
    fn is_queued(&self) -> bool {
        self.outcome.is_none() && self.holder.is_none()
    }

    fn is_cancelled(&self) -> bool {
        self.stop == Some(Stop::Cancel)
    }

    fn is_active(&self) -> bool {
        self.holder.is_some() && !self.is_in_doubt
    }

    fn occupies_node(&self) -> bool {
        self.holder.is_some() && !(self.is_in_doubt && self.is_cancelled())
    }

    fn state(&self) -> &'static str {
        match self.outcome {
            Some(outcome) => outcome.name(),
            None if self.is_in_doubt => "lost",
            None if self.holder.is_some() => "running",
            None => "queued",
        }
    }

    fn cancel(&mut self, stops_follow_up: bool) {
        if self.is_queued() {
            self.outcome = Some(Outcome::Cancelled);
        } else if self.holder.is_some() && (self.outcome.is_none() || self.is_in_doubt || stops_follow_up) {
            self.stop = Some(Stop::Cancel);
        }
    }
}

/// One process with one worker.
struct Process {
    machine: usize,
    store: Store,
    queue: Queue,
    worker: Worker,
    crashes: u32,
}

struct World {
    random: fastrand::Rng,
    folder: PathBuf,
    postgres: Option<String>,
    processes: Vec<Process>,
    nodes: Vec<NodeRef>,
    runs: Vec<ModelRun>,
    /// The holders whose lease has run out.
    silent: Vec<Holder>,
}

async fn start_process(folder: &Path, postgres: Option<&str>, machine: usize, crashes: u32) -> Process {
    let store = match postgres {
        Some(url) => Store::connect(url, folder.join(machine.to_string()), Duration::from_secs(3600)).await,
        None => Store::open(folder.join("store.db")).await,
    };
    let store = store.expect("the store opens");
    let queue = Queue::from(store.clone());
    Process { machine, worker: queue.worker().await.expect("a worker"), store, queue, crashes }
}

impl World {
    async fn new(seed: u64, folder: &Path, postgres: Option<String>) -> Self {
        let mut processes = Vec::new();
        for worker in 0..WORKERS {
            // With PostgreSQL, the last worker is on a machine of its own.
            let machine = usize::from(postgres.is_some() && worker == WORKERS - 1);
            processes.push(start_process(folder, postgres.as_deref(), machine, 0).await);
        }
        let store = processes[0].store.clone();
        std::fs::write(folder.join("items.json"), r#"[{ "id": 0 }, { "id": 1 }]"#).expect("a writable folder");
        let files = Files::new("items", folder, "items.json", Mapping::new("Item")).expect("a glob");
        Syncer::new(store.clone(), vec![Source::new("items", files)]).sync(&Default::default(), &()).await;
        let nodes = store.nodes_of_type("Item", None).await.expect("the nodes");
        let nodes = nodes.iter().map(|node| node.node_ref).collect();
        let random = fastrand::Rng::with_seed(seed);
        Self { random, folder: folder.to_owned(), postgres, processes, nodes, runs: Vec::new(), silent: Vec::new() }
    }

    fn holder(&self, worker: usize) -> Holder {
        Holder { worker, crashes: self.processes[worker].crashes }
    }

    /// Mostly a run that is under way, and now and then any run.
    fn some_run(&mut self) -> Option<usize> {
        let takes_any = self.random.usize(..5) == 0;
        let candidates = (0..self.runs.len()).filter(|run| takes_any || self.runs[*run].holder.is_some());
        self.random.choice(candidates.collect::<Vec<_>>())
    }

    async fn step(&mut self) -> Result<(), hc_provider::Error> {
        let worker = self.random.usize(..WORKERS);
        match (self.random.usize(..20), self.some_run()) {
            (0..4, _) | (_, None) if self.runs.iter().filter(|run| run.is_queued()).count() < 3 => self.enqueue().await,
            (0..9, _) | (_, None) => self.claim(worker).await,
            (9, Some(run)) => self.postpone(run).await,
            (10..13, Some(run)) => self.finish(run, worker).await,
            (13, Some(run)) => self.time_out(run).await,
            (14, Some(run)) => self.cancel(run).await,
            (15, _) => self.crash(worker).await,
            (16, _) => self.lapse_lease(worker).await,
            _ => self.adopt(worker).await,
        }
    }

    async fn enqueue(&mut self) -> Result<(), hc_provider::Error> {
        let hook = self.random.usize(..HOOKS.len());
        let node = self.random.usize(..NODES);
        let mut request = Request::new(HOOKS[hook]);
        request.if_running = [IfRunning::Skip, IfRunning::Queue, IfRunning::Restart][self.random.usize(..3)];

        let mut earlier = self.runs.iter_mut().filter(|run| run.hook == hook && run.node == node);
        let mut new = ModelRun { hook, node, ..ModelRun::default() };
        if request.if_running == IfRunning::Restart {
            earlier.for_each(|run| run.cancel(false));
        } else if request.if_running == IfRunning::Skip
            && earlier.any(|run| run.outcome.is_none() && !run.is_cancelled())
        {
            new.outcome = Some(Outcome::Skipped);
        }
        self.runs.push(new);
        self.processes[0].queue.enqueue(&[(request, Some(self.nodes[node]), Cause::Manual(None))]).await.map(drop)
    }

    async fn claim(&mut self, worker: usize) -> Result<(), hc_provider::Error> {
        let hook = self.random.usize(..HOOKS.len());
        let has_room = self.runs.iter().filter(|run| run.hook == hook && run.is_active()).count() < CONCURRENCY;
        let may_start = |index: &usize| {
            let run = &self.runs[*index];
            let is_in_the_way = |(other_index, other): (usize, &ModelRun)| {
                other.node == run.node && (other.occupies_node() || (other.is_queued() && other_index < *index))
            };
            has_room && run.hook == hook && run.is_queued() && !self.runs.iter().enumerate().any(is_in_the_way)
        };
        let expected = (0..self.runs.len()).find(may_start);
        if let Some(index) = expected {
            self.runs[index].holder = Some(self.holder(worker));
            let goes_on = std::mem::take(&mut self.runs[index].is_postponed);
            self.runs[index].attempts += u32::from(!goes_on);
        }
        let mut lane = Lane::new(HOOKS[hook]);
        lane.concurrency = Some(CONCURRENCY as u32);
        lane.excludes = HOOKS.map(str::to_owned).into();
        lane.follows = lane.excludes.clone();
        // Each process has its own estimate of the server's clock, so a new run may be due in a moment.
        let latest = self.processes.iter().map(|process| process.store.now()).max();
        eventually("its clock has caught up", || Some(self.processes[worker].store.now()) >= latest);
        assert_eq!(self.processes[worker].worker.claim(&lane).await?.map(|run| run.id), expected.map(id));
        Ok(())
    }

    /// Mostly it is the run's own worker that reports, and now and then another, which must change nothing.
    async fn finish(&mut self, index: usize, other_worker: usize) -> Result<(), hc_provider::Error> {
        let own_worker = self.runs[index].holder.filter(|_| self.random.usize(..6) > 0).map(|holder| holder.worker);
        let holder = self.holder(own_worker.unwrap_or(other_worker));
        let outcome = [Outcome::Succeeded, Outcome::Failed, Outcome::Cancelled][self.random.usize(..3)];
        let next = [Next::Nothing, Next::Retry(Duration::ZERO), Next::FollowUp][self.random.usize(..3)];
        let run = &mut self.runs[index];
        let is_follow_up = run.outcome.is_some();
        if run.holder == Some(holder) {
            let goes_on = !is_follow_up && outcome != Outcome::Cancelled;
            let retries = goes_on && matches!(next, Next::Retry(_)) && !run.is_cancelled();
            let follows_up = goes_on && next == Next::FollowUp && !(run.is_cancelled() && run.was_lost);
            run.outcome = run.outcome.or((!retries).then_some(outcome));
            run.holder = follows_up.then_some(holder);
            run.stop = None;
            run.is_in_doubt = false;
        }
        let worker = &self.processes[holder.worker].worker;
        if is_follow_up {
            return worker.finish_follow_up(id(index), None).await;
        }
        worker.finish(id(index), &Ended::new(outcome, None, None), next).await.map(drop)
    }

    /// A step that has to wait sends its run back to the queue, unless the run is being stopped.
    async fn postpone(&mut self, index: usize) -> Result<(), hc_provider::Error> {
        let Some(holder) = self.runs[index].holder.filter(|_| self.runs[index].outcome.is_none()) else {
            return Ok(());
        };
        if holder == self.holder(holder.worker) {
            let run = &mut self.runs[index];
            run.is_in_doubt = false;
            run.is_postponed = run.stop.is_none();
            run.holder = run.holder.filter(|_| !run.is_postponed);
        }
        let postponement = Postponement::new("the service is down", jiff::Timestamp::UNIX_EPOCH);
        self.processes[holder.worker].worker.postpone(id(index), &postponement).await.map(drop)
    }

    async fn time_out(&mut self, index: usize) -> Result<(), hc_provider::Error> {
        let Some(holder) = self.runs[index].holder else { return Ok(()) };
        if holder == self.holder(holder.worker) {
            self.runs[index].stop.get_or_insert(Stop::Timeout);
            self.runs[index].is_in_doubt = false;
        }
        self.processes[holder.worker].worker.record_timeout(id(index)).await
    }

    async fn cancel(&mut self, index: usize) -> Result<(), hc_provider::Error> {
        self.runs[index].cancel(true);
        let mut selection = Selection::default();
        selection.run = Some(id(index));
        self.processes[0].queue.cancel(&selection, "by hand").await.map(drop)
    }

    async fn crash(&mut self, worker: usize) -> Result<(), hc_provider::Error> {
        let Process { machine, crashes, .. } = self.processes[worker];
        self.processes[worker] = start_process(&self.folder, self.postgres.as_deref(), machine, crashes + 1).await;
        Ok(())
    }

    /// Has a worker's lease run out, or gives it a new one if it had.
    async fn lapse_lease(&mut self, worker: usize) -> Result<(), hc_provider::Error> {
        let Some(url) = &self.postgres else { return Ok(()) };
        let holder = self.holder(worker);
        let was_silent = self.silent.contains(&holder);
        self.silent.retain(|silent| *silent != holder);
        self.silent.extend((!was_silent).then_some(holder));

        let process = self.processes[worker].worker.name().split('-').nth(3);
        let expires_at = if was_silent { i64::MAX / 2 } else { 0 };
        let update = sqlx::query("UPDATE workers SET seen_at = 0, expires_at = $2 WHERE process = $1");
        let mut connection = sqlx::PgConnection::connect(url).await.expect("the server answers");
        update.bind(process).bind(expires_at).execute(&mut connection).await.expect("the update succeeds");
        Ok(())
    }

    async fn adopt(&mut self, worker: usize) -> Result<(), hc_provider::Error> {
        let adopter = self.holder(worker);
        for run in &mut self.runs {
            let Some(holder) = run.holder else { continue };
            let process = &self.processes[holder.worker];
            let is_dead_here = holder.crashes < process.crashes && process.machine == self.processes[worker].machine;
            if holder == adopter || is_dead_here {
                run.holder = Some(adopter);
                run.is_in_doubt = false;
            } else if self.silent.contains(&holder) {
                run.is_in_doubt = true;
                run.was_lost |= run.outcome.is_none();
            }
        }
        self.processes[worker].worker.adopt(false).await
    }

    async fn assert_same(&self, history: &str) -> Result<(), hc_provider::Error> {
        let Process { store, queue, .. } = &self.processes[0];
        let events = store.events_after(HOOKS_STREAM, 0).await?;
        let stored = queue.runs(&RunFilter::default()).await?;
        assert_eq!(stored.len(), self.runs.len(), "{history}");
        for (run, model) in stored.iter().rev().zip(&self.runs) {
            let context = format!("{history}: {run:#?}\n{model:#?}");
            let is_following_up = matches!(run.state, State::Ended { following_up: true, .. });
            assert_eq!(
                (run.state.name(), run.attempt, run.stop),
                (model.state(), model.attempts, model.stop),
                "{context}"
            );
            assert_eq!(is_following_up, model.is_active() && model.outcome.is_some(), "{context}");
            assert_eq!(run.is_in_doubt, model.is_in_doubt && model.occupies_node(), "{context}");

            let has_fired = model.attempts > 0;
            let has_ended = has_fired && (model.outcome.is_some() || model.was_lost);
            let announced = events.iter().filter(|event| event.run == Some(run.id)).count();
            assert_eq!(announced, usize::from(has_fired) + usize::from(has_ended), "{context}");
        }
        let oldest_queued = |hook| self.runs.iter().position(|run| HOOKS[run.hook] == hook && run.is_queued());
        let mut waiting: Vec<_> = HOOKS.into_iter().filter(|hook| oldest_queued(*hook).is_some()).collect();
        waiting.sort_by_key(|hook| oldest_queued(*hook));
        assert_eq!(queue.queued_hooks().await?, waiting, "{history}");
        Ok(())
    }
}

fn id(index: usize) -> RunId {
    RunId(index as i64 + 1)
}

/// Returns how many runs were ever in doubt.
async fn play(seed: u64, postgres: Option<String>) -> Result<usize, hc_provider::Error> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let mut world = World::new(seed, folder.path(), postgres).await;
    for step in 0..STEPS {
        world.step().await?;
        world.assert_same(&format!("seed {seed}, step {step}")).await?;
    }
    Ok(world.runs.iter().filter(|run| run.was_lost).count())
}

#[tokio::test]
async fn the_queue_does_what_its_model_does() {
    for seed in 0..20 {
        play(seed, None).await.unwrap();
    }
}

#[tokio::test]
async fn a_run_that_awaits_something_gives_its_hook_no_turn() -> Result<(), hc_provider::Error> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let queue = Queue::from(Store::open(folder.path().join("store.db")).await?);
    for (hook, awaits) in [("only-blocked", true), ("freed-later", true), ("free", false), ("freed-later", false)] {
        let mut request = Request::new(hook);
        request.if_running = IfRunning::Queue;
        request.awaits = awaits.then(|| "it is blocked".to_owned());
        queue.enqueue(&[(request, None, Cause::Manual(None))]).await?;
    }
    assert_eq!(queue.queued_hooks().await?, ["free", "freed-later"]);
    Ok(())
}

mod team {
    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn the_queue_does_what_its_model_does_while_leases_lapse() {
        let mut lost = 0;
        for seed in 0..20 {
            let database = super::Database::create();
            lost += super::play(seed, Some(database.url.clone())).await.unwrap();
        }
        assert!(lost > 10, "only {lost} runs were lost, so the histories test too little");
    }
}
