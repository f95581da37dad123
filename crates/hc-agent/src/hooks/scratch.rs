//! Small locked files, called notes, in which one hook process leaves state for the next.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::Duration;

use sha2::{Digest, Sha256};

const MAX_NOTE_AGE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// A folder of notes that only this user can read. A note that is a week old is cleared.
#[derive(Clone, Debug)]
pub struct Scratch(PathBuf);

/// A note, which no other process can open until this is dropped.
#[derive(Debug)]
pub struct Note(File);

impl Scratch {
    /// The notes in `folder`, which is made on first use.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    /// This user's notes in the system's temporary folder.
    pub fn temporary() -> Self {
        Self(std::env::temp_dir().join(format!("hardcopy-{}", rustix::process::geteuid().as_raw())))
    }

    /// Whether there is a note under `key`.
    pub fn has(&self, key: &str) -> bool {
        self.0.join(digest(key)).exists()
    }

    /// Opens and locks the note under `key`, which may be any text. Waits while another process has the note open.
    pub fn open(&self, key: &str) -> io::Result<Note> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let folder = self.0.symlink_metadata()?;
        if !folder.is_dir() || folder.uid() != rustix::process::geteuid().as_raw() || folder.mode() & 0o077 != 0 {
            return Err(io::Error::other(format!("{} is not a private folder of this user's", self.0.display())));
        }
        if !self.has(key) {
            self.clear_old()?;
        }
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(self.0.join(digest(key)))?;
        file.lock()?;
        Ok(Note(file))
    }

    fn clear_old(&self) -> io::Result<()> {
        let age = |entry: &fs::DirEntry| entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        for old in fs::read_dir(&self.0)?.flatten().filter(|entry| age(entry) > Some(MAX_NOTE_AGE)) {
            let _ = fs::remove_file(old.path());
        }
        Ok(())
    }
}

impl Note {
    /// Reads the note's text, which is empty at first.
    pub fn read(&self) -> io::Result<String> {
        let mut bytes = vec![0; self.0.metadata()?.len() as usize];
        self.0.read_exact_at(&mut bytes, 0)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Replaces the note's text.
    pub fn write(&self, text: &str) -> io::Result<()> {
        self.0.write_all_at(text.as_bytes(), 0)?;
        self.0.set_len(text.len() as u64)
    }
}

/// Any text as a short name that is safe in a path or a variable.
pub(crate) fn digest(text: &str) -> String {
    Sha256::digest(text).iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}
