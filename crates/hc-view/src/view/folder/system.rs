//! The operations on files that `std` lacks.

use std::path::Path;
use std::{fs, io};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

/// Has two files trade places, in one step where the file system can do that. NFS cannot.
pub(super) fn swap(ours: &Path, theirs: &Path) -> io::Result<()> {
    match renameat_with(CWD, ours, CWD, theirs, RenameFlags::EXCHANGE) {
        Err(Errno::INVAL | Errno::NOTSUP) => {
            let aside = ours.with_extension("aside");
            fs::rename(theirs, &aside)?;
            fs::rename(ours, theirs)?;
            fs::rename(aside, ours)
        }
        result => Ok(result?),
    }
}

/// Returns false if there is a file at `to`.
pub(super) fn rename_unless_taken(from: &Path, to: &Path) -> io::Result<bool> {
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        Ok(()) => Ok(true),
        Err(Errno::EXIST) => Ok(false),
        Err(Errno::INVAL | Errno::NOTSUP) => fs::rename(from, to).map(|()| true),
        Err(error) => Err(error.into()),
    }
}

/// Linux refuses a read lease on a file that some process has open for writing.
#[cfg(target_os = "linux")]
pub(super) fn is_open_for_writing(path: &Path) -> bool {
    use std::os::fd::AsRawFd;

    let Ok(file) = fs::File::open(path) else { return false };
    // SAFETY: the call takes no pointer, and `file` is open. Closing it ends the lease.
    let status = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) };
    status == -1 && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock
}

#[cfg(not(target_os = "linux"))]
pub(super) fn is_open_for_writing(_path: &Path) -> bool {
    false
}
