//! The programs on `PATH`, and the toolchains that they belong to.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::settings::is_secret_line;
use crate::variables::OF_READABLE_PATHS;

/// The folder above a `bin` or a `shims` is a toolchain if it has one of these. A project with a `bin` has none.
const MARKS_OF_A_TOOLCHAIN: &[&str] = &[
    "pyvenv.cfg",
    "conda-meta",
    "lib/node_modules",
    "lib/rustlib",
    "lib/modules",
    "lib/ruby",
    "pkg/tool",
    "versions",
    "installs",
    "tools/image",
    "Cellar",
    "libexec",
    "boot",
];
/// Where a toolchain may keep a login for its registry.
const CREDENTIALS: &[&str] =
    &["credentials", "credentials.toml", ".npmrc", "etc/npmrc", "pip.conf", ".condarc", ".netrc", ".env"];
/// What their links lead to belongs to the system, and there are thousands.
const SYSTEM_PROGRAMS: [&str; 4] = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"];

#[derive(Default)]
pub(crate) struct Toolchains {
    pub(crate) paths: BTreeSet<PathBuf>,
    pub(crate) credentials: Vec<PathBuf>,
}

impl Toolchains {
    /// No folder that `is_private` is given whole. Nothing is looked at in one that `is_writable`, since
    /// the command could have left a link there to anything.
    pub(crate) fn find(
        variables: &BTreeMap<String, String>,
        users_home: Option<&Path>,
        is_private: impl Fn(&Path) -> bool,
        is_writable: impl Fn(&Path) -> bool,
    ) -> Self {
        let mut found = Self::default();
        let mut roots: Vec<PathBuf> =
            OF_READABLE_PATHS.iter().filter_map(|name| variables.get(*name)).map(PathBuf::from).collect();
        let mut pending: Vec<PathBuf> = variables.get("PATH").into_iter().flat_map(std::env::split_paths).collect();
        let is_usable = |path: &Path| path.is_absolute() && !is_writable(path) && path.exists();
        let mut seen = BTreeSet::new();
        while let Some(folder) = pending.pop() {
            if !is_usable(&folder) || SYSTEM_PROGRAMS.map(Path::new).contains(&&*folder) || !seen.insert(folder.clone())
            {
                continue;
            }
            if is_private(&folder) {
                found.paths.extend(entries(&folder).map(|entry| entry.path()).filter(|file| is_program(file)));
            } else {
                found.paths.insert(folder.clone());
            }
            roots.extend(toolchain_around(&folder));
            if folder.ends_with(".local/bin") {
                roots.push(folder.with_file_name("lib"));
            }
            if folder.join("rustup").exists() {
                roots.extend(users_home.map(|home| home.join(".rustup")));
            }
            for link in entries(&folder).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
                let Some(program) = link.path().canonicalize().ok().filter(|file| is_program(file)) else { continue };
                let home_of_program = program.parent().unwrap_or(&program);
                match toolchain_around(home_of_program) {
                    Some(root) if root.ends_with("node_modules") => roots.push(root),
                    Some(_) => pending.push(home_of_program.to_owned()),
                    None => {}
                }
                found.paths.insert(link.path());
            }
        }
        for root in roots.into_iter().filter(|root| is_usable(root) && !is_private(root)) {
            found.credentials.extend(CREDENTIALS.iter().map(|name| root.join(name)).filter(|file| holds_secrets(file)));
            found.paths.insert(root);
        }
        found
    }
}

fn toolchain_around(programs: &Path) -> Option<PathBuf> {
    if let Some(packages) = programs.ancestors().filter(|folder| folder.ends_with("node_modules")).last() {
        return Some(packages.to_owned());
    }
    let root =
        programs.parent().filter(|_| ["bin", "shims", "condabin"].iter().any(|name| programs.ends_with(name)))?;
    let is_python = || programs.join("python3").exists() && root.join("include").is_dir();
    let is_toolchain = MARKS_OF_A_TOOLCHAIN.iter().any(|mark| root.join(mark).exists()) || is_python();
    // Programs are installed into `~/.local` too, beside all that any other has stored.
    (is_toolchain && !root.ends_with(".local")).then(|| root.to_owned())
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn is_program(file: &Path) -> bool {
    file.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// One that only names a registry stays readable, or that setting would be lost.
fn holds_secrets(file: &Path) -> bool {
    let is_settings = ["npmrc", "pip.conf", "condarc"].iter().any(|ending| file.to_string_lossy().ends_with(ending));
    file.exists() && (!is_settings || fs::read_to_string(file).map_or(true, |text| text.lines().any(is_secret_line)))
}
