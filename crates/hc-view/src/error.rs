use std::ops::Range;

/// Why a query or a view failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The query is not in the supported subset of Cypher, or cannot be run with these parameters.
    #[error("{message}")]
    #[non_exhaustive]
    Query {
        /// What is wrong.
        message: String,
        /// Where in the query, in bytes. It is empty if no one place is at fault.
        span: Range<usize>,
    },
    /// The store failed.
    #[error(transparent)]
    Store(#[from] hc_provider::Error),
    /// A view's settings are wrong, or the record of its files cannot be used.
    #[error("{0}")]
    View(String),
    /// A source did not take an edit, or could not be read for one.
    #[error(transparent)]
    Write(#[from] hc_provider::WriteError),
}

impl Error {
    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Query { .. } => ErrorKind::Query,
            Self::Store(_) => ErrorKind::Store,
            Self::View(_) => ErrorKind::View,
            Self::Write(_) => ErrorKind::Write,
        }
    }

    pub(crate) fn query(span: Range<usize>, message: impl Into<String>) -> Self {
        Self::Query { message: message.into(), span }
    }
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A query, or its parameters.
    Query,
    /// The store.
    Store,
    /// A view's settings or files.
    View,
    /// The source that an edit was sent to.
    Write,
}
