//! `hardcopy.yaml`, parsed and compiled once. Nothing past this module sees an unchecked value.

mod agent_commands;
mod hook;
mod last_good;
mod link;
mod lint;
mod live;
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
pub(crate) use self::last_good::Usable;
pub(crate) use self::live::LiveConfig;
pub(crate) use self::problem::ConfigError;
use self::problem::{Place, Problem};
pub(crate) use self::read::ConfigFile;
use self::scalars::Period;
pub(crate) use self::scalars::parse_timeout;
pub(crate) use self::schema::schema;
pub(crate) use self::script::Script;
pub(crate) use self::source::Source;
pub(crate) use self::store::StoreLocation;
pub(crate) use self::view::View;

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
    fn compile(document: &Value, root: &Path) -> Result<Self, Problem> {
        let top = Place::default();
        let written: Written = top.read(document, &[])?;
        let mut config = Self::bare(written.store.as_deref(), root)?;
        config.retention = written.retention.map_or(DEFAULT_RETENTION, |period| period.0);
        config.lease = Period::positive(written.lease, &top.at("lease"))?.unwrap_or(DEFAULT_LEASE);
        config.query_timeout =
            Period::positive(written.query_timeout, &top.at("query_timeout"))?.unwrap_or(DEFAULT_QUERY_TIMEOUT);
        config.concurrency = written.concurrency.map(NonZeroU32::get);
        for (index, source) in written.sources.iter().flatten().enumerate() {
            config.sources.push(Source::compile(source, top.at("sources").at(index), root, &config.sources)?);
        }
        for (index, hook) in written.hooks.iter().flatten().enumerate() {
            config.hooks.push(Hook::compile(hook, top.at("hooks").at(index), &config)?);
        }
        for (index, view) in written.views.into_iter().flatten().enumerate() {
            config.views.push(view.compile(&top.at("views").at(index), root, &config.views)?);
        }
        Ok(config)
    }

    /// A config with a store and nothing else.
    fn bare(store: Option<&str>, root: &Path) -> Result<Self, Problem> {
        let (concurrency, sources, hooks, views) = Default::default();
        Ok(Self {
            store: StoreLocation::compile(store, root)?,
            lease: DEFAULT_LEASE,
            query_timeout: DEFAULT_QUERY_TIMEOUT,
            retention: DEFAULT_RETENTION,
            concurrency,
            sources,
            hooks,
            views,
        })
    }

    pub(crate) fn hook(&self, name: &str) -> Option<&Hook> {
        self.hooks.iter().find(|hook| hook.name == name)
    }

    pub(crate) fn paused_hooks(&self) -> Vec<&str> {
        self.hooks.iter().filter(|hook| hook.policy.paused).map(|hook| hook.name.as_str()).collect()
    }

    /// The sources as the pipeline takes them.
    pub(crate) fn feeds(&self) -> Vec<hc_sync::Source> {
        self.sources.iter().map(|source| source.feed.clone()).collect()
    }

    /// The sources whose nodes a trigger could see.
    fn sources_for<'a>(&'a self, trigger: &'a hc_match::Trigger) -> impl Iterator<Item = &'a Source> {
        self.sources.iter().filter(|source| {
            trigger.source().is_none_or(|name| name == source.name()) && source.node_type(trigger.node_type()).is_some()
        })
    }
}
