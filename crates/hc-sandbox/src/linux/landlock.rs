//! Which files a command can open, where it has no root of its own.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
    path_beneath_rules,
};

use crate::Error;
use crate::grants::Access;
use crate::launch::Plan;

/// The first that can refuse to truncate a file. Linux 6.2 has it.
const REQUIRED: ABI = ABI::V3;
/// The last three lead to the files that this process was given, which the command has too.
const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/stdout", "/dev/stderr"];

/// Holds for this thread and the processes that it starts.
pub(super) fn restrict(plan: &Plan) -> io::Result<()> {
    // The folders of processes are left out. The mediator opens those of the sandbox's own.
    let in_proc = std::fs::read_dir("/proc")?.flatten().filter(|entry| {
        let is_process = entry.file_name().to_string_lossy().parse::<u32>().is_ok();
        !is_process && entry.file_type().is_ok_and(|kind| !kind.is_symlink())
    });
    let in_proc: Vec<PathBuf> = in_proc.map(|entry| entry.path()).collect();
    let stdin = Some(Path::new("/dev/stdin")).filter(|stdin| stdin.is_file());
    let readable = plan.grants.with(Access::Read).chain(in_proc.iter().map(PathBuf::as_path)).chain(stdin);
    let restrict = || {
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(REQUIRED))?
            .set_compatibility(CompatLevel::BestEffort)
            .scope(Scope::Signal)?
            .create()?
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(REQUIRED)))?
            .add_rules(path_beneath_rules(["/proc"], AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(
                plan.grants.with(Access::Write).chain(devices()),
                AccessFs::from_all(REQUIRED),
            ))?
            .restrict_self()
    };
    restrict().map(drop).map_err(io::Error::other)
}

pub(crate) fn forbid_writes(except: &[PathBuf]) -> Result<(), Error> {
    let writable = except
        .iter()
        .map(PathBuf::as_path)
        .chain(devices())
        .chain(["/dev/ptmx", "/dev/pts", "/dev/shm"].map(Path::new));
    let restrict = || -> Result<_, RulesetError> {
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_write(REQUIRED))?
            .set_compatibility(CompatLevel::BestEffort)
            .create()?
            .add_rules(path_beneath_rules(writable, AccessFs::from_write(REQUIRED)))?
            .restrict_self()
    };
    restrict().map(drop).map_err(|cause| Error::Unsupported(format!("this system has no Landlock: {cause}")))
}

/// Landlock takes no rule for a pipe or a socket, and does not restrict those.
fn devices<'a>() -> impl Iterator<Item = &'a Path> {
    use std::os::unix::fs::FileTypeExt;
    let is_restricted =
        |path: &&Path| path.metadata().is_ok_and(|file| file.is_file() || file.file_type().is_char_device());
    DEVICES.map(Path::new).into_iter().filter(is_restricted)
}
