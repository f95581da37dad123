//! Trying a source's tokens before the first run.

use serde::Serialize;

/// What the hooks of a source will ask of it, beyond reading.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Needs {
    /// To say who has write access.
    pub permissions: bool,
    /// To comment, and to change labels and attrs.
    pub write: bool,
    /// To push.
    pub push: bool,
    /// To have these labels.
    pub labels: Vec<String>,
}

/// Whether one thing works.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What was tried, such as a repository.
    pub subject: String,
    /// What it was tried for, such as `push`.
    pub ability: String,
    /// Why that does not work, if it does not.
    pub problem: Option<String>,
}

impl Finding {
    /// The finding that a try's `result` amounts to.
    pub fn new(subject: impl Into<String>, ability: impl Into<String>, result: Result<(), impl ToString>) -> Self {
        Self { subject: subject.into(), ability: ability.into(), problem: result.err().map(|error| error.to_string()) }
    }
}
