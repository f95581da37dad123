//! The issues that an issue waits for.

use futures_util::future::join_all;
use hc_provider::{Error, Incomplete};
use serde::Deserialize;
use url::Url;

use super::repository::Repository;
use crate::following::blockers::{self, ATTRS, GAP};

pub(crate) struct Blocker {
    /// `owner/name#12`, unless the token may not see it.
    pub(crate) name: Option<String>,
    pub(crate) is_open: bool,
}

#[derive(Deserialize)]
struct Dependency {
    number: u64,
    state: String,
    /// Null if the token may not see the issue.
    repository: Option<RepositoryName>,
}

#[derive(Deserialize)]
struct RepositoryName {
    full_name: String,
}

impl From<Dependency> for Blocker {
    fn from(Dependency { number, state, repository }: Dependency) -> Self {
        Self {
            name: repository.map(|repository| format!("{}#{number}", repository.full_name)),
            is_open: state == "open",
        }
    }
}

impl Repository {
    /// Asks about each issue by itself, at the URL that `listing` gives for its number.
    pub(crate) async fn add_blockers_one_by_one(
        &self,
        issues: Vec<&mut Incomplete>,
        listing: impl Fn(&str) -> Url,
    ) -> Result<(), Error> {
        let ask = |issue: &&mut Incomplete| self.all(listing(&issue.key), |page: Vec<Dependency>| page);
        let answers = join_all(issues.iter().map(ask)).await;
        for (issue, answer) in issues.into_iter().zip(answers) {
            match answer {
                Ok(all) => self.set_blockers(issue, &all.into_iter().map(Blocker::from).collect::<Vec<_>>()),
                Err(error) => {
                    issue.leave_unknown(ATTRS);
                    self.report_gap(GAP, error)?;
                }
            }
        }
        Ok(())
    }

    pub(crate) fn set_blockers(&self, issue: &mut Incomplete, blockers: &[Blocker]) {
        let id_of = |name: &String| {
            name.rsplit_once('#').map(|(repository, number)| self.api.site.issue_id(repository, number))
        };
        let with_id = |it: &Blocker| blockers::Blocker { id: it.name.as_ref().and_then(id_of), is_open: it.is_open };
        blockers::set(issue, &blockers.iter().map(with_id).collect::<Vec<_>>());
    }
}
