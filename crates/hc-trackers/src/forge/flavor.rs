//! What each forge does in its own way. All else in this folder is the same for every forge.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hc_diff::{Attrs, Node};
use hc_provider::http::HttpResponse;
use hc_provider::{Error, Fate, Incomplete, LastEdit, Outgoing, WriteError, WriteResult};
use jiff::Timestamp;
use serde_json::Value;
use url::Url;

use super::Site;
use super::api::Api;
use super::probe::{Findings, Outcome, Overview};
use super::repository::Repository;
use super::token::Issuer;
use super::writing::Session;
use super::writing::account::Profile;
use super::writing::checks::Description;
use super::writing::issues::Label;
use super::writing::merge::Merge;
use super::writing::pulls::Pull;
use crate::events::Event;
use crate::following::pull::Check;
use crate::following::{Answer, Asked};

pub(crate) trait Flavor: Reads + Follows + Writes + Probes + std::fmt::Debug + Send + Sync {
    fn terms(&self) -> &'static Terms;

    /// What signs in as the installations of an App.
    fn app(&self, id: &str, private_key: &str, site: &Site) -> Result<Arc<dyn Issuer>, Error>;
}

/// A forge's names and numbers.
#[derive(Debug)]
pub(crate) struct Terms {
    /// What its ids and types begin with.
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    pub(crate) headers: &'static [(&'static str, &'static str)],
    pub(crate) page_size: usize,
    /// The query parameter that sets it.
    pub(crate) size_parameter: &'static str,
    /// The query for a listing's first page.
    pub(crate) paging: &'static str,
    /// Every variable that may hold a token for some server of this forge.
    pub(crate) token_variables: &'static [&'static str],
    /// The token that may ask who has write access.
    pub(crate) token_for_permissions: &'static str,
    /// What a token needs for each kind of write.
    pub(crate) issue_permission: &'static str,
    pub(crate) pull_request_permission: &'static str,
    pub(crate) push_permission: &'static str,
    pub(crate) settable_attrs: &'static [&'static str],
    /// As in [`NodeType`](hc_provider::NodeType).
    pub(crate) is_github_flavored: bool,
    /// The least time between two writes.
    pub(crate) write_interval: Duration,
}

/// Listings, and who did what.
#[async_trait]
pub(crate) trait Reads {
    /// Whose token it is.
    async fn login(&self, api: &Api) -> Result<String, Error>;

    /// The first page of a person's repositories.
    async fn repositories_of_person(&self, api: &Api, login: &str) -> Url;

    /// The page after this one, whose body stands for how many items it has.
    fn next_page(&self, page: &HttpResponse<usize>) -> Result<Option<Url>, Error>;

    /// What stays the same if an issue or a comment is moved to another repository, where that can happen.
    fn fingerprint(&self, created_at: Timestamp, author: &str) -> Option<String>;

    /// What a redirect to `target` says of an issue or a comment. `None` if it is still here, at `target`.
    fn fate_after_redirect(&self, repository: &Repository, target: &Url) -> Option<Fate>;

    /// Whether `node` was moved here from another repository, where it was `earlier`.
    async fn was_moved(&self, repository: &Repository, node: &Node, earlier: &Node) -> Result<bool, Error>;

    /// Whether a 404 for an issue means that it was deleted.
    async fn is_missing_issue_deleted(&self, repository: &Repository, node_type: &str) -> Result<bool, Error>;

    /// An issue's events, oldest first. One that is gone has none.
    async fn events(&self, repository: &Repository, number: &str) -> Result<Vec<Event>, Error>;

    /// The last edit of the body of `node`, which is an issue or else the comment with this id. `None` if it does not say.
    async fn body_edit(
        &self,
        repository: &Repository,
        node: &Node,
        comment: Option<&str>,
    ) -> Result<Option<LastEdit>, Error>;

    /// Whether someone has write access whom the repository's permissions do not show to have it.
    async fn writes_indirectly(&self, repository: &Repository, login: &str) -> Result<bool, Error>;
}

