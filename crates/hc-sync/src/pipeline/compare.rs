//! What an incoming record means, given the stored copy.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use hc_diff::{Comparison, Node, NodeChange};
use hc_provider::{Context, Edge, Error, Fate, Record, Scope};
use jiff::Timestamp;

use crate::commit::{Commit, MoveCandidate, NodeWrite};
use crate::store::{Prior, ScopeId, ScopeState};
use crate::{Initial, Link, Source, Store};

/// Keys for each read, well below any database's limit on parameters.
pub(super) const KEYS_PER_READ: usize = 1000;

pub(super) struct Comparer<'a> {
    pub(super) store: &'a Store,
    pub(super) context: &'a Context,
    pub(super) id: ScopeId,
    pub(super) scope: &'a dyn Scope,
    pub(super) source: &'a Source,
    pub(super) all_sources: &'a [Source],
    pub(super) state: &'a ScopeState,
    pub(super) links: &'a [&'a Link],
    /// Whether the follower is asked about every record, and not only about those that may have changed.
    pub(super) asks_about_all: bool,
}

enum Verdict {
    Unchanged,
    /// Worth storing, but no change.
    StoreOnly(NodeWrite),
    Baseline(NodeWrite, NodeChange),
    Changed(NodeWrite, NodeChange),
}

impl Verdict {
    fn add_to(self, commit: &mut Commit) {
        match self {
            Self::Unchanged => {}
            Self::StoreOnly(write) => commit.writes.push(write),
            Self::Baseline(write, change) => {
                commit.writes.push(write);
                commit.baseline.push(change);
            }
            Self::Changed(write, change) => commit.add_change(write, change),
        }
    }
}

