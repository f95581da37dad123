//! `on.feedback`: which comments and reviews start a run.

use hc_diff::{ChangeType, NodeChange};
use hc_provider::{Error, People, Role};
use hc_sync::{Outcome, Queue, Relations, Request, Starter, StoredNode};

use super::Gate;
use crate::config::{Config, Hook};
use crate::feedback::{CALL, Piece};

/// What a hook on feedback makes of a change.
pub(crate) enum Hearing {
    /// These pieces call for a run on this ticket, if one of their writers passes `by`.
    Fires(Box<StoredNode>, Vec<Piece>),
    /// Why none does.
    Silent(String),
}

pub(crate) async fn hear(
    change: &NodeChange,
    relations: Relations<'_>,
    hook: &Hook,
    config: &Config,
    queue: &Queue,
) -> Result<Hearing, Error> {
    let silent = |reason: &str| Ok(Hearing::Silent(reason.to_owned()));
    let node = &change.node;
    if config.role_of(node) != Role::Comment {
        return silent(
            "it is for comments and reviews: to see why one started nothing, run `hardcopy why` with its URL",
        );
    }
    let mut news = news_in(change, config);
    if news.is_empty() {
        return silent("it has no new words by a person");
    }
    let is_review = node.attrs.contains_key("ours");
    if is_review && node.attr("ours") != true {
        return silent("it reviews a pull request that hardcopy has not opened");
    }
    let Some(ticket) = relations.ticket().await? else { return silent("its ticket is not known") };
    let latest = queue.latest_work_on(ticket.node_ref, hook.steps.workspace.is_some()).await?;
    // A pull request outlasts the runs that made it.
    if latest.is_none() && !relations.of(&ticket).has_pull_request().await? {
        return silent("no run has worked on its ticket");
    }
    let is_answer = change.change_type == ChangeType::Created
        && !is_review
        && latest.is_some_and(|run| run.outcome() == Some(Outcome::Asked));
    news.retain(|piece| piece.origin.wants_answer || is_answer);
    match news[..] {
        [] if is_review => silent("the review approves"),
        [] if change.change_type == ChangeType::Updated => silent("an edit starts nothing"),
        [] => silent(&format!("the comment does not begin with `{CALL}`, and no question is open")),
        _ => Ok(Hearing::Fires(Box::new(ticket), news)),
    }
}

/// The pieces that a change brings. An edit of a piece that could have started a run must not start another.
pub(crate) fn news_in(change: &NodeChange, config: &Config) -> Vec<Piece> {
    let node = &change.node;
    let place = config.provider_of(node).and_then(|provider| provider.parent_of(node));
    let Some((node_type, place)) = config.node_type(&node.node_type).zip(place) else { return Vec::new() };
    let mut pieces = Piece::all_of(node, &place, node_type);
    let known = change.prior.as_ref().map(|prior| Piece::all_of(prior, &place, node_type)).unwrap_or_default();
    let has_grown = pieces.len() > known.len();
    pieces.retain(|piece| change.change_type != ChangeType::Deleted && known.iter().all(|it| it.key != piece.key));
    if !has_grown && known.iter().any(|piece| piece.origin.wants_answer) {
        pieces.iter_mut().for_each(|piece| piece.origin.wants_answer = false);
    }
    pieces
}

/// Says who is behind the request, and has it skipped if none of them passes the hook's `by`.
pub(super) async fn apply_by(
    request: &mut Request,
    (change, pieces): (&NodeChange, &[Piece]),
    hook: &Hook,
    people: Option<&dyn People>,
) -> Result<(), Error> {
    let mut refusal = Some("its source cannot tell who made this change".to_owned());
    if let Some((by, people)) = hook.by.as_ref().zip(people) {
        let gate = Gate { by, people };
        for piece in pieces {
            request.started_by = match piece.is_reply {
                true => Starter::People(vec![piece.origin.author.clone()]),
                false => gate.writer_of(&change.node).await?,
            };
            refusal = gate.refusal_of(&request.started_by).await?;
            if refusal.is_none() {
                break;
            }
        }
    }
    if let Some(refusal) = refusal.filter(|_| hook.restricted_to().is_some()) {
        request.skip = Some(format!("`by` refused it: {refusal}"));
        request.is_refused = true;
    }
    Ok(())
}
