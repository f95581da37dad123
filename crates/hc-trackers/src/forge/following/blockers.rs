//! The issues that an issue waits for.

use futures_util::future::join_all;
use hc_provider::{Error, Incomplete};
use serde::Deserialize;
use url::Url;

use super::is_open;
use crate::forge::repository::Repository;

pub(crate) const ATTRS: &[&str] = &["blocked", "blocked_by"];
pub(crate) const GAP: &str = "what blocks the issues";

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
    pub(crate) async fn add_blockers(&self, issues: Vec<&mut Incomplete>) -> Result<(), Error> {
        let (open, closed): (Vec<_>, Vec<_>) = issues.into_iter().partition(|issue| is_open(&issue.node));
        // A closed issue waits for nothing, and most issues are closed.
        for issue in closed {
            self.set_blockers(issue, &[]);
            issue.keep(&ATTRS[1..]);
        }
        self.api.site.flavor.add_blockers(self, open).await
    }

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
        let names = blockers.iter().filter_map(|blocker| blocker.name.as_ref());
        let mut ids: Vec<String> = names
            .filter_map(|name| {
                name.rsplit_once('#').map(|(repository, number)| self.api.site.issue_id(repository, number))
            })
            .collect();
        ids.sort();
        issue.node.attrs.insert("blocked".to_owned(), blockers.iter().any(|blocker| blocker.is_open).into());
        issue.node.attrs.insert("blocked_by".to_owned(), ids.into());
    }
}
