//! The workspace's chores: `cargo xtask --help`.

mod cargo;
mod ci;
mod dist;
mod layers;

use clap::Parser;

/// The workspace's chores
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Run every check that a change must pass
    Ci,
    /// Check that each crate's modules import one way
    Layers,
    /// Kill processes and break the network at random, then compare what ran with what was edited
    Chaos(Passed),
    /// Cut the power at random, then compare what ran with what was edited
    PowerCuts(Passed),
    /// Measure the release binary against its targets
    Bench(Passed),
    /// Pack the binary, its man pages, completions and manual into `target/dist`
    Dist,
}

/// Arguments for another program, which also answers `--help`.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct Passed {
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
}

fn main() -> anyhow::Result<()> {
    std::env::set_current_dir(cargo::root())?;
    match Chore::parse() {
        Chore::Ci => ci::run(),
        Chore::Layers => layers::check(),
        Chore::Chaos(passed) => cargo::bench("chaos", "dev", &passed.arguments),
        Chore::PowerCuts(passed) => cargo::bench("power_cuts", "dev", &passed.arguments),
        Chore::Bench(passed) => cargo::bench("targets", "release", &passed.arguments),
        Chore::Dist => dist::run(),
    }
}
