//! `hardcopy run`: a hook, started by a person.

use std::process::ExitCode;

use anyhow::Result;
use hc_sync::{Catalog, Cause, NodeRef, Outcome, Run, Store, StoredNode};

use super::attend::{Wait, attend};
use crate::cli::Globals;
use crate::config::{Config, Hook};
use crate::failure::{self, usage};
use crate::hooks::{Engine, Share, request};
use crate::inquiry::{find_hook, find_node};
use crate::output::preview::Preview;
use crate::output::run::{RunJson, excerpt, print_table};
use crate::signals::INTERRUPTED;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The hook's name
    hook: String,
    /// A node's id or URL, or `repo#12`
    node: Option<String>,
    /// Start it for every stored node that satisfies its `match`
    #[arg(long, conflicts_with = "node")]
    matching: bool,
    #[command(flatten)]
    manner: Manner,
}

#[derive(clap::Args)]
pub(super) struct Manner {
    /// Return only when the hook's runs have ended, and exit with 1 if one of these failed
    #[arg(long)]
    wait: bool,
    /// Print each command, and start nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Start no background run here, and leave it to other workers
    #[arg(long)]
    queue_only: bool,
}

/// What one run is to be about.
pub(super) struct Subject {
    /// The node as it is now.
    pub(super) stored: Option<StoredNode>,
    pub(super) node_ref: Option<NodeRef>,
    pub(super) cause: Cause,
    /// The run that it repeats.
    pub(super) earlier: Option<Run>,
}

impl Subject {
    fn manual(stored: Option<StoredNode>) -> Self {
        let cause = Cause::Manual(stored.as_ref().map(|stored| stored.node.clone()));
        Self { node_ref: stored.as_ref().map(|stored| stored.node_ref), stored, cause, earlier: None }
    }
}

impl Args {
    pub(crate) async fn run(self, globals: &Globals) -> Result<ExitCode> {
        let engine = self.manner.open(globals).await?.narrowed_to(&self.hook)?;
        let config = engine.config.current().await;
        let hook = find_hook(&config, &self.hook)?;
        let subjects = match &self.node {
            Some(name) => vec![Subject::manual(Some(of_its_type(hook, find_node(&engine.store, name).await?)?))],
            None if self.matching => {
                matching(hook, &engine.store, &engine.store.catalog(&config.feeds()).await?).await?
            }
            // Each placeholder would be empty, and `rm -rf work/{{attrs.number}}` would do harm.
            None if hook.reads_its_node() => {
                return Err(usage(format!(
                    "`{}` has placeholders, so it needs a node; name one, or pass --matching",
                    hook.name
                )));
            }
            None => vec![Subject::manual(None)],
        };
        if subjects.is_empty() {
            engine.printer.remark(format!("No stored node satisfies the `match` of {}.", hook.name));
        }
        self.manner.start(&engine, &config, hook, subjects).await
    }
}

/// On another type of node, its placeholders would be empty.
fn of_its_type(hook: &Hook, stored: StoredNode) -> Result<StoredNode> {
    let id = &stored.node.id;
    let found = &stored.node.node_type;
    match hook.trigger.as_ref().map(|trigger| trigger.node_type()).filter(|wanted| wanted != found) {
        Some(wanted) => Err(usage(format!("`{}` is for the type {wanted}, and {id} has the type {found}", hook.name))),
        None => Ok(stored),
    }
}

async fn matching(hook: &Hook, store: &Store, catalog: &Catalog) -> Result<Vec<Subject>> {
    let trigger = hook
        .trigger
        .as_ref()
        .ok_or_else(|| usage(format!("`{}` has no `on`, so no node matches; name one", hook.name)))?;
    let mut subjects = Vec::new();
    let mut after = None;
    loop {
        let mut nodes = store.nodes_of_type(trigger.node_type(), after).await?;
        let Some(last) = nodes.last() else { return Ok(subjects) };
        after = Some(last.node_ref);
        nodes.retain(|stored| {
            let sources = catalog.sources_of(stored);
            !sources.is_empty()
                && hook.trigger_for(&sources).is_some_and(|trigger| trigger.selects(&stored.node, &sources))
        });
        subjects.extend(nodes.into_iter().map(|stored| Subject::manual(Some(stored))));
    }
}

impl Manner {
    pub(super) async fn open(&self, globals: &Globals) -> Result<Engine> {
        Engine::open(globals.project()?, globals.printer(), Share::all_unless(self.queue_only)).await
    }

    pub(super) async fn start(
        &self,
        engine: &Engine,
        config: &Config,
        hook: &Hook,
        mut subjects: Vec<Subject>,
    ) -> Result<ExitCode> {
        let store = &engine.store;
        let printer = engine.printer;
        let catalog = store.catalog(&config.feeds()).await?;
        let wish = |subject: Subject, foreground: Option<&_>| {
            let sources = subject.stored.as_ref().map(|stored| catalog.sources_of(stored)).unwrap_or_default();
            let node = subject.stored.as_ref().map(|stored| &stored.node);
            (request(hook, node, &sources, foreground), subject.node_ref, subject.cause)
        };
        if self.dry_run {
            let wishes = subjects.into_iter().map(|subject| wish(subject, None));
            let previews: Vec<Preview> = wishes
                .map(|(request, _, cause)| Preview::new(hook, &cause, request.source.as_deref(), request.skip))
                .collect();
            if printer.json {
                printer.json(&previews)?;
            } else {
                previews.iter().for_each(|preview| preview.print(printer));
            }
            return Ok(ExitCode::SUCCESS);
        }

        let wait = if self.wait { Wait::ForHook(&hook.name) } else { Wait::No };
        let attended = attend(engine, wait, async |foreground| {
            if let Some(earlier) = subjects.first().and_then(|subject| subject.earlier.clone()) {
                let (request, ..) = wish(subjects.remove(0), Some(foreground));
                return Ok(vec![store.rerun(&earlier, &request).await?]);
            }
            let wishes: Vec<_> = subjects.into_iter().map(|subject| wish(subject, Some(foreground))).collect();
            Ok(store.enqueue(&wishes).await?)
        });
        let Some((ids, _)) = attended.await? else { return Ok(ExitCode::from(INTERRUPTED)) };
        let mut runs: Vec<Run> = Vec::new();
        for id in ids {
            runs.extend(store.run(id).await?);
        }

        let was_awaited = self.wait || !hook.policy.background;
        let failed: Vec<&Run> =
            runs.iter().filter(|run| was_awaited && run.outcome().is_some_and(Outcome::is_failure)).collect();
        if printer.json {
            printer.json(&RunJson::list(&runs, &engine.project))?;
        } else if !printer.quiet && !runs.is_empty() {
            print_table(printer, &runs, &engine.project, config);
        }
        failed.iter().for_each(|run| printer.error(excerpt(run, &engine.project)));
        Ok(failure::unless(!failed.is_empty()))
    }
}
