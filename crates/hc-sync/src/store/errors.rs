//! A database's errors, in words that say what to do.

use hc_provider::Error;

pub(super) fn store_error(error: sqlx::Error) -> Error {
    const BUSY: i32 = 5;
    const IO: i32 = 10;
    const CORRUPT: i32 = 11;
    const FULL: i32 = 13;
    const NOT_A_DATABASE: i32 = 26;

    let Some(database) = error.as_database_error() else {
        return Error::Store(match error {
            sqlx::Error::Io(cause) => format!("cannot reach the store: {cause}"),
            sqlx::Error::PoolTimedOut => "cannot reach the store: it does not answer".to_owned(),
            other => format!("the store failed: {other}"),
        });
    };
    let cause = database.message();
    // A prepared statement is there twice, or is missing: the session is not the one that it was.
    if database.code().is_some_and(|code| code == "42P05" || code == "26000") {
        return Error::Store(format!("the store failed: {cause}; if a pooler stands before it, use its session mode"));
    }
    let code = database.code().filter(|_| database.try_downcast_ref::<sqlx::sqlite::SqliteError>().is_some());
    // The low byte of an extended result code is the primary one.
    Error::Store(match code.and_then(|code| code.parse::<i32>().ok()).map(|code| code & 0xff) {
        Some(BUSY) => "the store is locked by another program; close that and try again".to_owned(),
        Some(FULL | IO) => format!("cannot write to the store ({cause}); free some disk space and try again"),
        Some(CORRUPT | NOT_A_DATABASE) => return damaged(cause),
        _ => format!("the store failed: {cause}"),
    })
}

pub(crate) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Store(format!(
        "the store is damaged ({cause}); restore a backup, or move it aside to start from a new baseline"
    ))
}

/// For a pass whose lock on its scope was lost with its connection, and taken by another sync.
pub(crate) fn concurrent_commit() -> Error {
    Error::Store("another sync has taken over, so this one has stopped".to_owned())
}
