//! Runs a command whose output the caller reads line by line. No process of the command is left running afterwards.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::process::Child;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::tree::{KillOnDrop, Tree};
use crate::{Command, Error, sys};

/// The keeper: a shell script that is the parent of the command. Descriptor 3 is its socket to the caller.
///
/// The first line sends TERM to the process group if the socket closes, which means that the caller was
/// killed. When the command ends, the keeper sends the exit status and pauses. It must stay alive, because
/// leftover processes can be found only as its descendants.
const KEEPER: &str = r#"{ read -r _; kill -CONT 0; kill -TERM 0; } <&3 >/dev/null 2>&1 &
trap : INT TERM HUP
"$@" 3<&-
status=$?
exec <&- >&- 2>&-
while echo $status >&3; do kill -STOP $$; done"#;

/// The time between TERM and KILL for the processes that a command leaves behind.
const LEFTOVER_GRACE: Duration = Duration::from_millis(500);
/// How long to wait for more output after the exit. A process that could not be killed may hold the pipes open.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(500);
/// The status that a shell reports for a process that got KILL.
const KILLED: i32 = 128 + 9;

/// A running [`Command`]. When the command exits or this value is dropped, every process that it started is ended.
#[derive(Debug)]
pub struct Process {
    // Fields drop in order. This one precedes `keeper`, so that the tree is killed before its leader's pid is freed.
    tree: KillOnDrop,
    keeper: Child,
    status_line: Lines<BufReader<UnixStream>>,
    status: Option<i32>,
    output: mpsc::Receiver<Output>,
    stdin: Option<mpsc::UnboundedSender<Vec<u8>>>,
    _pipes: JoinSet<()>,
}

/// The next thing that a [`Process`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// A line of stdout, with its line feed. Only the last line may lack the line feed.
    Stdout(Vec<u8>),
    /// A line of stderr.
    Stderr(Vec<u8>),
    /// A line was longer than [`Process::MAX_LINE_BYTES`], and is skipped.
    LineTooLong,
    /// The command exited with this status. A signal counts as 128 plus its number.
    Exited(i32),
}

impl Command {
    /// Starts the command in a session of its own. Needs a Tokio runtime.
    ///
    /// After the bytes given to [`stdin`](Self::stdin), the pipe stays open until [`Process::close_stdin`].
    pub fn spawn(&self) -> Result<Process, Error> {
        let (socket, keepers_end) = std::os::unix::net::UnixStream::pair().map_err(Error::Spawn)?;
        let socket = socket.set_nonblocking(true).and_then(|()| UnixStream::from_std(socket)).map_err(Error::Spawn)?;

        let mut keeper = self.process("/bin/sh");
        keeper.args(["-c", KEEPER, "keeper", self.shell.program(), "-c", "--", &self.script]);
        keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        sys::pass_as_descriptor_3(&mut keeper, keepers_end.into());
        let mut keeper = tokio::process::Command::from(keeper).spawn().map_err(Error::Spawn)?;

        let mut pipes = JoinSet::new();
        let (sender, output) = mpsc::channel(1);
        let (input, mut further_input) = mpsc::unbounded_channel::<Vec<u8>>();
        if let Some(mut stdin) = keeper.stdin.take() {
            let bytes = self.stdin.clone();
            pipes.spawn(async move {
                // A command need not read its stdin.
                let _ = stdin.write_all(&bytes).await;
                while let Some(bytes) = further_input.recv().await {
                    let _ = stdin.write_all(&bytes).await;
                }
            });
        }
        if let Some((stdout, stderr)) = keeper.stdout.take().zip(keeper.stderr.take()) {
            pipes.spawn(send_lines(stdout, Output::Stdout, sender.clone()));
            pipes.spawn(send_lines(stderr, Output::Stderr, sender));
        }
        Ok(Process {
            tree: KillOnDrop(keeper.id().and_then(Tree::led_by)),
            keeper,
            status_line: BufReader::new(socket).lines(),
            status: None,
            output,
            stdin: Some(input),
            _pipes: pipes,
        })
    }
}

impl Process {
    /// The longest line that is passed on.
    pub const MAX_LINE_BYTES: usize = 32 << 20;

    /// Waits for the next line of output, or for the exit once all lines have been read. Safe to cancel.
    pub async fn next(&mut self) -> Output {
        if self.status.is_none() {
            self.status = Some(tokio::select! {
                Some(output) = self.output.recv() => return output,
                line = self.status_line.next_line() => {
                    line.ok().flatten().and_then(|status| status.parse().ok()).unwrap_or(KILLED)
                }
                _ = self.keeper.wait() => KILLED,
            });
        }
        if let Some(tree) = &mut self.tree.0 {
            tree.terminate(LEFTOVER_GRACE).await;
            self.tree.0 = None;
        }
        match timeout(DRAIN_TIMEOUT, self.output.recv()).await {
            Ok(Some(output)) => output,
            Ok(None) | Err(_) => Output::Exited(self.status.unwrap_or(KILLED)),
        }
    }

    /// Adds to the command's stdin, unless that is closed. It does not wait for the command to read.
    pub fn write_stdin(&self, bytes: impl Into<Vec<u8>>) {
        if let Some(stdin) = &self.stdin {
            let _ = stdin.send(bytes.into());
        }
    }

    /// Closes the command's stdin.
    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    /// Sends INT to the command's process group, as Ctrl-C does.
    pub fn interrupt(&self) {
        self.signal(Signal::INT);
    }

    /// Sends TERM to the command's process group.
    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    /// Kills the command and every process that it started. Earlier output can still be read.
    pub fn kill(&mut self) {
        self.tree = KillOnDrop(None);
    }

    fn signal(&self, signal: Signal) {
        if let Some(tree) = &self.tree.0 {
            tree.signal_group(signal);
        }
    }
}

async fn send_lines(pipe: impl AsyncRead + Unpin, wrap: fn(Vec<u8>) -> Output, sender: mpsc::Sender<Output>) {
    let mut pipe = BufReader::new(pipe);
    let mut is_skipping = false;
    loop {
        let mut line = Vec::new();
        let read = (&mut pipe).take(Process::MAX_LINE_BYTES as u64).read_until(b'\n', &mut line).await;
        if !read.is_ok_and(|length| length > 0) {
            return;
        }
        let is_cut = line.len() == Process::MAX_LINE_BYTES && !line.ends_with(b"\n");
        let was_skipping = std::mem::replace(&mut is_skipping, is_cut);
        let output = if is_cut { Output::LineTooLong } else { wrap(line) };
        if !was_skipping && sender.send(output).await.is_err() {
            return;
        }
    }
}
