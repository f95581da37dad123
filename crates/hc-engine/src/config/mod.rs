//! `hardcopy.yaml`, parsed and compiled once. Nothing past this module sees an unchecked value.

mod abilities;
mod by;
mod extends;
mod feedback;
mod hook;
mod lane;
mod last_good;
mod link;
mod lint;
mod money;
mod occasion;
mod policy;
mod problem;
mod providers;
mod read;
mod repository;
mod requests;
mod sandbox;
mod scalars;
mod schema;
mod script;
mod secrets;
mod source;
mod stdin;
mod step;
mod store;
mod unexpanded;
mod verify;
mod view;
mod workspace;

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

pub(crate) use self::by::By;
pub(crate) use self::hook::{Hook, follow_up_key};
pub use self::lint::CommandText;
pub(crate) use self::occasion::{Occasion, Schedule};
use self::problem::{Place, Problem};
pub(crate) use self::providers::CustomProviders;
pub use self::read::HeldFile;
pub(crate) use self::read::{ConfigFile, accept};
pub(crate) use self::repository::{Hosted, RepositorySetting};
pub(crate) use self::requests::RequestKind;
use self::scalars::Period;
pub use self::scalars::parse_duration;
pub use self::schema::schema;
pub(crate) use self::script::{PlacedText, Script};
pub(crate) use self::secrets::Secrets;
pub(crate) use self::source::Source;
pub(crate) use self::step::{Action, Setting, Step, Steps};
pub(crate) use self::store::StoreLocation;
pub(crate) use self::unexpanded::WORKERS_PATH;
pub(crate) use self::verify::{Otherwise, Verify};
pub(crate) use self::view::View;
pub(crate) use self::workspace::WorkspaceSettings;
use crate::error::Error;
use crate::paths::lent_secrets_file;

const DEFAULT_RETENTION: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const DEFAULT_QUERY_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_LEASE: Duration = Duration::from_secs(30);

/// The whole of `hardcopy.yaml`.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with `sources` and `hooks`")]
struct RawConfig {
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
    /// The most that all hooks together may spend.
    budget: Option<money::RawBudget>,
    /// The settings for every hook that has a `workspace`.
    #[schemars(with = "Option<workspace::RawWorkspace>")]
    workspace: Option<Map<String, Value>>,
    /// What to mirror.
    #[schemars(default, schema_with = "schema::sources")]
    sources: Option<Vec<Value>>,
    /// What to run, and when.
    #[schemars(with = "Option<Vec<hook::RawHook>>")]
    hooks: Option<Vec<Value>>,
    /// Folders of files to keep current.
    views: Option<Vec<view::RawView>>,
}

pub(crate) struct Config {
    pub(crate) store: StoreLocation,
    pub(crate) lease: Duration,
    pub(crate) query_timeout: Duration,
    pub(crate) retention: Duration,
    pub(crate) concurrency: Option<u32>,
    pub(crate) budget: Option<hc_sync::Budget>,
    pub(crate) workspace: WorkspaceSettings,
    pub(crate) sources: Vec<Source>,
    pub(crate) hooks: Vec<Hook>,
    pub(crate) views: Vec<View>,
    /// Where a sandbox notes the logins that it has given to a command.
    pub(crate) lent_secrets_file: PathBuf,
}

