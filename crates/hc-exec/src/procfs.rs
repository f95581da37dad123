//! The machine's processes, as Linux lists them in `/proc`.

use std::fs;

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
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name is the process's own choice, and may hold spaces and parentheses.
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3).copied();

        let state = field(3)?;
        // A process whose first thread has ended looks like a zombie while its other threads run.
        let has_exited = matches!(state, "Z" | "X") && matches!(field(20)?, "0" | "1");
        if has_exited {
            return None;
        }
        Some(Self {
            pid,
            name: name.to_owned(),
            parent: field(4)?.parse().ok()?,
            group: field(5)?.parse().ok()?,
            session: field(6)?.parse().ok()?,
            is_paused: state == "T",
            started_at: field(22)?.parse().ok()?,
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
