//! A view's files on disk. No symlink inside the folder is followed.
//!
//! Checking a file and then overwriting it would lose what an editor saves in between. So a file is first
//! swapped out, where no one can open it any more, and is checked there. If it has changed, it goes back.

mod system;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use self::system::{is_open_for_writing, rename_unless_taken, swap};
use super::digest;

/// A file that is being written. No node's file has this name, since a value in a path cannot begin with a dot.
const DRAFT: &str = ".hardcopy-draft";
/// A whole file on its way in or out.
const SWAPPED: &str = ".hardcopy-swapped";
/// The digest of a folder or a link.
const NO_FILE: &str = "no file";

pub(super) struct Folder<'a> {
    root: &'a Path,
    is_durable: bool,
}

impl<'a> Folder<'a> {
    pub(super) fn new(root: &'a Path) -> Self {
        Self { root, is_durable: false }
    }

    /// Flushes each file before it takes another's place, for content that is nowhere else.
    pub(super) fn durable(root: &'a Path) -> Self {
        Self { root, is_durable: true }
    }

    /// The digest of what is at `path`, if anything is.
    pub(super) fn digest(&self, path: &str) -> io::Result<Option<String>> {
        if self.folders_of(path).any(|folder| folder.is_symlink()) {
            return Err(io::Error::other("one of its folders is a link"));
        }
        digest_at(&self.root.join(path))
    }

    /// Writes the file atomically, so that an agent never reads half of it. Returns false, and leaves the
    /// file alone, unless it still has the digest `expected`.
    pub(super) fn write(&self, path: &str, expected: Option<&str>, content: &str) -> io::Result<bool> {
        let file = self.root.join(path);
        let draft = self.root.join(DRAFT);
        fs::create_dir_all(file.parent().unwrap_or(self.root))?;
        let _ = fs::remove_file(&draft);
        let written = self.write_draft(&draft, content).and_then(|()| match expected {
            None => rename_unless_taken(&draft, &file),
            Some(NO_FILE) => fs::rename(&draft, &file).map(|()| true),
            Some(expected) => self.swap_in(&draft, &file, expected, &digest(content)),
        });
        if !matches!(written, Ok(true)) {
            let _ = fs::remove_file(&draft);
        }
        written
    }

    fn write_draft(&self, draft: &Path, content: &str) -> io::Result<()> {
        let mut file = File::create_new(draft)?;
        file.write_all(content.as_bytes())?;
        if self.is_durable { file.sync_data() } else { Ok(()) }
    }

    fn swap_in(&self, draft: &Path, file: &Path, expected: &str, new: &str) -> io::Result<bool> {
        let swapped = self.root.join(SWAPPED);
        fs::rename(draft, &swapped)?;
        match swap(&swapped, file) {
            // An editor has renamed the file, and is about to write it anew.
            Err(error) if error.kind() == ErrorKind::NotFound => return fs::remove_file(swapped).map(|()| false),
            other => other?,
        }
        if remove_if_unchanged(&swapped, expected)? {
            return Ok(true);
        }
        swap(&swapped, file)?;
        if remove_if_unchanged(&swapped, new)? { Ok(false) } else { Err(self.keep_swapped()) }
    }

    /// Removes the file, and each folder that this leaves empty. Returns false, and leaves the file
    /// alone, unless it still has the digest `expected`.
    pub(super) fn remove(&self, path: &str, expected: &str) -> io::Result<bool> {
        let file = self.root.join(path);
        let swapped = self.root.join(SWAPPED);
        if expected == NO_FILE {
            fs::remove_file(file)?;
        } else {
            fs::rename(&file, &swapped)?;
            if !remove_if_unchanged(&swapped, expected)? {
                return if rename_unless_taken(&swapped, &file)? { Ok(false) } else { Err(self.keep_swapped()) };
            }
        }
        let _ = self.folders_of(path).try_for_each(fs::remove_dir);
        Ok(true)
    }

    /// The digest of a file that a crash has left swapped out. The next write would overwrite it.
    pub(super) fn left_swapped(&self) -> io::Result<Option<String>> {
        digest_at(&self.root.join(SWAPPED))
    }

    /// Gives the swapped file a name of its own, and returns the error that tells its owner.
    pub(super) fn keep_swapped(&self) -> io::Error {
        let keep = || {
            let kept = self.root.join(format!("recovered-{}.txt", self.left_swapped()?.unwrap_or_default()));
            fs::rename(self.root.join(SWAPPED), &kept)?;
            Ok(io::Error::other(format!("a file was saved while it was being replaced, and is in {}", kept.display())))
        };
        keep().unwrap_or_else(|error| error)
    }

    fn folders_of(&self, path: &str) -> impl Iterator<Item = PathBuf> {
        Path::new(path)
            .ancestors()
            .skip(1)
            .filter(|folder| !folder.as_os_str().is_empty())
            .map(|folder| self.root.join(folder))
    }
}

fn digest_at(file: &Path) -> io::Result<Option<String>> {
    let content = match file.symlink_metadata() {
        Ok(found) if !found.is_file() => return Ok(Some(NO_FILE.to_owned())),
        found => found.and_then(|_| fs::read(file)),
    };
    match content {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        content => Ok(Some(digest(content?))),
    }
}

/// Whoever has the file open may be about to write to it, so that is asked before it is read.
fn remove_if_unchanged(file: &Path, expected: &str) -> io::Result<bool> {
    let is_unchanged = !is_open_for_writing(file) && digest_at(file).is_ok_and(|it| it.as_deref() == Some(expected));
    if is_unchanged {
        fs::remove_file(file)?;
    }
    Ok(is_unchanged)
}
