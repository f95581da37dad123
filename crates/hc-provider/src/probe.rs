//! Trying a source's tokens before the first run.

use serde::Serialize;

/// What the hooks of a source will ask of it, beyond reading.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// To say who has write access.
    pub permissions: bool,
    /// To comment, and to change labels and attrs.
    pub write: bool,
    /// To push.
    pub push: bool,
    /// To open pull requests.
    pub pull_requests: bool,
    /// The branches, other than the default one, that those may be for.
    pub bases: Vec<String>,
    /// To have these labels.
    pub labels: Vec<String>,
    /// Whether to create those that are missing. Nothing else is ever changed.
    pub creates_labels: bool,
}

/// Whether one thing works.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// What was tried, such as a repository.
    pub subject: String,
    /// What it was tried for, such as `push`.
    pub ability: String,
    /// How the try went.
    pub status: FindingStatus,
    /// Why that does not work, if it has failed.
    pub problem: Option<String>,
    /// What the user should know of a warning, or why the result is unknown.
    pub note: Option<String>,
    /// Whether it has failed for a label that could be [created](Needs::creates_labels).
    #[serde(skip)]
    pub is_missing_label: bool,
}

/// How the try behind a [`Finding`] went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingStatus {
    /// It works.
    Ok,
    /// It works, but not in every way that one would expect.
    Warning,
    /// There is no way to find out without changing something.
    Unknown,
    /// It does not work.
    Failed,
}

impl Finding {
    /// The finding that a try's `result` amounts to.
    pub fn new(subject: impl Into<String>, ability: impl Into<String>, result: Result<(), impl ToString>) -> Self {
        let status = if result.is_ok() { FindingStatus::Ok } else { FindingStatus::Failed };
        let problem = result.err().map(|error| error.to_string());
        Self { subject: subject.into(), ability: ability.into(), status, problem, note: None, is_missing_label: false }
    }

    /// A finding that is neither a plain success nor a failure.
    pub fn noted(
        subject: impl Into<String>,
        ability: impl Into<String>,
        status: FindingStatus,
        note: impl Into<String>,
    ) -> Self {
        Self { status, note: Some(note.into()), ..Self::new(subject, ability, Ok::<(), &str>(())) }
    }
}
