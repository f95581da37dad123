//! Runs one process of a host, from its start until all its processes have ended.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::pin::Pin;
use std::time::Duration;

use hc_exec::{Output, Process};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use super::AgentRun;
use super::driver::{self, Driver, Hooks};
use super::transcript::{Ending, Transcript};

/// The time between asking the host to stop and killing it. It must fit in the five seconds that hardcopy
/// gives a hook's command to stop.
const STOP_GRACE: Duration = Duration::from_millis(3500);
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const STDERR_LINES_KEPT: usize = 20;

/// Completes when the caller wants the run stopped.
pub(super) type Stop<'a> = Pin<&'a mut (dyn Future<Output = ()> + Send)>;

pub(super) struct Attempt<'a, 's> {
    pub(super) run: &'a AgentRun,
    pub(super) program: &'a Path,
    pub(super) hooks: Option<&'a Hooks>,
    pub(super) raw_file: Option<File>,
    pub(super) stop: Stop<'s>,
}

impl Attempt<'_, '_> {
    /// Starts the host, and resumes `session` if given. An error is the reason why the host could not start.
    pub(super) async fn run(
        &mut self,
        session: Option<&str>,
        transcript: &mut Transcript<'_>,
    ) -> Result<Ending, String> {
        let mut driver = driver::of(self.run)?;
        let launch = driver.launch(session, self.hooks)?;
        let own_cost_limit = self.run.max_cost.filter(|_| !driver.limits_cost());
        let mut process = launch.spawn(self.program, &self.run.folder)?;
        process.close_stdin();

        let mut stderr = StderrTail::default();
        let mut poll = interval(POLL_INTERVAL);
        poll.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // Why hardcopy has told the host to stop, if it has.
        let mut interruption = None;
        let mut kill_at = None;
        let exit_code = loop {
            let mut reason_to_stop = None;
            tokio::select! {
                output = process.next() => match output {
                    Output::Exited(code) => break code,
                    Output::Stdout(line) => self.read_line(&line, &mut *driver, transcript),
                    Output::Stderr(line) => {
                        let line = stderr.push(&line);
                        driver.read_stderr(line, transcript);
                    }
                    _ => transcript.notice(format!("skipped a line of over {} MiB", Process::MAX_LINE_BYTES >> 20)),
                },
                _ = poll.tick() => driver.read_files(transcript),
                () = &mut self.stop, if interruption.is_none() => reason_to_stop = Some(Ending::Stopped),
                () = sleep_until(kill_at.unwrap_or_else(Instant::now)), if kill_at.is_some() => {
                    kill_at = None;
                    process.kill();
                }
            }
            if let Some(limit) = own_cost_limit
                && driver.ending().is_none()
                && transcript.cost().is_some_and(|spent| spent >= limit)
            {
                reason_to_stop.get_or_insert_with(|| {
                    Ending::Failed(format!("the run has reached its cost limit of ${}", limit.dollars()))
                });
            }
            if interruption.is_none() && reason_to_stop.is_some() {
                interruption = reason_to_stop;
                kill_at = Some(Instant::now() + STOP_GRACE);
                driver.stop(&process);
            }
        };
        driver.finish(exit_code, transcript);
        let has_told_its_cost = if driver.limits_cost() {
            driver.ending().is_some() && transcript.cost().is_some()
        } else {
            // Such a host's tokens are read as they are spent.
            driver.ending().is_some() || (interruption.is_some() && transcript.cost().is_some())
        };
        if has_told_its_cost && transcript.has_started() {
            transcript.set_cost_complete();
        }

        let host = self.run.host.name();
        let no_result = || Ending::Failed(format!("{host} exited with {exit_code} and no result{}", stderr.cause()));
        Ok(interruption.or_else(|| driver.ending()).unwrap_or_else(no_result))
    }

    fn read_line(&mut self, line: &[u8], driver: &mut dyn Driver, transcript: &mut Transcript<'_>) {
        if let Some(Err(cause)) = self.raw_file.as_mut().map(|file| file.write_all(line)) {
            self.raw_file = None;
            transcript.notice(format!("cannot keep the rest of the raw output: {cause}"));
        }
        match hc_json::parse(line) {
            Ok(event) => driver.read(&event, transcript),
            Err(cause) => tracing::debug!("skipped a line that is no JSON: {cause}"),
        }
    }
}

/// The last lines of a host's stderr, which explain an exit with no result.
#[derive(Default)]
pub(super) struct StderrTail(VecDeque<String>);

impl StderrTail {
    /// Stores the line, and returns it without colour codes. A blank line or a stack frame is dropped, and gives "".
    pub(super) fn push(&mut self, line: &[u8]) -> &str {
        let line = String::from_utf8_lossy(line);
        let line = anstream::adapter::strip_str(&line).to_string();
        let is_stack_frame = line.starts_with("    at ");
        if line.trim().is_empty() || is_stack_frame {
            return "";
        }
        tracing::debug!("stderr: {}", line.trim_end());
        if self.0.len() == STDERR_LINES_KEPT {
            self.0.pop_front();
        }
        self.0.push_back(line.trim().to_owned());
        self.0.back().map_or("", String::as_str)
    }

    /// A colon and the line that most likely names the cause, or nothing.
    pub(super) fn cause(&self) -> String {
        let error = self.0.iter().rfind(|line| line.to_lowercase().starts_with("error"));
        error.or(self.0.back()).map(|line| format!(": {line}")).unwrap_or_default()
    }
}
