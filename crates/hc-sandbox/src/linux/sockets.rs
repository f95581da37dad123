//! The mediated calls on sockets, which give a command something like a loopback of its own.
//!
//! The mediator makes each socket, ties it to the loopback device, and keeps a copy until it is bound or connected.
//! It connects that copy only to the proxy, to a port that is granted, or to where the sandbox itself listens.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::net::SocketAddrUnix;

use super::files::path_of;
use super::mediator::Mediator;
use super::notifications::{Answer, Call};
use crate::Mechanism;
use crate::launch::Plan;

/// A socket that is closed unused is never heard of again, so the oldest copies are dropped.
const MAX_UNUSED_SOCKETS: usize = 512;
const MAX_REFUSALS_LOGGED: usize = 20;
const LISTENING: &str = "0A";
const SOCKET_TYPE: i32 = 0xf;

/// The kernel's tables of TCP sockets. They stay those of the network that they were opened in.
pub(super) struct Listeners(Mutex<Vec<File>>);

impl Listeners {
    pub(super) fn open() -> Self {
        Self(Mutex::new(
            ["/proc/net/tcp", "/proc/net/tcp6"].iter().filter_map(|table| File::open(table).ok()).collect(),
        ))
    }

    /// The inode of each socket that listens on this port.
    fn on(&self, port: u16) -> Vec<u64> {
        let mut text = String::new();
        for table in lock(&self.0).iter_mut() {
            let _ = table.rewind().and_then(|()| table.read_to_string(&mut text));
        }
        let port = format!(":{port:04X}");
        let inode = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, local, _, LISTENING, _, _, _, _, _, inode, ..] if local.ends_with(&port) => inode.parse().ok(),
            _ => None,
        };
        text.lines().filter_map(inode).collect()
    }
}

pub(super) struct Sockets {
    granted_ports: Vec<u16>,
    logs_refusals: bool,
    of_the_machine: Listeners,
    /// Each with its inode.
    unused: Mutex<VecDeque<(u64, OwnedFd)>>,
    bound: Mutex<HashSet<u64>>,
    logged: Mutex<HashSet<String>>,
}

enum Address {
    Network(SocketAddr),
    Path(PathBuf),
    Other,
}

impl Sockets {
    pub(super) fn new(plan: &Plan, of_the_machine: Listeners) -> Self {
        let granted_ports = plan.local_ports.iter().copied().chain([plan.proxy_port]).collect();
        Self {
            granted_ports,
            logs_refusals: plan.logs_refusals,
            of_the_machine,
            unused: Mutex::default(),
            bound: Mutex::default(),
            logged: Mutex::default(),
        }
    }

    pub(super) fn create(&self, call: &Call<'_>) -> Answer {
        let (family, kind, protocol) = (call.int(0), call.int(1), call.int(2));
        match (family, kind & SOCKET_TYPE, protocol) {
            // A program lists the machine's interfaces so. With no capability, it can change none.
            (libc::AF_NETLINK, _, libc::NETLINK_ROUTE) => return Answer::Continue,
            (libc::AF_UNIX, libc::SOCK_STREAM | libc::SOCK_SEQPACKET, _) => {}
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => {}
            _ => return Answer::Done(Err(Errno::ACCESS)),
        }
        match self.make(family, kind) {
            Ok(file) => Answer::Descriptor { file, closes_on_exec: kind & libc::SOCK_CLOEXEC != 0 },
            Err(errno) => Answer::Done(Err(errno)),
        }
    }

