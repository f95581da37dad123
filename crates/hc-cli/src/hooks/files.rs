use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hc_exec::Job;
use hc_sync::{Run, RunId, State};

const LOGS: &str = "hooks";
/// How much of a log's end is searched for its last lines.
const TAIL_BYTES: u64 = 16 << 10;
const MAX_TAIL_LINE_CHARS: usize = 160;

/// Where a run's logs and jobs are. Each name follows from the run, so none has to be stored.
pub(crate) struct RunFiles<'a> {
    state_folder: PathBuf,
    pub(super) run: &'a Run,
}

/// A command of a run, which has a log and a job of its own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Attempt(u32),
    FollowUp,
}

impl std::fmt::Display for Part {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Attempt(attempt) => attempt.fmt(f),
            Self::FollowUp => f.write_str("follow-up"),
        }
    }
}

impl<'a> RunFiles<'a> {
    pub(crate) fn new(state_folder: PathBuf, run: &'a Run) -> Self {
        Self { state_folder, run }
    }

    /// Each that may have begun.
    pub(crate) fn parts(&self) -> impl Iterator<Item = Part> + use<> {
        (1..=self.run.attempt).map(Part::Attempt).chain(self.run.outcome().map(|_| Part::FollowUp))
    }

    /// The one that is under way, if any is.
    pub(super) fn current(&self) -> Part {
        if let State::Ended { .. } = self.run.state { Part::FollowUp } else { Part::Attempt(self.run.attempt) }
    }

    /// Where a log is written, or else the copy of one that another machine wrote.
    pub(crate) fn log(&self, part: Part) -> PathBuf {
        Some(self.copied_log(part)).filter(|copy| copy.exists()).unwrap_or_else(|| self.own_log(part))
    }

    /// Each log with its title.
    pub(crate) fn logs(&self) -> Vec<(String, PathBuf)> {
        let titled = self
            .parts()
            .map(|part| (if part == Part::FollowUp { part.to_string() } else { format!("attempt {part}") }, part));
        titled
            .filter(|(_, part)| *part != Part::FollowUp || self.log(*part).exists())
            .map(|(title, part)| (title, self.log(part)))
            .collect()
    }

    pub(crate) fn latest_log(&self) -> Option<PathBuf> {
        (self.run.attempt > 0).then(|| self.log(Part::Attempt(self.run.attempt)))
    }

    /// The last lines of the latest log that are not blank, without their colours, and shortened.
    pub(crate) fn tail(&self, lines: usize) -> Vec<String> {
        let text = self.latest_log().map(|log| end_of(&log, TAIL_BYTES)).unwrap_or_default();
        let all: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        all[all.len().saturating_sub(lines)..].iter().map(|line| shorten(line)).collect()
    }

    /// The job of the attempt or follow-up that is under way.
    pub(super) fn job(&self) -> Job {
        Job::new(self.job_folder(self.current()), self.own_log(self.current()))
    }

    /// Removes its logs, and any job that a crash left behind.
    pub(super) fn discard(&self) {
        for part in self.parts() {
            let _ = fs::remove_file(self.log(part));
            let _ = fs::remove_dir_all(self.job_folder(part));
        }
    }

    pub(super) fn own_log(&self, part: Part) -> PathBuf {
        let Run { hook, queued_at, id, .. } = self.run;
        let suffix = if part == Part::Attempt(1) { String::new() } else { format!(".{part}") };
        self.state_folder.join(LOGS).join(format!("{hook}-{}-{id}{suffix}.log", queued_at.strftime("%Y%m%dT%H%M%SZ")))
    }

    pub(super) fn copied_log(&self, part: Part) -> PathBuf {
        self.own_log(part).with_extension("copy.log")
    }

    /// The time tells it from the job of a run with this number in a store that was since deleted.
    fn job_folder(&self, part: Part) -> PathBuf {
        self.state_folder.join("jobs").join(format!("{}-{}-{part}", self.run.id, self.run.queued_at.as_millisecond()))
    }
}

fn shorten(line: &str) -> String {
    match line.char_indices().nth(MAX_TAIL_LINE_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    }
}

/// The last so many bytes of a log, as text without its colours.
pub(crate) fn end_of(log: &Path, bytes: u64) -> String {
    let mut end = Vec::new();
    if let Ok(mut log) = File::open(log) {
        let start = log.metadata().map_or(0, |log| log.len().saturating_sub(bytes));
        let _ = log.seek(SeekFrom::Start(start)).and_then(|_| log.take(bytes).read_to_end(&mut end));
    }
    anstream::adapter::strip_str(&String::from_utf8_lossy(&end)).to_string()
}

/// Each log on this machine that has not been written to for so long, with the number of its run.
pub(super) fn idle_logs(state_folder: &Path, idle: Duration) -> Vec<(PathBuf, RunId)> {
    let logs = fs::read_dir(state_folder.join(LOGS)).into_iter().flatten().flatten();
    let idle = logs.filter_map(|log| {
        let run = log.file_name().to_str()?.rsplit_once("Z-")?.1.split('.').next()?.parse().ok()?;
        (log.metadata().ok()?.modified().ok()?.elapsed().ok()? > idle).then(|| (log.path(), RunId(run)))
    });
    idle.collect()
}
