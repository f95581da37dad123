//! Runs a command while its caller waits. The command does not outlive the wait.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::tree::{KillOnDrop, Tree};
use crate::{Command, Error};

/// The time between TERM and KILL.
const GRACE_PERIOD: Duration = Duration::from_millis(250);
/// How long to keep reading output after the exit. A process that the command left behind may hold the pipes open.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(100);

/// How a command that was waited for ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exit {
    /// The command exited with this status. A signal counts as 128 plus its number.
    Code(i32),
    /// The command timed out, and was ended with every process that it started.
    TimedOut,
}

impl Command {
    /// Runs the command to its end in a process group of its own, and copies its output to the two writers.
    ///
    /// The command need not read its stdin. If a writer fails or the future is dropped, the command is killed
    /// with every process that it started.
    pub async fn run(
        &self,
        limit: Duration,
        stdout: &mut (dyn Write + Send),
        stderr: &mut (dyn Write + Send),
    ) -> Result<Exit, Error> {
        let mut process = tokio::process::Command::from(self.inline());
        process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = process.spawn().map_err(Error::Spawn)?;
        let input = child.stdin.take();
        let output = child.stdout.take();
        let errors = child.stderr.take();
        let mut tree = KillOnDrop(child.id().and_then(Tree::led_by));

        let feed = async {
            if let Some(mut input) = input {
                let _ = input.write_all(&self.stdin).await;
            }
            std::future::pending::<()>().await
        };
        let end = async {
            match (timeout(limit, child.wait()).await, &mut tree.0) {
                (Ok(status), _) => {
                    status.map(|status| Exit::Code(status.code().unwrap_or(128 + status.signal().unwrap_or(0))))
                }
                (Err(_), Some(tree)) => {
                    tokio::join!(tree.terminate(GRACE_PERIOD), child.wait()).1.map(|_| Exit::TimedOut)
                }
                (Err(_), None) => Ok(Exit::TimedOut),
            }
        };
        let exit = {
            let mut end = pin!(end);
            let mut feed = pin!(feed);
            let mut copied = pin!(async { tokio::try_join!(copy(output, stdout), copy(errors, stderr)) });
            let mut is_copied = false;
            let exit = loop {
                tokio::select! {
                    exit = &mut end => break exit.map_err(Error::Spawn)?,
                    done = &mut copied, if !is_copied => is_copied = done.map(|_| true).map_err(Error::Output)?,
                    () = &mut feed => {}
                }
            };
            if !is_copied && let Ok(done) = timeout(DRAIN_TIMEOUT, copied).await {
                done.map_err(Error::Output)?;
            }
            exit
        };
        tree.0 = None;
        Ok(exit)
    }

    /// Starts the command without waiting for it, and discards its output. Needs a Tokio runtime.
    pub fn start_unwatched(&self) -> Result<(), Error> {
        let start = || {
            // Stdin is a file, because a pipe would need a task that stays to write to it.
            let stdin = tempfile::tempfile()?;
            std::os::unix::fs::FileExt::write_all_at(&stdin, &self.stdin, 0)?;
            tokio::process::Command::from(self.inline())
                .stdin(stdin)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
        };
        start().map(drop).map_err(Error::Spawn)
    }

    fn inline(&self) -> std::process::Command {
        let mut process = self.process(self.shell.program());
        process.args(["-c", "--", &self.script]);
        process
    }
}

async fn copy(pipe: Option<impl AsyncRead + Unpin>, sink: &mut (dyn Write + Send)) -> io::Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    let mut buffer = vec![0; 64 << 10];
    loop {
        match pipe.read(&mut buffer).await? {
            0 => return Ok(()),
            length => sink.write_all(&buffer[..length])?,
        }
    }
}
