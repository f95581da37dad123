use std::ffi::OsStr;
use std::fmt::Display;
use std::path::Path;

const MAX_PATHS_NAMED: usize = 5;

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
    /// The work holds something that may not be pushed, such as a secret. Whoever did the work can mend that.
    Refused,
    /// The files are not those that were checked, as after someone's commits were taken up.
    Unchecked,
    /// A person has to decide, as after a conflict.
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

    /// `fault` says what is wrong, and what to do about it.
    pub(crate) fn refused(fault: impl Display) -> Self {
        Self::new(ErrorKind::Refused, format!("nothing was pushed, since {fault}"))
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

/// `a, b, c, d, e and 7 more`.
pub(crate) fn name_some(paths: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    let mut paths = paths.into_iter();
    let printable = |path: &OsStr| path.to_string_lossy().replace(char::is_control, "?");
    let named: Vec<String> = paths.by_ref().take(MAX_PATHS_NAMED).map(|path| printable(path.as_ref())).collect();
    match paths.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
