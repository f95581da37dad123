//! The real paths that a command gets, in a form that every mechanism can enforce.
//!
//! Landlock can only allow. So a readable folder with something hidden in it is replaced by its other entries.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Sandbox;
use crate::toolchains::Toolchains;

#[cfg(target_os = "linux")]
const SYSTEM: &[&str] =
    &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/nix/store", "/sys"];
#[cfg(not(target_os = "linux"))]
const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/etc",
    "/opt",
    "/nix/store",
    "/System/Library",
    "/System/Cryptexes",
    "/System/Volumes/Preboot",
    "/Library/Apple",
    "/Library/Developer",
    "/Library/Frameworks",
    "/Library/Java",
    "/Applications/Xcode.app",
    "/var/db/dyld",
    "/var/db/timezone",
    "/var/select",
];
/// Keys and passwords in `/etc` lie no deeper than this.
const DEPTH_OF_SYSTEM_SECRETS: usize = 3;
/// As in Linux.
const MAX_LINKS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Access {
    Read,
    Write,
    /// It lies in a writable folder, and may only be read.
    Protected,
    /// It lies in a writable folder, and must not be reached.
    Hidden,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Grants {
    /// A folder comes before what is in it.
    pub(crate) paths: BTreeMap<PathBuf, Access>,
    /// The symbolic links on the way to them, each with what it says.
    pub(crate) links: BTreeMap<PathBuf, PathBuf>,
}

impl Grants {
    pub(crate) fn of(sandbox: &Sandbox, toolchains: &Toolchains) -> Self {
        let mut grants = Self::default();
        let writable: Vec<&PathBuf> = sandbox.write.iter().chain([&sandbox.home, &sandbox.tmp]).collect();
        let hidden = real_paths(&sandbox.hidden);
        for path in &writable {
            grants.follow(path).into_iter().for_each(|real| _ = grants.paths.insert(real, Access::Write));
        }
        for (paths, access) in [(&hidden, Access::Hidden), (&real_paths(&sandbox.protected), Access::Protected)] {
            for path in paths {
                if !grants.paths.contains_key(path) && grants.access_to(path) == Some(Access::Write) {
                    grants.paths.insert(path.clone(), access);
                }
            }
        }

        for path in &sandbox.read {
            // The command may have put a link there to anything.
            if grants.access_to(path) != Some(Access::Write) {
                grants.follow(path).into_iter().for_each(|real| grants.allow_reading(real, &hidden));
            }
        }
        let private = sandbox.private.iter().chain(&sandbox.users_home).chain(&toolchains.credentials);
        let withheld: BTreeSet<PathBuf> =
            real_paths(private).into_iter().chain(hidden).chain(system_secrets()).collect();
        for path in SYSTEM.iter().map(Path::new).chain(toolchains.paths.iter().map(PathBuf::as_path)) {
            if let Some(real) = grants.follow(path).filter(|real| !withheld.contains(real)) {
                grants.allow_reading(real, &withheld);
            }
        }
        grants.without_repeats()
    }

    /// What the nearest grant at or around this real path says.
    pub(crate) fn access_to(&self, path: &Path) -> Option<Access> {
        path.ancestors().find_map(|ancestor| self.paths.get(ancestor)).copied()
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn with(&self, wanted: Access) -> impl Iterator<Item = &Path> {
        self.paths.iter().filter(move |(_, access)| **access == wanted).map(|(path, _)| path.as_path())
    }

    fn allow_reading(&mut self, path: PathBuf, withheld: &BTreeSet<PathBuf>) {
        if !withheld.iter().any(|secret| *secret != path && secret.starts_with(&path)) {
            self.paths.entry(path).or_insert(Access::Read);
            return;
        }
        for entry in fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()) {
            match entry.read_link() {
                Ok(target) => drop(self.links.insert(entry, target)),
                Err(_) if withheld.contains(&entry) => {}
                Err(_) => self.allow_reading(entry, withheld),
            }
        }
    }

    /// The real path, if there is one. The links on the way are noted.
    fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        let mut path = path.to_owned();
        for _ in 0..if real == path { 0 } else { MAX_LINKS } {
            let Some(link) = path.ancestors().filter(|ancestor| ancestor.is_symlink()).last() else { break };
            let (folder, target) = (link.parent()?.canonicalize().ok()?, link.read_link().ok()?);
            self.links.insert(folder.join(link.file_name()?), target.clone());
            path = folder.join(target).components().chain(path.strip_prefix(link).ok()?.components()).collect();
        }
        Some(real)
    }

    fn without_repeats(mut self) -> Self {
        let all = self.clone();
        let is_given =
            |path: &Path| path.parent().and_then(|folder| all.access_to(folder)).is_some_and(|it| it != Access::Hidden);
        self.paths.retain(|path, access| *access != Access::Read || !is_given(path));
        self.links.retain(|path, _| !is_given(path));
        self
    }
}

fn real_paths<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> BTreeSet<PathBuf> {
    paths.into_iter().filter_map(|path| path.canonicalize().ok()).collect()
}

/// What not everyone may read in `/etc`, such as the passwords' hashes. The command may run as their owner.
fn system_secrets() -> Vec<PathBuf> {
    let folder = Path::new("/etc").canonicalize().unwrap_or_default();
    let entries = walkdir::WalkDir::new(folder).max_depth(DEPTH_OF_SYSTEM_SECRETS).into_iter().flatten();
    let is_secret = |entry: &walkdir::DirEntry| {
        !entry.path_is_symlink() && entry.metadata().is_ok_and(|file| file.permissions().mode() & 0o004 == 0)
    };
    entries.filter(is_secret).map(walkdir::DirEntry::into_path).collect()
}
