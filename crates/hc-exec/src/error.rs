use std::io;
use std::path::{Path, PathBuf};

/// Why a command could not be started or followed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One of a job's own files could not be used.
    #[error("cannot use {}: {cause}", path.display())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The process could not be created.
    #[error("cannot start the command: {0}")]
    Spawn(io::Error),
    /// The command's output could not be read or copied.
    #[error("cannot take the command's output: {0}")]
    Output(io::Error),
    /// The shell rejects the script.
    #[error("shell syntax: {message}")]
    Syntax {
        /// The shell's complaint.
        message: String,
        /// The line that the shell names, counted from 1.
        line: Option<usize>,
    },
}

impl Error {
    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::File { .. } => ErrorKind::File,
            Self::Spawn(_) => ErrorKind::Spawn,
            Self::Output(_) => ErrorKind::Output,
            Self::Syntax { .. } => ErrorKind::Syntax,
        }
    }
}

pub(crate) trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::File { path: path.to_owned(), cause })
    }
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// One of a job's own files.
    File,
    /// Starting the process.
    Spawn,
    /// Reading the command's output.
    Output,
    /// The script's shell syntax.
    Syntax,
}
