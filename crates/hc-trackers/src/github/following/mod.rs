//! Checks, reviews and blockers, which GitHub gives for many issues at once.

mod by_graphql;
mod checks;
mod without_checks_permission;

use async_trait::async_trait;
use hc_provider::{Error, Incomplete};

use super::GitHub;
use crate::following::blockers::{ATTRS, GAP};
use crate::following::pull::Check;
use crate::following::{Answer, Asked};
use crate::forge::flavor::Follows;
use crate::forge::repository::Repository;

#[async_trait]
impl Follows for GitHub {
    async fn ask_about_pulls(&self, repository: &Repository, asked: &[Asked<'_>]) -> Vec<Result<Answer, Error>> {
        repository.ask_graphql(asked).await
    }

    async fn add_blockers(&self, repository: &Repository, issues: Vec<&mut Incomplete>) -> Result<(), Error> {
        let unanswered = repository.add_blockers_at_once(issues).await?;
        let listing = |number: &str| repository.url(&["issues", number, "dependencies", "blocked_by"]);
        repository.add_blockers_one_by_one(unanswered, listing).await
    }

    async fn job_of(&self, _: &Repository, check: &Check, _commit: &str) -> Result<Option<u64>, Error> {
        Ok(check.job)
    }
}

impl Repository {
    /// If GraphQL fails, this returns the issues that are worth a request each: those that a run may be about to
    /// start on. Asking about all would soon use up the allowance that the listing needs.
    async fn add_blockers_at_once<'a>(
        &self,
        issues: Vec<&'a mut Incomplete>,
    ) -> Result<Vec<&'a mut Incomplete>, Error> {
        if issues.is_empty() {
            return Ok(issues);
        }
        let numbers: Vec<&str> = issues.iter().map(|issue| issue.key.as_str()).collect();
        let answers = match self.blockers_by_graphql(&numbers).await {
            Ok(answers) => answers,
            Err(error) => {
                self.report_gap(GAP, error)?;
                let (changed, others): (Vec<_>, Vec<_>) = issues.into_iter().partition(|issue| has_changed(issue));
                others.into_iter().for_each(|issue| issue.leave_unknown(ATTRS));
                return Ok(changed);
            }
        };
        for (issue, blockers) in issues.into_iter().zip(answers) {
            match blockers {
                Some(blockers) => self.set_blockers(issue, &blockers),
                None => issue.keep(ATTRS),
            }
        }
        Ok(Vec::new())
    }
}

fn has_changed(issue: &Incomplete) -> bool {
    issue.is_new
        || issue.stored.as_ref().is_some_and(|stored| stored.attr("updated_at") != issue.node.attr("updated_at"))
}
