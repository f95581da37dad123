//! The top-level `workspace`, and a hook's.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hc_template::{ShellTemplate, TextTemplate};
use hc_workspace::{Globs, Limits};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::repository::RepositorySetting;
use super::sandbox::{SandboxSettings, widen};
use super::scalars::{Names, Period, ScalarString, Size};
use super::script::{Placed, PlacedText, Script};
use super::{Config, Place, Problem};
use crate::paths::{STATE_FOLDER, resolve};

const DEFAULT_KEEP: Duration = Duration::from_secs(24 * 60 * 60);
/// A push that changes one of these could run code with the secrets of the CI or of hardcopy.
const DEFAULT_PROTECT: &[&str] = &[
    ".github/workflows",
    ".github/actions",
    ".gitea/workflows",
    ".forgejo/workflows",
    ".gitlab-ci.yml",
    ".circleci",
    ".drone.yml",
    ".woodpecker*",
    "Jenkinsfile",
    "**/hardcopy.yaml",
    "**/hardcopy.yml",
];

/// How a ticket's workspace is made.
#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Workspace")]
#[serde(deny_unknown_fields)]
pub(super) struct RawWorkspace {
    /// A name such as `acme/web`, a template that gives one, a URL or a path: the ticket's repository by default.
    repository: Option<ScalarString>,
    /// The branch that new work begins from: the default branch by default.
    base: Option<ScalarString>,
    /// A template for the branch's name.
    branch: Option<ScalarString>,
    /// A command, until it has succeeded once in the workspace. What it leaves is never pushed.
    setup: Option<ScalarString>,
    /// Globs of the files that decide what `setup` installs. While those stay the same, new workspaces get a copy of it.
    cache: Option<Names>,
    /// Globs. A push that changes a file that one matches fails.
    protect: Option<Names>,
    /// The most new or changed files that one push may bring: 10,000 by default.
    max_push_files: Option<NonZeroU32>,
    /// The most that those files may hold together: 100MB by default.
    max_push_size: Option<Size>,
    /// What its commands get beyond their workspace. `false` turns the sandbox off.
    #[schemars(default, schema_with = "super::schema::sandbox")]
    sandbox: Option<Value>,
    /// How long it stays once the ticket is closed.
    keep: Option<Period>,
    /// The folder for the clones and the workspaces.
    root: Option<ScalarString>,
}

pub(crate) struct WorkspaceSettings {
    pub(crate) repository: Option<RepositorySetting>,
    pub(crate) base: Option<String>,
    pub(crate) branch: Option<PlacedText>,
    pub(crate) setup: Option<Script>,
    pub(crate) cache: Option<Globs>,
    pub(crate) protect: Vec<String>,
    pub(crate) limits: Limits,
    pub(crate) sandbox: Option<SandboxSettings>,
    pub(crate) keep: Duration,
    pub(crate) root: PathBuf,
    written: Map<String, Value>,
}

impl WorkspaceSettings {
    pub(super) fn compile(keys: &Map<String, Value>, place: &Place, root: &Path) -> Result<Self, Problem> {
        let written: RawWorkspace = place.read(&keys.clone().into(), &[])?;
        let default_protect = || DEFAULT_PROTECT.iter().map(|glob| (*glob).to_owned()).collect();
        let protect: Vec<String> = written.protect.map_or_else(default_protect, |globs| globs.0);
        globs(&protect, &place.at("protect"))?;
        let default_root = || root.join(STATE_FOLDER).join("workspaces");
        Ok(Self {
            repository: written
                .repository
                .map(|it| RepositorySetting::compile(it, place.at("repository"), root))
                .transpose()?,
            base: written.base.map(|base| base.0),
            branch: Placed::optional(written.branch, place.at("branch"), TextTemplate::parse)?,
            setup: Placed::optional(written.setup, place.at("setup"), ShellTemplate::parse)?,
            cache: written
                .cache
                .filter(|it| !it.0.is_empty())
                .map(|it| globs(&it.0, &place.at("cache")))
                .transpose()?,
            protect,
            limits: Limits {
                files: written.max_push_files.map_or(Limits::default().files, |files| files.get() as usize),
                bytes: written.max_push_size.map_or(Limits::default().bytes, |size| size.0),
            },
            sandbox: SandboxSettings::compile(written.sandbox.as_ref(), place.at("sandbox"), root)?,
            keep: written.keep.map_or(DEFAULT_KEEP, |period| period.0),
            root: written.root.map_or_else(default_root, |folder| resolve(root, folder.0.as_ref())),
            written: keys.clone(),
        })
    }

    /// What a run stores of them. It always says whether there is a sandbox.
    pub(crate) fn to_record(&self) -> Map<String, Value> {
        let mut record = self.written.clone();
        record.entry("sandbox").or_insert(true.into());
        record
    }

    /// A run of store format 2 began with no sandbox, and finishes so.
    pub(super) fn from_record(record: &Map<String, Value>, root: &Path) -> Result<Self, Problem> {
        let mut keys = record.clone();
        keys.entry("sandbox").or_insert(false.into());
        Self::compile(&keys, &Place::default(), root)
    }

    /// What a hook's `workspace` makes of these top-level settings.
    pub(super) fn for_hook(
        &self,
        written: Option<&Value>,
        place: &Place,
        root: &Path,
    ) -> Result<Option<Self>, Problem> {
        let mut keys = match written {
            None | Some(Value::Bool(false)) => return Ok(None),
            Some(Value::Bool(true)) => Map::new(),
            Some(Value::Object(keys)) => keys.clone(),
            Some(_) => return Err(place.problem("expected true, false, or a map such as `{ base: main }`")),
        };
        if let Some((own, top)) = keys.get_mut("sandbox").zip(self.written.get("sandbox")) {
            widen(own, top);
        }
        let mut place = place.clone();
        for (key, value) in &self.written {
            if !keys.contains_key(key) {
                keys.insert(key.clone(), value.clone());
                place = place.with_key_from(key, &Place::default().at("workspace"));
            }
        }
        Self::compile(&keys, &place, root).map(Some)
    }
}

pub(super) fn globs(written: &[String], place: &Place) -> Result<Globs, Problem> {
    for (index, glob) in written.iter().enumerate() {
        Globs::new(&[glob]).map_err(|error| place.at(index).problem(error.to_string()))?;
    }
    Globs::new(written).map_err(|error| place.problem(error.to_string()))
}

impl Config {
    /// Each folder that may hold workspaces.
    pub(crate) fn workspace_roots(&self) -> BTreeSet<&PathBuf> {
        let of_hooks = self.hooks.iter().filter_map(|hook| hook.steps.workspace.as_deref());
        of_hooks.chain([&self.workspace]).map(|settings| &settings.root).collect()
    }
}
