//! Edits issues while it kills processes and breaks the network, then compares the commands that
//! really started with the edits that were made. The seed fixes the choices, not the timing.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Parser;
use fastrand::Rng;
use hc_testkit::{Database, GitHub, Issue, Process, Project, Reply, Repo, needed};

/// A label is never removed, so that each one that is added must start exactly one command.
const LABELS: [&str; 3] = ["plan", "implement", "review"];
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
    /// Given by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

struct Storm {
    rng: Rng,
    github: GitHub,
    repos: [Repo; 2],
    /// A folder for each machine.
    machines: Vec<Project>,
    processes: Vec<Process>,
    /// Each issue, its name, and how many of the labels it has.
    issues: Vec<(Issue, String, usize)>,
    /// The line that each command should record.
    expected: Vec<String>,
    kills: usize,
    restarts: usize,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if args.bench { args.run() } else { Ok(()) }
}

impl Args {
    fn run(self) -> Result<()> {
        let github = GitHub::start();
        let binary = env!("CARGO_BIN_EXE_hardcopy");
        let database = self.postgres.then(|| Arc::new(Database::create()));
        let machine = |_| database.iter().cloned().fold(Project::new(binary).on(&github), Project::in_database);
        let machines: Vec<_> = (0..if self.postgres { 4 } else { 1 }).map(machine).collect();
        for machine in machines.iter() {
            machine.config(&config());
        }
        let repos = ["acme/web", "acme/api"].map(|name| github.repo(name));
        for repo in repos.iter() {
            repo.seed(120, &LABELS);
        }
        machines[0].run("sync").exits(0);

        let rng = Rng::with_seed(self.seed);
        let faults = Mutex::new(Rng::with_seed(!self.seed));
        github.intercept(move |_, proper| fault(faults.lock().map_or(0, |mut rng| rng.u8(..60)), proper));
        let mut storm = Storm {
            rng,
            github,
            repos,
            machines,
            processes: Vec::new(),
            issues: Vec::new(),
            expected: Vec::new(),
            kills: 0,
            restarts: 0,
        };
        while storm.kills < self.kills {
            storm.edit();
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

fn config() -> String {
    let hooks = LABELS.map(|label| {
        format!(
            "  - name: {label}
    on: {{ type: github.Issue, entered: true, match: {{ labels: {{ contains: {label} }} }}, by: write }}
    run: record {label} {{{{id}}}}; sleep 0.0$(($$ % 10))
    on_success: record after {label} {{{{id}}}}
    background: {}\n",
            label != "review"
        )
    });
    let source = "{ name: issues, provider: github, orgs: [acme], sync: { interval: 30ms, timeout: 300ms } }";
    format!("lease: 2s\nsources: [{source}]\nhooks:\n{}", hooks.concat())
}

fn fault(roll: u8, proper: &dyn Fn() -> Reply) -> Reply {
    match roll {
        0 => Reply::error(502, "Server Error"),
        1 => Reply::reset(),
        2 => proper().cut_off(),
        3 => Reply::new(200, "<html>Sign in</html>"),
        4 => Reply::stall(),
        5 => Reply::error(401, "Bad credentials"),
        _ => proper(),
    }
}

impl Storm {
    fn edit(&mut self) {
        if self.issues.is_empty() || self.rng.u8(..3) == 0 {
            let repo = self.rng.usize(..2);
            let issue = self.repos[repo].open("New");
            let name = format!("github:acme/{}#{}", ["web", "api"][repo], issue.number);
            self.issues.push((issue, name, 0));
        }
        let index = self.rng.usize(self.issues.len().saturating_sub(10)..self.issues.len());
        let (issue, name, labels) = &mut self.issues[index];
        match (self.rng.u8(..8), LABELS.get(*labels)) {
            (0, _) => issue.list_behind(1),
            (1, _) => issue.retitle("ada", &format!("Title {}", self.rng.u32(..))),
            (2, _) => self.repos[self.rng.usize(..2)].issue(self.rng.usize(1..=120)).delete(),
            (_, Some(label)) => {
                issue.label("ada", label);
                self.expected.extend([format!("{label} {name}"), format!("after {label} {name}")]);
                *labels += 1;
            }
            (_, None) => issue.comment(),
        }
        // Listings lag for less than the ten minutes that are promised.
        if self.rng.u8(..10) == 0 {
            for (issue, ..) in self.issues.iter() {
                issue.catch_up();
            }
            self.github.pass_minutes(self.rng.i64(0..5));
        }
    }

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

    fn judge(mut self) -> Result<()> {
        self.processes.clear();
        self.github.behave();
        for (issue, ..) in self.issues.iter() {
            issue.catch_up();
        }
        // Only the machine that started a run can tell how it ended.
        let _workers: Vec<_> = self.machines.iter().map(|machine| machine.spawn("worker")).collect();
        // A plain sync: a full one would paper over a cursor that had run ahead.
        for machine in self.machines.iter() {
            drop(machine.run("sync --wait").exits(0));
        }

        let mut balance: BTreeMap<String, i64> = self.expected.iter().map(|line| (line.clone(), -1)).collect();
        for line in self.machines.iter().flat_map(Project::ran) {
            *balance.entry(line).or_default() += 1;
        }
        let (missed, doubled): (Vec<_>, Vec<_>) =
            balance.iter().filter(|(_, off)| **off != 0).partition(|(_, off)| **off < 0);
        let runs = self.machines[0].json("runs --limit 1000000");
        let odd: Vec<_> = runs.as_array().into_iter().flatten().filter(|run| run["state"] != "succeeded").collect();
        println!(
            "{} kills, {} database crashes, {} commands called for: {} missed, {} doubled, {} runs that did not succeed",
            self.kills,
            self.restarts,
            self.expected.len(),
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
