//! Makes each write once: store the intent, send it with a marker, and after any doubt look for
//! the marker before sending again.

mod pending;
mod record;
mod relations;

use std::sync::Arc;

use hc_diff::Node;
use hc_provider::{Context, Outgoing, SharedState, Write, WriteError, WriteResult, Writer};
use jiff::SignedDuration;

pub use self::pending::PendingWrite;
use self::record::WriteRecord;
pub use self::relations::{OwnWrite, Relations};
use crate::store::{millis, sql, time};
use crate::{Run, Store, StoredNode};

/// A service that answers reads, and yet fails a write this often without making it, will never make it.
const MAX_SENDS: i64 = 10;

/// Where runs hand in their writes. Clones share their connections and limits.
#[derive(Clone)]
pub struct Outbox {
    store: Store,
    shared: SharedState,
}

/// What a write goes to. A [`StoredNode`] converts into one.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// The node, which for a pull request is its ticket.
    pub node: &'a StoredNode,
    /// For a code host: the repository, unless that is the node's own.
    pub elsewhere: Option<&'a Elsewhere>,
}

/// A repository with a ticket's code, and without that ticket.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Elsewhere {
    /// What its code host calls it.
    pub name: String,
    /// The [key](hc_provider::Scope::key) of the scope with its pull requests.
    pub scope: String,
    /// Whether the ticket's source has it too.
    pub is_of_same_source: bool,
}

impl<'a> From<&'a StoredNode> for Target<'a> {
    fn from(node: &'a StoredNode) -> Self {
        Self { node, elsewhere: None }
    }
}

/// A pull request as it was when it was opened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenedPullRequest {
    /// The [key](hc_provider::Scope::key) of its scope.
    pub scope: String,
    /// Its [key](hc_provider::Record::key).
    pub key: String,
    /// Its branch.
    pub head: String,
    /// The branch that it is to be merged into.
    pub base: String,
}

impl Outbox {
    /// An outbox that keeps its records in `store`.
    pub fn new(store: Store) -> Self {
        Self { store, shared: SharedState::default() }
    }

    /// What to give a [`Writer`]'s other methods.
    pub fn context(&self) -> Context {
        Context::new(Arc::new(self.store.clone()), self.shared.clone()).urgent()
    }

    /// Makes a write of `run`, unless the run's write of this `name` has been made.
    /// After [`WriteError::NotNow`] or a crash, call it again with the same name.
    pub async fn write(
        &self,
        writer: &dyn Writer,
        run: &Run,
        name: &str,
        target: impl Into<Target<'_>>,
        write: Write,
    ) -> Result<WriteResult, WriteError> {
        let (name, target) = (format!("run/{}/{name}", run.id), target.into());
        let mut record =
            WriteRecord::find_or_create(&self.store, &name, kind_of(&write), Some(run), target, &write).await?;
        self.deliver(writer, &mut record, &target.node.node).await
    }

    /// The name of each [`write`](Self::write) that `run` has begun, whatever came of it.
    pub async fn names(&self, run: &Run) -> Result<Vec<String>, hc_provider::Error> {
        let mut select = sql("SELECT name FROM writes WHERE run = $1");
        let names: Vec<String> = select.bind(run.id.0).column(&self.store.pool).await?;
        let prefix = format!("run/{}/", run.id);
        Ok(names.iter().filter_map(|name| name.strip_prefix(&prefix)).map(str::to_owned).collect())
    }

    /// Makes a write that belongs to no run, and whose [starter](crate::Starter) is unknown. While it is in doubt,
    /// a call with the same `name` takes it up. Only one process at a time may call this for a name.
    pub async fn write_anonymously(
        &self,
        writer: &dyn Writer,
        name: &str,
        node: &StoredNode,
        write: Write,
    ) -> Result<WriteResult, WriteError> {
        let name = format!("anonymous/{}/{name}", node.node_ref.0);
        let mut record =
            WriteRecord::find_or_create(&self.store, &name, kind_of(&write), None, node.into(), &write).await?;
        let written = self.deliver(writer, &mut record, &node.node).await;
        if written.is_ok() || record.sent_at.is_none() {
            record.release_name(&self.store).await?;
        }
        written
    }

