//! Who a store's users are.

use std::io::{Read, Write};
use std::path::Path;

use hc_provider::Error;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::{sql, time};
use crate::Store;

/// A process that works on runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerInfo {
    /// Its machine and pid, as in [`Run::worker`](crate::Run::worker).
    pub name: String,
    /// When it was last known to be alive.
    pub seen_at: Timestamp,
}

const WORKER_PREFIX: &str = "worker-";

/// The parts of a worker's name, which is `worker-{pid}-{site}-{process}-{random number}`.
pub(crate) struct WorkerName<'a> {
    pid: &'a str,
    pub(crate) site: &'a str,
    pub(crate) process: &'a str,
}

impl<'a> WorkerName<'a> {
    pub(crate) fn parse(name: &'a str) -> Option<Self> {
        let parts: Vec<&str> = name.strip_prefix(WORKER_PREFIX)?.split('-').collect();
        let [pid, site, process, _] = parts[..] else { return None };
        Some(Self { pid, site, process })
    }
}

/// Who this process is among a store's users.
pub(crate) struct Identity {
    /// The same for processes that see each other's locks and jobs, and for no others.
    pub(crate) site: String,
    pub(crate) process: String,
    host: String,
}

impl Identity {
    pub(super) fn new() -> Self {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        Self { site: "0".to_owned(), process: format!("{:016x}", fastrand::u64(..)), host }
    }

    /// A site is a host name, a folder, and a random mark in that folder. The mark tells apart two
    /// machines of one name, and the path tells a folder from its copy.
    pub(super) fn at(folder: &Path) -> std::io::Result<Self> {
        let identity = Self::new();
        let mut mark = String::new();
        let mut file = std::fs::File::options().read(true).append(true).create(true).open(folder.join("site"))?;
        file.lock()?;
        if file.read_to_string(&mut mark)? == 0 {
            mark.clone_from(&identity.process);
            file.write_all(mark.as_bytes())?;
        }
        let site = Sha256::digest(format!("{mark}\0{}\0{}", identity.host, folder.canonicalize()?.display()));
        Ok(Self { site: hex::encode(&site[..8]), ..identity })
    }

    pub(super) fn new_worker_name(&self) -> String {
        format!("{WORKER_PREFIX}{}-{}-{}-{:x}", std::process::id(), self.site, self.process, fastrand::u64(..))
    }

    pub(crate) fn label(&self, pid: impl std::fmt::Display) -> String {
        format!("{}:{pid}", self.host)
    }
}

impl Store {
    /// The processes that are workers now.
    pub async fn workers(&self) -> Result<Vec<WorkerInfo>, Error> {
        let mut pids: Vec<String> =
            self.living_workers().iter().filter_map(|name| Some(WorkerName::parse(name)?.pid.to_owned())).collect();
        pids.sort();
        pids.dedup();
        let mut workers: Vec<_> =
            pids.iter().map(|pid| WorkerInfo { name: self.identity.label(pid), seen_at: self.now() }).collect();
        if self.is_shared() {
            let elsewhere =
                "SELECT label, seen_at FROM workers WHERE site <> $1 AND expires_at > millis(now()) ORDER BY label";
            let elsewhere: Vec<(String, i64)> = sql(elsewhere).bind(&self.identity.site).all(&self.pool).await?;
            workers.extend(elsewhere.into_iter().map(|(name, seen_at)| WorkerInfo { name, seen_at: time(seen_at) }));
        }
        Ok(workers)
    }
}
