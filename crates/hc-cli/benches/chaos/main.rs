//! Edits issues while it kills processes and breaks the network, then compares the commands that
//! really started, and what was really written, with the edits that were made. The seed fixes the
//! choices, not the timing.

mod faults;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use fastrand::Rng;
use hc_testkit::{Database, GitHub, Issue, Process, Project, Repo, needed};
use serde_json::Value;

use self::faults::Faults;

/// A label is never removed, so that each one that is added must start exactly one command.
const LABELS: [&str; 4] = ["plan", SHIP, "implement", "review"];
/// The hook with a workspace, steps, a budget and a status comment, then one on its events, and one on feedback.
const SHIP: &str = "ship";
const SHIP_KEYS: &str = "
    workspace: true
    status_comment: true
    max_cost: 2
    budget: { usd: 100000, per: 24h }
    steps:
      - run: record ship {{id}}; echo $HC_RUN_ID >work; hardcopy report --progress Working --cost-usd 1
      - comment: Begun
      - labels: { add: shipped }
      - run: record after ship {{id}}
      - pull_request: { title: '{{id}}' }
    on_success: [{ comment: Shipped }]
  - name: tell
    on: { event: [hook.completed, hook.failed], match: { hook: ship } }
    run: record event for {{id}}
  - name: respond
    on: { feedback: true }
    workspace: true
    limit: none
    stdin: '{{run.feedback}}'
    steps:
      - run: grep -o 'wish-[0-9]*' | xargs -n 1 record heard; echo $HC_RUN_ID >work; hardcopy report --summary Answered
      - pull_request: {}
";
/// How long the last status comments may take, once all is quiet.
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

struct Storm {
    rng: Rng,
    github: GitHub,
    repos: [Repo; 2],
    /// A folder for each machine.
    machines: Vec<Project>,
    processes: Vec<Process>,
    /// Each issue, its name, and how many of the labels it has.
    issues: Vec<(Issue, String, usize)>,
    /// Each comment on a line of a pull request, with its thread. Its text is `wish-` and its index.
    wishes: Vec<(Issue, String)>,
    /// The line that each command should record, and a line for each thing that should be written.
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
        let binary = &self.binary;
        let database = self.postgres.then(|| Arc::new(Database::create()));
        let machine = |_| database.iter().cloned().fold(Project::new(binary).on(&github), Project::in_database);
        let machines: Vec<_> = (0..if self.postgres { 4 } else { 1 }).map(machine).collect();
        machines[0].host_repositories(&github, &["acme/web", "acme/api"]);
        for machine in machines.iter() {
            machine.config(&config());
            machine.write("home/.gitconfig", machines[0].read("home/.gitconfig"));
        }
        let repos = ["acme/web", "acme/api"].map(|name| github.repo(name));
        for repo in repos.iter() {
            repo.seed(120, &LABELS);
        }
        machines[0].run("sync").exits(0);

