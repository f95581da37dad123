//! System calls that the standard library does not offer.

use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

/// The descriptors past stderr that a shell or a wrapper such as `flock` may have left open.
const INHERITED_DESCRIPTORS: std::ops::Range<libc::c_int> = 3..256;

/// A process that starts with this variable set to 1 is not stopped with the command that started it.
pub(crate) const INDEPENDENT: &str = "_HC_INDEPENDENT";

/// Makes the process lead a new session and process group, with no open file but stdin, stdout and stderr.
///
/// So Ctrl-C and a closed terminal never reach the process, and it holds no pipe or lock of its caller's. A
/// prompt on `/dev/tty` fails instead of suspending the process for ever. If the caller is part of a command
/// that this crate stops, the process keeps running.
pub fn detach(process: &mut Command) -> &mut Command {
    start_session(process.env(INDEPENDENT, "1"))
}

/// Makes the caller its terminal's foreground again, after an [interactive](crate::Command::interactive) command.
/// A shell that was killed, or that ran in a namespace of its own, cannot hand that back.
pub fn take_back_terminal() {
    // SAFETY: these calls take no pointer, and the signal's action is put back as it was.
    unsafe {
        // Otherwise a caller that is in the background would be suspended for this.
        let action = libc::signal(libc::SIGTTOU, libc::SIG_IGN);
        libc::tcsetpgrp(libc::STDIN_FILENO, libc::getpgrp());
        // What is unread was meant for the command, or is the terminal's answer to something that it printed.
        libc::tcflush(libc::STDIN_FILENO, libc::TCIFLUSH);
        libc::signal(libc::SIGTTOU, action);
    }
}

pub(crate) fn start_session(process: &mut Command) -> &mut Command {
    // SAFETY: `fcntl` and `setsid` are async-signal-safe, and the closure neither allocates nor locks.
    unsafe {
        process.pre_exec(|| {
            for descriptor in INHERITED_DESCRIPTORS {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            Ok(rustix::process::setsid().map(drop)?)
        })
    }
}

/// On Linux, makes the process the parent of each orphan among its descendants.
pub(crate) fn adopt_orphans(process: &mut Command) -> &mut Command {
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes two system calls, and neither allocates nor locks.
    unsafe {
        process.pre_exec(|| {
            // An emulator may lack this call, and the command should run there all the same.
            let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
            Ok(())
        });
    }
    process
}

/// Gives the process one more open file. Call this after [`start_session`], which closes all others.
pub(crate) fn pass_as_descriptor_3(process: &mut Command, file: OwnedFd) {
    // SAFETY: `dup2` and `fcntl` are async-signal-safe, and the closure owns `file`.
    unsafe {
        process.pre_exec(move || {
            if libc::dup2(file.as_raw_fd(), 3) < 0 || libc::fcntl(3, libc::F_SETFD, 0) < 0 {
                return Err(std::io::Error::last_os_error());
            }
            Ok(())
        });
    }
}

/// How long the machine has been awake since it booted. Unlike an `Instant`, a reading can be
/// compared with one that another process took.
pub(crate) fn awake_time() -> Duration {
    #[cfg(target_vendor = "apple")]
    const CLOCK: libc::clockid_t = libc::CLOCK_UPTIME_RAW;
    #[cfg(not(target_vendor = "apple"))]
    const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;

    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(CLOCK, &raw mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}
