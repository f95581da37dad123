//! What each hook made of a node's latest change.

use hc_diff::NodeChange;
use hc_provider::Role;
use hc_sync::{Outcome, RunFilter, StoredChange, StoredNode};
use jiff::Timestamp;
use serde::Serialize;

use super::Engine;
use crate::config::{Config, Hook, Schedule};
use crate::error::Result;
use crate::feedback::is_key_of;
use crate::observe::RunInfo;
use crate::plan::{Hearing, hear, is_own_comment};

/// How far back among a hook's runs on the node to look for the run of the latest change.
const RUNS_SEARCHED: u32 = 100;

/// What each hook made of a node's latest change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// That change, unless there was none since the baseline or it has been pruned.
    pub latest: Option<StoredChange>,
    /// One for each hook.
    pub verdicts: Vec<Verdict>,
}

/// What one hook made of a change. It serializes as `why --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The name of the hook.
    pub hook: String,
    /// Whether the change queued a run of it.
    pub fired: bool,
    /// Why it did not.
    pub reasons: Vec<String>,
    /// Its latest run on the node, whichever change that was for. Failing that, its latest with the node as its ticket.
    pub last_run: Option<RunInfo>,
}

/// What is known of the node.
struct Facts<'a> {
    stored: &'a StoredNode,
    latest: Option<&'a StoredChange>,
    sources: &'a [&'a str],
    config: &'a Config,
    is_own_comment: bool,
}

impl Engine {
    /// Explains what every hook, or `only` the one with this name, made of a node's latest change.
    pub async fn why(&self, stored: &StoredNode, only: Option<&str>) -> Result<Explanation> {
        let config = self.context.config.current().await;
        let latest = self.store().history(stored.node_ref, 1).await?.pop();
        let catalog = self.catalog(&config).await?;
        let is_own_comment = match config.provider_of(&stored.node) {
            Some(provider) => is_own_comment(&stored.node, self.store().relations(stored, provider), &config).await?,
            None => false,
        };
        let facts = Facts {
            stored,
            latest: latest.as_ref(),
            sources: &catalog.sources_of(stored),
            config: &config,
            is_own_comment,
        };

        let mut filter = RunFilter::default();
        filter.node = Some(stored.node_ref);
        filter.limit = Some(RUNS_SEARCHED);
        let mut hooks = match only {
            Some(name) => vec![name.to_owned()],
            None => self.hooks().await,
        };
        if hooks.is_empty() && self.config_error().await.is_some() {
            // With no config to go by, the runs are all that is known of the hooks.
            hooks = self.queue().runs(&filter).await?.into_iter().map(|run| run.hook).collect();
            hooks.sort();
            hooks.dedup();
        }
        let mut verdicts = Vec::new();
        for hook in hooks {
            filter.hook = Some(hook.clone());
            let mut verdict = facts.verdict(hook, self.runs(&filter).await?);
            if let Some(hook) = config.hook(&verdict.hook).filter(|hook| hook.occasion.is_feedback())
                && verdict.reasons.is_empty()
                && !verdict.fired
            {
                verdict.reasons = self.why_no_feedback(hook, &facts).await?;
            }
            if verdict.last_run.is_none() {
                verdict.last_run = self.latest_run_for_ticket(&verdict.hook, stored).await?;
            }
            verdicts.push(verdict);
        }
        Ok(Explanation { latest, verdicts })
    }

    /// A run on a comment, a review or a pull request belongs to their ticket too.
    async fn latest_run_for_ticket(&self, hook: &str, ticket: &StoredNode) -> Result<Option<RunInfo>> {
        let mut filter = RunFilter::default();
        filter.hook = Some(hook.to_owned());
        filter.ticket = Some(ticket.node_ref);
        filter.limit = Some(1);
        Ok(self.runs(&filter).await?.pop())
    }

