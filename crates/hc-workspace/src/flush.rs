//! Git does not flush a worktree's files, so a power cut can leave them empty.

use std::path::Path;

use crate::Error;
use crate::error::AtPath;

/// Has all that was written to the file system of `folder` reach the disk. Call it before recording that a
/// command in a workspace is done, or a later commit could hold files that a power cut has emptied.
pub async fn flush(folder: &Path) -> Result<(), Error> {
    let opened = std::fs::File::open(folder).at(folder)?;
    let flushed = tokio::task::spawn_blocking(move || flush_file_system(&opened)).await;
    flushed.unwrap_or_else(|error| Err(std::io::Error::other(error))).at(folder)
}

#[cfg(target_os = "linux")]
fn flush_file_system(folder: &std::fs::File) -> std::io::Result<()> {
    Ok(rustix::fs::syncfs(folder)?)
}

#[cfg(not(target_os = "linux"))]
fn flush_file_system(_folder: &std::fs::File) -> std::io::Result<()> {
    rustix::fs::sync();
    Ok(())
}
