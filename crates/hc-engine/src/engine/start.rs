//! Runs that a person asks for. They are spared `by`, `limit` and `debounce`. An untrusted caller gets less.

use std::collections::BTreeSet;
use std::sync::Arc;

use hc_diff::Node;
use hc_sync::{
    Approval, Catalog, Cause, IfRunning, NodeRef, Outcome, Queue, Request, Run, RunId, Starter, StoredNode, Syncer,
    Worker,
};

use super::Engine;
use crate::command::{Outdated, Preview, Subject};
use crate::config::{Config, Hook};
use crate::error::{Error, Result};
use crate::observe::{Event, RunInfo};
use crate::plan::{Gate, matching_nodes, request, ticket_of};
use crate::verify::Verification;
use crate::worker::{Wait, queue_and_wait};

/// What a hook is started on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Target<'a> {
    /// No node.
    Nothing,
    /// The node with this [name](Engine::node).
    Node(&'a str),
    /// Every stored node that satisfies the hook's `match`.
    Matching,
}

/// A run that is about to be asked for.
struct Candidate {
    /// The node as it is now.
    stored: Option<StoredNode>,
    /// Its ticket, unless that is the node itself.
    ticket: Option<StoredNode>,
    cause: Cause,
}

impl Candidate {
    fn request(&self, config: &Config, hook: &Hook, catalog: &Catalog, foreground: Option<&Worker>) -> Request {
        let sources = self.stored.as_ref().map(|stored| catalog.sources_of(stored)).unwrap_or_default();
        let node = self.stored.as_ref().map(|stored| &stored.node);
        let mut request = request(config, hook, node, self.ticket.clone(), &sources, foreground);
        request.started_by = Starter::Operator;
        // A candidate has the text that it should run with.
        request.uses_approved_text = false;
        request
    }

    /// A person who starts a hook with `by` on a ticket approves the text that the run gets.
    async fn approve(&self, hook: &Hook, config: &Config, queue: &Queue) -> Result<()> {
        let (Some(stored), Some(node), None) = (&self.stored, self.cause.node(), &self.ticket) else { return Ok(()) };
        if let Some(node_type) = config.node_type(&node.node_type).filter(|_| hook.restricted_to().is_some()) {
            queue.approve(stored.node_ref, &Approval::of(node, &node_type.text_attrs, &hook.name)).await?;
        }
        Ok(())
    }

    fn preview(&self, config: &Config, hook: &Hook, catalog: &Catalog) -> Preview {
        let Request { source, ticket, skip, .. } = self.request(config, hook, catalog, None);
        let subject = Subject::new(self.cause.clone(), source, ticket.map(|ticket| ticket.node));
        Preview::new(config, hook, &subject, skip)
    }
}

impl Engine {
    /// Queues a run of `hook` for each node that `target` means, and returns the runs as they are after the `wait`.
    pub async fn start(&self, hook: &str, target: Target<'_>, wait: Wait) -> Result<Vec<RunInfo>> {
        let config = self.context.config.current().await;
        let hook = config.require_hook(hook)?;
        let catalog = self.catalog(&config).await?;
        let candidates = self.candidates(hook, target, &catalog).await?;
        let worker = Arc::new(self.queue().worker().await?);
        let foreground = Some(&*worker).filter(|_| wait != Wait::No);

        let mut requests: Vec<(Request, Option<NodeRef>, Cause)> = Vec::new();
        for candidate in candidates {
            candidate.approve(hook, &config, self.queue()).await?;
            let request = candidate.request(&config, hook, &catalog, foreground);
            requests.push((request, candidate.stored.map(|stored| stored.node_ref), candidate.cause));
        }
        self.queue_by_hand(hook, worker, async { Ok(self.queue().enqueue(&requests).await?) }, wait).await
    }

