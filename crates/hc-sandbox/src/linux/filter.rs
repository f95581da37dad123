//! The system calls that are refused, or that go to the [mediator](super::mediator).
//!
//! The program is written by hand, since no crate that needs no C library can ask for a notification.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{c_long, sock_filter};

use crate::Mechanism;
use crate::error::cannot;

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const ARCHITECTURE: u32 = 0;

/// These have the same number on every architecture, and `libc` lacks them on some.
pub(super) const SYS_FCHMODAT2: c_long = 452;
const SYS_SETXATTRAT: c_long = 463;
const SYS_REMOVEXATTRAT: c_long = 466;
/// The numbers of x32's calls begin here.
const FIRST_FOREIGN_CALL: u32 = 0x4000_0000;
const SOCKET_TYPE: u32 = 0xf;

/// They reach past any namespace, or do their work with no system call that could be looked at.
const ALWAYS_ABSENT: &[c_long] =
    &[libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
/// With no namespaces, these would reach other processes or their shared memory. A program falls back from the first.
const ABSENT: &[c_long] = &[
    libc::SYS_pidfd_send_signal,
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];
/// Landlock does not cover extended attributes, and a list of who may read a file is one.
const UNSUPPORTED: &[c_long] = &[
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    SYS_SETXATTRAT,
    SYS_REMOVEXATTRAT,
];
const MEDIATED: &[c_long] = &[
    libc::SYS_socket,
    libc::SYS_bind,
    libc::SYS_openat,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_open,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
];
pub(super) const SIGNALLING: &[c_long] =
    &[libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill, libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo];

/// The low half of the argument at `index`, under `mask`, is `value`.
#[derive(Clone, Copy)]
struct Condition {
    index: u32,
    mask: u32,
    value: u32,
}

const fn is(index: u32, value: u32) -> Option<Condition> {
    Some(Condition { index, mask: u32::MAX, value })
}

const fn has(index: u32, mask: i32, value: i32) -> Option<Condition> {
    Some(Condition { index, mask: mask.cast_unsigned(), value: value.cast_unsigned() })
}

const fn fail(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno.cast_unsigned()
}

/// The first rule that fits a call decides.
fn rules(mechanism: Mechanism) -> Vec<(c_long, Option<Condition>, u32)> {
    let each = |calls: &'static [c_long], action| calls.iter().map(move |call| (*call, None, action));
    let mut rules = vec![
        // It would type into the terminal of whoever started the command.
        (libc::SYS_ioctl, is(1, libc::TIOCSTI as u32), fail(libc::EPERM)),
        (libc::SYS_socket, is(0, libc::AF_VSOCK as u32), fail(libc::EAFNOSUPPORT)),
        (libc::SYS_connect, None, libc::SECCOMP_RET_USER_NOTIF),
    ];
    rules.extend(each(ALWAYS_ABSENT, fail(libc::ENOSYS)));
    if mechanism == Mechanism::Landlock {
        let refuse = fail(libc::EACCES);
        rules.extend([
            // Each of these reaches an address with no `connect`.
            (libc::SYS_socketpair, has(1, SOCKET_TYPE.cast_signed(), libc::SOCK_DGRAM), refuse),
            (libc::SYS_socketpair, has(1, SOCKET_TYPE.cast_signed(), libc::SOCK_RAW), refuse),
            (libc::SYS_sendto, has(3, libc::MSG_FASTOPEN, libc::MSG_FASTOPEN), refuse),
            (libc::SYS_sendmsg, has(2, libc::MSG_FASTOPEN, libc::MSG_FASTOPEN), refuse),
            (libc::SYS_sendmmsg, has(3, libc::MSG_FASTOPEN, libc::MSG_FASTOPEN), refuse),
            // A process may set its own limits, and no other's.
            (libc::SYS_prlimit64, is(0, 0), libc::SECCOMP_RET_ALLOW),
            (libc::SYS_prlimit64, None, fail(libc::EPERM)),
        ]);
        rules.extend(each(ABSENT, fail(libc::ENOSYS)).chain(each(UNSUPPORTED, fail(libc::ENOTSUP))));
        rules
            .extend(each(MEDIATED, libc::SECCOMP_RET_USER_NOTIF).chain(each(SIGNALLING, libc::SECCOMP_RET_USER_NOTIF)));
    }
    rules
}

fn program(mechanism: Mechanism) -> Vec<sock_filter> {
    let instruction = |code: u32, k, jt, jf| sock_filter { code: code as u16, k, jt, jf };
    let load = |offset: usize| instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32, 0, 0);
    let skip_unless = |test, value, skipped| instruction(libc::BPF_JMP | test | libc::BPF_K, value, 0, skipped);
    let answer = |action| instruction(libc::BPF_RET | libc::BPF_K, action, 0, 0);
    let number = load(std::mem::offset_of!(libc::seccomp_data, nr));

    // Another architecture's calls have other numbers, and would get past every rule.
    let mut program = vec![
        load(std::mem::offset_of!(libc::seccomp_data, arch)),
        instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, ARCHITECTURE, 1, 0),
        answer(libc::SECCOMP_RET_KILL_PROCESS),
        number,
        skip_unless(libc::BPF_JGE, FIRST_FOREIGN_CALL, 1),
        answer(fail(libc::ENOSYS)),
    ];
    for (call, condition, action) in rules(mechanism) {
        program.extend([number, skip_unless(libc::BPF_JEQ, call as u32, if condition.is_some() { 4 } else { 1 })]);
        if let Some(Condition { index, mask, value }) = condition {
            let argument = load(std::mem::offset_of!(libc::seccomp_data, args) + size_of::<u64>() * index as usize);
            let masked = instruction(libc::BPF_ALU | libc::BPF_AND | libc::BPF_K, mask, 0, 0);
            program.extend([argument, masked, skip_unless(libc::BPF_JEQ, value, 1)]);
        }
        program.push(answer(action));
    }
    program.push(answer(libc::SECCOMP_RET_ALLOW));
    program
}

/// Holds for this thread and the processes that it starts. Returns the descriptor that their mediated calls arrive at.
pub(super) fn install(mechanism: Mechanism) -> io::Result<OwnedFd> {
    if ARCHITECTURE == 0 {
        return Err(io::Error::other("there is no filter for this processor"));
    }
    let mut program = program(mechanism);
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    let mut flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    if mechanism == Mechanism::Landlock {
        // A call that the mediator has begun to make must not be interrupted, and then be made again.
        flags |= libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    }
    // SAFETY: the program has that length, and outlives the call.
    let listener =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
    if listener < 0 {
        return Err(cannot("install a seccomp filter")(io::Error::last_os_error()));
    }
    // SAFETY: the call has just returned this descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}
