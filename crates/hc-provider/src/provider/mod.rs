//! What the pipeline asks of a kind of source.

mod follower;
mod people;

use std::sync::Arc;

use async_trait::async_trait;
use hc_diff::Node;
use jiff::Timestamp;
use tokio::sync::mpsc;

pub use self::follower::{Follower, Incomplete};
pub use self::people::{Act, LastEdit, People};
use crate::{CodeHost, Context, Edge, Error, Finding, Needs, NodeEditor, NodeType, Tracker, Webhook, Write, Writer};

/// A kind of source, set up for one source.
#[async_trait]
pub trait Provider: Send + Sync {
    /// The beginnings of the [addresses](Scope::addresses) that it covers, known without asking.
    fn selectors(&self) -> &[String];

    /// The types of node that it gives.
    fn node_types(&self) -> Vec<NodeType>;

    /// The attrs that change too often to be of interest.
    fn default_ignore(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether a fault, such as an expired token, could pass for a listing with little in it. If so,
    /// a mass deletion needs the source's `allow_deletes`.
    fn listing_may_be_wrong(&self) -> bool {
        false
    }

    /// Whether its scopes have [`People`].
    fn knows_people(&self) -> bool {
        false
    }

    /// Whether its [`People`] can say who has write access.
    fn knows_writers(&self) -> bool {
        self.knows_people()
    }

    /// The id of the node that this one is a part of, as a comment is of its issue.
    fn parent_of(&self, _node: &Node) -> Option<String> {
        None
    }

    /// What people call a ticket in other services, such as `HUM-1` or `acme/web#12`.
    fn key_of(&self, _ticket: &Node) -> Option<String> {
        None
    }

    /// Whether no more work is to be expected on this node, so that its workspace may go.
    fn is_closed(&self, _node: &Node) -> bool {
        false
    }

    /// Whether a merge of this pull request would close this ticket.
    fn would_close(&self, _pull_request: &Node, _ticket: &Node) -> bool {
        false
    }

    /// How to comment on its tickets and change them, if it can.
    fn tracker(&self) -> Option<&dyn Tracker> {
        None
    }

    /// Where its tickets' code is, if it has any.
    fn code_host(&self) -> Option<&dyn CodeHost> {
        None
    }

    /// What makes such a write, or else why nothing can. The write's text may be empty.
    fn writer_for(&self, write: &Write) -> Result<&dyn Writer, String> {
        match (write, self.tracker(), self.code_host()) {
            (_, None, None) => Err("its provider only reads".to_owned()),
            (_, _, Some(code_host)) if write.is_for_code_host() => Ok(code_host),
            (_, _, None) if write.is_for_code_host() => Err("it has no pull requests".to_owned()),
            (_, Some(tracker), _) => tracker.refusal(write).map_or(Ok(tracker), Err),
            (_, None, _) => Err("it has no tickets".to_owned()),
        }
    }

    /// How to send a person's edits to its service, if it can.
    fn editor(&self) -> Option<&dyn NodeEditor> {
        None
    }

    /// The environment variables that it may take a token from.
    fn token_variables(&self) -> Vec<String> {
        Vec::new()
    }

    /// Its settings on which two sources that cover one scope must agree, each with its name.
    fn shared_settings(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// Tries whether it can read, and do what else is needed, and changes nothing. `None` if it has no such way.
    async fn probe(&self, _context: &Context, _needs: &Needs) -> Option<Vec<Finding>> {
        None
    }

    /// How to read its server's deliveries, if that sends any.
    fn webhook(&self) -> Option<&dyn Webhook> {
        None
    }

    /// The login of whoever it acts for, if it has people and a token.
    async fn login(&self, _context: &Context) -> Result<Option<String>, Error> {
        Ok(None)
    }

    /// Finds its scopes. One that cannot be found does not hold up the others.
    async fn scopes(&self, context: &Context) -> Vec<Result<Arc<dyn Scope>, Error>>;
}

/// A part of a source with its own cursor and baseline, such as one repository.
#[async_trait]
pub trait Scope: Send + Sync {
    /// What identifies it for good, whatever it is renamed to.
    fn key(&self) -> String;

    /// What people call it. When this changes, everything is read again.
    fn name(&self) -> String;

    /// The names that lead to it, each like a path that ends in `/`. By default, its key and a `/`.
    fn addresses(&self) -> Vec<String> {
        vec![format!("{}/", self.key())]
    }

    /// The attrs that follow from its name. They are kept current, but are never a change.
    fn naming_attrs(&self) -> &[&str] {
        &[]
    }

    /// Whether its nodes have [parents](Provider::parent_of) in another scope, which is then read first.
    fn has_parents(&self) -> bool {
        false
    }

    /// About how many records a first pass will find, if that can be learnt cheaply. It is asked
    /// only for a progress bar.
    async fn estimate_size(&self) -> Option<u64> {
        None
    }

    /// Makes one pass from `cursor`, and sends what it finds. An error deletes nothing.
    async fn read(&self, mode: Mode, cursor: Option<String>, pages: Pages) -> Result<Ending, Error>;

    /// Asks for one record directly, where a listing cannot be trusted. `stored_type` is its node's, if the store has it.
    async fn reread(&self, _key: &str, _stored_type: Option<&str>) -> Result<Fate, Error> {
        Ok(Fate::Unknown)
    }

    /// Whether `node`, which is new here, was moved from another scope, where it was `earlier`.
    /// This is asked when the two have the same [`Record::fingerprint`].
    async fn was_moved_from(&self, _node: &Node, _earlier: &Node) -> Result<bool, Error> {
        Ok(false)
    }

    /// The edges from one of its nodes, which must follow from that node alone.
    fn edges(&self, _node: &Node) -> Vec<Edge> {
        Vec::new()
    }

    /// How to get the attrs that its listing lacks, if there are any.
    fn follower(&self) -> Option<&dyn Follower> {
        None
    }

    /// Who did what here, if it can tell.
    fn people(&self) -> Option<&dyn People> {
        None
    }
}

/// How much a pass should read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Everything, for the first time. A cursor marks where an earlier try broke off.
    First,
    /// Everything, again.
    Full,
    /// At least what has changed since the cursor.
    Changes,
}

/// One node as a provider found it.
#[derive(Clone, Debug)]
pub struct Record {
    /// What identifies it within its scope for good.
    pub key: String,
    /// Its content.
    pub node: Node,
    /// When it was made, by the server's clock.
    pub created_at: Option<Timestamp>,
    /// When it was last edited, by the server's clock. An older copy never replaces a newer one.
    pub updated_at: Option<Timestamp>,
    /// Whether another copy with the same `updated_at` could be the newer one.
    pub may_be_stale: bool,
    /// What its runs are counted against for a hook's `limit`, if not itself: for a comment, its issue.
    pub counts_against: Option<String>,
    /// What stays the same if it is moved to another scope, where that can happen. Other records may share it.
    pub fingerprint: Option<String>,
    /// Whether a [`Follower`] has nothing to add to it.
    pub is_complete: bool,
    /// Whether it is no news, even if the store has never had it.
    pub is_old: bool,
    /// Its attrs as JSON text. [`Pages::send`] fills this in.
    pub json: Option<String>,
}

impl Record {
    /// A record with no timestamps.
    pub fn new(key: impl Into<String>, node: Node) -> Self {
        Self {
            key: key.into(),
            node,
            created_at: None,
            updated_at: None,
            may_be_stale: false,
            counts_against: None,
            fingerprint: None,
            json: None,
            is_complete: false,
            is_old: false,
        }
    }
}

/// Some records, which are committed together.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// The records.
    pub records: Vec<Record>,
    /// The keys of records that the listing shows as deleted. Each is [asked for](Scope::reread) after the pass.
    pub gone: Vec<String>,
    /// The cursor to store with them, if a pass can resume from here.
    pub cursor: Option<String>,
    /// When the pass began, by the server's clock. What is made after a baseline began counts as a change.
    pub began: Option<Timestamp>,
    /// How many records the whole pass has, if that is known.
    pub total: Option<u64>,
}

