//! Who a store's users are.

use std::io::{Read, Write};
use std::path::Path;

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::{sql, time};
use crate::{Error, Store};

/// A process that works on runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerInfo {
    /// Its machine and pid, as in [`Run::worker`](crate::Run::worker).
    pub name: String,
    /// When it last gave a sign of life.
    pub seen_at: Timestamp,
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

    /// Machines may share a name, and a folder may be copied, so it takes all three to be one site.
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

    pub(crate) fn label(&self, pid: impl std::fmt::Display) -> String {
        format!("{}:{pid}", self.host)
    }
}

impl Store {
    /// The processes that are workers now.
    pub async fn workers(&self) -> Result<Vec<WorkerInfo>, Error> {
        let mut pids: Vec<String> =
            self.living().iter().filter_map(|name| Some(name.split('-').nth(1)?.to_owned())).collect();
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
