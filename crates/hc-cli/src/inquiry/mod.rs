//! Questions to the store that the commands and the page both ask. Nothing here starts or prints.

pub(crate) mod status;
pub(crate) mod why;

use std::sync::Arc;

use anyhow::Result;
use hc_sync::{Run, RunFilter, RunId, State, Store, StoredNode};

use crate::cli::Globals;
use crate::config::{Config, ConfigFile, Hook, Usable};
use crate::failure::{self, unknown, usage};
use crate::output::Printer;
use crate::project::Project;

/// How many nodes an ambiguous name is shown to mean.
const CANDIDATES: u32 = 6;

pub(crate) struct Reader {
    pub(crate) project: Project,
    pub(crate) config: Arc<Config>,
    /// What is wrong with the config's file, if `config` is only the last good one.
    pub(crate) config_error: Option<String>,
    pub(crate) store: Store,
    pub(crate) printer: Printer,
}

impl Reader {
    pub(crate) async fn open(globals: &Globals) -> Result<Self> {
        let project = globals.project()?;
        Self::with(project.config()?, project, globals).await
    }

    /// As `open`, but a broken config is shown and stops nothing.
    pub(crate) async fn open_regardless(globals: &Globals) -> Result<Self> {
        let project = globals.project()?;
        let Usable { config, error } = ConfigFile::usable(&project.config_path)?;
        if let Some(error) = error.as_ref().filter(|_| !globals.quiet) {
            failure::report(globals.printer(), error);
            globals.printer().warn("the config has a mistake, so this goes by the last good one, if there is one");
        }
        let config_error = error.map(|error| format!("{error:#}"));
        Ok(Self { config_error, ..Self::with(config, project, globals).await? })
    }

    async fn with(config: Config, project: Project, globals: &Globals) -> Result<Self> {
        Ok(Self {
            store: project.open_store(&config).await?,
            project,
            config: Arc::new(config),
            config_error: None,
            printer: globals.printer(),
        })
    }
}

pub(crate) fn find_hook<'a>(config: &'a Config, name: &str) -> Result<&'a Hook> {
    config.hook(name).ok_or_else(|| unknown("hook", name, config.hooks.iter().map(|hook| hook.name.as_str())))
}

/// Accepts a hook that has left the config, as long as it has runs.
pub(crate) async fn check_hook(reader: &Reader, name: &str) -> Result<()> {
    let mut filter = RunFilter::default();
    filter.hook = Some(name.to_owned());
    filter.limit = Some(1);
    if reader.store.runs(&filter).await?.is_empty() {
        find_hook(&reader.config, name)?;
    }
    Ok(())
}

/// The runs that `filter` picks, on the node with this name if one is given. An unknown hook or
/// state is an error, or a monitor with a typo would never see a failure.
pub(crate) async fn find_runs(reader: &Reader, mut filter: RunFilter, node: Option<&str>) -> Result<Vec<Run>> {
    if let Some(state) = filter.state.as_deref().filter(|state| !State::NAMES.contains(state)) {
        return Err(unknown("state", state, State::NAMES.iter().copied()));
    }
    if let Some(hook) = &filter.hook {
        check_hook(reader, hook).await?;
    }
    if let Some(name) = node {
        filter.node = Some(find_node(&reader.store, name).await?.node_ref);
    }
    Ok(reader.store.runs(&filter).await?)
}

pub(crate) async fn find_run(store: &Store, id: i64) -> Result<Run> {
    store.run(RunId(id)).await?.ok_or_else(|| usage(format!("there is no run {id}; `hardcopy runs` lists them")))
}

pub(crate) async fn find_node(store: &Store, name: &str) -> Result<StoredNode> {
    let mut nodes = store.find_nodes(name, CANDIDATES).await?;
    if nodes.iter().any(|node| node.deleted_at.is_none()) {
        nodes.retain(|node| node.deleted_at.is_none());
    }
    // Of several nodes with one id, as after a repository was made anew, the newest is meant.
    nodes.dedup_by(|later, first| later.node.id == first.node.id);
    if nodes.len() > 1 {
        let ids: Vec<&str> = nodes.iter().rev().map(|node| node.node.id.as_str()).collect();
        return Err(usage(format!(
            "`{name}` could be several nodes, among them {}; give the whole id",
            ids.join(", ")
        )));
    }
    nodes.pop().ok_or_else(|| {
        usage(format!("no node `{name}` is stored; has it been synced? A node goes by its id, its URL or `repo#12`"))
    })
}
