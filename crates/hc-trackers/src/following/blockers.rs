//! The issues that an issue waits for.

use std::collections::HashMap;

use hc_provider::{Context, Error, Incomplete};

use super::is_open;

pub(crate) const ATTRS: &[&str] = &["blocked", "blocked_by"];
pub(crate) const GAP: &str = "what blocks the issues";

#[derive(Clone)]
pub(crate) struct Blocker {
    /// Its node's, unless the token may not see it.
    pub(crate) id: Option<String>,
    pub(crate) is_open: bool,
}

/// Completes the closed issues, which wait for nothing, and returns the open ones.
pub(crate) fn open_among<'a>(issues: impl IntoIterator<Item = &'a mut Incomplete>) -> Vec<&'a mut Incomplete> {
    let (open, closed): (Vec<_>, Vec<_>) = issues.into_iter().partition(|issue| is_open(&issue.node));
    for issue in closed {
        set(issue, &[]);
        issue.keep(&ATTRS[1..]);
    }
    open
}

pub(crate) fn set(issue: &mut Incomplete, blockers: &[Blocker]) {
    let mut ids: Vec<String> = blockers.iter().filter_map(|blocker| blocker.id.clone()).collect();
    ids.sort();
    issue.node.attrs.insert("blocked".to_owned(), blockers.iter().any(|blocker| blocker.is_open).into());
    issue.node.attrs.insert("blocked_by".to_owned(), ids.into());
}

/// `found` has each issue's by its key. One that it lacks stays as it is, and so do all after an error.
pub(crate) fn set_all(
    issues: &mut [&mut Incomplete],
    found: Result<HashMap<String, Vec<Blocker>>, Error>,
    context: &Context,
) -> Result<(), Error> {
    for issue in issues {
        match found.as_ref().ok().and_then(|found| found.get(&issue.key)) {
            Some(blockers) => set(issue, blockers),
            None => issue.leave_unknown(ATTRS),
        }
    }
    found.map(drop).or_else(|error| context.report_gap(GAP, error))
}
