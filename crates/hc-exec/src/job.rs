//! A command whose whole state is on disk, so that any process can pick it up after a crash.
//!
//! The command runs under a few lines of `sh`, the keeper, in a folder with these files:
//!
//! | File | Meaning |
//! |---|---|
//! | `lock` | Locked for as long as the keeper lives. Unlike a pid, a lock never refers to another process. |
//! | `started` | Created exclusively, and flushed, before the command starts. Holds the keeper's pid. |
//! | `confined` | There if the command is [not trusted](Command::confined_by). |
//! | `clock` | The machine's awake time at the start. |
//! | `stopped` | Written before a signal is sent. |
//! | `exit` | The command's exit status. It holds blanks until then, so that writing it needs no room on the disk. |
//! | `left` | The processes that were still running after the command exited, one to a line. |

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::Signal;
use tokio::time::sleep;

use crate::error::AtPath;
use crate::sys::{INDEPENDENT, awake_time};
use crate::tree::Tree;
use crate::{Command, Error, log};

/// The keeper's script. Its stdin is the lock file, so the command, which has another stdin, does not hold
/// the lock. The job's folder is passed in a variable, so that a `pkill -f` aimed at the supervisor does not
/// match the keeper.
///
/// The marker, and the folders that lead to it, are flushed before the command starts. Otherwise a power cut
/// could erase the marker, and the command would start again. Some file systems cannot flush a folder, and
/// some containers have no `sync`.
///
/// If the command leaves processes behind, the keeper pauses until a supervisor has handled them. They are
/// the keeper's children by then, and could not be found after its exit.
const KEEPER: &str = r#"job=$_HC_JOB; unset _HC_JOB _HC_INDEPENDENT; trap : TERM INT HUP QUIT; set -C
echo $$ >"$job/started" || exit
flush() { PATH=/usr/bin:/bin:$PATH sync "$job/started" "$@"; }
flush "$job" "$job/.." "$job/../.." 2>/dev/null || flush || [ $? = 127 ] || exit
[ -e "$job/stopped" ] || "$@" "$job/script" <"$job/stdin"
echo $? 1<>"$job/exit" || exit
while left=; read -r left 2>/dev/null </proc/$$/task/$$/children; [ "$left" ]; do kill -STOP $$; done"#;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// For this long after a process was seen alive, its pid is safe to signal: no system reuses a pid sooner.
const MIN_PID_REUSE_TIME: Duration = Duration::from_secs(1);
/// The time between TERM and KILL for processes whose command or keeper has exited.
const ORPHAN_GRACE: Duration = Duration::from_secs(5);
const DEFAULT_LOG_CAP: u64 = 16 << 20;

/// How a [`Job`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The command exited with this status. A signal counts as 128 plus its number.
    Exited(i32),
    /// [`Job::stop`] stopped the command. There is no status if it had to be killed or never started.
    Stopped(Option<i32>),
    /// The command is gone and left no status, as after a power cut. Part of its work may be done.
    Lost,
}

/// What becomes of the processes that a command leaves running when it exits. Only Linux can find them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Leftovers {
    /// They keep running.
    #[default]
    Keep,
    /// They get TERM, and KILL five seconds later.
    Kill,
}

/// A command that starts at most once and outlives the process that started it.
///
/// The command has a process group of its own, and its stdout and stderr go to a log. Dropping a `Job` leaves
/// the command running, and a new `Job` for the same folder reattaches to it.
#[derive(Debug)]
pub struct Job {
    folder: PathBuf,
    log: PathBuf,
    log_cap: u64,
    leftovers: Leftovers,
    /// The keeper, if this process started it and has not reaped it yet.
    keeper: Option<tokio::process::Child>,
}

