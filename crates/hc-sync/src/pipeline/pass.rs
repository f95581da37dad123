//! One pass over one scope: fetch, compare, plan, commit, page by page.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use hc_provider::http::Priority;
use hc_provider::{Context, Coverage, Ending, Error, Fate, Mode, Page, Pages, Scope};
use tokio::task::JoinSet;
use tracing::{Instrument, Span, debug};

use super::compare::{Comparer, KEYS_PER_READ};
use crate::commit::Commit;
use crate::store::{Deletion, Prior, ScopeId, ScopeState};
use crate::{Batch, Counts, Link, Planner, Progress, Queue, Relations, Source, SyncOptions};

/// How far the provider may run ahead of the store. Pages that wait are committed together.
const PAGES_AHEAD: usize = 4;

pub(super) struct Pass<'a> {
    pub(super) queue: &'a Queue,
    pub(super) context: &'a Context,
    pub(super) id: ScopeId,
    pub(super) scope: &'a Arc<dyn Scope>,
    pub(super) source: &'a Source,
    pub(super) all_sources: &'a [Source],
    pub(super) options: &'a SyncOptions,
    pub(super) covering: &'a [&'a str],
    pub(super) links: &'a [&'a Link],
    /// The keys of records to ask for directly.
    pub(super) hinted: &'a [&'a str],
    pub(super) planner: &'a dyn Planner,
    /// Whether a full pass that is due is left for later, since enough others are under way.
    pub(super) defers_full_pass: bool,
}

pub(super) enum PassResult {
    UpToDate,
    Again,
    Moved(Arc<dyn Scope>),
}

/// As in [`Progress`].
#[derive(Default)]
struct PagesRead {
    read: usize,
    total: Option<u64>,
}

/// The keys that a pass has met, at eight bytes each. A collision could only put off a deletion.
#[derive(Default)]
struct Seen(HashSet<u64>, RandomState);

impl Seen {
    fn insert(&mut self, key: &str) {
        self.0.insert(self.1.hash_one(key));
    }

    fn contains(&self, key: &str) -> bool {
        self.0.contains(&self.1.hash_one(key))
    }
}

