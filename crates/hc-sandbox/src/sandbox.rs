//! What a command is to get.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::HostPattern;

/// What a command gets besides the system, the programs on `PATH` and their toolchains. Each path is absolute.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sandbox {
    /// Its home. Whatever it may read in the user's home has a link at the same place in this one.
    pub home: PathBuf,
    /// Its temporary folder.
    pub tmp: PathBuf,
    /// The user's own home.
    pub users_home: Option<PathBuf>,
    /// What it may read.
    pub read: Vec<PathBuf>,
    /// What it may read and write.
    pub write: Vec<PathBuf>,
    /// What it never gets through a folder around it. Where a system cannot keep to that, the command is not run.
    pub hidden: Vec<PathBuf>,
    /// Folders that it gets only by `read` or `write`, even if they lie among the system's files or on `PATH`.
    pub private: Vec<PathBuf>,
    /// What it should not change in a folder that it may write to, where a system can keep to that.
    pub protected: Vec<PathBuf>,
    /// The names of the variables that it gets, besides those that are known to be harmless.
    pub variables: Vec<String>,
    /// What it may connect to.
    pub network: Vec<HostPattern>,
}

impl Sandbox {
    /// One that gives nothing more than these two folders, which are made if they are missing.
    pub fn new(home: impl Into<PathBuf>, tmp: impl Into<PathBuf>) -> Self {
        Self { home: home.into(), tmp: tmp.into(), users_home: std::env::home_dir(), ..Self::default() }
    }
}
