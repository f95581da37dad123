//! What each hook made of a node's latest change.

use anyhow::Result;
use hc_diff::NodeChange;
use hc_sync::{Outcome, Run, RunFilter, StoredChange, StoredNode};

use super::{Reader, check_hook};
use crate::config::Config;
use crate::output::run::note;
use crate::output::time::ago;

/// How far back among a hook's runs on the node to look for that of the latest change.
const RUNS_SEARCHED: u32 = 100;

pub(crate) struct Explanation {
    /// Completes a sentence about the node.
    pub(crate) heading: String,
    pub(crate) latest: Option<StoredChange>,
    pub(crate) verdicts: Vec<Verdict>,
}

pub(crate) struct Verdict {
    pub(crate) hook: String,
    pub(crate) fired: bool,
    pub(crate) reasons: Vec<String>,
    pub(crate) last_run: Option<Run>,
}

/// What is known of the node.
struct Case<'a> {
    stored: &'a StoredNode,
    latest: Option<&'a StoredChange>,
    sources: &'a [&'a str],
    config: &'a Config,
}

/// Explains every hook, or `only` the one with this name.
pub(crate) async fn explain(reader: &Reader, stored: &StoredNode, only: Option<&str>) -> Result<Explanation> {
    let Reader { config, store, .. } = reader;
    let latest = store.history(stored.node_ref, 1).await?.pop();
    let catalog = store.catalog(&config.feeds()).await?;
    let case = Case { stored, latest: latest.as_ref(), sources: &catalog.sources_of(stored), config };

    let mut filter = RunFilter::default();
    filter.node = Some(stored.node_ref);
    filter.limit = Some(RUNS_SEARCHED);
    let mut hooks: Vec<String> = config.hooks.iter().map(|hook| hook.name.clone()).collect();
    if let Some(name) = only {
        check_hook(reader, name).await?;
        hooks = vec![name.to_owned()];
    } else if reader.config_error.is_some() && hooks.is_empty() {
        // With no config to go by, the runs are all that is known of the hooks.
        hooks = store.runs(&filter).await?.into_iter().map(|run| run.hook).collect();
        hooks.sort();
        hooks.dedup();
    }
    let mut verdicts = Vec::new();
    for hook in hooks {
        filter.hook = Some(hook.clone());
        verdicts.push(case.judge(hook, store.runs(&filter).await?));
    }
    Ok(Explanation { heading: case.heading(), latest, verdicts })
}

impl Case<'_> {
    fn heading(&self) -> String {
        match (self.latest, self.stored.changed_at) {
            (Some(latest), _) => format!(" was {} {}", latest.change_type, ago(latest.at)),
            (None, Some(at)) => format!(" last changed {}", ago(at)),
            (None, None) => " has not changed since its baseline".to_owned(),
        }
    }

    /// What the store recorded is the answer. Only where it has nothing is the trigger asked.
    fn judge(&self, hook: String, runs: Vec<Run>) -> Verdict {
        let own = self.latest.and_then(|latest| runs.iter().find(|run| run.change_id == Some(latest.id)));
        let (fired, reasons) = match own {
            Some(run) if run.outcome() == Some(Outcome::Skipped) => {
                (false, vec![format!("skipped: {}", note(run, self.config).unwrap_or_default())])
            }
            Some(_) => (true, Vec::new()),
            None => (false, self.misses(&hook)),
        };
        Verdict { hook, fired, reasons, last_run: runs.into_iter().next() }
    }

    fn misses(&self, hook: &str) -> Vec<String> {
        let Some(hook) = self.config.hook(hook) else { return vec!["the config in force has no such hook".to_owned()] };
        let Some(trigger) = hook.trigger_for(self.sources) else {
            return vec!["it has no `on`, so it runs only by hand".to_owned()];
        };
        if trigger.node_type().ends_with(".Comment") && trigger.node_type() != self.stored.node.node_type {
            return vec![format!(
                "it is for comments: ask about a comment's URL, or see `hardcopy runs --hook {}`",
                hook.name
            )];
        }
        let explain =
            |change| trigger.explain(&change, self.sources).iter().map(ToString::to_string).collect::<Vec<_>>();
        let node = self.stored.node.clone();
        match (self.latest, self.stored.changed_at) {
            (Some(latest), _) => match explain(latest.leading_to(node)) {
                misses if misses.is_empty() => {
                    vec![
                        "the change matches now, but the hook was added or edited after the sync that saw it"
                            .to_owned(),
                    ]
                }
                misses => misses,
            },
            (None, Some(_)) => vec!["the latest change is older than `retention`, and is forgotten".to_owned()],
            (None, None) => {
                let baseline = "the node is part of the baseline, which fires no hook".to_owned();
                let misses = explain(NodeChange::created(node));
                let advice = misses.is_empty().then(|| {
                    format!("to fire it: hardcopy run {} {}", hook.name, hc_template::quote(&self.stored.node.id))
                });
                [baseline].into_iter().chain(misses).chain(advice).collect()
            }
        }
    }
}
