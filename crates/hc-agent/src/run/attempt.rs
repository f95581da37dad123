//! Runs one process of a host, from its start until all its processes have ended.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::pin::Pin;
use std::time::Duration;

use hc_exec::Output;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use super::agent::Kind;
use super::driver::{self, Driver};
use super::guards::Prepared;
use super::transcript::{Ending, Transcript};
use super::{AgentRun, acp};

/// The time between asking the host to stop and killing it. It must fit in the five seconds that hardcopy
/// gives a hook's command to stop.
pub(super) const STOP_GRACE: Duration = Duration::from_millis(3500);
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(250);
const STDERR_LINES_KEPT: usize = 20;

/// Completes when the caller wants the run stopped.
pub(super) type Stop<'a> = Pin<&'a mut (dyn Future<Output = ()> + Send)>;

pub(super) struct Attempt<'a, 's> {
    pub(super) run: &'a AgentRun,
    pub(super) program: &'a Path,
    pub(super) guards: &'a Prepared,
    pub(super) raw_file: &'a mut RawFile,
    pub(super) stop: Stop<'s>,
}

impl Attempt<'_, '_> {
    /// Starts the host, and resumes `session` if given. An error is the reason why the host could not start.
    pub(super) async fn run(
        &mut self,
        session: Option<&str>,
        transcript: &mut Transcript<'_>,
    ) -> Result<Ending, String> {
        match self.run.agent.0 {
            Kind::Host(_) => self.drive(session, transcript).await,
            Kind::Acp(profile) => acp::run(self, profile, session, transcript).await,
        }
    }

    async fn drive(&mut self, session: Option<&str>, transcript: &mut Transcript<'_>) -> Result<Ending, String> {
        let mut driver = driver::of(self.run)?;
        let launch = driver.launch(session, self.guards.hooks.as_ref())?;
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
                    _ => transcript.skipped_a_line(),
                },
                _ = poll.tick() => driver.read_files(transcript),
                () = &mut self.stop, if interruption.is_none() => reason_to_stop = Some(Ending::Stopped),
                () = sleep_until(kill_at.unwrap_or_else(Instant::now)), if kill_at.is_some() => {
                    kill_at = None;
                    process.kill();
                }
            }
            if !driver.limits_cost() && driver.ending().is_none() {
                reason_to_stop = reason_to_stop.or(transcript.check_cost_limit().err());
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

        let host = self.run.agent.name();
        let no_result = || Ending::Failed(format!("{host} exited with {exit_code} and no result{}", stderr.cause()));
        Ok(interruption.or_else(|| driver.ending()).unwrap_or_else(no_result))
    }

    fn read_line(&mut self, line: &[u8], driver: &mut dyn Driver, transcript: &mut Transcript<'_>) {
        self.raw_file.keep(line, transcript);
        match hc_json::parse(line) {
            Ok(event) => driver.read(&event, transcript),
            Err(cause) => tracing::debug!("skipped a line that is no JSON: {cause}"),
        }
    }
}

/// The file that keeps the agents' own output, if the run has one.
#[derive(Default)]
pub(super) struct RawFile(Option<File>);

impl RawFile {
    /// A second agent adds to what the first has left.
    pub(super) fn open(&mut self, path: Option<&Path>) -> Result<(), String> {
        if let Some(path) = path.filter(|_| self.0.is_none()) {
            self.0 = Some(File::create(path).map_err(|cause| format!("cannot write {}: {cause}", path.display()))?);
        }
        Ok(())
    }

    pub(super) fn keep(&mut self, line: &[u8], transcript: &mut Transcript<'_>) {
        if let Some(Err(cause)) = self.0.as_mut().map(|file| file.write_all(line)) {
            self.0 = None;
            transcript.notice(format!("cannot keep the rest of the raw output: {cause}"));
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