impl Job {
    /// The job whose state is in `folder`, an absolute path. It may be new, running or ended.
    pub fn new(folder: impl Into<PathBuf>, log: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            log: log.into(),
            log_cap: DEFAULT_LOG_CAP,
            leftovers: Leftovers::Keep,
            keeper: None,
        }
    }

    /// Sets the size past which [`wait`](Self::wait) drops the log's beginning: 16 MiB by default.
    #[must_use]
    pub fn log_cap(self, log_cap: u64) -> Self {
        Self { log_cap, ..self }
    }

    /// Sets what [`wait`](Self::wait) does with the processes that the command leaves running.
    #[must_use]
    pub fn leftovers(self, leftovers: Leftovers) -> Self {
        Self { leftovers, ..self }
    }

    /// Whether any process has started or stopped this job.
    pub fn has_started(&self) -> Result<bool, Error> {
        // Check the lock before the marker: a keeper that has released the lock has already written its marker.
        Ok(self.is_alive()? || self.has("started") || self.has("stopped"))
    }

    /// Puts a file in the job's folder for the command to read, and returns its path.
    pub fn attach(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf, Error> {
        fs::create_dir_all(&self.folder).at(&self.folder)?;
        let path = self.folder.join(name);
        fs::write(&path, content).at(&path).map(|()| path)
    }

    /// The file that [`start`](Self::start) puts the script into.
    pub fn script_file(&self) -> PathBuf {
        self.folder.join("script")
    }

    /// Starts the command, unless the job has started before. Needs a Tokio runtime.
    pub fn start(&mut self, command: &Command) -> Result<(), Error> {
        let lock_path = self.attach("lock", "")?;
        let lock = File::open(&lock_path).at(&lock_path)?;
        loop {
            match lock.try_lock() {
                _ if self.has("started") || self.has("stopped") => return Ok(()),
                Ok(()) => break,
                // The lock is held by another process that is checking the job, or by a keeper about to write its marker.
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
                Err(TryLockError::Error(cause)) => return Err(cause).at(&lock_path),
            }
        }
        self.attach("script", &command.script)?;
        self.attach("stdin", &command.stdin)?;
        if !command.wrapper.is_empty() {
            self.attach("confined", "")?;
        }
        self.attach("exit", "    ")?;
        self.attach("clock", awake_time().as_millis().to_string())?;
        let log = self.open_log().at(&self.log)?;

        let mut keeper = command.process("/bin/sh");
        keeper
            .args(["-c", KEEPER, "keeper"])
            .args(&command.wrapper)
            .arg(command.shell.program())
            .env("_HC_JOB", &self.folder);
        // One job may start another, which has a timeout and a supervisor of its own.
        keeper.env(INDEPENDENT, "1");
        keeper.stdin(lock).stdout(log.try_clone().at(&self.log)?).stderr(log);
        self.keeper = Some(tokio::process::Command::from(keeper).spawn().map_err(Error::Spawn)?);
        Ok(())
    }

    /// The id of the job's process group, once the job has started.
    pub fn pid(&self) -> Option<u32> {
        self.keeper.as_ref().and_then(tokio::process::Child::id).or_else(|| self.read("started"))
    }

    /// How long the job has been running, not counting the time that the machine slept.
    pub fn elapsed(&self) -> Duration {
        self.read("clock").map_or(Duration::ZERO, |start| awake_time().saturating_sub(Duration::from_millis(start)))
    }

    /// The name and pid of each process that the command left running, once [`wait`](Self::wait) has returned.
    pub fn left_running(&self) -> Vec<(String, u32)> {
        let list = self.read::<String>("left").unwrap_or_default();
        let entries = list.lines().filter_map(|line| line.split_once(' '));
        entries.filter_map(|(pid, name)| Some((name.to_owned(), pid.parse().ok()?))).collect()
    }

    /// Waits for the job to end, and keeps the log within its size meanwhile. Safe to cancel.
    pub async fn wait(&mut self) -> Result<Outcome, Error> {
        // Resume the process group, in case an earlier supervisor paused it to trim the log and then died.
        self.signal(Signal::CONT)?;
        let mut last_seen = None;
        while self.keeper.is_some() || self.is_alive()? {
            last_seen = self.tree_of(self.pid()).zip(Some(awake_time()));
            if self.exit_status().is_some() {
                self.handle_leftovers().await?;
            }
            match &mut self.keeper {
                Some(keeper) => {
                    if tokio::time::timeout(POLL_INTERVAL, keeper.wait()).await.is_ok() {
                        self.keeper = None;
                    }
                }
                None => sleep(POLL_INTERVAL).await,
            }
            self.trim_log()?;
        }
        self.trim_log()?;
        Ok(match (self.has("stopped"), self.exit_status()) {
            (true, status) => Outcome::Stopped(status),
            (false, Some(status)) => Outcome::Exited(status),
            (false, None) => {
                // The keeper may have been killed while the command lives on. Stop the command now, since no
                // later supervisor could find it.
                if let Some((mut tree, at)) = last_seen
                    && awake_time().saturating_sub(at) < MIN_PID_REUSE_TIME
                {
                    self.terminate(&mut tree, ORPHAN_GRACE).await?;
                }
                Outcome::Lost
            }
        })
    }

    /// Sends TERM to the command and every process that it started, and KILL to what is left after `grace`.
    ///
    /// A job that has ended keeps its outcome. A job that has not started will never start. Outside Linux,
    /// the signals reach only the command's process group.
    pub async fn stop(&mut self, grace: Duration) -> Result<Outcome, Error> {
        while self.is_alive()? && self.read::<u32>("started").is_none() {
            sleep(Duration::from_millis(1)).await;
        }
        let tree = self.tree()?.filter(|_| self.exit_status().is_none());
        if tree.is_some() || !self.has("started") {
            self.attach("stopped", "")?;
        }
        if let Some(mut tree) = tree {
            self.terminate(&mut tree, grace).await?;
        }
        self.wait().await
    }

    /// Deletes the job's folder. Do this only once its outcome is recorded elsewhere.
    pub fn remove(self) -> Result<(), Error> {
        match fs::remove_dir_all(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.at(&self.folder),
        }
    }

    fn is_alive(&self) -> Result<bool, Error> {
        let path = self.folder.join("lock");
        let lock = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            opened => opened.at(&path)?,
        };
        // Take a shared lock, so that two processes that check at once do not mistake each other for the keeper.
        match lock.try_lock_shared() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(cause)) => Err(cause).at(&path),
        }
    }

    /// The command's exit status, once it has left one.
    pub fn exit_status(&self) -> Option<i32> {
        self.read("exit")
    }

    fn tree(&self) -> Result<Option<Tree>, Error> {
        let pid = self.pid();
        Ok(if self.is_alive()? { self.tree_of(pid) } else { None })
    }

    fn tree_of(&self, keeper: Option<u32>) -> Option<Tree> {
        keeper.and_then(Tree::led_by).map(|tree| if self.has("confined") { tree.sparing_none() } else { tree })
    }

    fn signal(&self, signal: Signal) -> Result<(), Error> {
        if let Some(tree) = self.tree()? {
            tree.signal_group(signal);
        }
        Ok(())
    }

    /// Ends the tree, and meanwhile keeps the log within its size and reaps the keeper.
    async fn terminate(&mut self, tree: &mut Tree, grace: Duration) -> Result<(), Error> {
        let mut terminated = std::pin::pin!(tree.terminate(grace));
        while tokio::time::timeout(POLL_INTERVAL, &mut terminated).await.is_err() {
            self.keeper.take_if(|keeper| matches!(keeper.try_wait(), Ok(Some(_))));
            self.trim_log()?;
        }
        Ok(())
    }

    /// Records the processes that the command left running, ends or keeps them as configured, and kills the keeper.
    async fn handle_leftovers(&mut self) -> Result<(), Error> {
        let Some(mut tree) = self.tree()? else { return Ok(()) };
        if self.has("stopped") {
            // An earlier supervisor died while it was stopping the job, so finish the stop.
            return self.terminate(&mut tree, ORPHAN_GRACE).await;
        }
        if !self.has("left") {
            let lines =
                tree.descendants().into_iter().map(|left| format!("{} {}\n", left.pid, left.name.escape_debug()));
            // The list is only for people, and a full disk must not keep the job from ending.
            let _ = self.attach("left", lines.collect::<String>());
        }
        match self.leftovers {
            Leftovers::Keep => tree.kill_leader(),
            Leftovers::Kill => self.terminate(&mut tree, ORPHAN_GRACE).await?,
        }
        Ok(())
    }

    fn trim_log(&self) -> Result<(), Error> {
        if fs::metadata(&self.log).is_ok_and(|log| log.len() > self.log_cap) {
            // Pause the command, or lines that it writes during the trim would be lost.
            self.signal(Signal::STOP)?;
            let trimmed = log::trim_log(&self.log, self.log_cap);
            self.signal(Signal::CONT)?;
            trimmed.at(&self.log)?;
        }
        Ok(())
    }

    fn open_log(&self) -> std::io::Result<File> {
        fs::create_dir_all(self.log.parent().unwrap_or(Path::new(".")))?;
        OpenOptions::new().create(true).append(true).open(&self.log)
    }

    fn has(&self, marker: &str) -> bool {
        self.folder.join(marker).exists()
    }

    fn read<T: std::str::FromStr>(&self, marker: &str) -> Option<T> {
        fs::read_to_string(self.folder.join(marker)).ok()?.trim().parse().ok()
    }
}
