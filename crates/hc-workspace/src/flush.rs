//! Having files reach the disk. Git does not flush a workspace's files, so a commit made after a power cut could
//! otherwise hold files that the cut has emptied.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use tempfile::NamedTempFile;

use crate::error::AtPath;
use crate::files::blocking;
use crate::{Error, Workspace};

/// The kernel serves flushes that wait at the same time with one write to its journal.
const THREADS: usize = 16;

impl Workspace {
    /// Has each of its files that changed since the last flush reach the disk. Call this before recording that a command
    /// in it is done. It does not wait for what other programs have written.
    pub async fn flush(&self) -> Result<(), Error> {
        let repository = &self.repository;
        let folders = [self.path(), &repository.git_folder, &repository.private, &self.scratch_folder()];
        let folders = folders.map(Path::to_owned);
        let last_flush = self.flush_marker().metadata().ok();
        self.record_flush(move |began| {
            // If the clock has been set back, the last flush says nothing.
            let since = last_flush.map(|marker| modified_at(&marker)).filter(|since| *since <= began);
            // An agent can make a file or a folder that not even its owner may open.
            flush_changed(&folders, since).or_else(|_| sync_file_system(&folders[0]))
        })
        .await
    }

    /// As [`flush`](Self::flush), for when all of its files are new, and one call for the file system is quicker.
    pub(crate) async fn flush_checkout(&self) -> Result<(), Error> {
        let folder = self.path().to_owned();
        self.record_flush(move |_| sync_file_system(&folder)).await
    }

    /// The marker is made before the flush and renamed after it, so its time is one up to which all is on the disk.
    async fn record_flush(&self, flush: impl FnOnce(FileTime) -> io::Result<()> + Send + 'static) -> Result<(), Error> {
        let (folder, marker) = (self.repository.private.clone(), self.flush_marker());
        let flush_and_record = move || {
            fs::create_dir_all(&folder)?;
            let draft = NamedTempFile::new_in(folder)?;
            flush(modified_at(&draft.as_file().metadata()?))?;
            // On macOS, only this empties the drive's own cache.
            draft.as_file().sync_all()?;
            Ok(draft.persist(marker).map(drop)?)
        };
        blocking(flush_and_record).await.at(self.path())
    }

    fn flush_marker(&self) -> PathBuf {
        self.repository.private.join("flushed")
    }
}

/// Seconds and nanoseconds, by the file system's own clock.
type FileTime = (i64, i64);

fn modified_at(file: &Metadata) -> FileTime {
    (file.mtime(), file.mtime_nsec())
}

/// Flushes the files and folders below `folders` that have changed from `since` on, or else all of them.
pub(crate) fn flush_changed(folders: &[PathBuf], since: Option<FileTime>) -> io::Result<()> {
    let mut changed = Vec::new();
    for entry in folders.iter().flat_map(|folder| walkdir::WalkDir::new(folder).follow_root_links(false)) {
        match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
            Ok((file, _)) if !file.is_file() && !file.is_dir() => {}
            // No program can set a file's ctime, as `tar` and `cp -p` set its mtime.
            Ok((file, _)) if Some((file.ctime(), file.ctime_nsec())) < since => {}
            Ok((_, entry)) => changed.push(entry.into_path()),
            Err(error) if error.io_error().is_some_and(|cause| cause.kind() == ErrorKind::NotFound) => {}
            Err(error) => return Err(error.into()),
        }
    }
    std::thread::scope(|scope| {
        let shares = changed.chunks(changed.len().div_ceil(THREADS).max(1));
        let threads: Vec<_> =
            shares.map(|share| scope.spawn(move || share.iter().try_for_each(|path| sync_file(path)))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| io::Error::other("a flush has failed"))?)
    })
}

fn sync_file(path: &Path) -> io::Result<()> {
    // A process that a command has left may swap a file for a link or a pipe.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    match rustix::fs::open(path, flags, Mode::empty()) {
        Err(rustix::io::Errno::NOENT) => Ok(()),
        file => Ok(rustix::fs::fsync(file?)?),
    }
}

/// Has all that was written to the file system of `folder` reach the disk.
pub(crate) async fn flush_file_system(folder: &Path) -> Result<(), Error> {
    let owned = folder.to_owned();
    blocking(move || sync_file_system(&owned)).await.at(folder)
}

fn sync_file_system(folder: &Path) -> io::Result<()> {
    let folder = File::open(folder)?;
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(&folder)?;
    #[cfg(not(target_os = "linux"))]
    rustix::fs::sync();
    folder.sync_all()
}
