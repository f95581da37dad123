//! How the project in this clone is set up and tested, as far as its files tell.

mod node;
mod python;

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::git;

/// The inputs of a `setup` that builds the project itself.
pub(super) const EVERY_FILE: &[&str] = &["**"];

/// What one of the project's languages needs in a workspace.
#[derive(Default)]
pub(super) struct Toolchain {
    pub(super) name: &'static str,
    pub(super) setup: Option<String>,
    /// Globs of the files that decide what `setup` installs.
    pub(super) inputs: &'static [&'static str],
    /// The workspace's own programs.
    pub(super) programs: Option<&'static str>,
    /// Further entries of `env`, as YAML.
    pub(super) env: Vec<&'static str>,
    pub(super) verify: Option<String>,
}

/// Those that have tests. If none has, it is all that were found, and the Makefile may know how to test them.
pub(super) fn of_this_clone() -> Vec<Toolchain> {
    let Some(files) = Files::of_this_clone() else { return Vec::new() };
    let mut found: Vec<Toolchain> =
        [node::find, python::find, cargo, go].into_iter().filter_map(|find| find(&files)).collect();
    if found.iter().any(|toolchain| toolchain.verify.is_some()) {
        found.retain(|toolchain| toolchain.verify.is_some());
    } else {
        found.extend(make(&files));
    }
    found
}

/// The files that git tracks, since a workspace has no others.
struct Files {
    top: PathBuf,
    paths: BTreeSet<String>,
}

impl Files {
    fn of_this_clone() -> Option<Self> {
        let top = git(&["rev-parse", "--show-toplevel"])?;
        let paths = git(&["-C", &top, "ls-files", "-z"])?.split('\0').map(str::to_owned).collect();
        Some(Self { top: top.into(), paths })
    }

    fn has(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    fn read(&self, path: &str) -> Option<String> {
        let bytes = self.has(path).then(|| std::fs::read(self.top.join(path)).ok())??;
        Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
    }

    /// The text of each file, in any folder, whose path `is_meant`.
    fn read_each(&self, is_meant: impl Fn(&str) -> bool) -> impl Iterator<Item = String> {
        self.paths.iter().filter(move |path| is_meant(path)).filter_map(|path| self.read(path))
    }

    fn read_toml(&self, path: &str) -> Option<toml::Table> {
        self.read(path).map(|text| text.parse().unwrap_or_default())
    }
}

fn cargo(files: &Files) -> Option<Toolchain> {
    let all = if files.read_toml("Cargo.toml")?.contains_key("workspace") { " --workspace" } else { "" };
    Some(Toolchain {
        name: "Cargo",
        setup: Some("cargo fetch".to_owned()),
        inputs: &["**/Cargo.*", ".cargo", "rust-toolchain*"],
        verify: Some(format!("cargo test{all}")),
        ..Toolchain::default()
    })
}

fn go(files: &Files) -> Option<Toolchain> {
    files.has("go.mod").then(|| Toolchain {
        name: "Go",
        setup: Some("go mod download".to_owned()),
        inputs: &["**/go.mod", "**/go.sum", "go.work"],
        verify: Some("go test ./...".to_owned()),
        ..Toolchain::default()
    })
}

fn make(files: &Files) -> Option<Toolchain> {
    let makefile = ["GNUmakefile", "makefile", "Makefile"].into_iter().find_map(|name| files.read(name))?;
    let rules = makefile.lines().filter(|line| !line.starts_with(['\t', '#'])).filter_map(|line| line.split_once(':'));
    let rules =
        rules.filter(|(targets, rest)| !targets.contains('=') && !rest.trim_start_matches(':').starts_with('='));
    let targets: Vec<&str> = rules.flat_map(|(targets, _)| targets.split_whitespace()).collect();
    let target = ["test", "tests", "check"].into_iter().find(|name| targets.contains(name))?;
    Some(Toolchain { name: "make", verify: Some(format!("make {target}")), ..Toolchain::default() })
}