    /// Queues a background run of `hook` for a caller that remote text may have talked into it, and
    /// [hands it over](Self::hand_over).
    ///
    /// Unlike [`start`](Self::start), this approves nothing. It is refused while a run that `by` has skipped on
    /// the node or its ticket awaits approval. A hook with `by` starts only on text that is approved, or is by people
    /// who pass. The hook's `limit` holds, and what the run writes passes no `by`.
    pub async fn start_untrusted(&self, hook: &str, node: Option<&str>) -> Result<Vec<RunInfo>> {
        let config = self.context.config.current().await;
        let hook = config.require_hook(hook)?;
        let catalog = self.catalog(&config).await?;
        let mut requests: Vec<(Request, Option<NodeRef>, Cause)> = Vec::new();
        for candidate in self.candidates(hook, node.map_or(Target::Nothing, Target::Node), &catalog).await? {
            self.require_no_unapproved_run(&candidate).await?;
            self.require_trusted_text(hook, &candidate, &config, &catalog).await?;
            let mut request = candidate.request(&config, hook, &catalog, None);
            request.uses_approved_text = true;
            request.started_by = Starter::Unknown;
            request.limit = hook.policy.limit;
            requests.push((request, candidate.stored.map(|stored| stored.node_ref), candidate.cause));
        }
        let worker = Arc::new(self.queue().worker().await?);
        let queue = async { Ok(self.queue().enqueue(&requests).await?) };
        // No run is reserved for this worker, so the only effect of the wait is the handover.
        self.queue_by_hand(hook, worker, queue, Wait::ForForeground).await
    }

    /// A skipped run of any hook counts, since another hook may give the same text to the same command.
    async fn require_no_unapproved_run(&self, candidate: &Candidate) -> Result<()> {
        for stored in candidate.stored.iter().chain(&candidate.ticket) {
            if let Some(Run { id, hook, .. }) = self.queue().unapproved_run(stored.node_ref).await? {
                return Err(Error::usage(format!(
                    "`by` skipped run {id} of `{hook}` on {}, and only a person can approve that",
                    stored.node.id
                )));
            }
        }
        Ok(())
    }

    async fn require_trusted_text(
        &self,
        hook: &Hook,
        candidate: &Candidate,
        config: &Config,
        catalog: &Catalog,
    ) -> Result<()> {
        let Some(by) = hook.restricted_to() else { return Ok(()) };
        let store = self.store();
        let syncer = Syncer::new(store.clone(), config.sync_sources());
        for stored in candidate.stored.iter().chain(&candidate.ticket) {
            if self.queue().approval(stored.node_ref).await?.is_some() {
                continue;
            }
            let mut objection = Some("no source can tell who wrote it".to_owned());
            if let Some(source) = catalog.sources_of(stored).first().and_then(|name| config.source(name))
                && let Some(people) = syncer.scope_of(&source.feed, stored).await?.people()
            {
                let relations = store.relations(stored, &*source.feed.provider);
                objection = Gate { by, people }.objection_to(&stored.node, relations).await?;
            }
            if let Some(objection) = objection {
                let id = &stored.node.id;
                return Err(Error::usage(format!(
                    "`by` refuses {id}: {objection}, and only a person can approve that"
                )));
            }
        }
        Ok(())
    }

    /// What [`start`](Self::start) would start.
    pub async fn preview(&self, hook: &str, target: Target<'_>) -> Result<Vec<Preview>> {
        let config = self.context.config.current().await;
        let hook = config.require_hook(hook)?;
        let catalog = self.catalog(&config).await?;
        let candidates = self.candidates(hook, target, &catalog).await?;
        Ok(candidates.iter().map(|candidate| candidate.preview(&config, hook, &catalog)).collect())
    }

    /// Queues the change of an `earlier` run again, under today's config. For a skipped run, this is its approval.
    ///
    /// Nothing is queued if someone has rerun it since `earlier` was read, or has approved it at any
    /// time. Their run is returned then.
    pub async fn rerun(&self, earlier: &Run, wait: Wait) -> Result<RunInfo> {
        let config = self.context.config.current().await;
        let hook = config.require_hook(&earlier.hook)?;
        let approval = self.approval_of(earlier).await?;
        let worker = Arc::new(self.queue().worker().await?);
        let foreground = Some(&*worker).filter(|_| wait != Wait::No);
        let candidate = self.candidate_of(earlier).await?;
        let mut request = candidate.request(&config, hook, &self.catalog(&config).await?, foreground);
        request.memo = earlier.position().memo.map(|_| Verification::of(earlier).for_rerun().to_memo());
        // To repeat any other run must not bring its older text back for later ones.
        if earlier.outcome() == Some(Outcome::Skipped) && approval.is_none() {
            candidate.approve(hook, &config, self.queue()).await?;
        }

        let queue = Box::pin(async {
            let Some(approval) = approval else { return Ok(vec![self.queue().rerun(earlier, &request).await?]) };
            let id = earlier.id;
            let warning = format!(
                "run {id} was already approved as run {approval}; `hardcopy rerun {approval}` runs it once more"
            );
            self.context.emit(Event::Warning(&warning));
            Ok(vec![approval])
        });
        let run = self.queue_by_hand(hook, worker, queue, wait).await?.pop();
        run.ok_or_else(|| Error::usage(format!("the rerun of run {} has been pruned", earlier.id)))
    }

