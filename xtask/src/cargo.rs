//! Running cargo and other programs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub(crate) fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// A program and its arguments, split at spaces.
pub(crate) fn command(line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    command
}

pub(crate) fn cargo(arguments: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    // Build scripts watch these, and would all run again for seeing those of xtask itself.
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    cargo.args(arguments.split(' '));
    cargo
}

pub(crate) fn succeed(command: &mut Command) -> Result<()> {
    let words: Vec<_> =
        [command.get_program()].into_iter().chain(command.get_args()).map(|word| word.to_string_lossy()).collect();
    let shown = words.join(" ");
    eprintln!("$ {shown}");
    ensure!(command.status().with_context(|| format!("cannot run `{shown}`"))?.success(), "`{shown}` failed");
    Ok(())
}

/// Runs a program of `crates/hc-cli/benches`. For all the workspace, so that it shares the tests' build.
pub(crate) fn bench(name: &str, profile: &str, arguments: &[impl AsRef<OsStr>]) -> Result<()> {
    succeed(cargo(&format!("bench --locked --workspace --profile {profile} --bench {name} --")).args(arguments))
}

/// Builds the `hardcopy` that an archive has, and returns its folder.
pub(crate) fn build_for_archive() -> Result<PathBuf> {
    succeed(&mut cargo("build --locked --profile dist --bin hardcopy"))?;
    Ok(std::env::current_exe()?.with_file_name("../dist").canonicalize()?)
}
