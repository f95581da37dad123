//! A sandbox's first process. It confines the command, answers its mediated calls, and collects its orphans.

use std::io::{self, BufRead, BufReader, IoSlice, Write};
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::mpsc;

use procfs_core::FromRead;
use procfs_core::process::Stat;
use rustix::io::Errno;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{DumpableBehavior, Pid, Signal, WaitOptions, kill_process, wait};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::mediator::Mediator;
use super::sockets::Listeners;
use super::{CONTROL, MAX_LISTENERS, Message, filter, landlock, mounts, namespaces};
use crate::error::cannot;
use crate::launch::{Plan, status_of};
use crate::{INIT_NAME, Mechanism};

const NOT_FOUND: u8 = 127;

pub(crate) fn run() -> ExitCode {
    // SAFETY: whoever starts this process gives it that descriptor, and nothing else here uses it.
    let control = unsafe { UnixStream::from_raw_fd(CONTROL) };
    match serve(&control) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn serve(control: &UnixStream) -> io::Result<()> {
    rustix::io::fcntl_setfd(control, rustix::io::FdFlags::CLOEXEC)?;
    let mut requests = BufReader::new(control.try_clone()?).lines();
    let (mechanism, plan): (Mechanism, Plan) = serde_json::from_str(&requests.next().transpose()?.unwrap_or_default())?;
    let of_the_machine = Listeners::open();
    let listeners = match enter(mechanism, &plan) {
        Ok(Some(listeners)) => listeners,
        Ok(None) => return Ok(()),
        Err(error) => {
            return send_listeners(control, &[]).and_then(|()| send(control, &Message::Failed(error.to_string())));
        }
    };
    send_listeners(control, &listeners)?;
    drop(listeners);

    let keeps_leftovers = plan.keeps_leftovers;
    let command = match start(mechanism, plan, of_the_machine) {
        Ok(command) => command,
        Err(error) => return send(control, &Message::Failed(error.to_string())),
    };
    send(control, &Message::Started)?;
    let Some(command) = command else {
        return send(control, &Message::Exited { status: NOT_FOUND, has_leftovers: false });
    };
    let (command_ended, has_command_ended) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        // The proxy is gone once the socket closes, and no command goes on without it.
        let signals = requests.map_while(Result::ok).filter_map(|number| Signal::from_named_raw(number.parse().ok()?));
        for signal in signals.chain([Signal::KILL]) {
            if has_command_ended.try_recv() == Err(mpsc::TryRecvError::Empty) {
                let _ = kill_process(command, signal);
            }
        }
    });

    let status = wait_for(command);
    drop(command_ended);
    if !keeps_leftovers {
        // A namespace's processes end with its first one.
        if mechanism == Mechanism::Landlock {
            kill_descendants();
        }
        return send(control, &Message::Exited { status, has_leftovers: false });
    }
    let _ = send(control, &Message::Exited { status, has_leftovers: has_living_children() });
    while !matches!(wait(WaitOptions::empty()), Err(Errno::CHILD)) {}
    Ok(())
}

/// Returns the sockets for the proxy, or `None` in a process that has handed its work to a child.
fn enter(mechanism: Mechanism, plan: &Plan) -> io::Result<Option<Vec<TcpListener>>> {
    let mut listeners = Vec::new();
    if mechanism == Mechanism::Namespaces {
        if !namespaces::enter()? {
            return Ok(None);
        }
        mounts::replace_root(plan)?;
        listeners = namespaces::open_loopback(plan)?;
    }
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    // The command must not trace this process, or open its descriptors.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let _ = std::ffi::CString::new(INIT_NAME).map(|name| rustix::thread::set_name(&name));
    Ok(Some(listeners))
}

/// Landlock, seccomp and capabilities are each thread's own. So one thread takes on the limits, starts the command, and ends.
/// Returns `None` if there is no such program.
fn start(mechanism: Mechanism, plan: Plan, of_the_machine: Listeners) -> io::Result<Option<Pid>> {
    let mut command = Command::new(plan.command.first().ok_or_else(|| io::Error::other("there is no command"))?);
    command.args(&plan.command[1..]).envs(&plan.variables).current_dir(&plan.folder);
    if mechanism == Mechanism::Namespaces {
        command.env("TMPDIR", mounts::TMP);
    }
    let mediate = Mediator::start(mechanism, &plan, of_the_machine);
    let confine_and_spawn = move || {
        rustix::thread::set_no_new_privs(true).map_err(cannot("give up privileges"))?;
        if mechanism == Mechanism::Landlock {
            landlock::restrict(&plan)?;
        }
        let none = CapabilitySet::empty();
        let capabilities = CapabilitySets { effective: none, permitted: none, inheritable: none };
        rustix::thread::set_capabilities(None, capabilities).map_err(cannot("drop capabilities"))?;
        mediate(filter::install(mechanism)?);
        survive_signals();
        let child = command
            .spawn()
            .inspect_err(|cause| crate::log(&format!("cannot start {}: {cause}", plan.command[0].display())));
        Ok(child.ok().map(|child| Pid::from_child(&child)))
    };
    std::thread::spawn(confine_and_spawn).join().unwrap_or_else(|_| Err(io::Error::other("its thread has panicked")))
}

/// A signal to the command's group reaches this process too. A handler ends with an `exec`, whereas to ignore would be inherited.
fn survive_signals() {
    extern "C" fn do_nothing(_: libc::c_int) {}
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
        // SAFETY: the handler does nothing.
        unsafe { libc::signal(signal, do_nothing as extern "C" fn(libc::c_int) as libc::sighandler_t) };
    }
}

fn wait_for(command: Pid) -> u8 {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == command => return status_of(ExitStatus::from_raw(status.as_raw())),
            Err(Errno::CHILD) => return u8::MAX,
            _ => {}
        }
    }
}

/// Each orphan becomes this process's child, so killing its children again and again reaches them all.
fn kill_descendants() {
    let own_pid = rustix::process::getpid().as_raw_pid();
    while has_living_children() {
        let folders = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let processes = folders.filter_map(|folder| Stat::from_file(folder.path().join("stat")).ok());
        for child in processes.filter(|process| process.ppid == own_pid).filter_map(|child| Pid::from_raw(child.pid)) {
            let _ = kill_process(child, Signal::KILL);
        }
        let _ = wait(WaitOptions::empty());
    }
}

fn has_living_children() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            waited => return waited.is_ok(),
        }
    }
}

fn send(mut control: &UnixStream, message: &Message) -> io::Result<()> {
    control.write_all(&[serde_json::to_vec(message)?, vec![b'\n']].concat())
}

fn send_listeners(control: &UnixStream, listeners: &[TcpListener]) -> io::Result<()> {
    let sockets: Vec<BorrowedFd<'_>> = listeners.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_LISTENERS))];
    let mut attachments = SendAncillaryBuffer::new(&mut space);
    if !sockets.is_empty() && !attachments.push(SendAncillaryMessage::ScmRights(&sockets)) {
        return Err(io::Error::other("too many ports are forwarded"));
    }
    rustix::net::sendmsg(control, &[IoSlice::new(&[0])], &mut attachments, SendFlags::empty())?;
    Ok(())
}
