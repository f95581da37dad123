//! What one command has found of one state of the work.

use std::path::Path;
use std::time::Duration;

use hc_workspace::{FileStatus, Globs, Snapshot};
use serde::{Deserialize, Serialize};

const MAX_FILES_NAMED: usize = 20;

/// How one run of the command has ended.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Verdict {
    Passed,
    /// With what it has printed.
    Failed(String),
}

impl Verdict {
    pub(crate) fn has_passed(&self) -> bool {
        matches!(self, Self::Passed)
    }

    /// The output goes to a tracker, and the base's to other tickets too, where this folder means nothing.
    pub(crate) fn with_paths_from(self, workspace: &Path) -> Self {
        let Self::Failed(output) = self else { return self };
        let folder = workspace.to_string_lossy();
        Self::Failed(output.replace(&format!("{folder}/"), "").replace(&*folder, "."))
    }

    pub(super) fn output(&self) -> Option<&str> {
        if let Self::Failed(output) = self { Some(output) } else { None }
    }
}

/// How the command has ended on the base with only the work's test files.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Proof {
    Passed,
    Failed,
    DidNotEnd,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Check {
    pub(super) command: String,
    pub(super) commit: String,
    pub(crate) files: String,
    pub(super) verdict: Verdict,
    pub(super) took: Duration,
    /// Whether the command has asked a model. Its opinion of the base would cost money and tell nothing.
    pub(crate) is_review: bool,
    pub(super) tests: Tests,
    /// The files that the command has changed, as a formatter does. What has passed may then not be what is pushed.
    pub(crate) rewritten: Paths,
    pub(super) base: Option<Verdict>,
    pub(super) proof: Option<Proof>,
    /// Whether the run has gone on past it.
    pub(super) is_settled: bool,
}

/// What the work does to test files.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tests {
    pub(super) has_new_ones: bool,
    pub(super) has_other_files: bool,
    pub(super) edited: Paths,
    pub(super) extended: Paths,
    pub(super) deleted: Paths,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Paths {
    pub(super) named: Vec<String>,
    pub(super) others: usize,
}

impl Paths {
    pub(crate) fn add(&mut self, path: &str) {
        if self.named.len() < MAX_FILES_NAMED { self.named.push(path.to_owned()) } else { self.others += 1 }
    }
}

impl Check {
    pub(crate) fn new(command: String, verdict: Verdict, took: Duration, work: &Snapshot, test_files: &Globs) -> Self {
        let mut tests = Tests::default();
        for file in &work.changes {
            if !test_files.cover(&file.path) {
                tests.has_other_files = true;
                continue;
            }
            tests.has_new_ones |= file.status != FileStatus::Deleted;
            match file.status {
                FileStatus::Added => {}
                FileStatus::Modified if file.removed == Some(0) => tests.extended.add(&file.path),
                FileStatus::Modified => tests.edited.add(&file.path),
                FileStatus::Deleted => tests.deleted.add(&file.path),
            }
        }
        let (commit, files) = (work.commit.clone(), work.files.clone());
        Self {
            command,
            commit,
            files,
            verdict,
            took,
            is_review: false,
            tests,
            rewritten: Paths::default(),
            base: None,
            proof: None,
            is_settled: false,
        }
    }

    pub(crate) fn by_a_model(self, is_review: bool) -> Self {
        Self { is_review, ..self }
    }

    pub(super) fn can_be_proved(&self) -> bool {
        !self.is_review && self.tests.has_new_ones && self.tests.has_other_files
    }

    pub(super) fn is_base_broken(&self) -> bool {
        self.base.as_ref().is_some_and(|base| !base.has_passed())
    }

    /// If the base fails by itself, its failure with the new tests says nothing of those.
    pub(super) fn fails_without_change(&self) -> Option<bool> {
        match self.proof? {
            Proof::Passed => Some(false),
            Proof::Failed => self.base.as_ref().filter(|base| base.has_passed()).map(|_| true),
            Proof::DidNotEnd => None,
        }
    }
}