impl Page {
    /// A page that does not move the cursor.
    pub fn new(records: Vec<Record>) -> Self {
        Self { records, ..Self::default() }
    }
}

/// Where a pass sends its pages.
#[derive(Debug)]
pub struct Pages(mpsc::Sender<Page>);

impl Pages {
    /// A place to send pages to, and its other end. A pass may be so many pages ahead of that.
    pub fn channel(ahead: usize) -> (Self, mpsc::Receiver<Page>) {
        let (sender, receiver) = mpsc::channel(ahead);
        (Self(sender), receiver)
    }

    /// Hands over a page, and waits while the store is behind.
    pub async fn send(&self, mut page: Page) -> Result<(), Error> {
        // Serialise in the provider's task, since the task that stores pages is the bottleneck of a long pass.
        for record in &mut page.records {
            record.json = Some(crate::to_json(&record.node.attrs)?);
        }
        self.0.send(page).await.map_err(|_| Error::Source("the pass was abandoned".to_owned()))
    }
}

/// What it means that a stored node was not among a pass's pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Coverage {
    /// Nothing.
    Changes,
    /// It may be gone, which [`Scope::reread`] has to confirm.
    Listing,
    /// It is gone.
    Snapshot,
}

/// How a pass ended.
pub enum Ending {
    /// It read all that it set out to.
    Done {
        /// What that proves.
        coverage: Coverage,
        /// Where the next pass begins.
        cursor: Option<String>,
        /// Whether the next pass should follow at once.
        again: bool,
    },
    /// The name that led here now means this scope, which is read instead.
    Moved(Arc<dyn Scope>),
}

impl Ending {
    /// The pass has read all that it set out to, which proves `coverage`. The next begins at `cursor`.
    pub fn done(coverage: Coverage, cursor: Option<String>) -> Self {
        Self::Done { coverage, cursor, again: false }
    }
}

/// What became of a record.
#[derive(Clone, Debug)]
pub enum Fate {
    /// It is there, and this is its newest copy.
    Present(Box<Record>),
    /// It has certainly been removed.
    Gone,
    /// It is in another scope now.
    Moved {
        /// The [key](Scope::key) of that scope.
        scope: String,
        /// The record's key there.
        key: String,
    },
    /// It cannot be read, which proves nothing.
    Unknown,
}
