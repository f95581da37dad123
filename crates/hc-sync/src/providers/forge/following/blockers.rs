//! The issues that an issue waits for.

use futures_util::future::join_all;
use hc_provider::{Error, Incomplete};

use super::is_open;
use crate::providers::forge::repository::Repository;

const ATTRS: &[&str] = &["blocked", "blocked_by"];
const GAP: &str = "what blocks the issues";

pub(in crate::providers::forge) struct Blocker {
    /// `owner/name#12`, unless the token may not see it.
    pub(super) name: Option<String>,
    pub(super) is_open: bool,
}

impl Repository {
    pub(super) async fn add_blockers(&self, issues: Vec<&mut Incomplete>) -> Result<(), Error> {
        let (open, closed): (Vec<_>, Vec<_>) = issues.into_iter().partition(|issue| is_open(&issue.node));
        // A closed issue waits for nothing, and most issues are closed.
        for issue in closed {
            self.set_blockers(issue, &[]);
            issue.keep(&ATTRS[1..]);
        }
        let one_by_one = if self.api.graphql_url().is_some() { self.add_blockers_at_once(open).await? } else { open };
        let answers = join_all(one_by_one.iter().map(|issue| self.blockers_by_rest(&issue.key))).await;
        for (issue, answer) in one_by_one.into_iter().zip(answers) {
            match answer {
                Ok(blockers) => self.set_blockers(issue, &blockers),
                Err(error) => {
                    issue.leave_unknown(ATTRS);
                    self.report_gap(GAP, error)?;
                }
            }
        }
        Ok(())
    }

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

    fn set_blockers(&self, issue: &mut Incomplete, blockers: &[Blocker]) {
        let names = blockers.iter().filter_map(|blocker| blocker.name.as_ref());
        let mut ids: Vec<String> = names.map(|name| format!("{}:{name}", self.api.site.flavor.name)).collect();
        ids.sort();
        issue.node.attrs.insert("blocked".to_owned(), blockers.iter().any(|blocker| blocker.is_open).into());
        issue.node.attrs.insert("blocked_by".to_owned(), ids.into());
    }
}

fn has_changed(issue: &Incomplete) -> bool {
    issue.is_new
        || issue.stored.as_ref().is_some_and(|stored| stored.attr("updated_at") != issue.node.attr("updated_at"))
}
