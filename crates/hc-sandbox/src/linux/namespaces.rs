//! Users, processes, mounts and a network of the sandbox's own.

use std::fs;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, UdpSocket};
use std::os::fd::AsRawFd;

use crate::error::cannot;
use crate::launch::Plan;

/// Forks, since only a child enters a new namespace of processes. Returns whether this is that child.
/// The user keeps their number, so files have the same owner inside and outside.
pub(super) fn enter() -> io::Result<bool> {
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let kinds = libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWNET | libc::CLONE_NEWIPC;
    // SAFETY: none of these flags touches this process's memory or descriptors.
    if unsafe { libc::unshare(kinds) } != 0 {
        return Err(cannot("make one")(io::Error::last_os_error()));
    }
    let maps = [
        ("setgroups", "deny".to_owned()),
        ("uid_map", format!("{user} {user} 1")),
        ("gid_map", format!("{group} {group} 1")),
    ];
    for (file, text) in maps {
        fs::write(format!("/proc/self/{file}"), text).map_err(cannot(format!("write its {file}")))?;
    }
    // SAFETY: this process has only one thread, or `unshare` would have failed.
    match unsafe { libc::fork() } {
        -1 => Err(cannot("fork")(io::Error::last_os_error())),
        child => Ok(child == 0),
    }
}

/// Brings the loopback up, and listens there for the proxy and for each port that leads to the machine's own.
pub(super) fn open_loopback(plan: &Plan) -> io::Result<Vec<TcpListener>> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    // SAFETY: all zeros are a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
    request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as libc::c_short;
    // SAFETY: this request takes a pointer to an `ifreq`.
    if unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) } != 0 {
        return Err(cannot("bring up its loopback")(io::Error::last_os_error()));
    }
    let ports: std::collections::BTreeSet<u16> = plan.local_ports.iter().copied().chain([plan.proxy_port]).collect();
    let mut listeners = Vec::new();
    for port in ports {
        listeners
            .push(TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(cannot(format!("listen on port {port}")))?);
        // A system may have no IPv6.
        listeners.extend(TcpListener::bind((IpAddr::from(Ipv6Addr::LOCALHOST), port)).ok());
    }
    Ok(listeners)
}