        let rng = Rng::with_seed(self.seed);
        github.intercept(Faults::new(!self.seed, Duration::from_millis(self.lag)).into_answers());
        let mut storm = Storm {
            rng,
            github,
            repos,
            machines,
            processes: Vec::new(),
            issues: Vec::new(),
            wishes: Vec::new(),
            expected: Vec::new(),
            kills: 0,
            restarts: 0,
        };
        while storm.kills < self.kills {
            storm.edit();
            storm.review();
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
        let on =
            format!("{{ type: github.Issue, entered: true, match: {{ labels: {{ contains: {label} }} }}, by: write }}");
        let plain = format!(
            "
    run: record {label} {{{{id}}}}; sleep 0.0$(($$ % 10))
    on_success: record after {label} {{{{id}}}}
    background: {}\n",
            label != "review"
        );
        format!("  - name: {label}\n    on: {on}{}", if label == SHIP { SHIP_KEYS } else { &plain })
    });
    let source = "{ name: issues, provider: github, orgs: [acme], comments: true, follow_pull_requests: ours,
        write_interval: 0, sync: { interval: 30ms, timeout: 1s } }";
    format!("lease: 2s\nsources: [{source}]\nhooks:\n{}", hooks.concat())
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
                if *label == SHIP {
                    let writes = ["Begun", "Shipped", "**ship** succeeded", "pull request", "cost of 1.0", "event"];
                    self.expected.extend(writes.map(|write| format!("{write} for {name}")));
                }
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

    fn review(&mut self) {
        let repo = &self.repos[self.rng.usize(..2)];
        let latest = repo.pull_requests().into_iter().rev().take(3).filter_map(|pull| pull["number"].as_u64());
        let Some(number) = self.rng.choice(latest.collect::<Vec<_>>()).filter(|_| self.rng.u8(..4) == 0) else {
            return;
        };
        let (pull, wish) = (repo.issue(number as usize), format!("wish-{}", self.wishes.len()));
        let thread = pull.comment_on_line("ada", "work", &wish);
        self.wishes.push((pull, thread));
        self.expected.extend([format!("heard {wish}"), format!("Answered for {wish}")]);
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

    /// A line for each comment, reply and pull request on the server.
    fn written(&self) -> Vec<String> {
        let first_line = |comment: &str| comment.lines().next().unwrap_or_default().to_owned();
        let comments = self.issues.iter().flat_map(|(issue, name, _)| {
            issue.comments().into_iter().map(move |comment| format!("{} for {name}", first_line(&comment)))
        });
        let pulls = self.repos.iter().flat_map(Repo::pull_requests);
        let replies = self.wishes.iter().enumerate().flat_map(|(index, (pull, thread))| {
            pull.replies(thread).into_iter().map(move |reply| format!("{} for wish-{index}", first_line(&reply)))
        });
        comments
            .chain(replies)
            .chain(pulls.map(|pull| format!("pull request for {}", pull["title"].as_str().unwrap_or_default())))
            .collect()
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
            let mut sync = machine.spawn("sync --wait");
            while sync.is_running() {
                std::thread::sleep(Duration::from_millis(100));
            }
            sync.wait().exits(0);
        }
        let quiet_since = Instant::now();
        let is_unanswered = |(pull, thread): &(Issue, String)| pull.replies(thread).is_empty();
        let has_more_to_write = || {
            self.wishes.iter().any(is_unanswered) || self.written().iter().any(|line| line.starts_with("**ship** is"))
        };
        while has_more_to_write() && quiet_since.elapsed() < SETTLE_TIME {
            std::thread::sleep(Duration::from_millis(100));
        }
        let runs = self.machines[0].json("runs --limit 1000000");
        let ledger = self.machines[0].json("cost --by ticket");
        let costs = ledger["rows"].as_array().into_iter().flatten().map(|cost| {
            format!("cost of {} for {}", cost["reported_usd"], cost["ticket"].as_str().unwrap_or_default())
        });

        let mut balance: BTreeMap<String, i64> = self.expected.iter().map(|line| (line.clone(), -1)).collect();
        for line in self.machines.iter().flat_map(Project::ran).chain(self.written()).chain(costs) {
            *balance.entry(line).or_default() += 1;
        }
        let (missed, doubled): (Vec<_>, Vec<_>) =
            balance.iter().filter(|(_, off)| **off != 0).partition(|(_, off)| **off < 0);
        let is_needless = |run: &Value| run["reason"].as_str().is_some_and(|it| it.ends_with("has had this feedback"));
        let is_odd = |run: &&Value| run["state"] != "succeeded" && !is_needless(run);
        let odd: Vec<_> = runs.as_array().into_iter().flatten().filter(is_odd).collect();
        println!(
            "{} kills, {} database crashes, {} pieces of feedback, {} commands and writes called for: {} missed, {} doubled, {} runs that did not succeed",
            self.kills,
            self.restarts,
            self.wishes.len(),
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
