use std::fmt::Display;

use crate::diagnostic::Diagnostic;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the engine could not do what it was asked to.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    diagnostic: Option<Box<Diagnostic>>,
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The config cannot be read, or has a mistake.
    Config,
    /// The caller named something that does not exist, or asked for what makes no sense.
    Usage,
    /// The store failed.
    Store,
    /// A source could not be read.
    Source,
    /// A command could not be filled in or started, or a file could not be used.
    System,
}

impl Error {
    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The place of a mistake in the config.
    pub fn diagnostic(&self) -> Option<&Diagnostic> {
        self.diagnostic.as_deref()
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), diagnostic: None }
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub(crate) fn system(message: impl Display) -> Self {
        Self::new(ErrorKind::System, message)
    }

    /// For a `name` that is none of the `known` ones. `what` is a noun such as `hook`.
    pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        Self::usage(match hc_match::closest(name, known.iter().copied()) {
            Some(meant) => format!("there is no {what} `{name}`; did you mean `{meant}`?"),
            None if known.is_empty() => format!("there is no {what} `{name}`, nor any other"),
            None => format!("there is no {what} `{name}`; use one of: {}", known.join(", ")),
        })
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { kind: ErrorKind::Config, message: diagnostic.to_string(), diagnostic: Some(Box::new(diagnostic)) }
    }
}

impl From<hc_provider::Error> for Error {
    fn from(error: hc_provider::Error) -> Self {
        Self::new(
            if error.kind() == hc_provider::ErrorKind::Store { ErrorKind::Store } else { ErrorKind::Source },
            error,
        )
    }
}

impl From<hc_view::Error> for Error {
    fn from(error: hc_view::Error) -> Self {
        match error {
            hc_view::Error::Store(error) => error.into(),
            other => Self::system(other),
        }
    }
}

impl From<hc_exec::Error> for Error {
    fn from(error: hc_exec::Error) -> Self {
        Self::system(error)
    }
}

impl From<hc_template::Error> for Error {
    fn from(error: hc_template::Error) -> Self {
        Self::system(error)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::system(error)
    }
}
