//! The one pipeline: find each source's scopes, and bring each up to date in passes.

mod compare;
mod deletions;
mod follow;
mod health;
mod pass;
mod report;
mod rota;
mod round;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use hc_provider::{Context, Error, Finding, Hint, Needs, Scope, SharedState, lock};
use tracing::{Instrument, debug_span};

use self::pass::{Pass, PassResult};
pub use self::report::{Report, SourceReport};
use self::rota::Rota;
use self::round::{Round, Slots};
use crate::store::ScopeId;
use crate::{Counts, Link, Planner, Queue, Source, StoredNode};

/// Bounds a provider that keeps asking for another pass, or a name that keeps moving.
const MAX_PASSES: usize = 4;

/// What one sync should do. By default, every source's changes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SyncOptions {
    /// Only the sources with these names.
    pub only: Option<Vec<String>>,
    /// Read everything, and not only what has changed.
    pub full: bool,
    /// Pass over a scope that this syncer read for another source so recently.
    pub fresh_for: Duration,
    /// Read only the scopes that these lead to, if they lead to any.
    pub hints: Vec<Hint>,
    /// Act as if every source had [`Source::allow_deletes`].
    pub allow_deletes: bool,
    /// Let a first pass spend a request on learning its [`Progress::total`](crate::Progress::total).
    pub estimate_totals: bool,
    /// For one of a series of polls by one syncer. It reads each scope that is active: with a change or a hint in
    /// the last hour, an unfinished run, or an open pull request of a run's. The others take turns until this time.
    pub take_turns_until: Option<Instant>,
}

/// Syncs sources into a store.
pub struct Syncer {
    queue: Queue,
    sources: Vec<Source>,
    shared: SharedState,
    /// When each scope was last read without error, and for which source.
    last_read: Mutex<HashMap<i64, (Instant, String)>>,
    rota: Rota,
    /// By each source's name.
    slots: HashMap<String, Slots>,
}

/// A scope, with the indexes of the reports of the sources that found it.
struct Found {
    scope: Arc<dyn Scope>,
    addresses: Vec<String>,
    finders: Vec<usize>,
    /// That of its first finder.
    context: Context,
}

impl Syncer {
    /// A syncer for all of a store's sources, even if it will only be asked for some: a change
    /// that one of them reads belongs to every one that covers its scope. Give it the store, or its [`Queue`].
    pub fn new(queue: impl Into<Queue>, sources: Vec<Source>) -> Self {
        let slots = sources.iter().map(|source| (source.name.clone(), Slots::default())).collect();
        Self {
            queue: queue.into(),
            sources,
            shared: SharedState::default(),
            last_read: Mutex::default(),
            rota: Rota::default(),
            slots,
        }
    }

    fn context(&self) -> Context {
        Context::new(Arc::new(self.queue.store.clone()), self.shared.clone())
    }

    /// Brings the store up to date. A source or scope that fails does not hold up the others.
    pub async fn sync(&self, options: &SyncOptions, planner: &dyn Planner) -> Report {
        self.sync_sources(options, planner).instrument(debug_span!("sync")).await
    }

    async fn sync_sources(&self, options: &SyncOptions, planner: &dyn Planner) -> Report {
        let is_wanted = |source: &&Source| options.only.as_ref().is_none_or(|names| names.contains(&source.name));
        let sources: Vec<&Source> = self.sources.iter().filter(is_wanted).collect();
        let contexts: Vec<Context> = sources.iter().map(|_| self.context()).collect();
        let mut report = Report::new(&sources);

        let listings =
            join_all(sources.iter().zip(&contexts).map(|(source, context)| source.provider.scopes(context))).await;
        let mut found = merge(listings, &contexts, &mut report);
        let is_hinted = |found: &Found| options.hints.iter().any(|hint| hint.leads_to(&found.addresses));
        let is_partial = found.iter().any(is_hinted);
        found.retain(|found| !is_partial || is_hinted(found));

        let (mut report, has_read) = Round::new(self, &sources, options, planner, report).run(&found).await;

        // Neither a sync of only the hinted scopes, nor one that found them all taken, speaks for the whole source.
        let knows_health = !is_partial && (has_read || found.is_empty());
        for (index, (source, context)) in report.sources.iter_mut().zip(&contexts).enumerate() {
            source.warnings = context.warnings();
            source.errors.extend(context.gaps());
            let own = found.iter().filter(|found| found.finders.contains(&index));
            let oldest_poll_at = own.filter_map(|found| self.rota.entry(&found.scope.key()).polled_at).min();
            let error = source.error_summary();
            let record = health::record(&self.queue, &source.name, error, context.requests_left(), oldest_poll_at);
            if knows_health && let Err(error) = record.await {
                source.add_error(error);
            }
        }
        report
    }

