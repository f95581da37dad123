//! A copy of the config that last worked, for the commands that people need while the file is broken.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Config, ConfigFile};
use crate::project::STATE_FOLDER;

/// A config that can be used, and the error in the file if that is not where it came from.
pub(crate) struct Usable {
    pub(crate) config: Config,
    pub(crate) error: Option<anyhow::Error>,
}

impl ConfigFile {
    /// Keeps a copy. Without one, a broken file still yields its store, so a failure here is no error.
    pub(crate) fn remember_as_good(&self) {
        let copy = copy_of(&self.path);
        if std::fs::read_to_string(&copy).is_ok_and(|text| text == self.text) {
            return;
        }
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(self.root().join(STATE_FOLDER))?;
            draft.write_all(self.text.as_bytes())?;
            draft.persist(&copy).map_err(|failure| failure.error)
        };
        if let Err(error) = write() {
            tracing::debug!("cannot write {}: {error}", copy.display());
        }
    }

    /// The config at `path`. If that is broken: the last good one, or else its store and nothing more.
    pub(crate) fn usable(path: &Path) -> Result<Usable> {
        let last_good = Self::read_as(path, File::open(copy_of(path))).ok();
        let (error, salvaged) = match Self::read(path) {
            Err(error) => (error, None),
            Ok(file) => {
                // A shell has read the last good config's commands before, which takes a process each.
                match if last_good.as_ref() == Some(&file) { file.compile() } else { file.compile_to_run() } {
                    Ok(config) => return Ok(Usable { config, error: None }),
                    Err(error) => (error.into(), file.salvage().ok()),
                }
            }
        };
        let salvaged = salvaged.filter(|config| config.store.may_exist());
        let has_same_store = |good: &Config| salvaged.as_ref().is_none_or(|salvaged| salvaged.store == good.store);
        let last_good = last_good.and_then(|file| file.compile().ok()).filter(has_same_store);
        match last_good.or(salvaged) {
            Some(config) => Ok(Usable { config, error: Some(error) }),
            None => Err(error),
        }
    }
}

/// Several configs may share a folder.
fn copy_of(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.with_file_name(STATE_FOLDER).join(format!("last-good.{name}"))
}
