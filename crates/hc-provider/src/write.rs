//! What the outbox asks of a provider that can write to its service.

use std::time::Duration;

use async_trait::async_trait;
use hc_diff::{Attrs, Node};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Context, Error};

const MARKER_START: &str = "<!-- hardcopy:";
const MARKER_END: &str = " -->";
/// By this, a comment whose id is its marker is known as hardcopy's, long after its write is forgotten.
const MARKER_PREFIX: &str = "4a2dc0b1";

/// One change to one node of a tracker. Its text is sent as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Write {
    /// A new comment with this text.
    Comment(String),
    /// New text for a comment that an earlier write made.
    EditComment {
        /// Its [`WriteResult::key`].
        key: String,
        /// The text.
        text: String,
    },
    /// Changes these labels, and no others.
    Labels {
        /// Those to add.
        add: Vec<String>,
        /// Those to remove.
        remove: Vec<String>,
    },
    /// Sets these attrs.
    Set(Attrs),
    /// Shows a pull request among the node's links. The same `url` again changes that link.
    Link {
        /// Where it is.
        url: String,
        /// What to call it.
        title: String,
    },
    /// Opens a pull request for the node, unless one from that branch is open. It closes a node of the same server.
    PullRequest {
        /// Its title.
        title: String,
        /// Its description.
        body: String,
        /// Whether it is a draft.
        draft: bool,
        /// The branch with the work.
        head: String,
        /// The branch to merge that into.
        base: String,
    },
    /// Rewrites the [section on checks](crate::ChecksSection) of a pull request that was opened for the node.
    Checks {
        /// Its [key](crate::Record::key).
        key: String,
        /// The section's text.
        text: String,
        /// A failure makes it a draft, and a later pass undoes that. If nothing was checked, no section is added.
        passed: Option<bool>,
    },
    /// Answers in a thread on a line of the node, which is a pull request.
    Reply {
        /// The `thread` of one of a review's comments.
        thread: String,
        /// The text.
        text: String,
    },
    /// Asks people to review a pull request that was opened for the node. Its own author is left out.
    RequestReview {
        /// Its [key](crate::Record::key).
        key: String,
        /// Whom to ask.
        logins: Vec<String>,
    },
    /// Runs a commit's failed jobs again, unless they have been already. The result has a key if there were any.
    RerunJobs {
        /// The commit, in the node's repository.
        commit: String,
    },
    /// Merges a pull request, or adds it to the merge queue: the node, or one that was opened for it.
    Merge {
        /// Its [key](crate::Record::key).
        key: String,
        /// The one commit that its head may be at.
        commit: String,
        /// `merge`, `squash` or `rebase`.
        method: String,
    },
}

impl Write {
    /// Whether a [`CodeHost`] makes it, and no [`Tracker`].
    pub fn is_for_code_host(&self) -> bool {
        !matches!(
            self,
            Self::Comment(_) | Self::EditComment { .. } | Self::Labels { .. } | Self::Set(_) | Self::Link { .. }
        )
    }

    /// The attrs that change when [`Set`](Self::Set) gives this one a value: itself, and those that follow from it.
    pub fn attrs_moved_by(attr: &str) -> Vec<&str> {
        match attr {
            "state" | "status" => vec!["state", "status", "closed_at", "state_reason"],
            "assignees" => vec![attr, "assignee"],
            _ => vec![attr],
        }
    }
}

/// What a write made.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WriteResult {
    /// The [key](crate::Record::key) of the new comment or pull request.
    pub key: Option<String>,
    /// Where people can see it.
    pub url: Option<String>,
    /// Whether it is a pull request that was open already.
    pub was_there: bool,
    /// Whether it is a merge that was left to a merge queue.
    pub is_queued: bool,
    /// The part of the write that changed anything, if that is known to be less than all of it.
    pub effect: Option<Write>,
}

