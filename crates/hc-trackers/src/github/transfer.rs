//! An issue that was moved to another repository, which GitHub shows by redirecting its old address.

use hc_diff::Node;
use hc_provider::Error;
use hc_provider::http::Request;
use serde::de::IgnoredAny;
use url::Url;

use crate::forge::Part;
use crate::forge::repository::Repository;

/// Where a redirect leads.
pub(super) struct Destination {
    pub(super) repository_id: u64,
    /// The last part of its path: an issue's number, or a comment's id.
    pub(super) key: String,
}

impl Destination {
    /// `None` unless `target` names a repository of this forge by its id.
    pub(super) fn of(target: &Url, base: &Url) -> Option<Self> {
        let (_, below) = target.path().split_once("/repositories/").filter(|_| target.origin() == base.origin())?;
        let (id, rest) = below.split_once('/')?;
        Some(Self { repository_id: id.parse().ok()?, key: rest.rsplit('/').next()?.to_owned() })
    }
}

impl Repository {
    /// Whether the issue that `earlier` is, or is a comment on, now redirects to that of `node`.
    pub(super) async fn redirects_here(&self, node: &Node, earlier: &Node) -> Result<bool, Error> {
        let issue_number =
            |node: &Node| node.attr(if self.part == Part::Issues { "number" } else { "issue" }).to_string();
        let earlier_number = issue_number(earlier);
        let earlier_repository = earlier.attr("repository").as_str().unwrap_or_default().split('/');
        let url = self.api.url(["repos"].into_iter().chain(earlier_repository).chain(["issues", &earlier_number]));

        let response = self.api.client.send_without_redirects::<IgnoredAny>(Request::get(&url)).await?;
        let Some(target) = response.redirect() else { return Ok(false) };
        let number = issue_number(node);
        let is_here_by_id = Destination::of(&target, &self.api.site.base)
            .is_some_and(|destination| destination.repository_id == self.identity.id && destination.key == number);
        Ok(is_here_by_id || target == self.url(&["issues", &number]))
    }
}
