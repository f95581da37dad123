use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use hc_diff::{Node, NodeChange};
use hc_provider::{Error, Role, async_trait};
use hc_sync::{Batch, IfRunning, Plan, Planner, Progress, Queue, Relations, Request, StoredNode, Worker};
use tokio::sync::Notify;

use super::approval::{self, Gate, Verdict};
use super::checks::brings_another_failure;
use super::condition::{Judged, plan_cancellations, while_violation};
use super::feedback::{self, Hearing};
use super::starter::provenance;
use super::waiting::{awaited, rank};
use crate::config::{By, Config, Hook};
use crate::feedback::is_own_review;
use crate::observe::{Baseline, BaselineHook, Event, Observer};

pub(crate) struct HookPlanner<'a> {
    config: &'a Config,
    queue: &'a Queue,
    observer: &'a dyn Observer,
    /// The worker that foreground runs are reserved for.
    foreground: Option<&'a Worker>,
    queue_changed: Option<&'a Notify>,
    /// Notified once a poll has read its active scopes.
    active_read: Option<&'a Notify>,
    /// Whether it has cancelled a run, or made a status comment due.
    has_other_work: AtomicBool,
    baseline_nodes: AtomicU64,
    baseline_comments: AtomicU64,
    /// For each hook, in the config's order.
    baseline_matches: Vec<AtomicU64>,
}

impl<'a> HookPlanner<'a> {
    /// A planner whose runs no one is waiting to start, as in a dry run.
    pub(crate) fn new(config: &'a Config, queue: &'a Queue, observer: &'a dyn Observer) -> Self {
        Self {
            config,
            queue,
            observer,
            foreground: None,
            queue_changed: None,
            active_read: None,
            has_other_work: false.into(),
            baseline_nodes: 0.into(),
            baseline_comments: 0.into(),
            baseline_matches: config.hooks.iter().map(|_| AtomicU64::new(0)).collect(),
        }
    }

    pub(crate) fn with_workers(self, foreground: Option<&'a Worker>, queue_changed: &'a Notify) -> Self {
        Self { foreground, queue_changed: Some(queue_changed), ..self }
    }

    pub(crate) fn notifying(self, active_read: Option<&'a Notify>) -> Self {
        Self { active_read, ..self }
    }

    pub(crate) fn baseline(&self) -> Option<Baseline> {
        let nodes = self.baseline_nodes.load(Relaxed);
        let hooks = self.config.hooks.iter().zip(&self.baseline_matches);
        let hooks = hooks.filter(|(hook, _)| hook.trigger.is_some() && hook.occasion.is_change());
        let hooks = hooks.map(|(hook, matches)| BaselineHook {
            name: hook.name.clone(),
            matches: matches.load(Relaxed),
            is_restricted: hook.restricted_to().is_some(),
        });
        let has_only_comments = self.baseline_comments.load(Relaxed) == nodes;
        (nodes > 0).then(|| Baseline { nodes, has_only_comments, hooks: hooks.collect() })
    }

    async fn plan_feedback(
        &self,
        hook: &Hook,
        plan: &mut Plan,
        (index, change): (usize, &NodeChange),
        batch: &Batch<'_>,
    ) -> Result<(), Error> {
        let hearing = feedback::hear(change, batch.relations[index], hook, self.config, self.queue).await?;
        let Hearing::Fires(ticket, pieces) = hearing else { return Ok(()) };
        let mut request = request(self.config, hook, Some(&change.node), Some(*ticket), batch.sources, self.foreground);
        request.debounce = hook.policy.debounce;
        request.limit = hook.policy.limit;
        request.joins_on_ticket = hook.reader_of_feedback(&hook.steps).is_some();
        if request.skip.is_none() {
            feedback::apply_by(&mut request, (change, &pieces), hook, batch.people).await?;
        }
        plan.run(index, request);
        Ok(())
    }

