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
    /// A setting names this environment variable, which is not set.
    #[error("the environment variable {0} is not set")]
    Unset(String),
    /// A server has asked for a longer pause than a sync waits for.
    #[error("{server} has rate-limited this client until {until:.0}; the first sync after that catches up")]
    #[non_exhaustive]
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
            Self::Source(_) => ErrorKind::Source,
            Self::Unset(_) => ErrorKind::Unset,
            Self::RateLimited { .. } => ErrorKind::RateLimited,
        }
    }

    /// Names the part of a source that failed.
    pub(crate) fn within(self, place: &str) -> Self {
        match self {
            Self::Source(message) if !message.starts_with(place) => Self::Source(format!("{place}: {message}")),
            other => other,
        }
    }

    /// A lock on a scope is lost with the connection that holds it, which its pass learns this way.
    pub(crate) fn overtaken() -> Self {
        Self::Store("another sync has taken over, so this one has stopped".to_owned())
    }

    pub(crate) fn damaged(cause: impl std::fmt::Display) -> Self {
        Self::Store(format!(
            "the store is damaged ({cause}); restore a backup, or move it aside to start from a new baseline"
        ))
    }
}

#[doc(hidden)]
impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        const BUSY: i32 = 5;
        const IO: i32 = 10;
        const CORRUPT: i32 = 11;
        const FULL: i32 = 13;
        const NOT_A_DATABASE: i32 = 26;

        let Some(database) = error.as_database_error() else {
            return Self::Store(match error {
                sqlx::Error::Io(cause) => format!("cannot reach the store: {cause}"),
                sqlx::Error::PoolTimedOut => "cannot reach the store: it does not answer".to_owned(),
                other => format!("the store failed: {other}"),
            });
        };
        let cause = database.message();
        // A prepared statement is there twice, or is missing: the session is not the one that it was.
        if database.code().is_some_and(|code| code == "42P05" || code == "26000") {
            return Self::Store(format!(
                "the store failed: {cause}; if a pooler stands before it, use its session mode"
            ));
        }
        let code = database.code().filter(|_| database.try_downcast_ref::<sqlx::sqlite::SqliteError>().is_some());
        // The low byte of an extended result code is the primary one.
        Self::Store(match code.and_then(|code| code.parse::<i32>().ok()).map(|code| code & 0xff) {
            Some(BUSY) => "the store is locked by another program; close that and try again".to_owned(),
            Some(FULL | IO) => format!("cannot write to the store ({cause}); free some disk space and try again"),
            Some(CORRUPT | NOT_A_DATABASE) => return Self::damaged(cause),
            _ => format!("the store failed: {cause}"),
        })
    }
}
