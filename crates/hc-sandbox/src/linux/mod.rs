//! Linux: namespaces where they may be made, and else Landlock and seccomp.
//!
//! Either way this program is started again as the sandbox's first process, [`init`], with no secret in its memory.
//! The two talk in lines of JSON, over a socket at the descriptor [`CONTROL`].

mod files;
mod filter;
mod init;
mod landlock;
mod mediator;
mod mounts;
mod namespaces;
mod notifications;
mod sockets;

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::{AsRawFd, RawFd};

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Interest, Lines};
use tokio::net::UnixStream;

pub(crate) use self::init::run as run_init;
pub(crate) use self::landlock::forbid_writes;
use crate::grants::Access;
use crate::launch::{HELPER, Plan};
use crate::{Error, Mechanism};

const CONTROL: RawFd = 3;
/// Linux passes no more in one message.
const MAX_LISTENERS: usize = 253;
/// As a shell reports a process that got KILL.
const KILLED: u8 = 128 + 9;

/// What the first process tells. Before these comes one byte, with the sockets that it has opened for the proxy.
#[derive(Serialize, Deserialize)]
enum Message {
    Started,
    Failed(String),
    Exited { status: u8, has_leftovers: bool },
}

pub(crate) struct Confined {
    pub(crate) mechanism: Mechanism,
    /// That of the proxy, and one for each port that leads to the machine's own.
    pub(crate) listeners: Vec<TcpListener>,
    control: Lines<BufReader<UnixStream>>,
    has_leftovers: bool,
    status: Option<u8>,
}

pub(crate) async fn start(plan: &Plan, proxy: TcpListener) -> Result<Confined, Error> {
    // The first process outlives its parent, and is then this one's to wait for.
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).map_err(io::Error::from)?;
    let without_namespaces = match Confined::start(Mechanism::Namespaces, plan).await {
        Ok(confined) => return Ok(confined),
        Err(error) => error,
    };
    if let Some(hidden) = plan.grants.with(Access::Hidden).next() {
        return Err(Error::Unsupported(format!(
            "{} lies in a folder that the command may write to, and only a user namespace can hide it there ({without_namespaces}); \
             work in another folder",
            hidden.display()
        )));
    }
    let confined = Confined::start(Mechanism::Landlock, plan).await.map_err(|without_landlock| {
        Error::Unsupported(format!(
            "this system has neither user namespaces ({without_namespaces}) nor Landlock ({without_landlock}); \
             allow user namespaces, or use Linux 6.2 or later with `landlock` in its `lsm=`"
        ))
    })?;
    Ok(Confined { listeners: vec![proxy], ..confined })
}

impl Confined {
    async fn start(mechanism: Mechanism, plan: &Plan) -> io::Result<Self> {
        let (control, its_end) = std::os::unix::net::UnixStream::pair()?;
        let mut init = std::process::Command::new("/proc/self/exe");
        init.arg(HELPER).env_clear().current_dir("/");
        // SAFETY: `dup2` and `fcntl` are async-signal-safe, and the closure owns the socket.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut init, move || {
                let is_passed =
                    libc::dup2(its_end.as_raw_fd(), CONTROL) >= 0 && libc::fcntl(CONTROL, libc::F_SETFD, 0) >= 0;
                if is_passed { Ok(()) } else { Err(io::Error::last_os_error()) }
            });
        }
        // `reap` waits for it, and for the child that it leaves.
        init.spawn()?;
        drop(init);

        control.set_nonblocking(true)?;
        let mut control = UnixStream::from_std(control)?;
        control.write_all(&[serde_json::to_vec(&(mechanism, plan))?, vec![b'\n']].concat()).await?;
        let listeners = control.async_io(Interest::READABLE, || receive_listeners(&control)).await?;
        let mut confined =
            Self { mechanism, listeners, control: BufReader::new(control).lines(), has_leftovers: false, status: None };
        let reason = match confined.next_message().await {
            Some(Message::Started) => return Ok(confined),
            Some(Message::Failed(reason)) => reason,
            _ => "its first process has ended".to_owned(),
        };
        drop(confined);
        reap().await;
        Err(io::Error::other(reason))
    }

    async fn next_message(&mut self) -> Option<Message> {
        serde_json::from_str(&self.control.next_line().await.ok()??).ok()
    }

    /// Safe to cancel.
    pub(crate) async fn wait(&mut self) -> u8 {
        if self.status.is_none() {
            (self.status, self.has_leftovers) = match self.next_message().await {
                Some(Message::Exited { status, has_leftovers }) => (Some(status), has_leftovers),
                _ => (Some(KILLED), true),
            };
        }
        if !self.has_leftovers {
            reap().await;
        }
        self.status.unwrap_or(KILLED)
    }

    pub(crate) async fn signal(&mut self, number: i32) {
        let _ = self.control.get_mut().write_all(format!("{number}\n").as_bytes()).await;
    }
}

/// Waits for the first process to end, or it would be taken for something that the command has left running.
async fn reap() {
    let _ =
        tokio::task::spawn_blocking(|| while rustix::process::wait(rustix::process::WaitOptions::empty()).is_ok() {})
            .await;
}

fn receive_listeners(control: &UnixStream) -> io::Result<Vec<TcpListener>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_LISTENERS))];
    let mut attachments = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(control, &mut [IoSliceMut::new(&mut [0])], &mut attachments, RecvFlags::CMSG_CLOEXEC)?;
    let sockets = attachments.drain().filter_map(|attachment| match attachment {
        RecvAncillaryMessage::ScmRights(sockets) => Some(sockets),
        _ => None,
    });
    Ok(sockets.flatten().map(TcpListener::from).collect())
}
