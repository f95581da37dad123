//! A ticket's feedback: whose words count, and which of them its session has had.
//!
//! The tracker is asked each time, since a comment may be younger than the last poll. What a command is offered is kept
//! with its job, and counts as given once that command has succeeded.

use std::sync::Arc;

use hc_diff::{Node, NodeChange};
use hc_exec::Job;
use hc_provider::{Role, Scope, WriteError};
use hc_sync::{Cause, Given, Outcome, Run, RunFilter, RunId, Starter, Syncer};
use serde_json::json;

use super::step_error::StepError;
use super::supervisor::Supervisor;
use super::ticket::{Place, Ticket};
use crate::command::Subject;
use crate::config::{By, Hook, Steps};
use crate::error::{Error, Result};
use crate::feedback::{Origin, Piece, in_words, is_key_of_a_tickets_text};
use crate::plan::{Gate, news_in};

/// The name of a step that runs again, for what was said while the run was at work.
pub(super) const FEEDBACK_ROUND: &str = "feedback";
const OFFER_FILE: &str = "offer.json";
const MAX_REVIEWS: u32 = 10_000;

/// How far a piece is with the ticket's session.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// No command has had it.
    Fresh,
    /// This run has given it, or the one that it repeats.
    Own,
    /// That run has given it to another session.
    Unseen(RunId),
    /// That run has given it to this session.
    Seen(RunId),
}

/// All of a ticket's feedback that may reach an agent, oldest first.
#[derive(Default)]
pub(super) struct Feedback(Vec<(Piece, Standing)>);

impl Feedback {
    /// `{{run.feedback}}`.
    pub(super) fn text(&self) -> String {
        self.in_words(|standing| !matches!(standing, Standing::Seen(_)))
    }

    /// All else.
    pub(super) fn earlier(&self) -> String {
        self.in_words(|standing| matches!(standing, Standing::Seen(_)))
    }

    pub(super) fn has_fresh_pieces(&self) -> bool {
        !self.in_words(|standing| standing == Standing::Fresh).is_empty()
    }

    pub(super) fn as_later_message(&self) -> String {
        format!(
            "This was said while you worked. Take it into account, and end with a short description of your whole change.\n\n{}\n",
            self.in_words(|standing| standing == Standing::Fresh)
        )
    }

    /// Why a run on this `remark` has nothing to do, if that is so.
    pub(super) fn why_needless(&self, remark: &Node) -> Option<String> {
        let mut giver = None;
        for (piece, standing) in self.0.iter().filter(|(piece, _)| piece.origin.wants_answer || piece.is_from(remark)) {
            match standing {
                Standing::Fresh | Standing::Own => return None,
                Standing::Unseen(run) | Standing::Seen(run) if piece.is_from(remark) => giver = Some(run),
                _ => {}
            }
        }
        Some(
            giver.map_or("its feedback has been taken back".to_owned(), |run| {
                format!("run {run} has had this feedback")
            }),
        )
    }

    fn in_words(&self, is_meant: impl Fn(Standing) -> bool) -> String {
        in_words(self.0.iter().filter(|(_, standing)| is_meant(*standing)).map(|(piece, _)| piece))
    }
}

/// One piece in a job's [`OFFER_FILE`].
#[derive(serde::Serialize, serde::Deserialize)]
struct Offer {
    key: String,
    origin: Origin,
    /// The run that answers it.
    run: i64,
    /// Whether the command has it only in its file of history.
    is_history: bool,
}

impl Supervisor {
    pub(super) async fn feedback(&self, hook: &Hook, subject: &Subject) -> Result<Feedback, StepError> {
        let queue = &self.context.queue;
        let Some(ticket) = Ticket::of(&self.run, &self.context.store, &self.config).await? else {
            return Ok(Feedback::default());
        };
        let given = queue.given(ticket.stored.node_ref).await?;
        let session = queue.session_for(&self.run).await?;
        let mut pieces = self.versions_of_text(&ticket, subject, &given).await?;
        pieces.extend(self.vouched_remarks(hook, &ticket, subject, &given).await?);
        pieces.sort_by(|a, b| a.at.cmp(&b.at));

        let standing = |piece: &Piece| {
            let marks: Vec<&Given> = given.iter().filter(|mark| mark.piece == piece.key).collect();
            let Some(latest) = marks.last() else { return Standing::Fresh };
            if marks.iter().any(|mark| mark.run == self.run.id || Some(mark.run) == self.run.rerun_of) {
                Standing::Own
            } else if marks.iter().any(|mark| Some(&mark.session) == session.as_ref()) {
                Standing::Seen(latest.run)
            } else {
                Standing::Unseen(latest.run)
            }
        };
        Ok(Feedback(pieces.iter().map(|piece| (piece.clone(), standing(piece))).collect()))
    }

