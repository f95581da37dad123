//! The one transaction: a page's nodes, edges, changes and cursor, and the runs that it calls for.

mod edges;
mod moves;

use std::collections::HashMap;

use hc_diff::{ChangeType, Node, NodeChange};
use hc_provider::{Edge, Error, Record};
use jiff::Timestamp;

pub(crate) use self::moves::MoveCandidate;
use crate::queue::{self, Admitted, Subject};
use crate::store::{ChangeId, NodeRef, Param, ScopeId, ScopeState, Tx, concurrent_commit, sql, to_json};
use crate::{Cause, Counts, Plan, Queue, Selection};

/// Rows for each `INSERT`. Only statements of just this size are cached.
const CHUNK: usize = 100;
/// A longer URL is not one that a node is looked up by.
const MAX_URL_BYTES: usize = 2048;

/// A node's row as it should be.
#[derive(Debug)]
pub(crate) struct NodeWrite {
    pub(crate) key: String,
    pub(crate) id: String,
    pub(crate) node_type: String,
    url: Option<String>,
    pub(crate) version: Option<i64>,
    pub(crate) attrs: String,
    pub(crate) edges: Vec<Edge>,
    /// Whether the store has never had it, and so has no edges of it.
    pub(crate) is_new: bool,
    /// As in [`Record::counts_against`](hc_provider::Record::counts_against).
    pub(crate) counts_against: Option<String>,
    pub(crate) fingerprint: Option<String>,
    pub(crate) is_followed: bool,
    /// The stored node of another scope that it continues.
    pub(crate) moved_from: Option<NodeRef>,
    /// The index of its change, unless it is part of a baseline or differs only in what is ignored.
    pub(crate) change: Option<usize>,
}

impl NodeWrite {
    pub(crate) fn new(key: String, node: &Node, version: Option<i64>) -> Result<Self, Error> {
        Ok(Self::with_json(key, node, version, to_json(&node.attrs)?))
    }

