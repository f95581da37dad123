use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use hc_provider::Provider;
use jiff::Timestamp;

use crate::Link;

/// A full pass that failed is put off this long, so that it cannot starve the passes for changes.
const FULL_PASS_RETRY: Duration = Duration::from_secs(60 * 60);

/// What to do about the nodes that are there when a scope is first read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Initial {
    /// They are a baseline: stored, but no change.
    #[default]
    Skip,
    /// Each is a created node.
    Fire,
}

/// A named provider, with the settings that the pipeline applies to it.
///
/// A provider of your own has all that the built-in ones have:
/// the baseline, the diff, and runs that are queued once.
///
/// ```
/// use std::sync::Arc;
///
/// use hc_diff::Node;
/// use hc_sync::*;
///
/// /// The environment's variables, as one scope.
/// #[derive(Clone)]
/// struct Variables([String; 1]);
///
/// #[async_trait]
/// impl Provider for Variables {
///     fn selectors(&self) -> &[String] {
///         &self.0
///     }
///     fn node_types(&self) -> Vec<NodeType> {
///         vec![NodeType::new(Node::from_json("", "Variable", "".into()))]
///     }
///     async fn scopes(&self, _: &Context) -> Vec<Result<Arc<dyn Scope>, Error>> {
///         vec![Ok(Arc::new(self.clone()))]
///     }
/// }
///
/// #[async_trait]
/// impl Scope for Variables {
///     fn key(&self) -> String {
///         "env".to_owned()
///     }
///     fn name(&self) -> String {
///         "the environment".to_owned()
///     }
///     async fn read(&self, _: Mode, _cursor: Option<String>, pages: Pages) -> Result<Ending, Error> {
///         let value = std::env::var("PATH").map_err(|error| Error::Source(error.to_string()))?;
///         let node = Node::from_json("env:PATH", "Variable", value.into());
///         pages.send(Page::new(vec![Record::new("PATH", node)])).await?;
///         Ok(Ending::done(Coverage::Snapshot, None))
///     }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// let store = Store::open(folder.path().join("mirror.db")).await?;
/// let syncer = Syncer::new(store, vec![Source::new("env", Variables(["env/".to_owned()]))]);
/// assert_eq!(syncer.sync(&Default::default(), &()).await.counts.created, 1);
/// assert_eq!(syncer.sync(&Default::default(), &()).await.counts.created, 0);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct Source {
    /// What hooks and people call it.
    pub name: String,
    /// Where its nodes come from.
    pub provider: Arc<dyn Provider>,
    /// Dotted paths of attrs that are stored but are no change.
    pub ignore: Vec<String>,
    /// Dotted paths of lists whose order is no change.
    pub unordered: Vec<String>,
    /// Whether a pass may delete ten or more of a scope's nodes when that is over half of them.
    pub allow_deletes: bool,
    /// Whether its first pass is a baseline.
    pub initial: Initial,
    /// How often everything is read, to find what changed or vanished without a trace.
    pub full_interval: Duration,
    /// Rules for more edges from its nodes.
    pub links: Vec<Link>,
}

impl Source {
    /// A source that ignores what its provider suggests, begins with a baseline, and is read in
    /// full once a day.
    pub fn new(name: impl Into<String>, provider: impl Provider + 'static) -> Self {
        Self {
            name: name.into(),
            ignore: provider.default_ignore(),
            unordered: Vec::new(),
            allow_deletes: !provider.listing_may_be_wrong(),
            provider: Arc::new(provider),
            initial: Initial::default(),
            full_interval: Duration::from_secs(24 * 60 * 60),
            links: Vec::new(),
        }
    }

    /// Sets whether its first pass is a baseline.
    #[must_use]
    pub fn initial(self, initial: Initial) -> Self {
        Self { initial, ..self }
    }

    /// Whether the two may cover one scope. They must then have no [`disagreement`](Self::disagreement).
    pub fn overlaps(&self, other: &Self) -> bool {
        self.provider.selectors().iter().any(|selector| other.covers(selector))
            || other.provider.selectors().iter().any(|selector| self.covers(selector))
    }

    /// The name of a setting on which the two would disagree about a scope that they share.
    pub fn disagreement(&self, other: &Self) -> Option<&'static str> {
        let are_same = |a: &[String], b: &[String]| BTreeSet::from_iter(a) == BTreeSet::from_iter(b);
        let agreements = [
            ("ignore", are_same(&self.ignore, &other.ignore)),
            ("unordered", are_same(&self.unordered, &other.unordered)),
            ("initial", self.initial == other.initial),
            ("allow_deletes", self.allow_deletes == other.allow_deletes),
        ];
        let of_providers = self.provider.shared_settings().into_iter().zip(other.provider.shared_settings());
        let of_providers = of_providers.map(|(own, other)| (own.0, own == other));
        agreements.into_iter().chain(of_providers).find_map(|(setting, agree)| (!agree).then_some(setting))
    }

    pub(crate) fn covers(&self, address: &str) -> bool {
        self.provider.selectors().iter().any(|selector| address.starts_with(selector))
    }

    /// For a scope whose last full pass ended at `full_at`, and whose last one began at `tried_at`.
    pub(crate) fn is_full_pass_due(
        &self,
        full_at: Option<Timestamp>,
        tried_at: Option<Timestamp>,
        now: Timestamp,
    ) -> bool {
        self.may_try_full_pass(tried_at, now) && has_elapsed(full_at, self.full_interval, now)
    }

    pub(crate) fn may_try_full_pass(&self, tried_at: Option<Timestamp>, now: Timestamp) -> bool {
        has_elapsed(tried_at, self.full_interval.min(FULL_PASS_RETRY), now)
    }
}

/// The difference is absolute, so that setting the clock back cannot delay a full pass for long.
fn has_elapsed(since: Option<Timestamp>, interval: Duration, now: Timestamp) -> bool {
    since.is_none_or(|since| now.duration_since(since).unsigned_abs() >= interval)
}

impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Source").field("name", &self.name).finish_non_exhaustive()
    }
}
