//! An entry of `sources`: the settings that every provider has.

use std::num::NonZeroU32;
use std::time::Duration;

use hc_provider::NodeType;
use hc_sync::Initial;
use hc_trackers::Mirrored;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::providers::{self, Setup};
use super::scalars::{Names, Period, ScalarString, any_case, check_name, expand};
use super::secrets::Tokens;
use super::{ConfigFile, Place, Problem, link};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
pub(super) const COMMON_KEYS: &[&str] =
    &["name", "provider", "sync", "initial", "ignore", "unordered", "allow_deletes", "links", "webhook"];

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a source, with `name` and `provider`")]
pub(super) struct RawSource {
    /// What hooks and commands call it.
    name: ScalarString,
    /// The kind of source.
    provider: ScalarString,
    #[serde(default)]
    sync: Option<RawSync>,
    /// Whether hooks fire for the nodes that are there when it is first read.
    #[serde(default, deserialize_with = "any_case")]
    initial: RawInitial,
    /// Attrs that are stored, but are no change.
    ignore: Option<Names>,
    /// Lists whose order is no change.
    unordered: Option<Names>,
    /// Whether a pass may delete ten or more nodes when that is over half of them.
    allow_deletes: Option<bool>,
    /// Edges from its nodes to those of any source.
    links: Option<Vec<link::RawLink>>,
    webhook: Option<RawWebhook>,
    #[serde(flatten)]
    settings: Map<String, Value>,
}

/// Lets `hardcopy serve` take its server's deliveries.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map such as `{ secret: \"${WEBHOOK_SECRET}\" }`")]
struct RawWebhook {
    /// What they are signed with, as `${VAR}`.
    secret: ScalarString,
}

/// How often it is read.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map such as `{ interval: 60 }`")]
struct RawSync {
    /// From one poll to the next.
    interval: Option<Period>,
    /// From one reading of everything to the next.
    full_interval: Option<Period>,
    /// How long a server may stay silent.
    timeout: Option<Period>,
    /// A cap on the requests to its server, reads and writes together.
    requests_per_minute: Option<NonZeroU32>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum RawInitial {
    #[default]
    Skip,
    Fire,
}

pub(crate) struct Source {
    pub(crate) feed: hc_sync::Source,
    pub(crate) interval: Duration,
    pub(super) node_types: Vec<NodeType>,
    /// Its webhook's secret, if it has a webhook, or why that is missing.
    pub(crate) secret: Option<Result<String, Problem>>,
    /// Why it cannot be read in this environment.
    pub(super) unset: Option<Problem>,
    pub(super) tokens: Tokens,
    /// How many repositories of a forge it may mirror.
    pub(super) repositories: usize,
    mirrored: Option<Mirrored>,
}

impl Source {
    pub(super) fn compile(value: &Value, place: Place, file: &ConfigFile, earlier: &[Self]) -> Result<Self, Problem> {
        let written: RawSource = place.read(value, &[])?;
        let name = &written.name.0;
        check_name(name, &place.at("name"), earlier.iter().map(Self::name))?;
        let sync = written.sync.unwrap_or_default();
        let period = |written, key| Period::positive(written, &place.at("sync").at(key));

        let timeout = period(sync.timeout, "timeout")?;
        let setup = Setup {
            name,
            root: file.root(),
            timeout,
            requests_per_minute: sync.requests_per_minute.into(),
            place: &place,
            unset: None.into(),
            repositories: 0.into(),
            earlier_forges: earlier.iter().filter_map(|source| source.mirrored.clone()).collect(),
            mirrored: None.into(),
        };
        let mut feed = providers::build(&written.provider.0, &written.settings.into(), &setup, &file.providers)?;
        if setup.requests_per_minute.get().is_some() {
            return Err(place
                .at("sync")
                .at("requests_per_minute")
                .key_problem("this provider takes no cap on requests"));
        }
        feed.full_interval = period(sync.full_interval, "full_interval")?.unwrap_or(feed.full_interval);
        feed.ignore = written.ignore.map_or(feed.ignore, |names| names.0);
        feed.unordered = written.unordered.map_or(feed.unordered, |names| names.0);
        feed.allow_deletes = written.allow_deletes.unwrap_or(feed.allow_deletes);
        feed.initial = match written.initial {
            RawInitial::Skip => Initial::Skip,
            RawInitial::Fire => Initial::Fire,
        };

        for (index, link) in written.links.into_iter().flatten().enumerate() {
            feed.links.push(link.compile(&place.at("links").at(index))?);
        }
        let secret = match (written.webhook, place.at("webhook")) {
            (Some(_), place) if feed.provider.webhook().is_none() => {
                return Err(place.key_problem("this provider has no webhook"));
            }
            (Some(webhook), place) if webhook.secret.0.is_empty() => {
                return Err(place.at("secret").problem("a secret cannot be empty"));
            }
            (webhook, place) => webhook.map(|webhook| expand(&webhook.secret.0, &place.at("secret"))),
        };

        for other in earlier.iter().filter(|other| other.feed.overlaps(&feed)) {
            if let Some(setting) = other.feed.disagreement(&feed) {
                let message =
                    format!("`{name}` and `{}` cover the same nodes, but differ in `{setting}`", other.name());
                return Err(place
                    .at(setting)
                    .problem(message)
                    .help("those nodes are stored once, so give both the same"));
            }
        }
        let interval = period(sync.interval, "interval")?.unwrap_or(DEFAULT_INTERVAL);
        let mut tokens = Tokens::in_source(value);
        tokens.variables.extend(feed.provider.token_variables());
        Ok(Self {
            mirrored: setup.mirrored.take(),
            node_types: feed.provider.node_types(),
            feed,
            interval,
            secret,
            unset: setup.unset.take(),
            tokens,
            repositories: setup.repositories.get(),
        })
    }

    /// Whether it has missed several polls, with no error to say why.
    pub(crate) fn is_quiet(&self, health: &hc_sync::Health, now: jiff::Timestamp) -> bool {
        const MISSED_POLLS: u32 = 3;
        const SLACK: Duration = Duration::from_secs(1);
        let since_sync = health.synced_at.map(|at| now.duration_since(at).unsigned_abs());
        health.error.is_none() && since_sync.is_none_or(|since| since > self.interval * MISSED_POLLS + SLACK)
    }

    pub(crate) fn name(&self) -> &str {
        &self.feed.name
    }

    pub(crate) fn node_type(&self, name: &str) -> Option<&NodeType> {
        self.node_types.iter().find(|node_type| node_type.sample.node_type == name)
    }

    /// The attrs of any of its types in which letter case means nothing.
    pub(super) fn caseless_attrs(&self) -> Vec<String> {
        self.node_types.iter().flat_map(|node_type| node_type.caseless_attrs.clone()).collect()
    }

    pub(super) fn ignores(&self, path: &str) -> bool {
        // An ignored path goes through lists, so `checks.ran_at` also covers `checks.0.ran_at`.
        let keys: Vec<&str> = path.split('.').filter(|key| key.parse::<usize>().is_err()).collect();
        let is_within = |path: &str, ignored: &str| {
            path.strip_prefix(ignored).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.feed.ignore.iter().any(|ignored| is_within(path, ignored) || is_within(&keys.join("."), ignored))
    }
}
