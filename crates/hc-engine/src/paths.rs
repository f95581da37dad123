//! Where a project's files are.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// The name of the config that [`Project::find`](crate::Project::find) looks for.
pub const CONFIG_NAME: &str = "hardcopy.yaml";
pub(crate) const STATE_FOLDER: &str = ".hardcopy";
pub(crate) const PRIVATE_MODE: u32 = 0o700;

/// Makes the folder for a project's state, private to this user and ignored by git.
pub(crate) fn create_state_folder(folder: &Path) -> Result<()> {
    let gitignore = folder.join(".gitignore");
    if gitignore.exists() {
        return Ok(());
    }
    let create = || {
        DirBuilder::new().recursive(true).mode(PRIVATE_MODE).create(folder)?;
        fs::set_permissions(folder, Permissions::from_mode(PRIVATE_MODE))?;
        fs::write(gitignore, "*\n")
    };
    create().map_err(|cause| Error::system(format!("cannot create {}: {cause}", folder.display())))
}

/// The folder that a path in the config begins at, and the rest of that path.
pub(crate) fn anchor<'a>(root: &Path, path: &'a Path) -> (PathBuf, &'a Path) {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => (home, rest),
        _ => (root.to_owned(), path),
    }
}

pub(crate) fn resolve(root: &Path, path: &Path) -> PathBuf {
    let (folder, rest) = anchor(root, path);
    folder.join(rest)
}

/// Where a sandbox notes the logins that it has given to a command.
pub(crate) fn lent_secrets_file(root: &Path) -> PathBuf {
    root.join(STATE_FOLDER).join("lent-secrets.jsonl")
}