impl Pass<'_> {
    pub(super) async fn run(&self, force_full: bool, counts: &mut Counts) -> Result<PassResult, Error> {
        let mut state = self.queue.store.scope_state(self.id).await?;
        self.relink(&mut state).await?;
        let mode = self.mode(&state, force_full);
        debug!(?mode, "pass started");
        if mode == Mode::Full {
            self.queue.store.begin_full_pass(self.id).await?;
        }

        let wants_estimate = mode == Mode::First && self.options.estimate_totals;
        let estimate = if wants_estimate { self.scope.estimate_size().await } else { None };

        // The provider has a task of its own, so that it fetches and parses while pages are stored.
        let (sender, mut receiver) = Pages::channel(PAGES_AHEAD);
        let scope = self.scope.clone();
        let cursor = state.cursor.clone();
        let mut reader = JoinSet::new();
        let read = async move { scope.read(mode, cursor, sender).await };
        reader.spawn(Priority::current().of(read).instrument(Span::current()));

        let mut seen = Seen::default();
        let mut asked = HashSet::new();
        let mut gone = Vec::new();
        let mut pages: Vec<Page> = Vec::new();
        while receiver.recv_many(&mut pages, PAGES_AHEAD).await > 0 {
            for record in pages.iter().flat_map(|page| &page.records) {
                seen.insert(&record.key);
            }
            gone.extend(pages.iter_mut().flat_map(|page| std::mem::take(&mut page.gone)));
            let read = pages.iter().map(|page| page.records.len()).sum();
            let total = pages.iter().find_map(|page| page.total).or(estimate);
            let mut commit = self.compare_pages(std::mem::take(&mut pages), mode, &mut state).await?;
            asked.extend(std::mem::take(&mut commit.asked));
            let stored = self.plan_and_commit(&commit, &mut state, Some(PagesRead { read, total })).await?;
            let Counts { created, updated, deleted, queued, skipped } = stored;
            debug!(read, created, updated, deleted, queued, skipped, "page stored");
            *counts += stored;
        }
        let ending =
            reader.join_all().await.pop().ok_or_else(|| Error::Source("the provider gave no result".to_owned()))??;
        let (coverage, cursor, again) = match ending {
            Ending::Moved(successor) => {
                debug!(to = successor.name(), "pass ended, since the scope has moved");
                return Ok(PassResult::Moved(successor));
            }
            Ending::Done { coverage, cursor, again } => (coverage, cursor, again),
        };

        // A first pass may have resumed after a failure, so a node that it did not see may still exist.
        let saw_everything = coverage == Coverage::Snapshot || (coverage == Coverage::Listing && mode != Mode::First);
        if saw_everything {
            self.remove_unseen(&seen, coverage, &mut state, counts).await?;
        }
        // This comes before the cursor moves past them.
        for key in &gone {
            *counts += self.ask_directly(key, &mut asked, &mut state).await?;
        }
        if mode != Mode::Changes || cursor != state.cursor {
            state.name = Some(self.scope.name());
            state.cursor = cursor;
            state.full_at = if mode == Mode::Changes { state.full_at } else { Some(self.queue.store.now()) };
            if mode != Mode::Changes {
                state.following = self.following();
            }
            self.queue.store.end_pass(self.id, &state).await?;
        }
        for key in self.hinted {
            *counts += self.ask_directly(key, &mut asked, &mut state).await?;
        }
        *counts += self.follow(&asked, &mut state).await?;
        if let Some(deletion) = state.refused_deletion {
            debug!(missing = deletion.missing, of = deletion.of, "mass deletion still refused");
            return Err(deletion.refusal());
        }
        let Counts { created, updated, deleted, queued, skipped } = *counts;
        debug!(?coverage, again, created, updated, deleted, queued, skipped, "pass ended");
        Ok(if again { PassResult::Again } else { PassResult::UpToDate })
    }

    async fn ask_directly(
        &self,
        key: &str,
        asked: &mut HashSet<String>,
        state: &mut ScopeState,
    ) -> Result<Counts, Error> {
        let prior = self.queue.store.priors(self.id, &[key]).await?.remove(key);
        let mut commit = Commit::default();
        let fate = self.comparer(state).reread(key, prior.as_ref()).await?;
        self.comparer(state).apply(fate, prior.as_ref(), &mut commit).await?;
        asked.extend(std::mem::take(&mut commit.asked));
        self.plan_and_commit(&commit, state, None).await
    }

    fn following(&self) -> String {
        self.scope.follower().map(|follower| follower.settings()).unwrap_or_default()
    }

    /// Asks about each followed node, unless this pass has `asked` already.
    async fn follow(&self, asked: &HashSet<String>, state: &mut ScopeState) -> Result<Counts, Error> {
        if state.following.is_empty() {
            return Ok(Counts::default());
        }
        let comparer = Comparer { asks_about_all: true, ..self.comparer(state) };
        let followed = self.queue.store.followed(self.id).await?;
        let records =
            followed.iter().filter(|prior| !asked.contains(&prior.key)).map(|prior| comparer.as_listed(prior));
        let mut commit = Commit::default();
        comparer.compare_all(records.collect::<Result<_, _>>()?, &mut commit).await?;
        self.plan_and_commit(&commit, state, None).await
    }

    fn mode(&self, state: &ScopeState, force_full: bool) -> Mode {
        let now = self.queue.store.now();
        let is_due = match state.refused_deletion {
            Some(deletion) => {
                self.source.may_try_full_pass(state.full_tried_at, now)
                    || deletion.is_cheap_to_recheck()
                    || self.allows_deletes()
            }
            None => !self.defers_full_pass && self.source.is_full_pass_due(state.full_at, state.full_tried_at, now),
        };
        match &state.name {
            None => Mode::First,
            Some(name) if force_full || is_due || *name != self.scope.name() => Mode::Full,
            Some(_) if state.following != self.following() => Mode::Full,
            Some(_) => Mode::Changes,
        }
    }

    async fn compare_pages(&self, pages: Vec<Page>, mode: Mode, state: &mut ScopeState) -> Result<Commit, Error> {
        let mut commit = Commit::default();
        let mut records = Vec::new();
        for page in pages {
            if state.baseline_from.is_none() {
                state.baseline_from = page.began;
                commit.baseline_from = page.began;
            }
            commit.cursor = page.cursor.or(commit.cursor);
            records.extend(page.records);
        }
        if state.has_baseline() {
            // So that runs are queued in the order of their changes, whatever that of the listing.
            records.sort_by_key(|record| record.updated_at);
        }
        Comparer { asks_about_all: mode != Mode::Changes, ..self.comparer(state) }
            .compare_all(records, &mut commit)
            .await?;
        Ok(commit)
    }

    /// Gives the stored nodes their edges anew, if the rules for those have changed.
    async fn relink(&self, state: &mut ScopeState) -> Result<(), Error> {
        let rules: String = self.links.iter().flat_map(|link| [&link.name, "\n"]).collect();
        if rules == state.links {
            return Ok(());
        }
        // Store a value that matches no rule set, so that a crash before the end makes the next sync relink everything.
        self.queue.store.set_links(self.id, "?").await?;
        let mut after = String::new();
        while let Some(priors) = self.next_stored(&mut after, |_| true).await? {
            let mut commit = Commit::default();
            priors.iter().try_for_each(|prior| self.comparer(state).relink(prior, &mut commit))?;
            self.plan_and_commit(&commit, state, None).await?;
        }
        self.queue.store.set_links(self.id, &rules).await
    }

    async fn remove_unseen(
        &self,
        seen: &Seen,
        coverage: Coverage,
        state: &mut ScopeState,
        counts: &mut Counts,
    ) -> Result<(), Error> {
        let gone = self.find_gone(seen, coverage, state, counts).await?;
        // Nodes that arrived since an earlier refusal must not make the same loss look small.
        let of = state.refused_deletion.map_or(state.nodes, |earlier| earlier.of);
        let deletion = Deletion { missing: gone.len() as i64, of };
        if deletion.is_mass_deletion() && !self.allows_deletes() {
            debug!(missing = deletion.missing, of, "mass deletion refused");
            self.queue.store.set_refused_deletion(self.id, Some(deletion)).await?;
            return Err(deletion.refusal());
        }
        for keys in gone.chunks(KEYS_PER_READ) {
            let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
            let priors = self.queue.store.priors(self.id, &keys).await?;
            let mut commit = Commit::default();
            for prior in keys.iter().filter_map(|key| priors.get(*key)) {
                self.comparer(state).apply(Fate::Gone, Some(prior), &mut commit).await?;
            }
            *counts += self.plan_and_commit(&commit, state, None).await?;
        }
        if state.refused_deletion.take().is_some() {
            self.queue.store.set_refused_deletion(self.id, None).await?;
        }
        Ok(())
    }

    /// The keys of the unseen nodes that are proved to be gone. One that turns out to be there is stored.
    async fn find_gone(
        &self,
        seen: &Seen,
        coverage: Coverage,
        state: &mut ScopeState,
        counts: &mut Counts,
    ) -> Result<Vec<String>, Error> {
        let mut gone = Vec::new();
        let mut after = String::new();
        while let Some(unseen) = self.next_stored(&mut after, |key| !seen.contains(key)).await? {
            let mut commit = Commit::default();
            for prior in unseen {
                let comparer = self.comparer(state);
                let is_snapshot = coverage == Coverage::Snapshot;
                match if is_snapshot { Fate::Gone } else { comparer.reread(&prior.key, Some(&prior)).await? } {
                    Fate::Gone => gone.push(prior.key),
                    fate => comparer.apply(fate, Some(&prior), &mut commit).await?,
                }
            }
            *counts += self.plan_and_commit(&commit, state, None).await?;
        }
        Ok(gone)
    }

    fn allows_deletes(&self) -> bool {
        self.source.allow_deletes || self.options.allow_deletes
    }

    /// The next batch of stored nodes past the key `after`, without the unwanted and the deleted. `None` at the end.
    async fn next_stored(
        &self,
        after: &mut String,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Option<Vec<Prior>>, Error> {
        let keys = self.queue.store.keys_after(self.id, after).await?;
        let Some(last) = keys.last() else { return Ok(None) };
        after.clone_from(last);
        let wanted: Vec<&str> = keys.iter().map(String::as_str).filter(|key| is_wanted(key)).collect();
        let mut priors = self.queue.store.priors(self.id, &wanted).await?;
        Ok(Some(
            wanted.iter().filter_map(|key| priors.remove(*key)).filter(|prior| prior.deleted_at.is_none()).collect(),
        ))
    }

    /// The parts of nodes come in a commit of their own, so that the planner finds those nodes stored.
    async fn plan_and_commit(
        &self,
        commit: &Commit,
        state: &mut ScopeState,
        pages: Option<PagesRead>,
    ) -> Result<Counts, Error> {
        let mut counts = self.plan_and_commit_once(commit, state, pages).await?;
        if !commit.parts.is_empty() {
            let mut parts = Commit::default();
            self.comparer(state).compare_all(commit.parts.clone(), &mut parts).await?;
            counts += self.plan_and_commit_once(&parts, state, None).await?;
        }
        Ok(counts)
    }

    async fn plan_and_commit_once(
        &self,
        commit: &Commit,
        state: &mut ScopeState,
        pages: Option<PagesRead>,
    ) -> Result<Counts, Error> {
        let changed = commit.writes.iter().filter_map(|write| Some((write, &commit.changes[write.change?])));
        let relations: Vec<Relations<'_>> = changed
            .map(|(write, change)| Relations {
                store: &self.queue.store,
                provider: &*self.source.provider,
                scope: self.id,
                key: &write.key,
                node: &change.node,
                version: write.version,
            })
            .collect();
        let batch = Batch {
            relations: &relations,
            changes: &commit.changes,
            baseline: &commit.baseline,
            sources: self.covering,
            people: self.scope.people(),
        };
        let is_empty = batch.changes.is_empty() && batch.baseline.is_empty();
        // A planner's requests ask who made a change, and a run is waiting on the answer.
        let plan = if is_empty { Default::default() } else { Priority::Urgent.of(self.planner.plan(&batch)).await? };
        let counts = self.queue.commit(self.id, state, commit, &plan).await?;
        let PagesRead { read, total } = pages.unwrap_or_default();
        self.planner.committed(&Progress { scope: &self.scope.name(), read, total, counts });
        Ok(counts)
    }

    fn comparer<'a>(&'a self, state: &'a ScopeState) -> Comparer<'a> {
        Comparer {
            store: &self.queue.store,
            context: self.context,
            id: self.id,
            scope: self.scope.as_ref(),
            source: self.source,
            all_sources: self.all_sources,
            state,
            links: self.links,
            asks_about_all: false,
        }
    }
}
