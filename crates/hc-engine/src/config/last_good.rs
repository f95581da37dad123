//! A copy of the config that last worked, for the commands that people need while the file is broken.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{Config, ConfigFile, CustomProviders};
use crate::error::{Error, Result};
use crate::paths::STATE_FOLDER;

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
    /// Such a stand-in comes with the file's error.
    pub(crate) fn read_or_fall_back(path: &Path, providers: &CustomProviders) -> Result<(Self, Config, Option<Error>)> {
        let last_good = Self::read_from(File::open(copy_of(path)), path, providers).ok();
        let (error, salvaged) = match Self::read(path, providers) {
            Err(error) => (error, None),
            Ok(file) => {
                // A shell has checked the last good config's commands before, which takes a process each.
                let is_known_good = last_good.as_ref().is_some_and(|good| good.text == file.text);
                match if is_known_good { file.compile() } else { file.compile_to_run() } {
                    Ok(config) => return Ok((file, config, None)),
                    Err(error) => (error, file.salvage().map(|config| (file, config))),
                }
            }
        };
        let salvaged = salvaged.filter(|(_, config)| config.store.may_exist());
        let has_same_store = |good: &Config| salvaged.as_ref().is_none_or(|(_, salvaged)| salvaged.store == good.store);
        let last_good =
            last_good.and_then(|file| file.compile().ok().filter(has_same_store).map(|config| (file, config)));
        match last_good.or(salvaged) {
            Some((file, config)) => Ok((file, config, Some(error))),
            None => Err(error),
        }
    }
}

/// Several configs may share a folder.
fn copy_of(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.with_file_name(STATE_FOLDER).join(format!("last-good.{name}"))
}