    /// Finds out who is behind the change, and skips the run if the hook's `by` refuses them or their text.
    async fn apply_by(
        &self,
        hook: &Hook,
        request: &mut Request,
        plan: &mut Plan,
        (index, change): (usize, &NodeChange),
        batch: &Batch<'_>,
    ) -> Result<(), Error> {
        let relations = batch.relations[index];
        let provenance = provenance(hook, change, relations, batch).await?;
        let verdict = match (hook.restricted_to(), batch.people) {
            (None, _) => Verdict::Passed,
            (Some(_), None) => Verdict::Refused("its source cannot tell who made this change".to_owned()),
            (Some(by), Some(people)) => {
                let gate = Gate { by, people };
                gate.judge(hook, &provenance, (change, relations), request.ticket.as_ref(), self.config).await?
            }
        };
        request.started_by = provenance.starter;
        match verdict {
            Verdict::Passed => {}
            Verdict::Approves(ticket, approval) => {
                // Its own copy is the approved text, and keeps what the change says of an edit.
                request.uses_approved_text = false;
                plan.approve(index, ticket, approval);
            }
            Verdict::Refused(reason) => {
                request.skip = Some(format!("`by` refused it: {reason}"));
                request.is_refused = true;
                // A person who approves this run is shown its own node as it is.
                request.uses_approved_text = request.ticket.is_some();
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Planner for HookPlanner<'_> {
    async fn plan(&self, batch: &Batch<'_>) -> Result<Plan, Error> {
        let fires = |hook: &Hook, change| {
            let trigger = hook.trigger_for(batch.sources).filter(|_| hook.occasion.is_change());
            trigger.is_some_and(|trigger| trigger.matches(change, batch.sources))
        };
        // A hook on an event writes in the name of whoever started the run that the event is about.
        let has_follower =
            self.config.hooks.iter().any(|hook| !hook.occasion.events().is_empty() && hook.changes_tickets());
        let mut plan = Plan::default();
        for (index, (change, relations)) in batch.changes.iter().zip(batch.relations).enumerate() {
            if let Some(people) = batch.people
                && let Some(approval) = approval::after_edits(change, *relations, people, self.config).await?
            {
                plan.approve(index, None, approval);
            }
            if self.config.role_of(&change.node) == Role::PullRequest
                && self.config.hooks.iter().any(|hook| hook.has_status_comment)
                && let Some(ticket) = relations.ticket().await?
            {
                plan.refresh_status(ticket.node_ref);
                self.has_other_work.store(true, Relaxed);
            }
            for hook in &self.config.hooks {
                if hook.policy.only_while.is_some()
                    && plan_cancellations(&mut plan, hook, (index, change), *relations, batch.sources).await?
                {
                    self.has_other_work.store(true, Relaxed);
                }
                if hook.occasion.is_feedback() {
                    self.plan_feedback(hook, &mut plan, (index, change), batch).await?;
                    continue;
                }
                let is_another_failure =
                    hook.occasion.is_change() && brings_another_failure(change, hook, batch.sources, self.config);
                if !(fires(hook, change) || is_another_failure)
                    || is_own_comment(&change.node, *relations, self.config).await?
                {
                    continue;
                }
                let ticket = relations.ticket().await?;
                let mut request =
                    request(self.config, hook, Some(&change.node), ticket, batch.sources, self.foreground);
                request.debounce = hook.policy.debounce;
                request.limit = hook.policy.limit;
                if is_another_failure {
                    // A run that has begun knows nothing of it, and one that has not can take it along.
                    request.debounce.get_or_insert(Duration::ZERO);
                    if request.if_running == IfRunning::Skip {
                        request.if_running = IfRunning::Queue;
                    }
                }
                if request.skip.is_none() && (hook.restricted_to().is_some() || hook.changes_tickets() || has_follower)
                {
                    self.apply_by(hook, &mut request, &mut plan, (index, change), batch).await?;
                }
                tracing::debug!(hook = hook.name, node = change.node.id, skipped = request.skip, "the hook matches");
                plan.run(index, request);
            }
        }
        self.baseline_nodes.fetch_add(batch.baseline.len() as u64, Relaxed);
        // A page has comments or has none.
        if batch.baseline.first().is_some_and(|change| self.config.role_of(&change.node) == Role::Comment) {
            self.baseline_comments.fetch_add(batch.baseline.len() as u64, Relaxed);
        }
        for (hook, count) in self.config.hooks.iter().zip(&self.baseline_matches) {
            count.fetch_add(batch.baseline.iter().filter(|change| fires(hook, change)).count() as u64, Relaxed);
        }
        Ok(plan)
    }

    fn active_scopes_read(&self) {
        if let Some(active_read) = self.active_read {
            active_read.notify_one();
        }
    }

    fn committed(&self, page: &Progress<'_>) {
        self.observer.observe(Event::PageStored(page));
        let has_queue_changed = page.counts.queued > 0 || self.has_other_work.load(Relaxed);
        if has_queue_changed && let Some(queue_changed) = self.queue_changed {
            queue_changed.notify_one();
        }
    }
}

/// A request for a run, without `by`, `debounce` and `limit`, which do not apply to a run that a person starts.
pub(crate) fn request(
    config: &Config,
    hook: &Hook,
    node: Option<&Node>,
    ticket: Option<StoredNode>,
    sources: &[&str],
    foreground: Option<&Worker>,
) -> Request {
    let named = hook.trigger.as_ref().and_then(|trigger| trigger.source()).filter(|name| sources.contains(name));
    let is_foreground = !hook.policy.background && !hook.policy.paused;
    let mut request = Request::new(&hook.name);
    request.source = named.or(sources.first().copied()).map(str::to_owned);
    let judged = node.map(|node| Judged::All { node, ticket: ticket.as_ref().map(|ticket| &ticket.node) });
    request.skip = judged.and_then(|judged| while_violation(hook, judged, sources, &[]));
    request.awaits = node.and_then(|node| awaited(hook, node, ticket.as_ref().map(|it| &it.node), sources, config));
    request.rank = judged.map_or(0, |judged| rank(hook, judged, sources));
    let is_on_our_pull_request = ticket.is_some() && node.is_some_and(|node| config.role_of(node) == Role::PullRequest);
    request.uses_approved_text = hook.by != Some(By::Anyone) && (hook.guards_text() || is_on_our_pull_request);
    request.ticket = ticket;
    request.has_status = hook.has_status_comment && node.is_some();
    request.if_running = hook.policy.if_running;
    request.reserved_for =
        foreground.filter(|_| is_foreground && request.awaits.is_none()).map(|worker| worker.name().to_owned());
    request
}

/// Such a comment fires no hook, or a hook that answers comments would answer itself.
pub(crate) async fn is_own_comment(node: &Node, relations: Relations<'_>, config: &Config) -> Result<bool, Error> {
    Ok(config.role_of(node) == Role::Comment && (is_own_review(node) || relations.origin().await?.is_some()))
}
