use std::fmt::Display;
use std::path::PathBuf;

/// Why a command has not been run in its sandbox.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// This text is no [`HostPattern`](crate::HostPattern).
    #[error("`{written}` {fault}")]
    Pattern {
        /// The text.
        written: String,
        /// What is wrong with it.
        fault: &'static str,
    },
    /// A file or a folder of the sandbox cannot be made.
    #[error("{}: {cause}", path.display())]
    File {
        /// Its path.
        path: PathBuf,
        /// What the system has said.
        cause: std::io::Error,
    },
    /// This system cannot confine the command, for this reason. It says what to install or set.
    #[error("{0}")]
    Unsupported(String),
    /// The sandbox has let a trial reach this.
    #[error("the sandbox does not hold on this system: its trial could {0}")]
    Leaks(String),
    /// A call to the system has failed.
    #[error(transparent)]
    System(#[from] std::io::Error),
}

pub(crate) fn at(path: &std::path::Path) -> impl FnOnce(std::io::Error) -> Error {
    move |cause| Error::File { path: path.to_owned(), cause }
}

/// Says what was being done, since the system's own words are only such as "Operation not permitted".
pub(crate) fn cannot<E: Display>(action: impl Display) -> impl FnOnce(E) -> std::io::Error {
    move |cause| std::io::Error::other(format!("cannot {action}: {cause}"))
}
