//! Files that outlast a power cut.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;
use crate::error::AtPath;

/// For work that takes longer the more files there are.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> std::io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// Replaces a file in one step, unless it has this content already. It never writes through a symbolic link.
pub(crate) fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<(), Error> {
    if !path.is_symlink() && fs::read(path).is_ok_and(|present| present == content.as_ref()) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).at(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder).at(path)?;
    draft.write_all(content.as_ref()).at(path)?;
    draft.as_file().sync_data().at(path)?;
    draft.persist(path).map(drop).at(path)
}

pub(crate) fn load<T: DeserializeOwned + Default>(path: &Path) -> T {
    fs::read(path).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
}

/// After a power cut, an older state could have a workspace with work in it taken for half made. So this flushes the folder too.
pub(crate) fn save(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    replace(path, serde_json::to_vec(value).at(path)?)?;
    fs::File::open(path.parent().unwrap_or(path)).and_then(|folder| folder.sync_all()).at(path)
}

pub(crate) async fn remove_folder(folder: &Path) -> Result<(), Error> {
    let owned = folder.to_owned();
    // Go, for one, leaves folders that cannot be written to.
    let remove =
        move || fs::remove_dir_all(&owned).or_else(|_| make_writable(&owned).and_then(|()| fs::remove_dir_all(&owned)));
    match blocking(remove).await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.at(folder),
    }
}

fn make_writable(folder: &Path) -> std::io::Result<()> {
    let entries = walkdir::WalkDir::new(folder).follow_root_links(false).into_iter().flatten();
    entries
        .filter(|entry| entry.file_type().is_dir())
        .try_for_each(|it| fs::set_permissions(it.path(), fs::Permissions::from_mode(0o700)))
}

pub(crate) fn has_files(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut files| files.next().is_some())
}
