//! Each provider's own settings. A new provider is one module, and one line in [`PROVIDERS`].

mod exec;
mod file;
mod forge;
mod git;
mod http;
mod services;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hc_sync::{Mapping, Source};
use hc_trackers::Mirrored;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::source::COMMON_KEYS;
use super::{Place, Problem};

pub(super) const PROVIDERS: &[Kind] = &[
    Kind::of::<forge::RawForge>("github"),
    Kind::of::<forge::RawForge>("gitea"),
    Kind::of::<services::RawGitLab>("gitlab"),
    Kind::of::<services::RawJira>("jira"),
    Kind::of::<services::RawLinear>("linear"),
    Kind::of::<git::RawGit>("git"),
    Kind::of::<file::RawFile>("file"),
    Kind::of::<exec::RawExec>("exec"),
    Kind::of::<http::RawHttp>("http"),
];

/// The keys that one provider has and not every source does.
trait Settings: DeserializeOwned + JsonSchema {
    fn build(self, provider: &str, setup: &Setup<'_>) -> Result<Source, Problem>;
}

pub(super) struct Kind {
    pub(super) name: &'static str,
    pub(super) schema: fn(&mut SchemaGenerator) -> Schema,
    build: fn(&str, &Value, &Setup<'_>) -> Result<Source, Problem>,
}

impl Kind {
    const fn of<S: Settings>(name: &'static str) -> Self {
        Self {
            name,
            schema: S::json_schema,
            build: |name, settings, setup| setup.place.read::<S>(settings, COMMON_KEYS)?.build(name, setup),
        }
    }
}

/// What a provider is built from, beside its own settings.
pub(super) struct Setup<'a> {
    pub(super) name: &'a str,
    pub(super) root: &'a Path,
    pub(super) timeout: Option<Duration>,
    /// A provider that keeps to it takes it out.
    pub(super) requests_per_minute: Cell<Option<NonZeroU32>>,
    pub(super) place: &'a Place,
    /// A secret that is missing, which matters only to a command that reads the source.
    pub(super) unset: RefCell<Option<Problem>>,
    /// How many repositories a forge's source may mirror.
    pub(super) repositories: Cell<usize>,
    /// What the forges among the earlier sources mirror.
    pub(super) earlier_forges: Vec<Mirrored>,
    /// A forge puts here what it mirrors.
    pub(super) mirrored: Cell<Option<Mirrored>>,
}

/// The providers that the program which embeds the engine has added, by name.
pub(crate) type CustomProviders = BTreeMap<String, Arc<BuildSource>>;
type BuildSource = dyn Fn(&str, &Value) -> Result<Source, String> + Send + Sync;

pub(super) fn build(
    provider: &str,
    settings: &Value,
    setup: &Setup<'_>,
    custom: &CustomProviders,
) -> Result<Source, Problem> {
    if let Some((_, build)) = custom.iter().find(|(name, _)| name.eq_ignore_ascii_case(provider)) {
        return build(setup.name, settings).map_err(|message| setup.place.problem(message));
    }
    if let Some(kind) = PROVIDERS.iter().find(|kind| kind.name.eq_ignore_ascii_case(provider)) {
        return (kind.build)(kind.name, settings, setup);
    }
    let known = PROVIDERS.iter().map(|kind| kind.name).chain(custom.keys().map(String::as_str));
    Err(setup.place.at("provider").problem(format!("unknown provider `{provider}`")).suggest(provider, known))
}

fn mapping(node_type: String, id: Option<String>, items: Option<String>) -> Mapping {
    let mut mapping = Mapping::new(node_type);
    mapping.id = id.unwrap_or(mapping.id);
    mapping.items = items;
    mapping
}
