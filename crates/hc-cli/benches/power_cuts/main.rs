//! Cuts the power while commands start and writes are sent, then compares what really started, and what was
//! really written, with the labels that were added. The record of starts, the forge and the git remote are
//! not on the disk that loses power.

mod machine;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Parser;
use hc_testkit::{GitHub, Issue, Project, Repo, eventually};
use serde_json::Value;

use self::machine::Machine;

const CONFIG: &str = "
sources:
  - { name: issues, provider: github, repos: [acme/web], write_interval: 0, sync: { interval: 30ms, timeout: 300ms } }
hooks:
  - name: plain
    on: { type: github.Issue, entered: true, match: { labels: { contains: plain } } }
    concurrency: 8
    steps:
      - run: record first {{id}}
      - comment: Begun
      - run: record second {{id}}
  - name: ship
    extends: plain
    on: { type: github.Issue, entered: true, match: { labels: { contains: ship } } }
    workspace: true
    steps:
      - run: record first {{id}}; echo done >committed; git add .; git -c user.name=A -c user.email=a@example.com commit -qm Work
      - comment: Begun
      - run: record second {{id}}; echo done >left
      - pull_request: { title: '{{id}}' }
";
const LABELS_FOR_EACH_CUT: [&str; 4] = ["plain", "plain", "plain", "ship"];

/// Cut the power at random, then compare what ran with what was edited. It needs root, to mount an image
#[derive(Parser)]
#[command(bin_name = "cargo xtask power-cuts")]
struct Args {
    /// What the moments of the cuts follow from
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How often to cut the power
    #[arg(long, default_value_t = 200)]
    cuts: usize,
    /// What to format the image with
    #[arg(long, default_value = "xfs", value_parser = ["xfs", "ext4"])]
    file_system: String,
    /// Have the flush before a command's start do nothing. The test must then fail
    #[arg(long)]
    no_flush: bool,
    /// Test the program at this absolute path, such as the archive's
    #[arg(long, default_value = env!("CARGO_BIN_EXE_hardcopy"), hide_default_value = true)]
    binary: PathBuf,
    /// Given by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let Args { seed, cuts, file_system, no_flush, binary, bench: true } = Args::parse() else { return Ok(()) };
    let github = GitHub::start();
    let repo = github.repo("acme/web");
    let project = Project::new(&binary).on(&github);
    project.host_repositories(&github, &["acme/web"]);
    project.config(CONFIG);
    let mut machine = Machine::new(project, &file_system, !no_flush);
    machine.project.run("sync").exits(0);

    let mut rng = fastrand::Rng::with_seed(seed);
    let mut issues = Vec::new();
    for _ in 0..cuts {
        issues.extend(LABELS_FOR_EACH_CUT.map(|label| repo.open_as("ada", "New", &[label])));
        let starts_before = machine.project.ran().len();
        machine.boot();
        // Half of the cuts come in the instant after a start, where the danger is greatest.
        let starts = rng.usize(1..=3);
        while machine.project.ran().len() < starts_before + starts {
            std::thread::sleep(Duration::from_micros(200));
        }
        if rng.bool() {
            std::thread::sleep(Duration::from_millis(rng.u64(..1000)));
        }
        machine.cut_power()?;
    }
    let mut sync = machine.project.spawn("sync --wait");
    eventually("all runs have ended", || !sync.is_running());
    judge(&machine.project, &repo, &issues, cuts)
}

fn judge(project: &Project, repo: &Repo, issues: &[Issue], cuts: usize) -> Result<()> {
    let id = |issue: &Issue| format!("github:acme/web#{}", issue.number);
    let comments =
        issues.iter().flat_map(|issue| issue.comments().into_iter().map(move |_| format!("comment {}", id(issue))));
    let pulls =
        repo.pull_requests().into_iter().map(|pull| format!("pull {}", pull["title"].as_str().unwrap_or_default()));
    let mut happened: BTreeMap<String, usize> = BTreeMap::new();
    for line in project.ran().into_iter().chain(comments).chain(pulls) {
        *happened.entry(line).or_default() += 1;
    }
    let doubled: Vec<&String> = happened.iter().filter(|(_, times)| **times > 1).map(|(line, _)| line).collect();

    let runs = project.json("runs --limit 1000000");
    let runs: &[Value] = runs.as_array().map_or(&[], Vec::as_slice);
    let by_node: HashMap<&str, &Value> = runs.iter().filter_map(|run| Some((run["node"].as_str()?, run))).collect();
    let is_whole = |issue: &Issue, run: &Value| {
        let has_happened = |what: &str| happened.contains_key(&format!("{what} {}", id(issue)));
        let show = format!(
            "git -C remotes/acme/web.git show {0}:committed {0}:left {0}:README.md",
            format_args!("hardcopy/issue-{}", issue.number)
        );
        ["first", "comment", "second"].into_iter().all(has_happened)
            && (run["hook"] == "plain"
                || (has_happened("pull") && project.shell(&show).stdout == "done\ndone\nacme/web\n"))
    };
    let mut lost = 0;
    let mut wrong = Vec::new();
    for issue in issues {
        match by_node.get(id(issue).as_str()) {
            Some(run) if run["state"] == "lost" => lost += 1,
            Some(run) if run["state"] == "succeeded" && is_whole(issue, run) => {}
            run => wrong.push(format!("{}: {:?}", id(issue), run.map(|run| [&run["state"], &run["reason"]]))),
        }
    }
    println!(
        "{cuts} cuts, {} runs, {} commands and writes: {} doubled, {lost} runs lost, {} neither lost nor whole",
        runs.len(),
        happened.len(),
        doubled.len(),
        wrong.len()
    );
    ensure!(doubled.is_empty() && wrong.is_empty() && runs.len() == issues.len(), "doubled {doubled:?}\n{wrong:#?}");
    Ok(())
}
