//! What the pipeline asks of its caller.

use std::ops::AddAssign;

use async_trait::async_trait;
use hc_diff::NodeChange;
use hc_provider::{Error, People};

use crate::{Approval, NodeRef, Relations, Request, RunId};

/// Decides what should follow from each page of changes.
#[async_trait]
pub trait Planner: Send + Sync {
    /// Called before the page is stored, with no transaction open. After an error nothing of the
    /// page is stored, and the next sync offers the same changes again.
    async fn plan(&self, batch: &Batch<'_>) -> Result<Plan, Error>;

    /// Called once the page and its plan are stored.
    fn committed(&self, _progress: &Progress<'_>) {}

    /// Called in a sync that [takes turns](crate::SyncOptions::take_turns_until) once its active scopes are
    /// read. The next such sync may begin from then on, while this one is still reading others.
    fn active_scopes_read(&self) {}
}

/// Only mirrors.
#[async_trait]
impl Planner for () {
    async fn plan(&self, _: &Batch<'_>) -> Result<Plan, Error> {
        Ok(Plan::default())
    }
}

/// The changes of one page.
#[non_exhaustive]
pub struct Batch<'a> {
    /// What has changed.
    pub changes: &'a [NodeChange],
    /// For each change, what its node belongs to and what hardcopy has written to it.
    pub relations: &'a [Relations<'a>],
    /// Nodes that are new to the store only because they are part of a baseline.
    pub baseline: &'a [NodeChange],
    /// The name of every source that covers these nodes.
    pub sources: &'a [&'a str],
    /// Who did what, if the provider can tell.
    pub people: Option<&'a dyn People>,
}

/// What one committed page brought.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The name of its scope.
    pub scope: &'a str,
    /// How many records it had, changed or not.
    pub read: usize,
    /// About how many records the scope's whole pass has, if that is known.
    pub total: Option<u64>,
    /// What was stored.
    pub counts: Counts,
}

/// What a sync stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// New nodes, those of a baseline included.
    pub created: u64,
    /// Changed nodes.
    pub updated: u64,
    /// Nodes that are gone.
    pub deleted: u64,
    /// New runs that wait to start.
    pub queued: u64,
    /// New runs that never will.
    pub skipped: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.created += other.created;
        self.updated += other.updated;
        self.deleted += other.deleted;
        self.queued += other.queued;
        self.skipped += other.skipped;
    }
}

/// What to commit with a page. Changes are named by their index in [`Batch::changes`].
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub(crate) runs: Vec<(usize, Request)>,
    pub(crate) cancellations: Vec<Cancellation>,
    /// Each with its ticket, if that is not the node of its change.
    pub(crate) approvals: Vec<(usize, Option<NodeRef>, Approval)>,
    /// The tickets whose status comments may no longer be true.
    pub(crate) outdated_statuses: Vec<NodeRef>,
}

#[derive(Clone, Debug)]
pub(crate) struct Cancellation {
    pub(crate) change: usize,
    pub(crate) hook: String,
    pub(crate) reason: String,
    pub(crate) is_by_ticket: bool,
    pub(crate) except: Vec<RunId>,
}

impl Plan {
    /// Asks for a run on the node of a change.
    pub fn run(&mut self, change: usize, request: Request) {
        self.runs.push((change, request));
    }

    /// Approves the text of the node of a change, or of its `ticket`, before any new run.
    pub fn approve(&mut self, change: usize, ticket: Option<NodeRef>, approval: Approval) {
        self.approvals.push((change, ticket, approval));
    }

    /// Makes the status comments of this ticket due.
    pub fn refresh_status(&mut self, ticket: NodeRef) {
        self.outdated_statuses.push(ticket);
    }

    /// Cancels a hook's queued and running runs on the node of a change, before any new run, and spares some.
    pub fn cancel_except(
        &mut self,
        change: usize,
        hook: impl Into<String>,
        reason: impl Into<String>,
        except: Vec<RunId>,
    ) {
        self.cancellations.push(Cancellation {
            change,
            hook: hook.into(),
            reason: reason.into(),
            is_by_ticket: false,
            except,
        });
    }

    /// As [`cancel_except`](Self::cancel_except), for the runs whose ticket is the node of the change.
    pub fn cancel_on_ticket(
        &mut self,
        change: usize,
        hook: impl Into<String>,
        reason: impl Into<String>,
        except: Vec<RunId>,
    ) {
        self.cancellations.push(Cancellation {
            change,
            hook: hook.into(),
            reason: reason.into(),
            is_by_ticket: true,
            except,
        });
    }
}
