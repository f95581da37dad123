//! A view's files on disk. No symlink inside the folder is followed.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::digest;

/// The temporary file of a write. No node's file has this name, since a value in a path cannot begin with a dot.
const TEMP_FILE: &str = ".hardcopy-draft";

pub(super) struct Folder<'a>(pub(super) &'a Path);

impl Folder<'_> {
    /// The digest of what is at `path`, if anything is.
    pub(super) fn digest(&self, path: &str) -> io::Result<Option<String>> {
        if self.folders_of(path).any(|folder| folder.is_symlink()) {
            return Err(io::Error::other("one of its folders is a link"));
        }
        let file = self.0.join(path);
        match file.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Ok(found) if !found.is_file() => Ok(Some("no file".to_owned())),
            _ => fs::read(file).map(|content| Some(digest(content))),
        }
    }

    /// Replaces the file atomically, so that an agent never reads half of it.
    pub(super) fn write(&self, path: &str, content: &str) -> io::Result<()> {
        let file = self.0.join(path);
        let draft = self.0.join(TEMP_FILE);
        fs::create_dir_all(file.parent().unwrap_or(self.0))?;
        let _ = fs::remove_file(&draft);
        io::Write::write_all(&mut fs::File::create_new(&draft)?, content.as_bytes())?;
        let renamed = fs::rename(&draft, file);
        if renamed.is_err() {
            let _ = fs::remove_file(&draft);
        }
        renamed
    }

    /// Removes the file, and each folder that this leaves empty.
    pub(super) fn remove(&self, path: &str) -> io::Result<()> {
        fs::remove_file(self.0.join(path))?;
        let _ = self.folders_of(path).try_for_each(fs::remove_dir);
        Ok(())
    }

    fn folders_of(&self, path: &str) -> impl Iterator<Item = PathBuf> {
        Path::new(path)
            .ancestors()
            .skip(1)
            .filter(|folder| !folder.as_os_str().is_empty())
            .map(|folder| self.0.join(folder))
    }
}
