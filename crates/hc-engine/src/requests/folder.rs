//! The folder `$HC_REQUESTS`, in which a run's command asks its worker for writes.
//!
//! The command puts a write into `NAME.request`. The worker puts its outcome into `NAME.answer`, and removes the
//! request once that is final. So a worker that takes over finds what is left to do. The command can put anything
//! into the folder, so all that the worker reads from it is bounded.

use std::fs::{self, File};
use std::io::{self, Read, Write as _};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use hc_provider::Write;
use jiff::Timestamp;
use rustix::fs::OFlags;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::WriteOutcome;
use crate::error::{Error, Result};

const REQUEST: &str = ".request";
const ANSWER: &str = ".answer";
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_FILES_LISTED: usize = 10_000;
const MAX_NAME_BYTES: usize = 100;
const ANSWER_POLL_INTERVAL: Duration = Duration::from_millis(25);

/// The way for a run's command to have its worker write to the run's ticket.
#[derive(Clone, Debug)]
pub struct RequestFolder {
    path: PathBuf,
}

impl RequestFolder {
    /// The folder at `path`, which a command gets as `HC_REQUESTS`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// Asks for a [comment](Write::Comment) or for [labels](Write::Labels), and waits up to `timeout` for the outcome.
    /// The worker goes on with a write that is still [waiting](WriteOutcome::Waiting) then.
    pub async fn ask(&self, write: &Write, timeout: Duration) -> Result<WriteOutcome> {
        let name = new_name();
        self.put(&name, REQUEST, write)
            .map_err(|cause| Error::system(format!("cannot ask the run's worker; has the step ended? {cause}")))?;
        let asked = Instant::now();
        let not_taken_up = || WriteOutcome::Waiting { reason: "the worker has not finished with it".to_owned() };
        loop {
            let outcome = self.get(&name, ANSWER).unwrap_or_else(|_| not_taken_up());
            if !matches!(outcome, WriteOutcome::Waiting { .. }) || asked.elapsed() >= timeout {
                return Ok(outcome);
            }
            tokio::time::sleep(ANSWER_POLL_INTERVAL).await;
        }
    }

    /// The names of the requests that have no final outcome, oldest first.
    pub(crate) fn open_requests(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.path).into_iter().flatten().take(MAX_FILES_LISTED).flatten();
        let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
        let names = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(REQUEST)?.to_owned()));
        let mut names: Vec<String> = names.filter(|name| name.len() <= MAX_NAME_BYTES).collect();
        names.sort();
        names
    }

    /// The write that is asked for. An error says why it cannot be read.
    pub(crate) fn request(&self, name: &str) -> Result<Write, String> {
        self.get(name, REQUEST).map_err(|cause| format!("the request cannot be read: {cause}"))
    }

    pub(crate) fn answer(&self, name: &str, outcome: &WriteOutcome) -> io::Result<()> {
        let answered = self.put(name, ANSWER, outcome);
        if !matches!(outcome, WriteOutcome::Waiting { .. }) {
            // Even with no answer, or it would hold up the requests behind it.
            fs::remove_file(self.file(name, REQUEST))?;
        }
        answered
    }

    fn file(&self, name: &str, ending: &str) -> PathBuf {
        self.path.join(format!("{name}{ending}"))
    }

    /// By a rename, so that no reader sees half of it, and no link in its place is followed.
    fn put(&self, name: &str, ending: &str, content: &impl Serialize) -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.path)?;
        draft.write_all(&serde_json::to_vec(content)?)?;
        draft.persist(self.file(name, ending)).map(drop).map_err(|failure| failure.error)
    }

    fn get<T: DeserializeOwned>(&self, name: &str, ending: &str) -> io::Result<T> {
        Ok(serde_json::from_slice(&read(&self.file(name, ending))?)?)
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    // A pipe or a link in the file's place must neither block this process nor lead it elsewhere.
    let flags = (OFlags::NONBLOCK | OFlags::NOFOLLOW).bits().cast_signed();
    let file = File::options().read(true).custom_flags(flags).open(path)?;
    let mut content = Vec::new();
    if file.take(MAX_FILE_BYTES + 1).read_to_end(&mut content)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(content)
}

/// A name that no other request has, and that sorts after the earlier ones.
fn new_name() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let now = Timestamp::now().as_microsecond();
    format!("{now:020}-{}-{:010}", std::process::id(), COUNT.fetch_add(1, Relaxed))
}