    fn make(&self, family: i32, kind: i32) -> Result<OwnedFd, Errno> {
        use rustix::net::{AddressFamily, SocketFlags, SocketType};
        let flags = SocketFlags::from_bits_truncate((kind & !SOCKET_TYPE).cast_unsigned()) | SocketFlags::CLOEXEC;
        let socket_type = SocketType::from_raw((kind & SOCKET_TYPE).cast_unsigned());
        let socket = rustix::net::socket_with(AddressFamily::from_raw(family as u16), socket_type, flags, None)?;
        // Only a process with a capability can undo this. So a server that the command starts is not on the network.
        // SAFETY: the value has that length.
        let tie = || unsafe {
            libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_BINDTODEVICE, c"lo".as_ptr().cast(), 3)
        };
        if family != libc::AF_UNIX && tie() != 0 {
            return Err(Errno::ACCESS);
        }
        let copy = (rustix::fs::fstat(&socket)?.st_ino, rustix::io::fcntl_dupfd_cloexec(&socket, 0)?);
        let mut unused = lock(&self.unused);
        if unused.len() == MAX_UNUSED_SOCKETS {
            unused.pop_front();
        }
        unused.push_back(copy);
        Ok(socket)
    }

    /// The copy is dropped, or it would hold the port after the command has closed the socket.
    pub(super) fn note_bind(&self, call: &Call<'_>) -> Answer {
        if let Some((inode, _copy)) = inode_of(call).and_then(|inode| self.take(inode)) {
            lock(&self.bound).insert(inode);
        }
        Answer::Continue
    }

    fn take(&self, inode: u64) -> Option<(u64, OwnedFd)> {
        let mut unused = lock(&self.unused);
        let index = unused.iter().position(|(known, _)| *known == inode)?;
        unused.remove(index)
    }

    fn check(&self, address: SocketAddr) -> Result<(), Errno> {
        if !is_loopback(address) {
            self.log_refusal(address);
            return Err(Errno::NETUNREACH);
        }
        if self.granted_ports.contains(&address.port()) {
            return Ok(());
        }
        // The machine may have a service on the same port, at another address of the loopback.
        let listeners = self.of_the_machine.on(address.port());
        if listeners.iter().any(|inode| !lock(&self.bound).contains(inode)) {
            self.log_refusal(address);
            return Err(Errno::CONNREFUSED);
        }
        if listeners.is_empty() { Err(Errno::CONNREFUSED) } else { Ok(()) }
    }

    /// In a network of its own, the kernel refuses. This only finds out whether the command meant the machine's service.
    fn explain(&self, address: SocketAddr) {
        let port = address.port();
        let is_the_machines = || !self.of_the_machine.on(port).is_empty() && Listeners::open().on(port).is_empty();
        if !is_loopback(address) || (!self.granted_ports.contains(&port) && is_the_machines()) {
            self.log_refusal(address);
        }
    }

    fn log_refusal(&self, address: SocketAddr) {
        let line = match address.port() {
            port if is_loopback(address) && port != 53 => crate::proxy::refusal(&format!("localhost:{port}")),
            53 => "the sandbox has no DNS; a program has to use $HTTPS_PROXY, and its host has to be in `workspace.sandbox.network`".to_owned(),
            // A library connects so, and sends nothing, to find out which of its addresses to use.
            0 | 9 | 65535 => return,
            _ => format!("{}, and have the program use $HTTPS_PROXY", crate::proxy::refusal(&address.to_string())),
        };
        let mut logged = lock(&self.logged);
        if self.logs_refusals && logged.len() < MAX_REFUSALS_LOGGED && logged.insert(line.clone()) {
            crate::log(&line);
        }
    }
}

impl Mediator {
    pub(super) fn connect(&self, call: &Call<'_>) -> Answer {
        let length = usize::try_from(call.int(2)).unwrap_or(0).min(size_of::<libc::sockaddr_storage>());
        let address = parse(&call.bytes(1, length));
        if self.mechanism == Mechanism::Landlock {
            return Answer::Done(self.connect_for(call, address));
        }
        if let Address::Network(address) = address {
            self.sockets.explain(address);
        }
        Answer::Continue
    }

    fn connect_for(&self, call: &Call<'_>, address: Address) -> Result<(), Errno> {
        let inode = inode_of(call).ok_or(Errno::BADF)?;
        // A program may connect again, to learn whether its first call has succeeded.
        let copy = || {
            self.sockets
                .take(inode)
                .map(|(_, copy)| copy)
                .ok_or_else(|| if lock(&self.sockets.bound).contains(&inode) { Errno::ACCESS } else { Errno::ISCONN })
        };
        match address {
            Address::Network(address) => {
                self.sockets.check(address).and_then(|()| rustix::net::connect(copy()?, &address))
            }
            Address::Path(path) => {
                let file = self.open_writable(call, libc::AT_FDCWD, &path, OFlags::empty())?;
                rustix::net::connect(copy()?, &SocketAddrUnix::new(path_of(&file))?)
            }
            Address::Other => Err(Errno::ACCESS),
        }
    }
}

/// Reads a `sockaddr`. An abstract name has no owner that could be checked, and so counts as another kind.
fn parse(bytes: &[u8]) -> Address {
    let Some((family, rest)) = bytes.split_first_chunk() else { return Address::Other };
    match (i32::from(u16::from_ne_bytes(*family)), rest) {
        (libc::AF_INET, [high, low, a, b, c, d, ..]) => {
            Address::Network((Ipv4Addr::new(*a, *b, *c, *d), u16::from_be_bytes([*high, *low])).into())
        }
        (libc::AF_INET6, [high, low, _, _, _, _, rest @ ..]) => {
            rest.first_chunk::<16>().map_or(Address::Other, |octets| {
                Address::Network((Ipv6Addr::from(*octets), u16::from_be_bytes([*high, *low])).into())
            })
        }
        (libc::AF_UNIX, [1..=u8::MAX, ..]) => {
            let path = rest.split(|byte| *byte == 0).next().unwrap_or_default();
            Address::Path(Path::new(OsStr::from_bytes(path)).to_owned())
        }
        _ => Address::Other,
    }
}

fn is_loopback(address: SocketAddr) -> bool {
    let address = address.ip().to_canonical();
    address.is_loopback() || address.is_unspecified()
}

/// That of the socket which is the call's first argument.
fn inode_of(call: &Call<'_>) -> Option<u64> {
    Some(std::fs::metadata(format!("/proc/{}/fd/{}", call.thread(), call.int(0))).ok()?.ino())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
