//! The issues that an issue waits for.

use futures_util::future::try_join_all;

use super::is_open;
use crate::providers::forge::repository::Repository;
use crate::{Error, Incomplete};

const ATTRS: &[&str] = &["blocked", "blocked_by"];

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
        let numbers: Vec<&str> = open.iter().map(|issue| issue.key.as_str()).collect();
        let answers = match self.api.site.flavor.graphql_url {
            Some(url) => self.blockers_by_graphql(&url(&self.api.site.base), &numbers).await?,
            None => {
                try_join_all(numbers.iter().map(async |number| self.blockers_by_rest(number).await.map(Some))).await?
            }
        };
        for (issue, blockers) in open.into_iter().zip(answers) {
            match blockers {
                Some(blockers) => self.set_blockers(issue, &blockers),
                None => issue.keep(ATTRS),
            }
        }
        Ok(())
    }

    fn set_blockers(&self, issue: &mut Incomplete, blockers: &[Blocker]) {
        let names = blockers.iter().filter_map(|blocker| blocker.name.as_ref());
        let mut ids: Vec<String> = names.map(|name| format!("{}:{name}", self.api.site.flavor.name)).collect();
        ids.sort();
        issue.node.attrs.insert("blocked".to_owned(), blockers.iter().any(|blocker| blocker.is_open).into());
        issue.node.attrs.insert("blocked_by".to_owned(), ids.into());
    }
}