/// Checks, reviews and blockers.
#[async_trait]
pub(crate) trait Follows {
    /// An answer for each, in order.
    async fn ask_about_pulls(&self, repository: &Repository, asked: &[Asked<'_>]) -> Vec<Result<Answer, Error>>;

    /// Gives each of these open issues its blockers.
    async fn add_blockers(&self, repository: &Repository, issues: Vec<&mut Incomplete>) -> Result<(), Error>;

    /// The id of a check's job, if the forge itself ran it.
    async fn job_of(&self, repository: &Repository, check: &Check, commit: &str) -> Result<Option<u64>, Error>;
}

/// The requests of a write.
#[async_trait]
pub(crate) trait Writes {
    /// All comments in the listing at `url`.
    async fn comments(&self, session: &Session, url: Url) -> Result<Vec<Value>, WriteError>;

    /// Answers in a thread on a line of the session's pull request.
    async fn reply(
        &self,
        session: &Session,
        thread: &str,
        text: &str,
        outgoing: Outgoing<'_>,
    ) -> Result<WriteResult, WriteError>;

    /// The reply with the marker, if there is one.
    async fn find_reply(&self, session: &Session, outgoing: Outgoing<'_>) -> Result<Option<WriteResult>, WriteError>;

    /// Runs the failed jobs of a commit again, and returns whether there were any that it could.
    async fn rerun_jobs(&self, session: &Session, commit: &str) -> Result<bool, WriteError>;

    /// Where to download the file behind a link, if that is attached to the session's issue or to a comment on it.
    async fn attachment_url(&self, session: &Session, link: &str) -> Result<Option<Url>, WriteError>;

    /// The labels that an issue can have.
    async fn known_labels(&self, session: &Session) -> Result<Vec<Label>, WriteError>;

    /// What a request that removes this label calls it.
    fn label_key(&self, label: &Label) -> String;

    /// Replaces the values of `labels`, `assignees` and `milestone` with what a request takes for them.
    async fn translate_attrs(&self, session: &Session, attrs: &mut Attrs) -> Result<(), WriteError>;

    /// Pull requests among which are the open one from the branch `head`, and the one that `outgoing` may have opened.
    async fn pulls_from(&self, session: &Session, head: &str, outgoing: Outgoing<'_>) -> Result<Vec<Pull>, WriteError>;

    /// The line by which a pull request into `base` closes the session's issue.
    async fn closing_line(&self, session: &Session, issue: &str, base: &str) -> Result<String, WriteError>;

    /// The address by which it knows the commits of this account.
    fn commit_email(&self, profile: &Profile, site: &Site) -> String;

    /// Makes the request for a pull request one for a draft.
    fn make_draft(&self, request: &mut Value);

    /// Makes an open pull request a draft, or marks it as ready.
    async fn set_draft(
        &self,
        session: &Session,
        number: &str,
        pull: &Description,
        is_draft: bool,
    ) -> Result<(), WriteError>;

    /// Merges a pull request that is open and at the right commit, or leaves it to a merge queue.
    async fn merge(&self, session: &Session, merge: &Merge<'_>) -> Result<WriteResult, WriteError>;

    /// Whether an open pull request is in a merge queue at this commit.
    async fn is_queued(&self, session: &Session, number: &str, commit: &str) -> Result<bool, WriteError>;
}

/// What `check --online` asks beyond what it asks of every forge.
#[async_trait]
pub(crate) trait Probes {
    /// Once the token is known to read permissions.
    async fn can_answer_by(&self, repository: &Repository) -> Result<Outcome, Error>;

    /// Once the token is known to read the statuses of this branch.
    async fn can_read_checks(&self, repository: &Repository, branch: &str) -> Result<Outcome, Error>;

    /// `None` if there is nothing to find out.
    async fn can_read_dependencies(&self, repository: &Repository) -> Option<Result<Outcome, Error>>;

    /// Once the token has not been refused an edit.
    async fn can_write(&self, session: &Session, overview: &HttpResponse<Overview>) -> Result<Outcome, WriteError>;

    /// Once the token, which is `login`'s, has not been refused a pull request.
    fn can_open_pull_requests(&self, login: Option<&str>) -> Outcome;

    /// What will not work as expected for pull requests of `login`'s into these `bases`.
    async fn warn_of_pull_requests(
        &self,
        session: &Session,
        login: Option<&str>,
        bases: &[String],
        findings: &mut Findings<'_>,
    );
}
