use jiff::Timestamp;

/// Why a sync or a use of the store failed. Whatever it was, nothing is half-written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store could not be read or written.
    #[error("{0}")]
    Store(String),
    /// A source is set up wrongly or could not be read.
    #[error("{0}")]
    Source(String),
    /// As `Source`, for one part of a source, such as a repository or a file.
    #[error("{place}: {cause}")]
    Within {
        /// What people call that part.
        place: String,
        /// What is wrong there.
        cause: String,
    },
    /// A server has refused to sign a source in, and will do so again.
    #[error("{0}")]
    Denied(String),
    /// A setting names this environment variable, which is not set.
    #[error("the environment variable {0} is not set")]
    Unset(String),
    /// A changed node belongs to the node with this id, which its source has not listed yet. If a
    /// planner returns this, the page waits for the next sync and nothing has failed.
    #[error("{0} is not listed yet")]
    NotListedYet(String),
    /// A server has asked for a longer pause than a sync waits for.
    #[error("{server} has rate-limited this client until {until:.0}; the first sync after that catches up")]
    RateLimited {
        /// Its origin.
        server: String,
        /// When it may be asked again.
        until: Timestamp,
    },
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The store.
    Store,
    /// A source, or its settings.
    Source,
    /// An environment variable that is not set.
    Unset,
    /// A server's rate limit.
    RateLimited,
}

impl Error {
    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Store(_) => ErrorKind::Store,
            Self::Source(_) | Self::Within { .. } | Self::Denied(_) | Self::NotListedYet(_) => ErrorKind::Source,
            Self::Unset(_) => ErrorKind::Unset,
            Self::RateLimited { .. } => ErrorKind::RateLimited,
        }
    }

    /// Names the part of a source that failed, unless the error names one.
    #[must_use]
    pub fn within(self, place: &str) -> Self {
        match self {
            Self::Source(cause) => Self::Within { place: place.to_owned(), cause },
            other => other,
        }
    }
}