    /// What [`rerun`](Self::rerun) would start.
    pub async fn preview_rerun(&self, earlier: &Run) -> Result<Preview> {
        let config = self.context.config.current().await;
        let candidate = self.candidate_of(earlier).await?;
        let hook = config.require_hook(&earlier.hook)?;
        let mut preview = candidate.preview(&config, hook, &self.catalog(&config).await?);
        let outdated = |then: &Node, now: &StoredNode, is_ticket: bool| {
            let text_attrs = config.node_type(&then.node_type).into_iter().flat_map(|node_type| &node_type.text_attrs);
            let used = hook.attrs_used().filter(|_| !is_ticket);
            let attrs: BTreeSet<&str> = text_attrs.map(String::as_str).chain(used).collect();
            let edited: Vec<String> =
                attrs.into_iter().filter(|attr| then.attr(attr) != now.node.attr(attr)).map(str::to_owned).collect();
            let is_deleted = now.deleted_at.is_some_and(|at| at > earlier.queued_at);
            (then.node_type == now.node.node_type && (is_deleted || !edited.is_empty())).then(|| Outdated {
                node: now.node.id.clone(),
                is_ticket,
                edited,
                is_deleted,
            })
        };
        let own = candidate.cause.node().zip(candidate.stored.as_ref());
        preview.outdated.extend(own.and_then(|(then, now)| outdated(then, now, false)));
        if let Some((ticket, then)) = earlier.ticket.zip(self.queue().ticket_copy(earlier).await?) {
            preview.outdated.extend(self.store().node(ticket).await?.and_then(|now| outdated(&then, &now, true)));
        }
        if hook.policy.if_running == IfRunning::Skip
            && let Some(other) = self.queue().unfinished_run(&hook.name, earlier.node).await?
        {
            let reason = format!("run {} of this hook is {} on this node", other.id, other.state.name());
            preview.reason.get_or_insert(reason);
            preview.command = None;
            preview.stdin = None;
            preview.writes.clear();
        }
        Ok(preview)
    }

    /// Queues a run of `hook` that begins at this step, for work that a person has done in the ticket's workspace.
    pub(super) async fn start_at(&self, hook: &Hook, ticket: &StoredNode, step: u32) -> Result<Vec<RunInfo>> {
        let config = self.context.config.current().await;
        let cause = Cause::Manual(Some(ticket.node.clone()));
        let candidate = Candidate { stored: Some(ticket.clone()), ticket: None, cause };
        let worker = Arc::new(self.queue().worker().await?);
        let mut request = candidate.request(&config, hook, &self.catalog(&config).await?, Some(&worker));
        request.uses_approved_text = true;
        request.if_running = IfRunning::Queue;
        request.memo = Some(Verification::beginning_at(step).to_memo());
        let requests = [(request, Some(ticket.node_ref), candidate.cause)];
        self.queue_by_hand(hook, worker, async { Ok(self.queue().enqueue(&requests).await?) }, Wait::UntilDone).await
    }

    pub(super) async fn catalog(&self, config: &Config) -> Result<Catalog> {
        Ok(self.store().catalog(&config.sync_sources()).await?)
    }

