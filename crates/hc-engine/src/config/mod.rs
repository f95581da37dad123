//! `hardcopy.yaml`, parsed and compiled once. Nothing past this module sees an unchecked value.

mod hook;
mod last_good;
mod link;
mod lint;
mod policy;
mod problem;
mod providers;
mod read;
mod scalars;
mod schema;
mod script;
mod source;
mod store;
mod unexpanded;
mod view;

use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::hook::{By, Hook};
pub use self::lint::CommandText;
use self::problem::{Place, Problem};
pub(crate) use self::providers::CustomProviders;
pub(crate) use self::read::ConfigFile;
use self::scalars::Period;
pub use self::scalars::parse_duration;
pub use self::schema::schema;
pub(crate) use self::script::Script;
pub(crate) use self::source::Source;
pub(crate) use self::store::StoreLocation;
pub(crate) use self::view::View;
use crate::error::Error;

const DEFAULT_RETENTION: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const DEFAULT_QUERY_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_LEASE: Duration = Duration::from_secs(30);

/// The whole of `hardcopy.yaml`.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with `sources` and `hooks`")]
struct Written {
    /// Where nodes and runs are kept: an SQLite file, or a postgres:// URL.
    store: Option<String>,
    /// How long finished runs, their logs, changes and events are kept.
    retention: Option<Period>,
    /// With PostgreSQL, how long a worker may be silent before its runs are lost.
    lease: Option<Period>,
    /// How long a query or a view's query may take.
    query_timeout: Option<Period>,
    /// The most runs of all hooks under way at once.
    concurrency: Option<NonZeroU32>,
    /// What to mirror.
    #[schemars(default, schema_with = "schema::sources")]
    sources: Option<Vec<Value>>,
    /// What to run, and when.
    #[schemars(with = "Option<Vec<hook::Written>>")]
    hooks: Option<Vec<Value>>,
    /// Folders of files to keep current.
    views: Option<Vec<view::Written>>,
}

pub(crate) struct Config {
    pub(crate) store: StoreLocation,
    pub(crate) lease: Duration,
    pub(crate) query_timeout: Duration,
    pub(crate) retention: Duration,
    pub(crate) concurrency: Option<u32>,
    pub(crate) sources: Vec<Source>,
    pub(crate) hooks: Vec<Hook>,
    pub(crate) views: Vec<View>,
}

impl Config {
    fn compile(document: &Value, file: &ConfigFile) -> Result<Self, Problem> {
        let root = file.root();
        let top = Place::default();
        let written: Written = top.read(document, &[])?;
        let mut config = Self::with_only_a_store(written.store.as_deref(), root)?;
        config.retention = written.retention.map_or(DEFAULT_RETENTION, |period| period.0);
        config.lease = Period::positive(written.lease, &top.at("lease"))?.unwrap_or(DEFAULT_LEASE);
        config.query_timeout =
            Period::positive(written.query_timeout, &top.at("query_timeout"))?.unwrap_or(DEFAULT_QUERY_TIMEOUT);
        config.concurrency = written.concurrency.map(NonZeroU32::get);
        for (index, source) in written.sources.iter().flatten().enumerate() {
            config.sources.push(Source::compile(source, top.at("sources").at(index), file, &config.sources)?);
        }
        for (index, hook) in written.hooks.iter().flatten().enumerate() {
            config.hooks.push(Hook::compile(hook, top.at("hooks").at(index), &config)?);
        }
        for (index, view) in written.views.into_iter().flatten().enumerate() {
            config.views.push(view.compile(&top.at("views").at(index), root, &config.views)?);
        }
        Ok(config)
    }

    fn with_only_a_store(store: Option<&str>, root: &Path) -> Result<Self, Problem> {
        Ok(Self {
            store: StoreLocation::compile(store, root)?,
            lease: DEFAULT_LEASE,
            query_timeout: DEFAULT_QUERY_TIMEOUT,
            retention: DEFAULT_RETENTION,
            concurrency: None,
            sources: Vec::new(),
            hooks: Vec::new(),
            views: Vec::new(),
        })
    }

    pub(crate) fn hook(&self, name: &str) -> Option<&Hook> {
        self.hooks.iter().find(|hook| hook.name == name)
    }

    /// As [`hook`](Self::hook), for a name that a person typed.
    pub(crate) fn require_hook(&self, name: &str) -> Result<&Hook, Error> {
        self.hook(name).ok_or_else(|| Error::unknown("hook", name, self.hooks.iter().map(|hook| hook.name.as_str())))
    }

    /// What its provider says about the type of node with this name.
    pub(crate) fn node_type(&self, name: &str) -> Option<&hc_sync::NodeType> {
        self.sources.iter().find_map(|source| source.node_type(name))
    }

    pub(crate) fn paused_hooks(&self) -> Vec<&str> {
        self.hooks.iter().filter(|hook| hook.policy.paused).map(|hook| hook.name.as_str()).collect()
    }

    /// The sources as the pipeline takes them.
    pub(crate) fn sync_sources(&self) -> Vec<hc_sync::Source> {
        self.sources.iter().map(|source| source.feed.clone()).collect()
    }

    /// The sources whose nodes a trigger could see.
    fn sources_for<'a>(&'a self, trigger: &'a hc_match::Trigger) -> impl Iterator<Item = &'a Source> {
        self.sources.iter().filter(|source| {
            trigger.source().is_none_or(|name| name == source.name()) && source.node_type(trigger.node_type()).is_some()
        })
    }
}
