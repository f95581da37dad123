//! The kernel's side of a mediated call, as in seccomp_unotify(2).

use std::ffi::OsString;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rustix::io::Errno;

/// It has the caller and the mediator take turns on one processor, which is several times quicker. Linux 6.6 has it.
const SYNC_WAKE_UP: libc::c_ulong = 1;
const PAGE_BYTES: u64 = 4096;

/// A system call whose caller waits for an [`Answer`].
pub(super) struct Call<'a> {
    listener: BorrowedFd<'a>,
    notification: libc::seccomp_notif,
}

pub(super) enum Answer {
    /// The kernel makes the call. Its pointers may lead to something else by then, so nothing may rest on what they led to.
    Continue,
    Done(Result<(), Errno>),
    /// The call returns this descriptor.
    Descriptor {
        file: OwnedFd,
        closes_on_exec: bool,
    },
}

pub(super) fn speed_up(listener: BorrowedFd<'_>) {
    // SAFETY: this request takes its flags by value.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
}

impl<'a> Call<'a> {
    /// An error means that the caller has gone, or that this was interrupted.
    pub(super) fn receive(listener: BorrowedFd<'a>) -> io::Result<Self> {
        // SAFETY: all zeros are a valid notification, and the kernel asks for them.
        let mut notification: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request takes a pointer to a notification.
        match unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notification) } {
            0 => Ok(Self { listener, notification }),
            _ => Err(io::Error::last_os_error()),
        }
    }

    pub(super) fn number(&self) -> libc::c_long {
        self.notification.data.nr.into()
    }

    /// The thread that has made it.
    pub(super) fn thread(&self) -> i32 {
        self.notification.pid.cast_signed()
    }

    /// An argument of the type `int`.
    pub(super) fn int(&self, index: usize) -> i32 {
        self.notification.data.args[index] as i32
    }

    /// Up to `length` bytes at the pointer that is the argument at `index`.
    pub(super) fn bytes(&self, index: usize, length: usize) -> Vec<u8> {
        let address = self.notification.data.args[index];
        let mut bytes = vec![0; length];
        // A read is whole or fails for each of its parts, and the memory may end at the next page.
        let in_first_page = length.min((PAGE_BYTES - address % PAGE_BYTES) as usize);
        let parts = [(address, in_first_page), (address.wrapping_add(in_first_page as u64), length - in_first_page)];
        let remote = parts.map(|(start, iov_len)| libc::iovec { iov_base: start as *mut libc::c_void, iov_len });
        let local = IoSliceMut::new(&mut bytes);
        // SAFETY: an `IoSliceMut` is an `iovec`, and the other addresses are used only in the other process.
        let read =
            unsafe { libc::process_vm_readv(self.thread(), (&raw const local).cast(), 1, remote.as_ptr(), 2, 0) };
        bytes.truncate(usize::try_from(read).unwrap_or(0));
        bytes
    }

    /// The path that the argument at `index` points to, if it has fewer than `max_bytes`.
    pub(super) fn path(&self, index: usize, max_bytes: usize) -> Option<PathBuf> {
        let mut bytes = self.bytes(index, max_bytes);
        bytes.truncate(bytes.iter().position(|byte| *byte == 0)?);
        Some(OsString::from_vec(bytes).into())
    }

    /// A caller that has gone needs no answer, so errors are dropped.
    pub(super) fn answer(&self, answer: Answer) {
        let (id, listener) = (self.notification.id, self.listener.as_raw_fd());
        let (error, flags) = match answer {
            Answer::Continue => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Answer::Done(result) => (result.err().map_or(0, |errno| -errno.raw_os_error()), 0),
            Answer::Descriptor { file, closes_on_exec } => {
                let newfd_flags = if closes_on_exec { libc::O_CLOEXEC.cast_unsigned() } else { 0 };
                let flags = libc::SECCOMP_ADDFD_FLAG_SEND as u32;
                let request = libc::seccomp_notif_addfd {
                    id,
                    flags,
                    srcfd: file.as_raw_fd().cast_unsigned(),
                    newfd: 0,
                    newfd_flags,
                };
                // SAFETY: this request takes a pointer to that structure.
                if unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const request) } >= 0 {
                    return;
                }
                (-libc::EMFILE, 0)
            }
        };
        let response = libc::seccomp_notif_resp { id, val: 0, error, flags };
        // SAFETY: this request takes a pointer to a response.
        unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const response) };
    }
}
