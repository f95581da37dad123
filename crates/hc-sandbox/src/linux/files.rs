//! The mediated calls on files.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::mediator::{Mediator, is_inside};
use super::notifications::{Answer, Call};
use crate::grants::Access;

/// No path in a process's folder is longer.
const MAX_PROC_PATH_BYTES: usize = 128;
const MAX_PATH_BYTES: usize = libc::PATH_MAX as usize;

/// Opens a file in the folder that `/proc` has for one of the sandbox's processes. Landlock decides on all else. It has
/// no rule that could tell these folders from those of other processes, whose arguments may hold secrets.
pub(super) fn open(call: &Call<'_>, path_index: usize) -> Answer {
    let flags = OFlags::from_bits_retain(call.int(path_index + 1).cast_unsigned());
    let in_own_folder = || {
        let path = call
            .path(path_index, MAX_PROC_PATH_BYTES)
            .filter(|_| !flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::PATH))?;
        let mut parts = path.strip_prefix("/proc").ok()?.iter();
        let (pid, file) = match parts.next()?.to_str()? {
            "self" | "thread-self" => (call.thread(), parts.as_path()),
            "mounts" => (call.thread(), Path::new("mounts")),
            number => (number.parse().ok().filter(|pid| is_inside(*pid))?, parts.as_path()),
        };
        let folder = rustix::fs::open(format!("/proc/{pid}"), OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
        // Its links, such as `root` and those in `fd`, lead out. The kernel follows those itself, under Landlock.
        let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        rustix::fs::openat2(folder, file, (flags & OFlags::DIRECTORY) | OFlags::CLOEXEC, Mode::empty(), resolve).ok()
    };
    in_own_folder()
        .map_or(Answer::Continue, |file| Answer::Descriptor { file, closes_on_exec: flags.contains(OFlags::CLOEXEC) })
}

impl Mediator {
    /// Landlock does not cover a file's mode. The file is the descriptor `folder`, or the path at `path_index` from there.
    pub(super) fn change_mode(
        &self,
        call: &Call<'_>,
        folder: i32,
        path_index: Option<usize>,
        mode: i32,
        flags: i32,
    ) -> Result<(), Errno> {
        let path = path_index.map(|index| call.path(index, MAX_PATH_BYTES).ok_or(Errno::FAULT)).transpose()?;
        let follows = if flags & libc::AT_SYMLINK_NOFOLLOW == 0 { OFlags::empty() } else { OFlags::NOFOLLOW };
        let file = self.open_writable(call, folder, &path.unwrap_or_default(), follows)?;
        rustix::fs::chmodat(
            CWD,
            path_of(&file),
            Mode::from_bits_truncate(mode.cast_unsigned()),
            rustix::fs::AtFlags::empty(),
        )
    }

    /// What the caller means by `path`, if it may write to that. It is held open, so no link can be swapped in afterwards.
    pub(super) fn open_writable(
        &self,
        call: &Call<'_>,
        folder: i32,
        path: &Path,
        flags: OFlags,
    ) -> Result<OwnedFd, Errno> {
        let of_caller = PathBuf::from(format!("/proc/{}", call.thread()));
        let start =
            if folder == libc::AT_FDCWD { of_caller.join("cwd") } else { of_caller.join(format!("fd/{folder}")) };
        let (path, flags) = match path.strip_prefix("/proc/self") {
            Ok(rest) => (of_caller.join(rest), flags),
            Err(_) if path.as_os_str().is_empty() => (start, OFlags::empty()),
            Err(_) => (start.join(path), flags),
        };
        let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC | flags, Mode::empty())?;
        let real = path_of(&file).read_link().map_err(|_| Errno::ACCESS)?;
        match self.grants.access_to(&real) {
            Some(Access::Write | Access::Protected) => Ok(file),
            _ => Err(Errno::ACCESS),
        }
    }
}

/// A path that leads to this very file.
pub(super) fn path_of(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