/// Why a write is not known to have been made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    /// The service is down or is limiting, and has not acted on this request.
    #[error("{reason}")]
    NotNow {
        /// For people.
        reason: String,
        /// When it is worth trying again, if that is known.
        until: Option<Timestamp>,
    },
    /// The request was sent, and the service may or may not have acted on it.
    #[error("{0}")]
    InDoubt(String),
    /// What it is to be written to is no longer there.
    #[error("{0}")]
    Gone(String),
    /// It will not succeed, however often it is tried.
    #[error("{0}")]
    Refused(String),
    /// The store failed.
    #[error(transparent)]
    Store(Error),
}

/// For the reads around a write. A read that fails has changed nothing.
impl From<Error> for WriteError {
    fn from(error: Error) -> Self {
        match error {
            Error::Store(_) => Self::Store(error),
            Error::Unset(_) | Error::Denied(_) => Self::Refused(error.to_string()),
            Error::RateLimited { server, until } => {
                Self::NotNow { reason: format!("{server} is rate-limiting this client"), until: Some(until) }
            }
            _ => Self::NotNow { reason: error.to_string(), until: None },
        }
    }
}

/// A write on its way.
#[derive(Clone, Copy, Debug)]
pub struct Outgoing<'a> {
    /// What it is written to.
    pub node: &'a Node,
    /// For a code host: the name of the repository, unless that is the node's own. The node may then be any source's.
    pub repository: Option<&'a str>,
    /// Whether the node is the code host's own, or else another source's.
    pub is_of_same_source: bool,
    /// What is written.
    pub write: &'a Write,
    /// A random UUID, which is the same each time that this write is tried.
    pub marker: &'a str,
    /// When it was first tried.
    pub since: Timestamp,
    /// Whether an earlier try may have reached the service.
    pub is_in_doubt: bool,
    /// Whether it is better dropped than let it use up a limit, as a line of progress is.
    pub is_optional: bool,
}

impl Outgoing<'_> {
    /// `text` with the marker on a last line of its own, where Markdown does not show it.
    pub fn marked(&self, text: &str) -> String {
        marked(text, self.marker)
    }
}

/// `text` with a marker on a last line of its own.
pub fn marked(text: &str, marker: &str) -> String {
    format!("{text}\n\n{MARKER_START}{marker}{MARKER_END}")
}

/// The marker on the last line of a text. A quotation of such a text has none, since its lines begin with `>`.
pub fn marker_in(text: &str) -> Option<&str> {
    text.trim_end().lines().last()?.strip_prefix(MARKER_START)?.strip_suffix(MARKER_END)
}

