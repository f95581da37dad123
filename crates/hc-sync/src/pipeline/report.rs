use hc_provider::Error;

use crate::{Counts, Source};

/// How a sync went.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// In all. A scope that several sources cover counts once.
    pub counts: Counts,
    /// For each source that was synced, in order.
    pub sources: Vec<SourceReport>,
}

/// How the sync of one source went.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SourceReport {
    /// The source's name.
    pub name: String,
    /// What was stored, even if an error followed.
    pub counts: Counts,
    /// What went wrong, each cause once.
    pub errors: Vec<Error>,
    /// What the user should know.
    pub warnings: Vec<String>,
}

impl Report {
    pub(super) fn new(sources: &[&Source]) -> Self {
        let sources =
            sources.iter().map(|source| SourceReport { name: source.name.clone(), ..SourceReport::default() });
        Self { counts: Counts::default(), sources: sources.collect() }
    }

    pub(super) fn add(&mut self, sources: &[usize], counts: Counts, error: Option<Error>) {
        self.counts += counts;
        for index in sources {
            self.sources[*index].counts += counts;
            if let Some(error) = &error {
                self.sources[*index].add_error(error.clone());
            }
        }
    }
}

impl SourceReport {
    pub(super) fn add_error(&mut self, error: Error) {
        if !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }

    pub(super) fn error_summary(&self) -> Option<String> {
        match self.errors.as_slice() {
            [] => None,
            [only] => Some(only.to_string()),
            [first, rest @ ..] => Some(format!("{first} (and {} more)", rest.len())),
        }
    }
}
