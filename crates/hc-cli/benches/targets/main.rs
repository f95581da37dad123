//! Each target of `docs/performance.md`, measured beside its yardstick in one run.

mod agent;
mod first_sync;
mod graph;
mod measure;
mod organisation;
mod sandbox;
mod stats;
mod steady;
mod team;
mod workspace;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use hc_testkit::{GitHub, Project};

type Measure = fn(&mut Bench) -> Result<()>;

const BENCHMARKS: &[(&str, Measure)] = &[
    ("first-sync", first_sync::one_repository),
    ("rival", first_sync::rival),
    ("services", first_sync::services),
    ("records", first_sync::records),
    ("repositories", first_sync::many_repositories),
    ("organisation", organisation::turns),
    ("polls", steady::polls),
    ("latency", steady::latency),
    ("workspace", workspace::first_step),
    ("setup", workspace::cached_setup),
    ("flush", workspace::flush),
    ("sandbox", sandbox::overhead),
    ("matching", steady::matching),
    ("status", steady::status),
    ("stats", stats::figures),
    ("history", steady::history),
    ("graph", graph::queries_and_views),
    ("webhook", team::webhook),
    ("workers", team::workers),
    ("agent", agent::engine),
    ("discuss", agent::discuss),
];

/// Measure the release binary against its targets
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Args {
    /// Only these benchmarks
    #[arg(value_parser = clap::builder::PossibleValuesParser::new(BENCHMARKS.iter().map(|(name, _)| name)))]
    only: Vec<String>,
    /// Measure the program at this absolute path, such as an earlier release
    #[arg(long, default_value = env!("CARGO_BIN_EXE_hardcopy"), hide_default_value = true)]
    binary: PathBuf,
    /// Given by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

struct Bench {
    binary: PathBuf,
    missed: usize,
}

fn main() -> Result<()> {
    let Args { only, binary, bench: true } = Args::parse() else { return Ok(()) };
    let mut bench = Bench { binary, missed: 0 };
    println!("| Work | Measured | Target | |\n|---|---|---|---|");
    for (_, measure) in BENCHMARKS.iter().filter(|(name, _)| only.is_empty() || only.iter().any(|only| only == name)) {
        measure(&mut bench)?;
    }
    anyhow::ensure!(bench.missed == 0, "{} of the targets were missed", bench.missed);
    Ok(())
}

impl Bench {
    fn report(&mut self, work: &str, measured: String, target: &str, is_met: bool) {
        self.missed += usize::from(!is_met);
        println!("| {work} | {measured} | {target} | {} |", if is_met { "met" } else { "MISSED" });
    }

    /// A project that mirrors every repository of `acme`, with `more` at the end of its source.
    fn project(&self, github: &GitHub, more: &str) -> Project {
        let project = Project::new(&self.binary).on(github);
        project.config(&format!("sources:\n  - name: issues\n    provider: github\n    orgs: [acme]\n{more}"));
        project
    }
}

fn github_with(issues: usize) -> GitHub {
    let github = GitHub::start();
    github.repo("acme/web").seed(issues, &["bug", "help wanted"]);
    github
}
