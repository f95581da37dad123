//! Records that a command prints.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use hc_exec::{Command, Exit};
use hc_provider::{Ending, Error, Mode, Pages, Scope};

use super::documents::Format;
use super::snapshot::{Snapshot, run_blocking, spool_error};
use super::snapshot_source::{SnapshotSource, impl_provider};
use crate::Mapping;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const MAX_OUTPUT_BYTES: u64 = 2 << 30;
const STDERR_KEPT: usize = 1000;

/// The `exec` provider: a shell command that prints JSON or JSON Lines. Each sync is a snapshot.
///
/// A command that fails, takes too long or prints nothing is an error that changes nothing.
#[derive(Clone, Debug)]
pub struct Exec {
    source: SnapshotSource,
    command: Command,
    timeout: Duration,
}

impl Exec {
    /// `script` is run by `sh` in `folder`. A node's id is `{source}:{id}`.
    pub fn new(source: &str, folder: impl Into<PathBuf>, script: &str, mapping: Mapping) -> Self {
        let command = Command::new(script).cwd(folder).without_git_repository();
        let source = SnapshotSource::new("exec", source, mapping);
        Self { source, command, timeout: DEFAULT_TIMEOUT }
    }

    /// Sets how long the command may take: five minutes by default.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

/// Runs a command that must succeed, and returns the end of its stderr.
pub(super) async fn run_checked(
    command: &Command,
    timeout: Duration,
    stdout: &mut (dyn Write + Send),
) -> Result<String, Error> {
    let mut stderr = StderrTail::default();
    let exit = command.run(timeout, stdout, &mut stderr).await.map_err(|error| Error::Source(error.to_string()))?;
    let said = String::from_utf8_lossy(stderr.0.make_contiguous()).trim().to_owned();
    let fate = match exit {
        Exit::Code(0) => return Ok(said),
        Exit::Code(code) => format!("it exited with {code}"),
        Exit::TimedOut => format!("it timed out after {timeout:?}"),
        other => format!("it ended so: {other:?}"),
    };
    Err(Error::Source(if said.is_empty() { fate } else { format!("{fate}: {said}") }))
}

#[derive(Default)]
struct StderrTail(VecDeque<u8>);

impl Write for StderrTail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend(bytes);
        self.0.drain(..self.0.len().saturating_sub(STDERR_KEPT));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Spool(File);

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.stream_position()? > MAX_OUTPUT_BYTES {
            return Err(io::Error::other(format!("it is over the limit of {} GiB", MAX_OUTPUT_BYTES >> 30)));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl_provider!(Exec, listing_may_be_wrong: true);

#[async_trait]
impl Scope for Exec {
    fn key(&self) -> String {
        self.source.scope_key.clone()
    }

    fn name(&self) -> String {
        "the command".to_owned()
    }

    async fn read(&self, _: Mode, _: Option<String>, pages: Pages) -> Result<Ending, Error> {
        let mut output = Spool(tempfile::tempfile().map_err(spool_error)?);
        let mut snapshot = Snapshot::new(&self.source.mapping)?;
        run_checked(&self.command, self.timeout, &mut output).await?;
        let checked = run_blocking(move || {
            let from_start = || (&output.0).rewind().map(|()| &output.0).map_err(spool_error);
            let format = Format::of_json(from_start()?);
            format.read(from_start()?, &mut snapshot).map_err(|cause| Error::Source(format!("its output: {cause}")))?;
            Ok(snapshot)
        });
        self.source.send(checked.await?, &pages, None).await
    }
}
