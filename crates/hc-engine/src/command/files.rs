use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hc_exec::Job;
use hc_sync::{Run, RunId, State};

use super::LogFile;

const LOGS: &str = "hooks";
const JOBS: &str = "jobs";
/// In a job's folder.
pub(crate) const REPORT_FILE: &str = "report.jsonl";
pub(crate) const TASK_FILE: &str = "task";
pub(crate) const HISTORY_FILE: &str = "history";

/// Where a run's logs and jobs are. Each name follows from the run, so none has to be stored.
pub(crate) struct RunFiles<'a> {
    state_folder: PathBuf,
    pub(super) run: &'a Run,
}

/// A stretch of a run that has a log of its own.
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

    /// Each of its commands that may have begun.
    pub(crate) fn parts(&self) -> impl Iterator<Item = Part> + use<> {
        (1..=self.run.attempt).map(Part::Attempt).chain(self.run.outcome().map(|_| Part::FollowUp))
    }

    /// The command that is under way, if any is.
    pub(crate) fn current(&self) -> Part {
        if let State::Ended { .. } = self.run.state { Part::FollowUp } else { Part::Attempt(self.run.attempt) }
    }

    /// Where a log is written, or else the copy of one that another machine wrote.
    pub(crate) fn log(&self, part: Part) -> PathBuf {
        Some(self.copied_log(part)).filter(|copy| copy.exists()).unwrap_or_else(|| self.own_log(part))
    }

    pub(crate) fn log_file(&self, part: Part) -> LogFile {
        let title = if part == Part::FollowUp { part.to_string() } else { format!("attempt {part}") };
        LogFile { title, path: self.log(part) }
    }

    pub(crate) fn logs(&self) -> Vec<LogFile> {
        let has_begun = |part: &Part| *part != Part::FollowUp || self.log(*part).exists();
        self.parts().filter(has_begun).map(|part| self.log_file(part)).collect()
    }

    pub(crate) fn latest_log(&self) -> Option<PathBuf> {
        (self.run.attempt > 0).then(|| self.log(Part::Attempt(self.run.attempt)))
    }

    /// What a workspace calls it. Another store may have had a run with the same number.
    pub(crate) fn lasting_name(&self) -> String {
        format!("run {} of {}", self.run.id, self.run.queued_at)
    }

    /// The job of the current step.
    pub(crate) fn job(&self) -> Job {
        Job::new(self.current_job_folder(), self.own_log(self.current()))
    }

    pub(crate) fn report_file(&self) -> PathBuf {
        self.current_job_folder().join(REPORT_FILE)
    }

    /// A file of the current step's job, which goes when that step ends.
    pub(crate) fn attachment(&self, name: &str) -> PathBuf {
        self.current_job_folder().join(name)
    }

    /// Where the current step's command asks for writes.
    pub(crate) fn request_folder(&self) -> PathBuf {
        self.current_job_folder().join("requests")
    }

    /// Makes a folder that goes when the current step ends.
    pub(crate) fn empty_folder(&self) -> crate::error::Result<PathBuf> {
        let folder = self.current_job_folder().join("empty");
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    /// A line that cannot be written is no reason to fail a run.
    pub(crate) fn append_to_log(&self, line: &str) {
        let has_follow_up = self.run.outcome().is_some() && self.run.is_active();
        let part = if has_follow_up { Part::FollowUp } else { Part::Attempt(self.run.attempt) };
        let _ = fs::create_dir_all(self.state_folder.join(LOGS));
        let log = File::options().create(true).append(true).open(self.own_log(part));
        let _ = log.and_then(|mut log| log.write_all(format!("{line}\n").as_bytes()));
    }

    /// Keeps its hook's record, unless one is kept. Only the user can read it, since a hook's `env` may hold a secret.
    pub(crate) fn keep_hook(&self, record: impl FnOnce() -> String) {
        let _ = fs::create_dir_all(self.folder_of_jobs());
        let file = File::options().write(true).create_new(true).mode(0o600).open(self.hook_file());
        // Without it the run still finishes, unless its hook leaves the config.
        let _ = file.and_then(|mut file| file.write_all(record().as_bytes()));
    }

    pub(crate) fn kept_hook(&self) -> Option<String> {
        fs::read_to_string(self.hook_file()).ok()
    }

    pub(crate) fn discard_hook(&self) {
        let _ = fs::remove_file(self.hook_file());
    }

    pub(crate) fn folder_of_jobs(&self) -> PathBuf {
        self.state_folder.join(JOBS)
    }

    fn hook_file(&self) -> PathBuf {
        self.folder_of_jobs().join(format!("{}-{}-hook.json", self.run.id, self.run.queued_at.as_millisecond()))
    }

    /// Removes its logs, and any job that a crash left behind.
    pub(crate) fn discard(&self) {
        self.discard_hook();
        for part in self.parts() {
            let _ = fs::remove_file(self.log(part));
            for earlier_jobs in 0..=self.run.position().jobs {
                let _ = fs::remove_dir_all(self.job_folder(part, earlier_jobs));
            }
        }
    }

    pub(crate) fn own_log(&self, part: Part) -> PathBuf {
        let Run { hook, queued_at, id, .. } = self.run;
        let suffix = if part == Part::Attempt(1) { String::new() } else { format!(".{part}") };
        self.state_folder.join(LOGS).join(format!("{hook}-{}-{id}{suffix}.log", queued_at.strftime("%Y%m%dT%H%M%SZ")))
    }

    pub(crate) fn copied_log(&self, part: Part) -> PathBuf {
        self.own_log(part).with_extension("copy.log")
    }

    fn current_job_folder(&self) -> PathBuf {
        self.job_folder(self.current(), self.run.position().jobs)
    }

    /// The name has the run's time in it, since a store that was deleted may have had a run with the same number.
    fn job_folder(&self, part: Part, earlier_jobs: u32) -> PathBuf {
        let suffix = if earlier_jobs == 0 { String::new() } else { format!("-{earlier_jobs}") };
        let name = format!("{}-{}-{part}{suffix}", self.run.id, self.run.queued_at.as_millisecond());
        self.folder_of_jobs().join(name)
    }
}

/// Each log on this machine that has not been written to for so long, with the number of its run.
pub(crate) fn idle_logs(state_folder: &Path, idle: Duration) -> Vec<(PathBuf, RunId)> {
    let logs = fs::read_dir(state_folder.join(LOGS)).into_iter().flatten().flatten();
    let idle = logs.filter_map(|log| {
        let run = log.file_name().to_str()?.rsplit_once("Z-")?.1.split('.').next()?.parse().ok()?;
        (log.metadata().ok()?.modified().ok()?.elapsed().ok()? > idle).then(|| (log.path(), RunId(run)))
    });
    idle.collect()
}
