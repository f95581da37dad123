//! Who did what in a scope.

use async_trait::async_trait;
use hc_diff::{Change, Node};
use jiff::Timestamp;

use crate::Error;

/// Who made a change, and what they may do.
#[async_trait]
pub trait People: Send + Sync {
    /// The provider's name. With `NAME:LOGIN`, a list of people means that login here and nowhere else.
    fn provider(&self) -> &str {
        ""
    }

    /// Who created the node, and when.
    fn creation(&self, node: &Node) -> Option<Act>;

    /// The attrs that the author can rewrite at any time.
    fn authored_attrs(&self) -> &[&str];

    /// Whether a change to this attr follows from what the author did, as a pull request's checks do from a push.
    fn follows_from_author(&self, _attr: &str) -> bool {
        false
    }

    /// Whether all that a new node has, and that no [act](Self::acts) explains, was given to it by its author.
    fn is_the_rest_the_authors(&self, _node: &Node) -> bool {
        true
    }

    /// Whether no one but its author and people with write access can edit this node's text.
    fn only_writers_edit(&self, _node: &Node) -> bool {
        true
    }

    /// The act behind each part of these changes, or `None` where nothing says.
    async fn acts(&self, node: &Node, changes: &[Change]) -> Result<Vec<Option<Act>>, Error>;

    /// The edit that gave an [authored attr](Self::authored_attrs) the text that it has in `node`.
    async fn last_edit(&self, node: &Node, attr: &str) -> Result<LastEdit, Error>;

    /// Whether this login has write access to the scope.
    async fn can_write(&self, login: &str) -> Result<bool, Error>;
}

/// Something that a person did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Act {
    /// Who did it.
    pub login: String,
    /// When, by the server's clock, if it says.
    pub at: Option<Timestamp>,
}

/// What is known of how a text came to be as it is. Times are by the server's clock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LastEdit {
    /// It is as its author first wrote it.
    Never,
    /// It was edited.
    Made {
        /// By whom, if the server says.
        login: Option<String>,
        /// When.
        at: Timestamp,
    },
    /// It is not known whether it was edited. If so, that was no later than this.
    UnknownUntil(Timestamp),
}