    /// Has a source's provider [try](hc_provider::Provider::probe) what it `needs`.
    pub async fn probe(&self, source: &Source, needs: &Needs) -> Option<Vec<Finding>> {
        source.provider.probe(&self.context(), needs).await
    }

    /// The scope that a stored node of this source is in, as its provider finds that now.
    pub async fn scope_of(&self, source: &Source, node: &StoredNode) -> Result<Arc<dyn Scope>, Error> {
        let (key, _) = self.queue.store.keys_of(node).await?;
        let mut failure = Error::Source(format!("the source `{}` no longer has {}", source.name, node.node.id));
        for scope in source.provider.scopes(&self.context()).await {
            match scope {
                Ok(scope) if scope.key() == key => return Ok(scope),
                Ok(_) => {}
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// The login behind the first source that has one. It is asked for once, and then remembered.
    pub async fn login(&self) -> Result<Option<String>, Error> {
        for source in &self.sources {
            if let Some(login) = source.provider.login(&self.context()).await? {
                return Ok(Some(login));
            }
        }
        Ok(None)
    }

    async fn sync_scope(
        &self,
        found: &Found,
        source: &Source,
        options: &SyncOptions,
        planner: &dyn Planner,
        defers_full_pass: bool,
        counts: &mut Counts,
    ) -> Result<(), Error> {
        let mut scope = found.scope.clone();
        let mut addresses = found.addresses.clone();
        let mut full = options.full;
        let hints = options.hints.iter().filter(|hint| hint.leads_to(&found.addresses));
        let mut hinted: Vec<&str> = hints.filter_map(|hint| hint.key.as_deref()).collect();
        let mut has_webhook = options.hints.iter().any(|hint| hint.names(&found.addresses));
        for _ in 0..MAX_PASSES {
            let (id, known) = self.queue.store.register_scope(&scope.key(), &addresses).await?;
            let covering = self.covering(source, &known)?;
            // Hold the lock from fetch to commit, or the slower of two syncs would compare an old copy with a new one.
            let _scope_lock = self.queue.store.lock(&format!("scope-{}", id.0)).await?;
            if !full && self.is_fresh(id, source, options.fresh_for) {
                return Ok(());
            }
            let linking = self.sources.iter().filter(|source| covering.contains(&source.name.as_str()));
            let links: Vec<&Link> = linking.flat_map(|source| &source.links).collect();
            let pass = Pass {
                queue: &self.queue,
                context: &found.context,
                id,
                scope: &scope,
                source,
                all_sources: &self.sources,
                options,
                covering: &covering,
                links: &links,
                hinted: &hinted,
                planner,
                defers_full_pass,
            };
            let result = pass.run(full, counts).await?;
            // After the pass, so that it delays no run.
            if std::mem::take(&mut has_webhook) {
                self.queue.store.record_webhook(id).await?;
            }
            match result {
                PassResult::Again => {
                    full = false;
                    hinted.clear();
                }
                PassResult::Moved(successor) => {
                    addresses = successor.addresses();
                    scope = successor;
                }
                PassResult::UpToDate => {
                    lock(&self.last_read).insert(id.0, (Instant::now(), source.name.clone()));
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// The names of all sources that cover a scope, which must agree with the one that reads it.
    fn covering(&self, reader: &Source, addresses: &[String]) -> Result<Vec<&str>, Error> {
        let covers =
            |source: &&Source| source.name == reader.name || addresses.iter().any(|address| source.covers(address));
        let names = self.sources.iter().filter(covers).map(|source| match reader.disagreement(source) {
            Some(setting) => Err(Error::Source(format!(
                "the sources `{}` and `{}` both cover it but differ in `{setting}`; give them the same",
                reader.name, source.name
            ))),
            None => Ok(source.name.as_str()),
        });
        names.collect()
    }

    fn is_fresh(&self, scope: ScopeId, source: &Source, fresh_for: Duration) -> bool {
        lock(&self.last_read)
            .get(&scope.0)
            .is_some_and(|(at, reader)| *reader != source.name && at.elapsed() < fresh_for)
    }
}

/// Makes one entry of a scope that several sources found.
fn merge(listings: Vec<Vec<Result<Arc<dyn Scope>, Error>>>, contexts: &[Context], report: &mut Report) -> Vec<Found> {
    let mut found: Vec<Found> = Vec::new();
    let mut by_key = HashMap::new();
    for (finder, listing) in listings.into_iter().enumerate() {
        for entry in listing {
            match entry {
                Err(error) => report.sources[finder].add_error(error),
                Ok(scope) => {
                    let index = *by_key.entry(scope.key()).or_insert(found.len());
                    if index == found.len() {
                        found.push(Found {
                            scope: scope.clone(),
                            addresses: Vec::new(),
                            finders: Vec::new(),
                            context: contexts[finder].clone(),
                        });
                    }
                    found[index].addresses.extend(scope.addresses());
                    found[index].finders.push(finder);
                    found[index].finders.dedup();
                }
            }
        }
    }
    found
}