    /// The runs that have asked a question, and after which no other than this one has worked on the ticket.
    pub(super) async fn runs_awaiting_answer(&self) -> Result<Vec<RunId>> {
        let Some(ticket) = self.run.ticket else { return Ok(Vec::new()) };
        let mut filter = RunFilter::default();
        filter.ticket = Some(ticket);
        let has_asked = |run: &Run| run.outcome() == Some(Outcome::Asked);
        let has_workspace = |run: &Run| self.config.hook(&run.hook).is_some_and(|hook| hook.steps.workspace.is_some());
        let mut earlier = self.context.queue.runs(&filter).await?;
        earlier.retain(|run| run.id.0 < self.run.id.0 && run.attempt > 0 && run.outcome() != Some(Outcome::Skipped));
        earlier.retain(|run| has_asked(run) || has_workspace(run) || run.report.session.is_some());
        Ok(earlier.into_iter().take_while(has_asked).map(|run| run.id).collect())
    }

    /// The text that work began with is a piece with no words, so that a later one is known to be news.
    async fn versions_of_text(&self, ticket: &Ticket<'_>, subject: &Subject, given: &[Given]) -> Result<Vec<Piece>> {
        let node_type = self.config.node_type(&ticket.stored.node.node_type);
        let Some((own, node_type)) = subject.ticket().zip(node_type) else { return Ok(Vec::new()) };
        let mut approved = own.clone();
        if let Some(approval) = self.context.queue.approval(ticket.stored.node_ref).await? {
            approval.apply_to(&mut approved);
        }
        let (own, approved) = (Piece::of_edit(own, node_type), Piece::of_edit(&approved, node_type));
        let first =
            given.iter().find(|mark| is_key_of_a_tickets_text(&mark.piece)).map_or(&own.key, |mark| &mark.piece);
        let edit = (approved.key != *first).then_some(approved);
        let beginning = (own.key == *first).then(|| Piece { text: String::new(), ..own.clone() });
        Ok(beginning.into_iter().chain(edit).collect())
    }

    /// The pieces of each comment and review whose writer passes `by`, or that a person has approved.
    async fn vouched_remarks(
        &self,
        hook: &Hook,
        ticket: &Ticket<'_>,
        subject: &Subject,
        given: &[Given],
    ) -> Result<Vec<Piece>, StepError> {
        let approval = self.context.queue.approval(ticket.stored.node_ref).await?;
        let by_of_approval = approval.and_then(|approval| self.config.hook(&approval.hook)?.restricted_to());
        let by = hook.by.as_ref().or(by_of_approval).unwrap_or(By::WRITERS);
        let mut pieces = self.approved_pieces(subject);
        for place in ticket.with_pull_requests(&self.context).await? {
            let mut scope = None;
            for remark in self.remarks(&place).await? {
                let mut news = self.pieces_of(&remark, &place);
                news.retain(|piece| pieces.iter().all(|known| known.key != piece.key));
                let is_vouched = |piece: &Piece| *by == By::Anyone || given.iter().any(|mark| mark.piece == piece.key);
                let (vouched, unjudged): (Vec<_>, Vec<_>) = news.into_iter().partition(is_vouched);
                pieces.extend(vouched);
                if unjudged.is_empty() {
                    continue;
                }
                let scope = match &scope {
                    Some(scope) => scope,
                    None => scope.insert(self.scope_of(&place).await?),
                };
                if let Some(people) = scope.people() {
                    pieces.extend(passing(&Gate { by, people }, &remark, unjudged).await.map_err(WriteError::from)?);
                }
            }
        }
        Ok(pieces)
    }

    /// Its type is not known if the source mirrors no comments.
    fn pieces_of(&self, remark: &Node, place: &Place<'_>) -> Vec<Piece> {
        let place = &place.stored.node;
        let node_type = self.config.node_type(&remark.node_type).or(self.config.node_type(&place.node_type));
        node_type.map(|node_type| Piece::all_of(remark, &place.id, node_type)).unwrap_or_default()
    }

