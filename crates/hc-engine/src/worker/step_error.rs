use hc_provider::WriteError;
use jiff::Timestamp;

use crate::error::{Error, ErrorKind};

/// Why a step has not been done.
pub(super) enum StepError {
    /// It has failed, for this reason.
    Failed(String),
    /// It is no longer wanted, for this reason.
    Cancelled(String),
    /// It is to be tried again, at a time that the service may have named.
    NotNow { reason: String, until: Option<Timestamp> },
    /// The store has failed, so nothing can be recorded. The run gets a new task later.
    Store(Error),
}

impl StepError {
    pub(super) fn failed(reason: impl std::fmt::Display) -> Self {
        Self::Failed(reason.to_string())
    }
}

impl From<Error> for StepError {
    fn from(error: Error) -> Self {
        if error.kind() == ErrorKind::Store { Self::Store(error) } else { Self::failed(error) }
    }
}

impl From<hc_provider::Error> for StepError {
    fn from(error: hc_provider::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<WriteError> for StepError {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::NotNow { reason, until } => Self::NotNow { reason, until },
            WriteError::InDoubt(reason) => Self::NotNow { reason, until: None },
            WriteError::Store(error) => Self::Store(error.into()),
            refusal => Self::failed(refusal),
        }
    }
}

impl From<hc_workspace::Error> for StepError {
    fn from(error: hc_workspace::Error) -> Self {
        match error.kind() {
            hc_workspace::ErrorKind::Unreachable => Self::NotNow { reason: error.to_string(), until: None },
            _ => Self::failed(error),
        }
    }
}