impl Comparer<'_> {
    pub(super) async fn compare_all(&self, records: Vec<Record>, commit: &mut Commit) -> Result<(), Error> {
        let mut records = newest_of_each(records);
        let mut priors = HashMap::new();
        for chunk in records.chunks(KEYS_PER_READ) {
            let keys: Vec<&str> = chunk.iter().map(|record| record.key.as_str()).collect();
            priors.extend(self.store.priors(self.id, &keys).await?);
        }
        self.complete(&mut records, &priors, self.asks_about_all, commit).await?;
        let move_candidates =
            self.move_candidates(records.iter().filter(|record| !priors.contains_key(&record.key))).await?;
        for record in records {
            let Some(prior) = priors.get(&record.key) else {
                self.compare_new(record, &move_candidates, commit).await?.add_to(commit);
                continue;
            };
            // Of two different copies with one timestamp, only the server knows which is the newer.
            let has_same_version = prior.version.is_some()
                && prior.version == version(&record)
                && (record.may_be_stale || prior.deleted_at.is_some());
            let verdict = self.compare(record, Some(prior))?;
            let is_listed_differently = matches!(&verdict, Verdict::Changed(_, change)
                if change.changes.is_empty() || !change.changes.iter().all(|part| self.is_followed_attr(&part.field)));
            if !has_same_version || !is_listed_differently {
                verdict.add_to(commit);
                continue;
            }
            match self.reread(&prior.key, Some(prior)).await? {
                Fate::Unknown if prior.deleted_at.is_none() => verdict.add_to(commit),
                fate => self.apply(fate, Some(prior), commit).await?,
            }
        }
        Ok(())
    }

    /// Asks the server about one record. One that has moved is gone, unless its new scope will take it over.
    pub(super) async fn reread(&self, key: &str, prior: Option<&Prior>) -> Result<Fate, Error> {
        let fate = self.scope.reread(key, prior.map(|prior| prior.node_type.as_str())).await?;
        let Fate::Moved { scope, key: new_key } = &fate else { return Ok(fate) };
        let Some(new_scope) = self.store.mirrored_scope(scope, self.all_sources).await? else { return Ok(Fate::Gone) };
        let is_stored = async |scope, key: &str| {
            let priors = self.store.priors(scope, &[key]).await?;
            Ok::<_, Error>(priors.values().any(|prior| prior.deleted_at.is_none()))
        };
        // Read the new scope first. Otherwise a node that moves between the two reads would seem to be in both.
        let is_stored_twice = is_stored(new_scope, new_key).await? && is_stored(self.id, key).await?;
        Ok(if is_stored_twice { Fate::Gone } else { fate })
    }

    /// Acts on the server's direct answer about a node.
    pub(super) async fn apply(&self, mut fate: Fate, prior: Option<&Prior>, commit: &mut Commit) -> Result<(), Error> {
        if let Fate::Present(record) = &mut fate {
            let priors = prior.map(|prior| (prior.key.clone(), prior.clone())).into_iter().collect();
            self.complete(std::slice::from_mut(record), &priors, true, commit).await?;
        }
        match (fate, prior) {
            (Fate::Present(record), None) => {
                let move_candidates = self.move_candidates([&*record]).await?;
                self.compare_new(*record, &move_candidates, commit).await?.add_to(commit);
            }
            (Fate::Present(record), _) => self.compare(*record, prior)?.add_to(commit),
            (Fate::Gone, Some(prior @ Prior { deleted_at: None, .. })) => {
                let node = prior.node()?;
                commit.add_change(NodeWrite::new(prior.key.clone(), &node, prior.version)?, NodeChange::deleted(node));
            }
            (Fate::Gone | Fate::Moved { .. } | Fate::Unknown, _) => {}
        }
        Ok(())
    }

    /// Writes a stored node again, for the sake of its edges.
    pub(super) fn relink(&self, prior: &Prior, commit: &mut Commit) -> Result<(), Error> {
        let node = prior.node()?;
        let mut write = NodeWrite::new(prior.key.clone(), &node, prior.version)?;
        write.edges = self.edges(&node);
        write.is_followed = self.is_followed(&node);
        commit.writes.push(write);
        Ok(())
    }

    /// The stored nodes that these new records may have been moved from, by fingerprint.
    async fn move_candidates<'r>(
        &self,
        new: impl IntoIterator<Item = &'r Record>,
    ) -> Result<HashMap<String, Vec<MoveCandidate>>, Error> {
        // Baseline records fire no hooks, so there is no need to find out whether they were moved.
        let may_fire = |record: &&Record| self.state.has_baseline() || self.is_newly_created(record);
        let fingerprints: Vec<&str> =
            new.into_iter().filter(may_fire).filter_map(|record| record.fingerprint.as_deref()).collect();
        self.store.move_candidates(self.id, &fingerprints).await
    }

    /// A record that this scope has never had is new, unless it was moved here from another.
    async fn compare_new(
        &self,
        record: Record,
        move_candidates: &HashMap<String, Vec<MoveCandidate>>,
        commit: &Commit,
    ) -> Result<Verdict, Error> {
        for candidate in
            record.fingerprint.as_ref().and_then(|fingerprint| move_candidates.get(fingerprint)).into_iter().flatten()
        {
            let earlier = candidate.prior.node()?;
            let is_taken = commit.writes.iter().any(|write| write.moved_from == Some(candidate.node_ref()));
            if !is_taken
                && earlier.node_type == record.node.node_type
                && self.scope.was_moved_from(&record.node, &earlier).await?
            {
                let mut write = NodeWrite::new(record.key.clone(), &record.node, version(&record))?;
                write.edges = self.edges(&record.node);
                write.is_followed = self.is_followed(&record.node);
                write.counts_against = record.counts_against;
                write.moved_from = Some(candidate.node_ref());
                return Ok(self.compare_update(write, earlier, record.node));
            }
        }
        self.compare(record, None)
    }

    fn compare_update(&self, write: NodeWrite, mut prior: Node, node: Node) -> Verdict {
        self.align_followed_attrs(&mut prior, &node);
        let comparison = Comparison::new().ignore(&self.source.ignore).unordered(&self.source.unordered);
        match comparison.change(prior, node) {
            Some(change) => Verdict::Changed(write, change),
            None => Verdict::StoreOnly(write),
        }
    }

    fn compare(&self, mut record: Record, prior: Option<&Prior>) -> Result<Verdict, Error> {
        let is_newly_created = self.is_newly_created(&record);
        let mut write = match record.json.take() {
            Some(json) => NodeWrite::with_json(record.key.clone(), &record.node, version(&record), json),
            None => NodeWrite::new(record.key.clone(), &record.node, version(&record))?,
        };
        let is_same = |prior: &Prior| {
            (&prior.attrs, &prior.id, &prior.node_type, prior.version, prior.deleted_at)
                == (&write.attrs, &write.id, &write.node_type, write.version, None)
        };
        if prior.is_some_and(|prior| (write.version.is_some() && write.version < prior.version) || is_same(prior)) {
            return Ok(Verdict::Unchanged);
        }
        write.edges = self.edges(&record.node);
        write.is_followed = self.is_followed(&record.node);
        write.is_new = prior.is_none();
        write.counts_against = record.counts_against;
        write.fingerprint = record.fingerprint;
        Ok(match prior {
            None if !is_newly_created => Verdict::Baseline(write, NodeChange::created(record.node)),
            None | Some(Prior { deleted_at: Some(_), .. }) => Verdict::Changed(write, NodeChange::created(record.node)),
            Some(prior) => self.compare_update(write, self.renamed(prior.node()?, &record.node), record.node),
        })
    }

    fn edges(&self, node: &Node) -> Vec<Edge> {
        let mut edges = self.scope.edges(node);
        edges.extend(self.links.iter().filter_map(|link| (link.edge)(node)));
        edges.retain(Edge::has_valid_target);
        edges
    }

    /// Whether a record that the store has never had appeared after the baseline began, and so fires hooks.
    pub(super) fn is_newly_created(&self, record: &Record) -> bool {
        let baseline_is_done = self.state.has_baseline();
        match (self.state.baseline_from, record.created_at, record.updated_at) {
            _ if record.is_old => false,
            _ if self.source.initial == Initial::Fire => true,
            (Some(began), _, Some(updated_at)) if baseline_is_done => updated_at >= began,
            (Some(began), Some(created_at), _) => created_at > began,
            _ => baseline_is_done,
        }
    }

    /// The prior node under its scope's present name, so that a rename is no change.
    fn renamed(&self, mut prior: Node, node: &Node) -> Node {
        prior.id.clone_from(&node.id);
        prior.attrs.extend(self.scope.naming_attrs().iter().map(|attr| ((*attr).to_owned(), node.attr(attr).clone())));
        prior
    }
}

pub(super) fn version(record: &Record) -> Option<i64> {
    record.updated_at.map(Timestamp::as_millisecond)
}

/// A record that moved between two pages of one commit is in both.
fn newest_of_each(records: Vec<Record>) -> Vec<Record> {
    let mut newest: Vec<Record> = Vec::with_capacity(records.len());
    let mut places = HashMap::with_capacity(records.len());
    for record in records {
        match places.entry(record.key.clone()) {
            Entry::Vacant(place) => {
                place.insert(newest.len());
                newest.push(record);
            }
            Entry::Occupied(place) if record.updated_at >= newest[*place.get()].updated_at => {
                newest[*place.get()] = record
            }
            Entry::Occupied(_) => {}
        }
    }
    newest
}