    /// A person who starts a run on a comment vouches for that, as it was when they saw it.
    fn approved_pieces(&self, subject: &Subject) -> Vec<Piece> {
        match &subject.cause {
            cause
                if !self.is_by_hand() || cause.node().is_none_or(|node| self.config.role_of(node) != Role::Comment) =>
            {
                Vec::new()
            }
            Cause::Change(change) => news_in(change, &self.config),
            cause => {
                cause.node().map(|node| news_in(&NodeChange::created(node.clone()), &self.config)).unwrap_or_default()
            }
        }
    }

    /// Each comment and review there.
    async fn remarks(&self, place: &Place<'_>) -> Result<Vec<Node>, StepError> {
        let Ok(tracker) = place.tracker() else { return Ok(Vec::new()) };
        let mut remarks = match tracker.comments(&self.context.outbox.context(), &place.stored.node).await {
            Err(WriteError::Gone(_)) => Vec::new(),
            comments => comments?,
        };
        let reviews = self.context.store.reviews_of(&place.stored, MAX_REVIEWS).await?;
        remarks.extend(reviews.into_iter().rev().map(|review| review.node));
        Ok(remarks)
    }

    async fn scope_of(&self, place: &Place<'_>) -> Result<Arc<dyn Scope>, StepError> {
        let syncer = Syncer::new(self.context.store.clone(), self.config.sync_sources());
        Ok(syncer.scope_of(&place.source.feed, &place.stored).await.map_err(WriteError::from)?)
    }

    /// Keeps with the job what its command is about to get, if that is the step which reads feedback.
    pub(super) fn note_offer(&self, job: &Job, hook: &Hook, steps: &Steps, feedback: &Feedback) -> Result<()> {
        if self.run.outcome().is_some() || hook.reader_of_feedback(steps) != Some(self.step()) {
            return Ok(());
        }
        let offer = |(piece, standing): &(Piece, Standing)| Offer {
            key: piece.key.clone(),
            origin: piece.origin.clone(),
            run: if let Standing::Unseen(run) | Standing::Seen(run) = standing { run.0 } else { self.run.id.0 },
            is_history: matches!(standing, Standing::Seen(_)),
        };
        job.attach(OFFER_FILE, json!(feedback.0.iter().map(offer).collect::<Vec<_>>()).to_string())?;
        Ok(())
    }

    /// For a command that has succeeded.
    pub(super) async fn note_given(&self) -> Result<()> {
        let file = std::fs::read(self.context.files(&self.run).attachment(OFFER_FILE));
        let (Ok(file), Some(ticket)) = (file, self.run.ticket) else { return Ok(()) };
        let mut offers: Vec<Offer> = serde_json::from_slice(&file).map_err(Error::system)?;
        offers.retain(|offer| !offer.is_history || self.run.report.of_step.has_history);
        let session = self.context.queue.session_for(&self.run).await?.unwrap_or_default();
        let given = offers.into_iter().map(|Offer { key, origin, run, .. }| Given {
            piece: key,
            session: session.clone(),
            run: RunId(run),
            origin: json!(origin).to_string(),
        });
        Ok(self.context.queue.note_given(ticket, &given.collect::<Vec<_>>()).await?)
    }

    /// The step that has to hear what was said since it last ran, if anything was.
    pub(super) async fn step_with_news(&self, hook: &Hook, steps: &Steps) -> Result<Option<u32>, StepError> {
        let reader =
            hook.reader_of_feedback(steps).filter(|reader| *reader <= self.step() && self.run.outcome().is_none());
        let Some(reader) = reader else { return Ok(None) };
        let subject = Subject::of(&self.run, &self.context.queue).await?;
        Ok(self.feedback(hook, &subject).await?.has_fresh_pieces().then_some(reader))
    }
}

/// Those of a remark's pieces whose writers pass.
async fn passing(gate: &Gate<'_>, remark: &Node, pieces: Vec<Piece>) -> Result<Vec<Piece>, hc_provider::Error> {
    let writer = gate.writer_of(remark).await?;
    let mut passed = Vec::new();
    for piece in pieces {
        let replier = Starter::People(vec![piece.origin.author.clone()]);
        if gate.refusal_of(if piece.is_reply { &replier } else { &writer }).await?.is_none() {
            passed.push(piece);
        }
    }
    Ok(passed)
}
