//! A command and every process that it has started.
//!
//! On Linux the first process, the leader, is a subreaper: an orphan becomes the leader's child instead of
//! init's. So the process table shows all the leader's descendants, even after a new group, a new session or
//! a double fork. On other systems, only the leader's process group can be found.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};
use tokio::time::{Instant, sleep};

use crate::procfs::{self, Entry, Identity};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A process can fork between being listed and being killed, so killing takes several rounds.
const MAX_KILL_ROUNDS: usize = 100;

/// A leader and its descendants. Create this only for a leader that was just seen alive, since a pid may be reused.
#[derive(Debug)]
pub(crate) struct Tree {
    leader: Pid,
    /// The members at the last scan. Once the leader has exited, the process table no longer links them to it.
    seen: HashSet<Identity>,
    /// Whether a process that says it is independent is no member.
    spares_independents: bool,
}

impl Tree {
    pub(crate) fn led_by(pid: u32) -> Option<Self> {
        // A signal to group 1 is `kill(-1)`, which reaches every process.
        let leader = i32::try_from(pid).ok().filter(|pid| *pid > 1).and_then(Pid::from_raw)?;
        Some(Self { leader, seen: HashSet::new(), spares_independents: true })
    }

    pub(crate) fn sparing_none(self) -> Self {
        Self { spares_independents: false, ..self }
    }

    /// Signals in this module ignore errors, since a process that is already gone needs no signal.
    pub(crate) fn signal_group(&self, signal: Signal) {
        let _ = kill_process_group(self.leader, signal);
    }

    pub(crate) fn kill_leader(&self) {
        let _ = kill_process(self.leader, Signal::KILL);
    }

    /// The living processes other than the leader.
    pub(crate) fn descendants(&mut self) -> Vec<Entry> {
        let mut members = self.members().unwrap_or_default();
        members.retain(|member| !self.is_leader(member));
        members
    }

    /// Sends TERM, and KILL to whatever is left after `grace`.
    ///
    /// The leader's group gets TERM at once. A process outside the group gets TERM when its parent has
    /// exited, or else in the last fifth of `grace`. The delay lets the parent stop its child in its own way.
    pub(crate) async fn terminate(&mut self, grace: Duration) {
        let began = Instant::now();
        // Record the members before the signal, which may end the leader and so hide its descendants.
        self.members();
        self.signal_group(Signal::TERM);
        self.signal_group(Signal::CONT);

        let mut signalled = HashSet::new();
        loop {
            let members = self.members();
            if self.has_ended(members.as_deref()) || began.elapsed() >= grace {
                return self.kill();
            }
            let members = members.unwrap_or_default();
            let is_last_chance = began.elapsed() >= grace.mul_f32(0.8);
            let parents: HashSet<i32> =
                members.iter().filter(|member| !self.is_leader(member)).map(|member| member.pid).collect();
            for member in members.iter().filter(|member| member.group != self.leader.as_raw_pid()) {
                let is_orphan = !parents.contains(&member.parent);
                if (is_orphan || is_last_chance) && signalled.insert(member.identity()) {
                    signal(member, Signal::TERM);
                    signal(member, Signal::CONT);
                }
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Kills every process of the tree. The leader goes last, so that it can adopt the orphans of the others.
    pub(crate) fn kill(&mut self) {
        self.signal_group(Signal::STOP);
        let mut killed = HashSet::new();
        for _ in 0..MAX_KILL_ROUNDS {
            let mut survivors = self.descendants();
            survivors.retain(|member| killed.insert(member.identity()));
            if survivors.is_empty() {
                break;
            }
            for member in survivors.iter() {
                signal(member, Signal::KILL);
            }
        }
        self.signal_group(Signal::KILL);
    }

    /// A keeper pauses itself when its command has ended, so a paused leader is not waited for.
    fn has_ended(&self, members: Option<&[Entry]>) -> bool {
        match members {
            Some(members) => members.iter().all(|member| self.is_leader(member) && member.is_paused),
            None => test_kill_process_group(self.leader).is_err(),
        }
    }

    fn is_leader(&self, entry: &Entry) -> bool {
        entry.pid == self.leader.as_raw_pid()
    }

    /// The leader and its living descendants, or `None` on a system that cannot list them.
    fn members(&mut self) -> Option<Vec<Entry>> {
        let mut unvisited = Vec::new();
        let mut children: HashMap<i32, Vec<Entry>> = HashMap::new();
        for entry in procfs::living()? {
            if entry.session == self.leader.as_raw_pid() || self.seen.contains(&entry.identity()) {
                unvisited.push(entry);
            } else {
                children.entry(entry.parent).or_default().push(entry);
            }
        }
        let mut members = Vec::new();
        while let Some(entry) = unvisited.pop() {
            if self.is_leader(&entry) || !(self.spares_independents && entry.is_independent()) {
                unvisited.extend(children.remove(&entry.pid).unwrap_or_default());
                members.push(entry);
            }
        }
        members.sort_by_key(|member| member.pid);
        self.seen = members.iter().map(Entry::identity).collect();
        Some(members)
    }
}

fn signal(entry: &Entry, signal: Signal) {
    if let Some(pid) = Pid::from_raw(entry.pid) {
        let _ = kill_process(pid, signal);
    }
}

/// Kills a tree when dropped, unless the tree has been taken out.
#[derive(Debug)]
pub(crate) struct KillOnDrop(pub(crate) Option<Tree>);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        if let Some(tree) = &mut self.0 {
            tree.kill();
        }
    }
}
