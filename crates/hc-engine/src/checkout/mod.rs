//! Keeps a `git checkout` of someone's branch from replacing the config or a prompt.
//!
//! Each such file's last accepted text is recorded in the repository's git folder, where no branch can put a file.
//! A new text is accepted unless it comes from someone else's commit that is not on the trusted branch. That is the
//! remote's default one or, with no remote, the one that was first seen. Any other is held back until a person accepts it.

mod repository;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use self::repository::Repository;
use crate::error::{Error, ErrorKind, Result};

const MAX_BLOBS: usize = 200;
const FOREIGN: &str = "git has brought it from a branch that is not trusted";

/// A file's text, as far as it may be used.
pub(crate) struct Guarded {
    pub(crate) text: String,
    /// Why that is its last accepted text, and not the one on disk.
    pub(crate) held_for: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// The last that was accepted.
    text: Option<String>,
    /// The ids of its latest accepted versions, and of those that were staged then.
    blobs: Vec<String>,
    /// The digest of the text that was last found to be someone else's, so that git is asked only once.
    foreign: Option<String>,
}

/// A file in a git repository's work tree.
struct TrackedFile {
    repository: Repository,
    /// Relative to the work tree, with links resolved.
    path: PathBuf,
    record_path: PathBuf,
}

/// What `read` makes of the file at `path`, unless git has brought that text from an untrusted branch.
pub(crate) fn read_guarded(path: &Path, read: impl Fn(File) -> io::Result<String>) -> io::Result<Guarded> {
    let text = read(File::open(path)?)?;
    let Some(file) = TrackedFile::at(path) else { return Ok(Guarded { text, held_for: None }) };
    let mut record = file.record();
    if record.text.as_ref() == Some(&text) {
        return Ok(Guarded { text, held_for: None });
    }
    let held_for = match file.objection(&text, &mut record) {
        // Git has just been asked about the file on disk, which must still be the one that was read.
        None if read(File::open(path)?)? != text => "it is being written".to_owned(),
        None => {
            // In a repository that is read-only to us, no record can be kept.
            file.accept(&text, record).ok();
            return Ok(Guarded { text, held_for: None });
        }
        Some(objection) => objection,
    };
    match record.text {
        Some(text) => Ok(Guarded { text, held_for: Some(held_for) }),
        None => Err(io::Error::other(format!("{held_for}; to use it, read it and run `hardcopy accept`"))),
    }
}

/// Accepts the text that the file at `path` has now. Returns whether it had been held back.
pub(crate) fn accept(path: &Path, read: impl Fn(File) -> io::Result<String>) -> io::Result<bool> {
    let was_held = !read_guarded(path, &read).is_ok_and(|guarded| guarded.held_for.is_none());
    match TrackedFile::at(path).filter(|_| was_held) {
        Some(file) => file.accept(&read(File::open(path)?)?, file.record()).map(|()| true),
        None => Ok(false),
    }
}

/// A checkout overwrites ignored files too, and a store holds the commands of the runs that have begun.
pub(crate) fn refuse_tracked_state(folder: &Path) -> Result<()> {
    let tracked =
        Repository::around(folder).and_then(|repository| repository.tracked_in(folder).ok()).unwrap_or_default();
    match tracked.iter().find(|file| !file.ends_with("/.gitignore")) {
        None => Ok(()),
        Some(file) => Err(Error::new(
            ErrorKind::Config,
            format!(
                "git tracks {file}, so a checkout may have replaced hardcopy's state; \
                 leave the branch that has it, or else run `git rm -r --cached {}`",
                hc_template::quote(&folder.to_string_lossy())
            ),
        )),
    }
}

impl TrackedFile {
    fn at(path: &Path) -> Option<Self> {
        let real_path = path.canonicalize().ok()?;
        let repository = Repository::around(&real_path)?;
        // The record goes by the name that the file was asked for, since a branch can make that a link.
        // A branch's `hardcopy.yaml` would be found before the user's `hardcopy.yml`, so those two share one.
        let name = path.strip_prefix(&repository.work_tree).unwrap_or(path).to_string_lossy();
        let name = name.strip_suffix(".yml").map_or_else(|| name.to_string(), |stem| format!("{stem}.yaml"));
        Some(Self {
            path: real_path.strip_prefix(&repository.work_tree).ok()?.to_owned(),
            record_path: repository.git_folder.join("hardcopy").join(format!("{}.json", digest(name.as_bytes()))),
            repository,
        })
    }

    fn record(&self) -> Record {
        std::fs::read(&self.record_path).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    /// Why the `text` that it has on disk is not accepted.
    fn objection(&self, text: &str, record: &mut Record) -> Option<String> {
        let digest = Some(digest(text.as_bytes()));
        if record.foreign == digest {
            return Some(FOREIGN.to_owned());
        }
        if self.repository.is_changing(&self.path) {
            return Some("git is in the middle of a change".to_owned());
        }
        match self.repository.is_foreign(&self.path, &record.blobs) {
            Ok(false) => None,
            Ok(true) => {
                // With no earlier text, there is no watcher that would ask again and again.
                record.foreign = digest.filter(|_| record.text.is_some());
                self.save(record).ok();
                Some(FOREIGN.to_owned())
            }
            // Without git, there is no way to tell, and nothing yet that a checkout could have replaced.
            Err(_) if record.text.is_none() => None,
            Err(error) => Some(format!("git cannot tell where it comes from ({error})")),
        }
    }

    fn accept(&self, text: &str, earlier: Record) -> io::Result<()> {
        let mut blobs = self.repository.blobs_of(&self.path).unwrap_or_default();
        blobs.extend(earlier.blobs);
        blobs.dedup();
        blobs.truncate(MAX_BLOBS);
        self.save(&Record { text: Some(text.to_owned()), blobs, foreign: None })
    }

    fn save(&self, record: &Record) -> io::Result<()> {
        let folder = self.record_path.with_file_name("");
        std::fs::create_dir_all(&folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(&serde_json::to_vec(record)?)?;
        draft.as_file().sync_data()?;
        draft.persist(&self.record_path).map(drop).map_err(|failure| failure.error)
    }
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