impl Config {
    fn compile(document: &Value, file: &ConfigFile) -> Result<Self, Problem> {
        let root = file.root();
        let top = Place::default();
        let written: RawConfig = top.read(document, &[])?;
        let mut config = Self::with_only_a_store(written.store.as_deref(), root)?;
        config.retention = written.retention.map_or(DEFAULT_RETENTION, |period| period.0);
        config.lease = Period::positive(written.lease, &top.at("lease"))?.unwrap_or(DEFAULT_LEASE);
        config.query_timeout =
            Period::positive(written.query_timeout, &top.at("query_timeout"))?.unwrap_or(DEFAULT_QUERY_TIMEOUT);
        config.concurrency = written.concurrency.map(NonZeroU32::get);
        config.budget = written.budget.map(|budget| budget.compile(None, &top.at("budget"))).transpose()?;
        if let Some(keys) = &written.workspace {
            config.workspace = WorkspaceSettings::compile(keys, &top.at("workspace"), root)?;
        }
        for (index, source) in written.sources.iter().flatten().enumerate() {
            config.sources.push(Source::compile(source, top.at("sources").at(index), file, &config.sources)?);
        }
        let hooks = written.hooks.unwrap_or_default();
        for index in 0..hooks.len() {
            let (hook, place) = extends::resolve(&hooks, index, &top.at("hooks"))?;
            config.hooks.push(Hook::compile(&hook, place, &config, root)?);
        }
        for (index, view) in written.views.into_iter().flatten().enumerate() {
            config.views.push(view.compile(&top.at("views").at(index), root, &config)?);
        }
        Ok(config)
    }

    fn with_only_a_store(store: Option<&str>, root: &Path) -> Result<Self, Problem> {
        Ok(Self {
            store: StoreLocation::compile(store, root)?,
            lent_secrets_file: lent_secrets_file(root),
            lease: DEFAULT_LEASE,
            query_timeout: DEFAULT_QUERY_TIMEOUT,
            retention: DEFAULT_RETENTION,
            concurrency: None,
            budget: None,
            workspace: WorkspaceSettings::compile(&Map::new(), &Place::default(), root)?,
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

    pub(crate) fn source(&self, name: &str) -> Option<&Source> {
        self.sources.iter().find(|source| source.name() == name)
    }

    /// The provider of the first source that gives nodes of this one's type.
    pub(crate) fn provider_of(&self, node: &hc_diff::Node) -> Option<&dyn hc_provider::Provider> {
        let source = self.sources.iter().find(|source| source.node_type(&node.node_type).is_some())?;
        Some(&*source.feed.provider)
    }

    /// Whether a node has the part of a comment or of a pull request, as its provider says.
    pub(crate) fn role_of(&self, node: &hc_diff::Node) -> hc_provider::Role {
        self.node_type(&node.node_type).map(|node_type| node_type.role).unwrap_or_default()
    }

    /// Whether a number alone tells its issues apart.
    pub(crate) fn mirrors_one_repository(&self) -> bool {
        self.sources.iter().map(|source| source.repositories).fold(0, usize::saturating_add) == 1
    }

    /// What its provider says about the type of node with this name.
    pub(crate) fn node_type(&self, name: &str) -> Option<&hc_provider::NodeType> {
        self.sources.iter().find_map(|source| source.node_type(name))
    }

    /// The names of the types of node that are pull requests.
    pub(crate) fn pull_request_types(&self) -> Vec<String> {
        let types = self.sources.iter().flat_map(|source| &source.node_types);
        let pulls = types.filter(|node_type| node_type.role == hc_provider::Role::PullRequest);
        pulls.map(|node_type| node_type.sample.node_type.clone()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub(crate) fn paused_hooks(&self) -> Vec<&str> {
        self.hooks.iter().filter(|hook| hook.policy.paused).map(|hook| hook.name.as_str()).collect()
    }

    /// Each schedule, with the name that it has in the store and with its hook.
    pub(crate) fn schedules(&self) -> Vec<(String, &Hook, &Schedule)> {
        let schedules = self.hooks.iter().filter_map(|hook| Some((hook, hook.occasion.schedule()?)));
        schedules.map(|(hook, schedule)| (format!("{} {}", hook.name, schedule.spelling), hook, schedule)).collect()
    }

    /// The sources as the pipeline takes them.
    pub(crate) fn sync_sources(&self) -> Vec<hc_sync::Source> {
        self.sources.iter().map(|source| source.feed.clone()).collect()
    }

    /// The sources whose nodes a trigger could see.
    pub(crate) fn sources_for<'a>(&'a self, trigger: &'a hc_match::Trigger) -> impl Iterator<Item = &'a Source> {
        self.sources.iter().filter(|source| {
            trigger.source().is_none_or(|name| name == source.name()) && source.node_type(trigger.node_type()).is_some()
        })
    }
}
