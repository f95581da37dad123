//! Edits issues while it kills processes and breaks the network, then compares the commands that
//! really started, and what was really written, with the edits that were made. The seed fixes the
//! choices, not the timing.

mod faults;
mod github;
mod services;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use fastrand::Rng;
use hc_testkit::{Database, Process, Project, needed};
use serde_json::Value;

use self::faults::Faults;
use self::github::OnGitHub;
use self::services::OnJiraAndGitLab;

/// How long the last writes may take, once all is quiet.
const SETTLE_TIME: Duration = Duration::from_secs(120);
const MAX_PROCESSES: usize = 4;
const KILLS_FOR_EACH_RESTART: usize = 60;
const COMMANDS: [&str; 6] = ["sync", "sync", "sync --wait", "sync --watch", "sync --full", "worker"];

/// Kill processes and break the network at random, then compare what ran with what was edited
#[derive(Parser)]
#[command(bin_name = "cargo xtask chaos")]
struct Args {
    /// What the choices follow from
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many processes to kill
    #[arg(long, default_value_t = 1000)]
    kills: usize,
    /// Have four machines share a PostgreSQL store, and crash its server now and then (run this under `.ci/run`)
    #[arg(long)]
    postgres: bool,
    /// Have the tickets in Jira and the code on GitLab, in place of both on GitHub
    #[arg(long)]
    jira: bool,
    /// How many milliseconds a new comment may be missing from listings. Past 1,000, the test must fail
    #[arg(long, default_value_t = 500)]
    lag: u64,
    /// Test the program at this absolute path, such as a release build
    #[arg(long, default_value = env!("CARGO_BIN_EXE_hardcopy"), hide_default_value = true)]
    binary: PathBuf,
    /// Given by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

/// Some services, and what people do there.
trait Scene {
    /// Gives a machine its config and its tokens.
    fn sign_in(&self, machine: Project) -> Project;
    fn host_code(&self, machine: &Project);
    fn break_network(&self, faults: &dyn Fn() -> Faults);
    fn edit(&mut self, rng: &mut Rng);
    fn calm_down(&self);
    /// The line that each command should record, and a line for each thing that should be written.
    fn expected(&self) -> &[String];
    /// A line for each thing that is written.
    fn written(&self) -> Vec<String>;
}

struct Storm {
    rng: Rng,
    scene: Box<dyn Scene>,
    /// A folder for each machine.
    machines: Vec<Project>,
    processes: Vec<Process>,
    kills: usize,
    restarts: usize,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if args.bench { args.run() } else { Ok(()) }
}

impl Args {
    fn run(self) -> Result<()> {
        let scene: Box<dyn Scene> =
            if self.jira { Box::new(OnJiraAndGitLab::new()) } else { Box::new(OnGitHub::new()) };
        let database = self.postgres.then(|| Arc::new(Database::create()));
        let machine =
            |_| scene.sign_in(database.iter().cloned().fold(Project::new(&self.binary), Project::in_database));
        let machines: Vec<_> = (0..if self.postgres { 4 } else { 1 }).map(machine).collect();
        scene.host_code(&machines[0]);
        for machine in &machines {
            machine.write("home/.gitconfig", machines[0].read("home/.gitconfig"));
        }
        machines[0].run("sync").exits(0);

        scene.break_network(&|| Faults::new(!self.seed, Duration::from_millis(self.lag)));
        let mut storm =
            Storm { rng: Rng::with_seed(self.seed), scene, machines, processes: Vec::new(), kills: 0, restarts: 0 };
        while storm.kills < self.kills {
            storm.scene.edit(&mut storm.rng);
            storm.start();
            std::thread::sleep(Duration::from_micros(storm.rng.u64(..80_000)));
            storm.kill();
            if self.postgres && storm.kills / KILLS_FOR_EACH_RESTART > storm.restarts {
                let restarted = Command::new("bash").args(["-c", &needed("HC_TEST_POSTGRES_RESTART")]).status()?;
                ensure!(restarted.success(), "the database did not come back");
                storm.restarts += 1;
            }
        }
        storm.judge()
    }
}

impl Storm {
    fn start(&mut self) {
        self.processes.retain_mut(Process::is_running);
        if self.processes.len() < MAX_PROCESSES {
            let machine = &self.machines[self.rng.usize(..self.machines.len())];
            self.processes.push(machine.spawn(COMMANDS[self.rng.usize(..COMMANDS.len())]));
        }
    }

    /// Dropping a process kills it.
    fn kill(&mut self) {
        self.processes.retain_mut(Process::is_running);
        match self.rng.u8(..10) {
            0 => {
                self.kills += self.processes.drain(..).count();
                self.kills += self.machines.iter().map(Project::kill_workers).sum::<usize>();
            }
            1..6 if !self.processes.is_empty() => {
                self.processes.swap_remove(self.rng.usize(..self.processes.len()));
                self.kills += 1;
            }
            _ => {}
        }
    }

    /// For each line, how much more often it has come about than was called for.
    fn balance(&self) -> BTreeMap<String, i64> {
        let ledger = self.machines[0].json("cost --by ticket");
        let costs = ledger["rows"].as_array().into_iter().flatten().map(|cost| {
            format!("cost of {} for {}", cost["reported_usd"], cost["ticket"].as_str().unwrap_or_default())
        });
        let mut balance: BTreeMap<String, i64> = self.scene.expected().iter().map(|line| (line.clone(), -1)).collect();
        for line in self.machines.iter().flat_map(Project::ran).chain(self.scene.written()).chain(costs) {
            *balance.entry(line).or_default() += 1;
        }
        balance
    }

    fn judge(mut self) -> Result<()> {
        self.processes.clear();
        self.scene.calm_down();
        // Only the machine that started a run can tell how it ended.
        let _workers: Vec<_> = self.machines.iter().map(|machine| machine.spawn("worker")).collect();
        // A plain sync: a full one would paper over a cursor that had run ahead.
        for machine in self.machines.iter() {
            let mut sync = machine.spawn("sync --wait");
            while sync.is_running() {
                std::thread::sleep(Duration::from_millis(100));
            }
            sync.wait().exits(0);
        }
        let quiet_since = Instant::now();
        let mut balance = self.balance();
        while balance.values().any(|off| *off < 0) && quiet_since.elapsed() < SETTLE_TIME {
            std::thread::sleep(Duration::from_millis(500));
            balance = self.balance();
        }
        let runs = self.machines[0].json("runs --limit 1000000");
        let (missed, doubled): (Vec<_>, Vec<_>) =
            balance.iter().filter(|(_, off)| **off != 0).partition(|(_, off)| **off < 0);
        let is_needless = |run: &Value| run["reason"].as_str().is_some_and(|it| it.ends_with("has had this feedback"));
        let is_odd = |run: &&Value| run["state"] != "succeeded" && !is_needless(run);
        let odd: Vec<_> = runs.as_array().into_iter().flatten().filter(is_odd).collect();
        println!(
            "{} kills, {} database crashes, {} commands and writes called for: {} missed, {} doubled, {} runs that did not succeed",
            self.kills,
            self.restarts,
            self.scene.expected().len(),
            missed.len(),
            doubled.len(),
            odd.len()
        );
        ensure!(
            missed.is_empty() && doubled.is_empty() && odd.is_empty(),
            "missed {missed:?}\ndoubled {doubled:?}\n{odd:?}"
        );
        Ok(())
    }
}