    /// Has the one status comment of the run's hook on `ticket` say `text`. Only one process at a time
    /// may call this for a hook and a ticket.
    pub async fn write_status(
        &self,
        writer: &dyn Writer,
        run: &Run,
        ticket: &StoredNode,
        text: &str,
        is_optional: bool,
    ) -> Result<(), WriteError> {
        let name = format!("status/{}/{}", ticket.node_ref.0, run.hook);
        let comment = Write::Comment(text.to_owned());
        let mut record =
            WriteRecord::find_or_create(&self.store, &name, "status", Some(run), ticket.into(), &comment).await?;
        let written = self.deliver(writer, &mut record, &ticket.node).await?;
        if record.write()? == comment {
            return Ok(());
        }
        // An edit may be repeated, so it needs no search. But after one in doubt, the text there is unknown.
        record.set_content(&self.store, &Write::Comment(String::new())).await?;
        let edit = Write::EditComment { key: written.key.unwrap_or_default(), text: text.to_owned() };
        match writer.send(&self.context(), Outgoing { is_optional, ..record.outgoing(&ticket.node, None, &edit) }).await
        {
            Ok(_) => Ok(record.set_content(&self.store, &comment).await?),
            Err(WriteError::InDoubt(reason)) => Err(WriteError::NotNow { reason, until: None }),
            Err(WriteError::Gone(reason)) => {
                // Someone has deleted the comment, so the next call makes a new one.
                record.retire(&self.store).await?;
                Err(WriteError::NotNow { reason, until: Some(self.store.now()) })
            }
            Err(error) => Err(error),
        }
    }

    /// Each pull request that a run has opened or pushed to for this ticket, oldest first.
    pub async fn pull_requests(&self, ticket: &StoredNode) -> Result<Vec<OpenedPullRequest>, hc_provider::Error> {
        let mut all: Vec<OpenedPullRequest> = Vec::new();
        let (own_scope, _) = self.store.keys_of(ticket).await?;
        for record in WriteRecord::on_node(&self.store, ticket.node_ref).await? {
            let scope = record.elsewhere()?.map_or(own_scope.clone(), |elsewhere| elsewhere.scope);
            if let (Write::PullRequest { head, base, .. }, Some(key)) = (record.write()?, record.remote_key)
                && all.iter().all(|earlier| (&earlier.scope, &earlier.key) != (&scope, &key))
            {
                all.push(OpenedPullRequest { scope, key, head, base });
            }
        }
        Ok(all)
    }

    async fn deliver(
        &self,
        writer: &dyn Writer,
        record: &mut WriteRecord,
        node: &Node,
    ) -> Result<WriteResult, WriteError> {
        if let Some(written) = record.written() {
            return Ok(written);
        }
        let context = self.context();
        let (write, elsewhere) = (record.write()?, record.elsewhere()?);
        if let Some(sent_at) = record.sent_at {
            let search_began = self.store.now().as_millisecond();
            if let Some(written) = writer.find(&context, record.outgoing(node, elsewhere.as_ref(), &write)).await? {
                return Ok(record.finish(&self.store, written).await?);
            }
            let settled_at = sent_at + millis(writer.settle_time());
            if search_began < settled_at {
                // Each look is twice as far from the request as the one before.
                let next_look = time(search_began) + SignedDuration::from_millis((search_began - sent_at).max(500));
                let reason =
                    "it is not known whether an earlier request arrived, so hardcopy keeps looking for its result";
                return Err(WriteError::NotNow {
                    reason: reason.to_owned(),
                    until: Some(next_look.min(time(settled_at))),
                });
            }
        }

        let before = record.clone();
        record.begin_sending(&self.store, writer.login(&context).await).await?;
        match writer.send(&context, before.outgoing(node, elsewhere.as_ref(), &write)).await {
            Ok(written) => Ok(record.finish(&self.store, written).await?),
            Err(WriteError::InDoubt(reason)) => {
                // The clock for settling starts now, since the request may have been on its way for long.
                record.count_doubt(&self.store).await?;
                if record.sends >= MAX_SENDS {
                    return Err(WriteError::Refused(format!("{reason}, {MAX_SENDS} times; the last may have arrived")));
                }
                Err(WriteError::NotNow { reason, until: Some(self.store.now()) })
            }
            Err(error @ WriteError::Store(_)) => Err(error),
            Err(error) => {
                if context.has_written() {
                    record.mark_partly_made(&self.store).await?;
                }
                record.set_sent_at(&self.store, before.sent_at).await?;
                Err(error)
            }
        }
    }
}

fn kind_of(write: &Write) -> &'static str {
    match write {
        Write::Comment(_) | Write::EditComment { .. } | Write::Reply { .. } => "comment",
        Write::RequestReview { .. } => "review_request",
        Write::RerunJobs { .. } => "rerun",
        Write::Link { .. } => "link",
        Write::Labels { .. } => "labels",
        Write::Set(_) => "set",
        Write::PullRequest { .. } => "pull_request",
        Write::Checks { .. } => "checks",
        Write::Merge { .. } => "merge",
    }
}

impl std::fmt::Debug for Outbox {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Outbox").finish_non_exhaustive()
    }
}