    async fn queue_by_hand(
        &self,
        hook: &Hook,
        worker: Arc<Worker>,
        queue: impl Future<Output = Result<Vec<RunId>>>,
        wait: Wait,
    ) -> Result<Vec<RunInfo>> {
        Box::pin(self.queue().end_takeovers()).await?;
        let context = self.context.narrowed_to(&hook.name)?;
        let (ids, _) = Box::pin(queue_and_wait(&context, worker, queue, wait, Some(&hook.name))).await?;
        let mut runs = Vec::new();
        for id in ids {
            runs.extend(self.queue().run(id).await?);
        }
        Box::pin(self.explained(runs, true)).await
    }

    /// The run that a skipped run was approved as. One that was itself skipped does not count.
    async fn approval_of(&self, run: &Run) -> Result<Option<RunId>> {
        let is_skipped = |run: &Run| run.outcome() == Some(Outcome::Skipped);
        let Some(rerun) = run.rerun_as.filter(|_| is_skipped(run)) else { return Ok(None) };
        let was_skipped_too = self.queue().run(rerun).await?.as_ref().is_some_and(is_skipped);
        Ok((!was_skipped_too).then_some(rerun))
    }

    /// Like the node, the ticket is taken as it stood: what is approved is the text of that time.
    async fn candidate_of(&self, run: &Run) -> Result<Candidate> {
        let queue = self.queue();
        let config = self.context.config.current().await;
        let mut candidate = self.candidate(queue.node_of(run).await?, queue.cause(run.id).await?, &config).await?;
        if let Some((ticket, then)) = candidate.ticket.as_mut().zip(queue.ticket_copy(run).await?) {
            let text_attrs = config.node_type(&then.node_type).into_iter().flat_map(|node_type| &node_type.text_attrs);
            ticket.node.attrs.extend(text_attrs.map(|attr| (attr.clone(), then.attr(attr).clone())));
        }
        Ok(candidate)
    }

    async fn candidate(&self, stored: Option<StoredNode>, cause: Cause, config: &Config) -> Result<Candidate> {
        let mut ticket = match cause {
            // The node of a run on an event is its ticket already.
            Cause::Event(_) => stored.clone(),
            _ => ticket_of(stored.as_ref(), self.store(), config).await?,
        };
        // Whoever names a pull request or a comment has not looked at its ticket.
        if let Some(ticket) = &mut ticket
            && let Some(approval) = self.queue().approval(ticket.node_ref).await?
        {
            approval.apply_to(&mut ticket.node);
        }
        Ok(Candidate { stored, ticket, cause })
    }

    async fn candidates(&self, hook: &Hook, target: Target<'_>, catalog: &Catalog) -> Result<Vec<Candidate>> {
        let config = self.context.config.current().await;
        let mut candidates = Vec::new();
        for stored in self.nodes_meant(hook, target, catalog).await? {
            let cause = Cause::Manual(stored.as_ref().map(|stored| stored.node.clone()));
            candidates.push(self.candidate(stored, cause, &config).await?);
        }
        Ok(candidates)
    }

    async fn nodes_meant(&self, hook: &Hook, target: Target<'_>, catalog: &Catalog) -> Result<Vec<Option<StoredNode>>> {
        match target {
            // Each placeholder would be empty, and `rm -rf work/{{attrs.number}}` would do harm.
            Target::Nothing if hook.reads_its_node() => Err(Error::usage(format!(
                "`{}` has placeholders, so it needs a node; name one, or pass --matching",
                hook.name
            ))),
            Target::Nothing => Ok(vec![None]),
            Target::Node(name) => Ok(vec![Some(require_its_type(hook, self.node(name).await?)?)]),
            Target::Matching if hook.trigger.is_none() => {
                Err(Error::usage(format!("`{}` has no `on` with a `type`, so no node matches; name one", hook.name)))
            }
            Target::Matching => Ok(matching_nodes(self.store(), hook, catalog).await?.into_iter().map(Some).collect()),
        }
    }
}

/// On another type of node, the hook's placeholders would be empty.
fn require_its_type(hook: &Hook, stored: StoredNode) -> Result<StoredNode> {
    let id = &stored.node.id;
    let found = &stored.node.node_type;
    match hook.trigger.as_ref().map(|trigger| trigger.node_type()).filter(|wanted| wanted != found) {
        Some(wanted) => {
            Err(Error::usage(format!("`{}` is for the type {wanted}, and {id} has the type {found}", hook.name)))
        }
        None => Ok(stored),
    }
}