/// How a provider makes a write exactly once. It is a [`Tracker`]'s or a [`CodeHost`]'s.
#[async_trait]
pub trait Writer: Send + Sync {
    /// Makes the write, and checks that the answer shows it. No request may be retried.
    async fn send(&self, context: &Context, outgoing: Outgoing<'_>) -> Result<WriteResult, WriteError>;

    /// Looks whether a write that is in doubt was made. `None` means that a complete search found
    /// nothing. Where no search is possible, this is a refusal.
    async fn find(&self, context: &Context, outgoing: Outgoing<'_>) -> Result<Option<WriteResult>, WriteError>;

    /// How long after a request its result may still be missing from a search.
    fn settle_time(&self) -> Duration;

    /// The length at which the text of a comment or a body should be cut.
    fn max_text_chars(&self) -> usize {
        30_000
    }

    /// Whether its service is known to read text as Markdown, and to act on nothing that is written as code.
    fn reads_markdown(&self) -> bool {
        false
    }

    /// The login that it writes as, if it can tell.
    async fn login(&self, _context: &Context) -> Option<String> {
        None
    }
}

/// A service with tickets. It is sent comments, labels and attrs.
#[async_trait]
pub trait Tracker: Writer {
    /// Why it cannot make such a write, if it cannot. The write's text may be empty.
    fn refusal(&self, write: &Write) -> Option<String>;

    /// The text that notifies this person, in a comment on `node`.
    fn mention(&self, login: &str, _node: &Node) -> String {
        format!("@{login}")
    }

    /// The comments that a node has at this moment, oldest first. Each has a `body`, an `author` and a `created_at`.
    async fn comments(&self, _context: &Context, _node: &Node) -> Result<Vec<Node>, WriteError> {
        Ok(Vec::new())
    }

    /// The file behind a `link` in a text, if it is attached to this node or to one of its comments.
    /// A file of more than `max_bytes` is an error.
    async fn attachment(
        &self,
        _context: &Context,
        _node: &Node,
        _link: &str,
        _max_bytes: usize,
    ) -> Result<Option<Vec<u8>>, WriteError> {
        Ok(None)
    }
}

/// A service with repositories. It is sent pull requests and merges.
#[async_trait]
pub trait CodeHost: Writer {
    /// The git repository that a node belongs to, if it has one.
    async fn repository(&self, context: &Context, node: &Node) -> Result<Option<Repository>, WriteError>;

    /// The name of the repository that is `written` so, as a name such as `acme/web` or as a URL, if its source mirrors that.
    fn hosted(&self, written: &str) -> Option<String>;

    /// The git repository with this name.
    async fn repository_named(&self, context: &Context, name: &str) -> Result<Repository, WriteError>;

    /// The [key](crate::Scope::key) of the scope that has this repository's pull requests.
    async fn scope_key(&self, context: &Context, repository: &str) -> Result<String, WriteError>;

    /// The pull request with this key.
    async fn pull_request(&self, context: &Context, repository: &str, key: &str) -> Result<PullRequest, WriteError>;

    /// The account that pushes to this repository, if it can tell.
    async fn account(&self, _context: &Context, _repository: &str) -> Result<Option<Account>, WriteError> {
        Ok(None)
    }
}

/// An account on a code host, as a commit names it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    /// Its login.
    pub login: String,
    /// Its name, or else its login.
    pub name: String,
    /// An address by which the code host knows its commits.
    pub email: String,
}

/// Where a ticket's code is.
#[derive(Clone)]
pub struct Repository {
    /// What its code host calls it, such as `acme/web`.
    pub name: String,
    /// What git clones.
    pub url: String,
    /// The password for that URL's origin.
    pub token: Option<String>,
    /// What the token needs in order to push, for messages.
    pub push_permission: String,
    /// A short name for the node's branch and folder, such as `issue-12`.
    pub slug: String,
}

impl Repository {
    /// One that needs no token.
    pub fn new(name: impl Into<String>, url: impl Into<String>) -> Self {
        Self { name: name.into(), url: url.into(), token: None, push_permission: String::new(), slug: String::new() }
    }
}

impl std::fmt::Debug for Repository {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Repository").field("url", &self.url).finish_non_exhaustive()
    }
}

/// A pull request as its forge has it now.
#[derive(Clone, Debug, Default)]
pub struct PullRequest {
    /// Where people can see it.
    pub url: String,
    /// Its branch.
    pub head: String,
    /// That branch's commit.
    pub head_commit: String,
    /// The branch that it is to be merged into.
    pub base: String,
    /// If its branch is not to be pushed to, the ref under which its own repository has that branch's commits.
    pub read_only_ref: Option<String>,
    /// Whether it is neither closed nor merged.
    pub is_open: bool,
    /// Whether it has been merged.
    pub is_merged: bool,
}

/// A random UUID of version 4, which Linear takes as the id of a new comment.
pub fn new_marker() -> String {
    format!("{MARKER_PREFIX}{}", &uuid::Uuid::new_v4().to_string()[MARKER_PREFIX.len()..])
}

/// Whether an id was made by [`new_marker`], or made to look so.
pub fn is_marker(id: &str) -> bool {
    id.starts_with(MARKER_PREFIX)
}
