//! The file in which a host records a session, read as it grows.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use hc_exec::Process;
use serde_json::Value;

pub(super) struct SessionFile {
    reader: BufReader<File>,
    /// A line whose end the host has not written yet.
    line: Vec<u8>,
}

impl SessionFile {
    /// The last file, by name, that `pattern` matches below `folder`.
    pub(super) fn find(folder: &Path, pattern: &str) -> Option<Self> {
        let folder = glob::Pattern::escape(folder.to_str()?);
        let path = glob::glob(&format!("{folder}/{pattern}")).ok()?.flatten().last()?;
        Some(Self { reader: BufReader::new(File::open(path).ok()?), line: Vec::new() })
    }

    /// The next record, if the host has written all of it. A line that is too long or is not JSON is skipped.
    pub(super) fn next_record(&mut self) -> Option<Value> {
        loop {
            let room = Process::MAX_LINE_BYTES - self.line.len();
            (&mut self.reader).take(room as u64).read_until(b'\n', &mut self.line).ok()?;
            if !self.line.ends_with(b"\n") && self.line.len() < Process::MAX_LINE_BYTES {
                return None;
            }
            if let Ok(record) = hc_json::parse(&std::mem::take(&mut self.line)) {
                return Some(record);
            }
        }
    }
}
