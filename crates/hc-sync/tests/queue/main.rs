//! The real queue against a simple model of it, through random histories with steps, holds, a budget, crashes
//! and lapsed leases.

mod model;

use std::path::{Path, PathBuf};
use std::time::Duration;

use hc_report::Usd;
use hc_sync::{
    Budget, Cause, Ended, Files, HOOKS_STREAM, IfRunning, Lane, Ledger, Mapping, Next, NodeRef, Outcome, Postponement,
    Queue, Request, RunFilter, RunId, Selection, Source, Spending, State, StepResult, Stop, Store, Syncer, WaitCause,
    Worker,
};
use hc_testkit::{Database, eventually};
use sqlx::Connection;

use self::model::{Holder, ModelHold, ModelRun};

const HOOKS: [&str; 2] = ["plan", "implement"];
const NODES: usize = 3;
const WORKERS: usize = 3;
const CONCURRENCY: usize = 2;
/// Of each hook, in dollars.
const MAX_COSTS: [u32; 2] = [2, 3];
/// Small enough that many histories spend it.
const BUDGET: u32 = 20;
const STEPS: usize = 160;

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
    holds: [Option<ModelHold>; 2],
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
        std::fs::write(folder.join("items.json"), r#"[{ "id": 0 }, { "id": 1 }, { "id": 2 }]"#)
            .expect("a writable folder");
        let files = Files::new("items", folder, "items.json", Mapping::new("Item")).expect("a glob");
        Syncer::new(store.clone(), vec![Source::new("items", files)]).sync(&Default::default(), &()).await;
        let nodes = store.nodes_of_type("Item", None).await.expect("the nodes");
        let nodes = nodes.iter().map(|node| node.node_ref).collect();
        let random = fastrand::Rng::with_seed(seed);
        Self {
            random,
            folder: folder.to_owned(),
            postgres,
            processes,
            nodes,
            runs: Vec::new(),
            silent: Vec::new(),
            holds: [None; 2],
        }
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
        match (self.random.usize(..26), self.some_run()) {
            (0..4, _) | (_, None) if self.runs.iter().filter(|run| run.is_queued()).count() < 3 => self.enqueue().await,
            (0..9, _) | (_, None) => self.claim(worker).await,
            (9 | 20, Some(run)) => self.postpone(run).await,
            (10..13, Some(run)) => self.finish(run, worker).await,
            (13, Some(run)) => self.time_out(run).await,
            (14, Some(run)) => self.cancel(run).await,
            (15, _) => self.crash(worker).await,
            (16, _) => self.lapse_lease(worker).await,
            (21..24, Some(run)) => self.finish_step(run).await,
            (24.., Some(run)) => self.report_a_dollar(run).await,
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
        let (spent, reserved) = self.balance();
        let left = BUDGET.saturating_sub(spent + reserved);
        let is_held = self.holds[hook].and_then(|hold| hold.probe).is_some_and(|probe| self.runs[probe].is_active());
        let may_start = |index: &usize| {
            let run = &self.runs[*index];
            let is_in_the_way = |(other_index, other): (usize, &ModelRun)| {
                let goes_first = other.is_queued() && other_index < *index && run.waits_for.is_none();
                other.node == run.node && (other.occupies_node() || goes_first)
            };
            let is_let_through = match run.waits_for {
                Some(WaitCause::Service) => true,
                Some(_) => !is_held && left >= run.left().max(1),
                None => !is_held && left >= MAX_COSTS[hook],
            };
            has_room
                && run.hook == hook
                && run.is_queued()
                && is_let_through
                && !self.runs.iter().enumerate().any(is_in_the_way)
        };
        let expected = (0..self.runs.len()).find(may_start);
        if let Some(index) = expected {
            let holder = self.holder(worker);
            let run = &mut self.runs[index];
            run.holder = Some(holder);
            run.is_reserved = true;
            let waited_for = run.waits_for.take();
            if waited_for.is_none() {
                run.attempts += 1;
                (run.charged, run.step, run.round) = (0, 0, 0);
            }
            if let Some(hold) = self.holds[hook].as_mut().filter(|_| waited_for != Some(WaitCause::Service)) {
                hold.probe = Some(index);
                self.lift_hold_if_past_its_step(index);
            }
        }
        let mut lane = Lane::new(HOOKS[hook]);
        lane.concurrency = Some(CONCURRENCY as u32);
        lane.max_cost = Some(dollars(MAX_COSTS[hook]));
        lane.budgets = vec![budget()];
        lane.excludes = HOOKS.map(str::to_owned).into();
        lane.follows = lane.excludes.clone();
        // Each process has its own estimate of the server's clock, so a new run may be due in a moment.
        let latest = self.processes.iter().map(|process| process.store.now()).max();
        eventually("its clock has caught up", || Some(self.processes[worker].store.now()) >= latest);
        assert_eq!(self.processes[worker].worker.claim(&lane).await?.map(|run| run.id), expected.map(id));
        if let Some(index) = expected.filter(|index| self.runs[*index].round == 0) {
            self.runs[index].round = 1;
            self.processes[worker].worker.begin_steps(id(index), "[]", false).await?;
        }
        Ok(())
    }

    /// What is spent, and what is reserved.
    fn balance(&self) -> (u32, u32) {
        let spent = self.runs.iter().map(|run| run.cost + run.provisional_cost).sum();
        (spent, self.runs.iter().filter(|run| run.is_reserved).map(ModelRun::left).sum())
    }

    fn lift_hold_if_past_its_step(&mut self, index: usize) {
        let run = &self.runs[index];
        self.holds[run.hook].take_if(|hold| hold.probe == Some(index) && hold.step < run.step);
    }

    fn some_result(&mut self) -> StepResult {
        let all = [Spending::Nothing, Spending::Unreported, Spending::Reported, Spending::Reported, Spending::Unknown];
        StepResult { spending: all[self.random.usize(..all.len())], ..StepResult::default() }
    }

    /// The worker of a run whose attempt is under way, unless it has crashed since it took the run.
    fn living_worker_of(&self, index: usize) -> Option<usize> {
        let holder = self.runs[index].holder.filter(|_| self.runs[index].outcome.is_none())?;
        (holder == self.holder(holder.worker)).then_some(holder.worker)
    }

    /// Mostly the next step follows, and now and then an earlier one.
    async fn finish_step(&mut self, index: usize) -> Result<(), hc_provider::Error> {
        let Some(worker) = self.living_worker_of(index) else { return Ok(()) };
        let result = self.some_result();
        let run = &mut self.runs[index];
        run.hear_from_worker();
        run.end_step(result);
        let next = if self.random.usize(..4) == 0 { self.random.u32(..=run.step) } else { run.step + 1 };
        run.round += u32::from(next < run.step);
        run.step = next;
        self.lift_hold_if_past_its_step(index);
        let next = hc_sync::NextStep { number: next, name: "run", memo: None };
        self.processes[worker].worker.finish_step(id(index), Some(result), next).await.map(drop)
    }

    async fn report_a_dollar(&mut self, index: usize) -> Result<(), hc_provider::Error> {
        let Some(worker) = self.living_worker_of(index) else { return Ok(()) };
        self.runs[index].cost += 1;
        self.runs[index].charged += 1;
        let Process { queue, worker, .. } = &self.processes[worker];
        let mut run = queue.run(id(index)).await?.expect("the run");
        let mut report = run.report.clone();
        report.cost_usd = Some(report.cost_usd.unwrap_or_default() + dollars(1));
        // A report that is stored twice counts once.
        worker.record_report(&mut run, report.clone(), 1).await?;
        worker.record_report(&mut run, report, 1).await
    }

    /// Mostly it is the run's own worker that reports, and now and then another, which must change nothing.
    async fn finish(&mut self, index: usize, other_worker: usize) -> Result<(), hc_provider::Error> {
        let own_worker = self.runs[index].holder.filter(|_| self.random.usize(..6) > 0).map(|holder| holder.worker);
        let holder = self.holder(own_worker.unwrap_or(other_worker));
        let outcome = [Outcome::Succeeded, Outcome::Failed, Outcome::Cancelled][self.random.usize(..3)];
        let next = [Next::Nothing, Next::Retry(Duration::ZERO), Next::FollowUp][self.random.usize(..3)];
        let result = self.some_result();
        let run = &mut self.runs[index];
        let is_follow_up = run.outcome.is_some();
        if run.holder == Some(holder) {
            run.hear_from_worker();
            run.end_step(result);
            run.close_account();
            if !is_follow_up && outcome != Outcome::Cancelled {
                self.holds[run.hook].take_if(|hold| hold.probe == Some(index));
            }
            let goes_on = !is_follow_up && outcome != Outcome::Cancelled;
            let retries = goes_on && matches!(next, Next::Retry(_)) && !run.is_cancelled();
            let follows_up = goes_on && next == Next::FollowUp && !(run.is_cancelled() && run.was_lost);
            run.outcome = run.outcome.or((!retries).then_some(outcome));
            run.holder = follows_up.then_some(holder);
            run.stop = None;
            run.is_reserved &= follows_up;
        }
        let worker = &self.processes[holder.worker].worker;
        if is_follow_up {
            return worker.finish_follow_up(id(index), None, result).await;
        }
        let mut ended = Ended::new(outcome, None, None);
        ended.last_step = result;
        worker.finish(id(index), &ended, next).await.map(drop)
    }

    /// A step that has to wait sends its run back to the queue, unless the run is being stopped.
    async fn postpone(&mut self, index: usize) -> Result<(), hc_provider::Error> {
        let Some(worker) = self.living_worker_of(index) else { return Ok(()) };
        let cause = if self.random.bool() { WaitCause::Service } else { WaitCause::UsageLimit };
        let mut postponement = Postponement::new(cause, "not now", jiff::Timestamp::UNIX_EPOCH);
        postponement.result = self.some_result();
        let run = &mut self.runs[index];
        run.hear_from_worker();
        if cause == WaitCause::UsageLimit {
            run.end_step(postponement.result);
            run.is_reserved = false;
            self.holds[run.hook] = Some(ModelHold { step: run.step, probe: None });
        }
        if run.stop.is_none() {
            run.waits_for = Some(cause);
            run.holder = None;
        }
        self.processes[worker].worker.postpone(id(index), &postponement).await.map(drop)
    }

    async fn time_out(&mut self, index: usize) -> Result<(), hc_provider::Error> {
        let Some(holder) = self.runs[index].holder else { return Ok(()) };
        if holder == self.holder(holder.worker) {
            self.runs[index].stop.get_or_insert(Stop::Timeout);
            self.runs[index].hear_from_worker();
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
                run.hear_from_worker();
            } else if self.silent.contains(&holder) {
                run.lose_touch();
            }
        }
        self.processes[worker].worker.adopt(false).await
    }

    async fn assert_same(&self, history: &str) -> Result<(), hc_provider::Error> {
        let Process { store, queue, .. } = &self.processes[0];
        let events = store.events_after(HOOKS_STREAM, 0).await?;
        let stored = queue.runs(&RunFilter::default()).await?;
        assert_eq!(stored.len(), self.runs.len(), "{history}");
        let records = queue.step_records(&stored.iter().map(|run| run.id).collect::<Vec<_>>()).await?;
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

            assert_eq!(records.get(&run.id).map_or(0, Vec::len), model.records, "{context}");
            if model.attempts > 0 && model.outcome.is_none() {
                assert_eq!(run.wait().map(|wait| wait.cause), model.waits_for, "{context}");
                let position = run.position();
                assert_eq!((position.step_of_attempt, position.round), (Some(model.step), model.round), "{context}");
            }

            let has_fired = model.attempts > 0;
            let has_ended = has_fired && (model.outcome.is_some() || model.was_lost);
            let announced = events.iter().filter(|event| event.run == Some(run.id)).count();
            assert_eq!(announced, usize::from(has_fired) + usize::from(has_ended), "{context}");
        }
        let balance = Ledger::new(store.clone()).balance(&budget()).await?;
        let (spent, reserved) = self.balance();
        assert_eq!((balance.spent, balance.reserved), (dollars(spent), dollars(reserved)), "{history}");
        let holds = queue.pauses().await?.holds;
        assert_eq!(
            HOOKS.map(|hook| holds.iter().any(|hold| hold.hook == hook)),
            self.holds.map(|hold| hold.is_some()),
            "{history}"
        );

        let oldest_queued = |hook| self.runs.iter().position(|run| HOOKS[run.hook] == hook && run.is_queued());
        let mut waiting: Vec<_> = HOOKS.into_iter().filter(|hook| oldest_queued(*hook).is_some()).collect();
        waiting.sort_by_key(|hook| oldest_queued(*hook));
        assert_eq!(queue.queued_hooks().await?, waiting, "{history}");
        Ok(())
    }
}

fn dollars(whole: u32) -> Usd {
    Usd::from_dollars(whole.into())
}

fn budget() -> Budget {
    Budget::new(dollars(BUDGET), Duration::from_secs(3600), None)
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
