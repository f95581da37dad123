//! Locks between processes, which the system releases however their holder dies.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hc_provider::Error;

use super::{Tx, WorkerName, sql};
use crate::Store;

const MAX_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A named lock that one holder has at a time. Dropping it lets go.
pub struct LockGuard(Lock);

enum Lock {
    /// With its path if the name is never used again, so that the file can go with it.
    File(File, Option<PathBuf>),
    /// It lasts as long as this transaction, which does nothing else.
    Advisory(Tx),
}

impl LockGuard {
    /// False once the lock is lost, which happens in PostgreSQL when the server restarts.
    pub async fn is_kept(&mut self) -> bool {
        let Lock::Advisory(tx) = &mut self.0 else { return true };
        matches!(tokio::time::timeout(Duration::from_secs(10), sql("SELECT 1").execute(tx)).await, Ok(Ok(_)))
    }
}

impl Drop for LockGuard {
    fn drop(&mut self) {
        if let Lock::File(file, single_use_path) = &self.0 {
            // Closing would not do: a child between fork and exec shares the lock.
            let _ = file.unlock();
            if let Some(path) = single_use_path {
                let _ = fs::remove_file(path);
            }
        }
    }
}

impl std::fmt::Debug for LockGuard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("LockGuard").finish_non_exhaustive()
    }
}

impl Store {
    /// Takes the lock called `name`, which must be fit for a file name, unless any user of the store has it.
    pub async fn try_lock(&self, name: &str) -> Result<Option<LockGuard>, Error> {
        let Some(team) = &self.team else { return self.try_lock_here(name) };
        let mut tx = team.pool.begin("BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0").await?;
        let lock = "SELECT pg_try_advisory_xact_lock(hashtextextended(current_schema() || '/' || $1, 0))";
        Ok((sql(lock).bind(name).value(&mut tx).await? == Some(true)).then(|| LockGuard(Lock::Advisory(tx))))
    }

    /// As [`try_lock`](Self::try_lock), among the store's users on this machine.
    pub fn try_lock_here(&self, name: &str) -> Result<Option<LockGuard>, Error> {
        self.try_lock_file(name, false)
    }

    fn try_lock_file(&self, name: &str, is_single_use: bool) -> Result<Option<LockGuard>, Error> {
        let path = self.locks.join(name);
        let file = File::options().create(true).append(true).open(&path).map_err(|error| cannot_lock(&path, &error))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(LockGuard(Lock::File(file, is_single_use.then_some(path))))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(cannot_lock(&path, &error)),
        }
    }

    pub(crate) async fn lock(&self, name: &str) -> Result<LockGuard, Error> {
        let mut pause = Duration::from_millis(1);
        loop {
            if let Some(hold) = self.try_lock(name).await? {
                return Ok(hold);
            }
            tokio::time::sleep(pause).await;
            pause = MAX_POLL_INTERVAL.min(pause * 2);
        }
    }

    /// Makes up a worker's name, and takes the lock by which others know that this worker lives.
    pub(crate) async fn lock_new_worker_name(&self) -> Result<(String, LockGuard), Error> {
        let name = self.identity.new_worker_name();
        loop {
            match self.try_lock_file(&name, true)? {
                Some(hold) => return Ok((name, hold)),
                // Another process has the lock for an instant, to see whether anyone holds it.
                None => tokio::task::yield_now().await,
            }
        }
    }

    /// Whether the worker of this name, on this machine, lives.
    pub(crate) fn is_alive(&self, name: &str) -> Result<bool, Error> {
        let path = self.locks.join(name);
        match File::open(&path).map_err(TryLockError::Error).and_then(|file| file.try_lock_shared()) {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(TryLockError::Error(error)) => Err(cannot_lock(&path, &error)),
        }
    }

    pub(super) fn living_workers(&self) -> Vec<String> {
        self.worker_names().filter(|name| self.is_alive(name) == Ok(true)).collect()
    }

    /// Removes the files of killed holders, except for a new one, which may be about to be locked.
    pub(crate) fn sweep_locks(&self) {
        let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
        let dead = self.worker_names().filter(|name| self.is_alive(name) == Ok(false));
        for path in dead.map(|name| self.locks.join(name)).filter(|path| age(path) > Some(Duration::from_secs(60))) {
            let _ = fs::remove_file(path);
        }
    }

    fn worker_names(&self) -> impl Iterator<Item = String> {
        let entries = fs::read_dir(&self.locks).into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| WorkerName::parse(name).is_some())
    }
}

fn cannot_lock(path: &Path, cause: &std::io::Error) -> Error {
    Error::Store(format!("cannot lock {}: {cause}", path.display()))
}