    /// For a change that has queued no run of this hook.
    async fn why_no_feedback(
        &self,
        hook: &Hook,
        Facts { stored, latest, config, .. }: &Facts<'_>,
    ) -> Result<Vec<String>> {
        let Some(provider) = config.provider_of(&stored.node) else {
            return Ok(vec!["no source has its type".to_owned()]);
        };
        let relations = self.store().relations(stored, provider);
        let node = stored.node.clone();
        let change = latest.map_or_else(|| NodeChange::created(node.clone()), |latest| latest.leading_to(node.clone()));
        let mut reasons = vec![match hear(&change, relations, hook, config, self.queue()).await? {
            Hearing::Silent(reason) => reason,
            Hearing::Fires(..) if latest.is_none() => "it is part of the baseline, which fires no hook".to_owned(),
            Hearing::Fires(..) => {
                "a run was queued already, or the ticket or the config stood otherwise then".to_owned()
            }
        }];
        if let Some(ticket) = relations.ticket().await?.filter(|_| config.role_of(&node) == Role::Comment) {
            let given = self.queue().given(ticket.node_ref).await?;
            reasons.push(match given.iter().rfind(|mark| is_key_of(&mark.piece, &node)) {
                Some(mark) => format!("run {} has given it to the agent", mark.run),
                None => "it goes along with the ticket's next run, if its writer passes `by`".to_owned(),
            });
        }
        Ok(reasons)
    }
}

impl Facts<'_> {
    /// The run that the store has for the change is the answer. Only if it has none is the trigger asked.
    fn verdict(&self, hook: String, runs: Vec<RunInfo>) -> Verdict {
        let own_run = self.latest.and_then(|latest| runs.iter().find(|run| run.change_id == Some(latest.id)));
        let reasons = match own_run {
            Some(run) if run.outcome() == Some(Outcome::Skipped) => {
                vec![format!("skipped: {}", run.note().unwrap_or_default())]
            }
            Some(_) => Vec::new(),
            None => self.misses(&hook),
        };
        Verdict { hook, fired: own_run.is_some() && reasons.is_empty(), reasons, last_run: runs.into_iter().next() }
    }

    fn schedule_misses(&self, hook: &Hook, schedule: &Schedule) -> Vec<String> {
        let next = schedule.next_after(Timestamp::now()).map(|next| format!(", next at {}", next.strftime("%F %T %Z")));
        let mut reasons = vec![format!("it fires on a schedule{}", next.unwrap_or_default())];
        let as_new = NodeChange::created(self.stored.node.clone());
        let misses = hook.trigger_for(self.sources).map(|trigger| trigger.explain(&as_new, self.sources));
        reasons.extend(misses.iter().flatten().map(ToString::to_string));
        reasons
    }

    fn misses(&self, hook: &str) -> Vec<String> {
        let Some(hook) = self.config.hook(hook) else { return vec!["the config in force has no such hook".to_owned()] };
        if hook.occasion.is_feedback() && !self.is_own_comment {
            // That takes the store, so the caller adds it.
            return Vec::new();
        }
        if let Some(schedule) = hook.occasion.schedule() {
            return self.schedule_misses(hook, schedule);
        }
        if let events @ [_, ..] = hook.occasion.events() {
            return vec![format!("it fires on `{}`, and not on a change", events.join("` and `"))];
        }
        if self.is_own_comment {
            return vec!["hardcopy wrote this comment, and its own comments fire no hook".to_owned()];
        }
        let Some(trigger) = hook.trigger_for(self.sources) else {
            return vec!["it has no `on`, so it runs only by hand".to_owned()];
        };
        let is_for_comments = self.config.node_type(trigger.node_type()).is_some_and(|it| it.role == Role::Comment);
        if is_for_comments && trigger.node_type() != self.stored.node.node_type {
            return vec![format!(
                "it is for comments or reviews: to see why one started nothing, run `hardcopy why` with its URL, or see `hardcopy runs --hook {}`",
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
