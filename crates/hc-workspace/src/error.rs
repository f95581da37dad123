use std::fmt::Display;
use std::path::Path;

/// Why a workspace cannot go on, with what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The remote cannot be reached now. It is worth trying again.
    Unreachable,
    /// The remote wants a token, or another one.
    Denied,
    /// The push would change a workflow of GitHub Actions, which the token may not.
    WorkflowDenied,
    /// A person has to decide, as after a conflict or a change to a protected file.
    Blocked,
    /// Git or the file system failed.
    System,
}

impl Error {
    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn blocked(message: impl Display) -> Self {
        Self::new(ErrorKind::Blocked, message)
    }
}

pub(crate) trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T, E: Display> AtPath<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::new(ErrorKind::System, format!("{}: {cause}", path.display())))
    }
}