    pub(crate) fn with_json(key: String, node: &Node, version: Option<i64>, attrs: String) -> Self {
        Self {
            key,
            id: node.id.clone(),
            node_type: node.node_type.clone(),
            url: node.attr("url").as_str().filter(|url| url.len() <= MAX_URL_BYTES).map(str::to_owned),
            version,
            attrs,
            edges: Vec::new(),
            is_new: false,
            counts_against: None,
            fingerprint: None,
            is_followed: false,
            moved_from: None,
            change: None,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Commit {
    pub(crate) writes: Vec<NodeWrite>,
    pub(crate) changes: Vec<NodeChange>,
    pub(crate) baseline: Vec<NodeChange>,
    pub(crate) cursor: Option<String>,
    pub(crate) baseline_from: Option<Timestamp>,
    /// The keys that the scope's follower was asked about.
    pub(crate) asked: Vec<String>,
    /// Records that belong to those, and are stored in the next commit.
    pub(crate) parts: Vec<Record>,
}

/// When a commit is made.
#[derive(Clone, Copy)]
struct Stamp {
    now: i64,
    revision: i64,
}

impl Commit {
    pub(crate) fn add_change(&mut self, write: NodeWrite, change: NodeChange) {
        self.writes.push(NodeWrite { change: Some(self.changes.len()), ..write });
        self.changes.push(change);
    }

    fn counts(&self) -> Counts {
        let count = |wanted| self.changes.iter().filter(|change| change.change_type == wanted).count() as u64;
        Counts {
            created: count(ChangeType::Created) + self.baseline.len() as u64,
            updated: count(ChangeType::Updated),
            deleted: count(ChangeType::Deleted),
            ..Counts::default()
        }
    }
}

impl Queue {
    /// Fails, and stores nothing, if the scope has had a commit since `state` was read.
    pub(crate) async fn commit(
        &self,
        scope: ScopeId,
        state: &mut ScopeState,
        commit: &Commit,
        plan: &Plan,
    ) -> Result<Counts, Error> {
        let mut counts = commit.counts();
        if commit.writes.is_empty() && commit.cursor.is_none() && commit.baseline_from.is_none() {
            return Ok(counts);
        }
        let mut tx = self.join(self.store.begin_bounded().await?);
        let revision = sql("UPDATE store SET revision = revision + 1 RETURNING revision").number(&mut tx).await?;
        let stamp = Stamp { now: self.store.now().as_millisecond(), revision };

        let advance = "UPDATE scopes SET revision = $3, nodes = nodes + $4, cursor = coalesce($5, cursor),
                           baseline_from = coalesce(baseline_from, $6), active_at = coalesce($7, active_at)
                       WHERE id = $1 AND revision = $2";
        let mut advance = sql(advance);
        advance.bind(scope.0).bind(state.revision).bind(revision).bind(counts.created as i64 - counts.deleted as i64);
        if advance
            .bind(&commit.cursor)
            .bind(commit.baseline_from.map(Timestamp::as_millisecond))
            .bind((!commit.changes.is_empty()).then_some(stamp.now))
            .execute(&mut tx)
            .await?
            == 0
        {
            return Err(concurrent_commit());
        }

        for write in &commit.writes {
            if let Some(node) = write.moved_from {
                moves::move_node(&mut tx, node, scope, &write.key, stamp).await?;
            }
        }
        let nodes = write_nodes(&mut tx, scope, commit, stamp).await?;
        edges::replace(&mut tx, &commit.writes, &nodes, stamp).await?;
        let subjects = write_changes(&mut tx, scope, commit, &nodes, stamp).await?;
        let subject = |index: usize| {
            subjects
                .get(index)
                .ok_or_else(|| Error::Source(format!("the plan names change {index}, which does not exist")))
        };
        for cancellation in &plan.cancellations {
            let node = subject(cancellation.change)?.node;
            let selection = Selection {
                hook: Some(cancellation.hook.clone()),
                node: node.filter(|_| !cancellation.is_by_ticket),
                ticket: node.filter(|_| cancellation.is_by_ticket),
                except: cancellation.except.clone(),
                ..Selection::default()
            };
            queue::cancel(&mut tx, &selection, &cancellation.reason, stamp.now).await?;
        }
        for (index, ticket, approval) in &plan.approvals {
            if let Some(ticket) = ticket.or(subject(*index)?.node) {
                approval.save(&mut tx, ticket).await?;
            }
        }
        for (index, request) in &plan.runs {
            let subject = subject(*index)?;
            let cause = Cause::Change(Box::new(commit.changes[*index].clone()));
            match queue::admit(&mut tx, request, subject, &cause, stamp.now).await? {
                Admitted::Queued(_) => counts.queued += 1,
                Admitted::Skipped(_) => counts.skipped += 1,
                Admitted::Debounced(_) => {}
            }
        }
        for ticket in &plan.outdated_statuses {
            queue::make_status_due(&mut tx, *ticket).await?;
        }

        if plan.runs.is_empty() && plan.cancellations.is_empty() && plan.outdated_statuses.is_empty() {
            tx.commit().await
        } else {
            tx.commit_and_notify().await
        }?;
        state.revision = revision;
        Ok(counts)
    }
}

/// Returns the node of each write.
async fn write_nodes(tx: &mut Tx, scope: ScopeId, commit: &Commit, stamp: Stamp) -> Result<Vec<NodeRef>, Error> {
    let row = |write: &NodeWrite| -> [Param; 12] {
        let change_type = write.change.map(|index| commit.changes[index].change_type);
        [
            scope.0.into(),
            (&write.key).into(),
            (&write.id).into(),
            (&write.node_type).into(),
            (&write.url).into(),
            write.version.into(),
            stamp.revision.into(),
            change_type.map(|_| stamp.now).into(),
            (change_type == Some(ChangeType::Deleted)).then_some(stamp.now).into(),
            (&write.attrs).into(),
            (&write.fingerprint).into(),
            write.is_followed.then_some(1_i64).into(),
        ]
    };
    let mut refs: HashMap<String, i64> = HashMap::with_capacity(commit.writes.len());
    for chunk in commit.writes.chunks(CHUNK) {
        let mut upsert = sql(
            "INSERT INTO nodes (scope, key, id, type, url, version, revision, changed_at, deleted_at, attrs, fingerprint, followed)",
        );
        upsert.push_rows(chunk.iter().map(row)).cached_if(chunk.len() == CHUNK).push(
            " ON CONFLICT (scope, key) DO UPDATE SET id = excluded.id, type = excluded.type, url = excluded.url,
                  version = excluded.version, revision = excluded.revision, deleted_at = excluded.deleted_at,
                  changed_at = coalesce(excluded.changed_at, nodes.changed_at), attrs = excluded.attrs,
                  followed = excluded.followed
              RETURNING key, ref",
        );
        refs.extend(upsert.all::<(String, i64)>(&mut *tx).await?);
    }
    let node = |write: &NodeWrite| refs.get(&write.key).map(|node| NodeRef(*node));
    commit
        .writes
        .iter()
        .map(|write| node(write).ok_or_else(|| Error::Source(format!("{:?} cannot be a key", write.key))))
        .collect()
}

/// Inserts the changes, and returns the node and the id of each, for the runs that it queues.
async fn write_changes(
    tx: &mut Tx,
    scope: ScopeId,
    commit: &Commit,
    nodes: &[NodeRef],
    stamp: Stamp,
) -> Result<Vec<Subject>, Error> {
    let changed: Vec<_> = commit
        .writes
        .iter()
        .zip(nodes)
        .filter_map(|(write, node)| Some((write, *node, &commit.changes[write.change?])))
        .collect();
    let mut ids: HashMap<i64, i64> = HashMap::new();
    for chunk in changed.chunks(CHUNK) {
        let rows = chunk.iter().map(|(_, node, change)| {
            Ok([node.0.into(), stamp.now.into(), change.change_type.as_str().into(), to_json(&change.changes)?.into()])
        });
        let mut insert = sql("INSERT INTO changes (node, at, type, changes)");
        insert
            .push_rows(rows.collect::<Result<Vec<_>, Error>>()?)
            .push(" RETURNING node, id")
            .cached_if(chunk.len() == CHUNK);
        ids.extend(insert.all::<(i64, i64)>(&mut *tx).await?);
    }
    let subjects = changed.into_iter().map(|(write, node, _)| Subject {
        node: Some(node),
        change: ids.get(&node.0).copied().map(ChangeId),
        tally: write.counts_against.as_ref().map(|key| format!("{}/{key}", scope.0)),
    });
    Ok(subjects.collect())
}
