//! What Landlock leaves open, decided call by call: sockets, signals, a file's mode, and `/proc`.
//!
//! A caller can change what a pointer leads to after it was read. So where a decision rests on that, the mediator makes
//! the call itself, with its own copy. In namespaces it only says what a connection was refused for.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, OnceLock};

use procfs_core::FromRead;
use procfs_core::process::Stat;
use rustix::io::Errno;

use super::filter::{SIGNALLING, SYS_FCHMODAT2};
use super::notifications::{Answer, Call, speed_up};
use super::sockets::{Listeners, Sockets};
use crate::Mechanism;
use crate::grants::Grants;
use crate::launch::Plan;

/// A `connect` may block one of them for a while.
const THREADS: usize = 4;
/// No real tree of processes is deeper, and numbers that are reused while it is walked could lead in a circle.
const MAX_DEPTH: usize = 1000;

pub(super) struct Mediator {
    pub(super) mechanism: Mechanism,
    pub(super) grants: Grants,
    pub(super) sockets: Sockets,
    listener: OnceLock<OwnedFd>,
}

impl Mediator {
    /// Its threads are started now, since they must not inherit the filter. They begin once the result is given the listener.
    pub(super) fn start(mechanism: Mechanism, plan: &Plan, of_the_machine: Listeners) -> impl FnOnce(OwnedFd) + use<> {
        let sockets = Sockets::new(plan, of_the_machine);
        let mediator = Arc::new(Self { mechanism, grants: plan.grants.clone(), sockets, listener: OnceLock::new() });
        for _ in 0..if mechanism == Mechanism::Landlock { THREADS } else { 1 } {
            let mediator = mediator.clone();
            std::thread::spawn(move || mediator.serve());
        }
        move |listener| speed_up(mediator.listener.get_or_init(|| listener).as_fd())
    }

    fn serve(&self) {
        let listener = self.listener.wait().as_fd();
        loop {
            match Call::receive(listener) {
                Ok(call) => call.answer(self.decide(&call)),
                // It fails at once when the last process has ended, and this one is then about to end too.
                Err(_) => std::thread::sleep(std::time::Duration::from_millis(1)),
            }
        }
    }

    fn decide(&self, call: &Call<'_>) -> Answer {
        match call.number() {
            libc::SYS_connect => self.connect(call),
            libc::SYS_socket => self.sockets.create(call),
            libc::SYS_bind => self.sockets.note_bind(call),
            libc::SYS_openat => super::files::open(call, 1),
            libc::SYS_fchmod => Answer::Done(self.change_mode(call, call.int(0), None, call.int(1), 0)),
            libc::SYS_fchmodat => Answer::Done(self.change_mode(call, call.int(0), Some(1), call.int(2), 0)),
            SYS_FCHMODAT2 => Answer::Done(self.change_mode(call, call.int(0), Some(1), call.int(2), call.int(3))),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => super::files::open(call, 0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod => Answer::Done(self.change_mode(call, libc::AT_FDCWD, Some(0), call.int(1), 0)),
            number if SIGNALLING.contains(&number) => signal(call.int(0)),
            _ => Answer::Done(Err(Errno::NOSYS)),
        }
    }
}

/// `target` is a process, the caller's own group as 0, or another group below 0.
fn signal(target: i32) -> Answer {
    let may_reach = match target {
        0 => true,
        -1 | i32::MIN => false,
        1.. => is_inside(target),
        // A group whose leader has ended is known only by its members.
        _ => is_inside(-target) || processes().any(|stat| stat.pgrp == -target && is_inside(stat.pid)),
    };
    if may_reach { Answer::Continue } else { Answer::Done(Err(Errno::SRCH)) }
}

/// Whether the process or thread descends from this one, which collects all of the sandbox's orphans.
pub(super) fn is_inside(pid: i32) -> bool {
    let parent = |pid: &i32| stat_of(*pid).map(|stat| stat.ppid);
    let own = rustix::process::getpid().as_raw_pid();
    std::iter::successors(parent(&pid), parent).take(MAX_DEPTH).any(|ancestor| ancestor == own)
}

fn stat_of(pid: i32) -> Option<Stat> {
    Stat::from_file(format!("/proc/{pid}/stat")).ok()
}

fn processes() -> impl Iterator<Item = Stat> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| stat_of(entry.file_name().to_str()?.parse().ok()?))
}
