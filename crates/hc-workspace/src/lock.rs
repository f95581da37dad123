//! A lock between processes.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::Error;
use crate::error::AtPath;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// It is held until its last copy is dropped. A git that is started under it inherits it, so it lasts until that
/// git has ended even if this process is killed.
#[derive(Clone, Debug)]
pub(crate) struct Lock {
    file: Arc<File>,
    path: PathBuf,
}

impl Lock {
    pub(crate) async fn take(path: &Path) -> Result<Self, Error> {
        loop {
            match Self::try_take(path)? {
                Some(lock) => return Ok(lock),
                None => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }

    pub(crate) fn try_take(path: &Path) -> Result<Option<Self>, Error> {
        let file = File::options().create(true).read(true).append(true).open(path).at(path)?;
        match file.try_lock() {
            // Its last holder has removed the file, so others would lock a new one.
            Ok(()) if file.metadata().at(path)?.nlink() == 0 => Ok(None),
            Ok(()) => Ok(Some(Self { file: Arc::new(file), path: path.to_owned() })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause).at(path),
        }
    }

    /// For a child process.
    pub(crate) fn duplicate(&self) -> Result<File, Error> {
        self.file.try_clone().at(&self.path)
    }

    /// Anyone can take the lock from now on.
    pub(crate) fn remove_file(&self) {
        let _ = fs::remove_file(&self.path);
    }
}
