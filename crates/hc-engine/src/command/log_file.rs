use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

/// How much of a log's end is searched for its last lines.
const TAIL_BYTES: u64 = 16 << 10;
const MAX_TAIL_LINE_CHARS: usize = 160;

/// The output of one attempt of a run, or of its follow-up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LogFile {
    /// Such as `attempt 2`.
    pub title: String,
    /// Where it is on this machine. The file may not exist yet.
    pub path: PathBuf,
}

impl LogFile {
    /// Its last so many bytes, as text without colours.
    pub fn end(&self, bytes: u64) -> String {
        self.part(self.path.metadata().map_or(0, |log| log.len().saturating_sub(bytes)), bytes)
    }

    /// So many bytes from `start` on, as text without colours.
    pub fn part(&self, start: u64, bytes: u64) -> String {
        let mut part = Vec::new();
        if let Ok(mut log) = File::open(&self.path) {
            let _ = log.seek(SeekFrom::Start(start)).and_then(|_| log.take(bytes).read_to_end(&mut part));
        }
        // Line by line, or an escape sequence with no end would hide all that follows.
        let part = String::from_utf8_lossy(&part);
        part.split('\n').map(|line| anstream::adapter::strip_str(line).to_string()).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn last_lines(&self, count: usize) -> Vec<String> {
        let text = self.end(TAIL_BYTES);
        let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(count)..].iter().map(|line| shorten(line)).collect()
    }
}

fn shorten(line: &str) -> String {
    match line.char_indices().nth(MAX_TAIL_LINE_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    }
}
