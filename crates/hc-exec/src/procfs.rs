//! The machine's processes, as Linux lists them in `/proc`.

use std::fs;

use procfs_core::FromRead;
use procfs_core::process::Stat;

use crate::sys::INDEPENDENT;

/// One line of the process table.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) pid: i32,
    pub(crate) name: String,
    pub(crate) parent: i32,
    pub(crate) group: i32,
    pub(crate) session: i32,
    pub(crate) is_paused: bool,
    started_at: u64,
}

/// A pid and its process's start time. Unlike a pid alone, the pair is never reused.
pub(crate) type Identity = (i32, u64);

/// Every process that has not exited, or `None` on a system that has no such list.
pub(crate) fn living() -> Option<Vec<Entry>> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    let folders = fs::read_dir("/proc").ok()?.flatten();
    let pids = folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok());
    Some(pids.filter_map(Entry::read).collect())
}

impl Entry {
    fn read(pid: i32) -> Option<Self> {
        let stat = Stat::from_file(format!("/proc/{pid}/stat")).ok()?;
        // A process whose first thread has ended looks like a zombie while its other threads run.
        let has_exited = matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1;
        (!has_exited).then_some(Self {
            pid,
            name: stat.comm,
            parent: stat.ppid,
            group: stat.pgrp,
            session: stat.session,
            is_paused: stat.state == 'T',
            started_at: stat.starttime,
        })
    }

    pub(crate) fn identity(&self) -> Identity {
        (self.pid, self.started_at)
    }

    /// Whether the process is meant to outlive its parent, as after [`detach`](crate::detach).
    pub(crate) fn is_independent(&self) -> bool {
        let environment = fs::read(format!("/proc/{}/environ", self.pid)).unwrap_or_default();
        let mut variables = environment.split(|byte| *byte == 0);
        variables.any(|variable| variable.strip_suffix(b"=1") == Some(INDEPENDENT.as_bytes()))
    }
}
