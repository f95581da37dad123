//! `by`: whether a change may start a hook, and which text of its ticket that approves.
//!
//! Someone who passes `by` approves a ticket by acting on it. That covers the text that was there when they acted.
//! From then on, the approved text changes only when such a person edits it or approves it anew.

use hc_diff::{ChangeType, Node, NodeChange, equal};
use hc_provider::{Error, LastEdit, People, Role};
use hc_sync::{Approval, NodeRef, Relations, Starter, StoredNode};
use jiff::Timestamp;

use super::starter::{Objection, Provenance, objection};
use crate::config::{By, Config, Hook};

pub(super) enum Verdict {
    Refused(String),
    /// The run gets whatever text has been approved before.
    Passed,
    /// It also approves the text of its own node, or of this ticket.
    Approves(Option<NodeRef>, Approval),
}

/// Judges people and their texts by one `by`.
pub(crate) struct Gate<'a> {
    pub(crate) by: &'a By,
    pub(crate) people: &'a dyn People,
}

/// A text whose writer does not pass `by`.
struct Unvouched {
    objection: Objection,
    edit: LastEdit,
}

/// A node as it is now, and as the last poll had it.
#[derive(Clone, Copy)]
struct Versions<'a> {
    node: &'a Node,
    prior: Option<&'a Node>,
    relations: Relations<'a>,
}

impl Versions<'_> {
    /// `None` if no poll has seen it before. The copies are compared, since a change leaves out what is ignored.
    fn has_changed(&self, attr: &str) -> Option<bool> {
        self.prior.map(|prior| !equal(prior.attr(attr), self.node.attr(attr)))
    }

    /// Whether a poll had the attr's present text before this time.
    async fn was_seen_before(&self, attr: &str, time: Timestamp) -> Result<bool, Error> {
        Ok(self.has_changed(attr) != Some(true) && self.relations.has_been_unchanged_since(attr, time).await?)
    }
}

impl Gate<'_> {
    pub(super) async fn judge(
        &self,
        hook: &Hook,
        Provenance { starter, acted_at, is_direct }: &Provenance,
        (change, relations): (&NodeChange, Relations<'_>),
        ticket: Option<&StoredNode>,
        config: &Config,
    ) -> Result<Verdict, Error> {
        if let Some(refusal) = self.refusal_of(starter).await? {
            return Ok(Verdict::Refused(refusal));
        }
        let own = Versions { node: &change.node, prior: change.prior.as_ref(), relations };
        let attrs = self.people.authored_attrs();
        let is_ticket = ticket.is_none() && config.role_of(&change.node) != Role::Comment;
        if is_ticket && !is_direct && relations.approval().await?.is_some() {
            return Ok(Verdict::Passed);
        }
        let is_news =
            change.change_type == ChangeType::Created || attrs.iter().any(|attr| own.has_changed(attr) == Some(true));
        if (is_ticket || is_news)
            && let Some(swap) = self.swap(own, *acted_at).await?
        {
            return Ok(Verdict::Refused(format!("the {swap}")));
        }
        if is_ticket {
            return Ok(Verdict::Approves(None, Approval::of(&change.node, attrs, &hook.name)));
        }

        // Whoever comments on the ticket's own page has its text before them. A reviewer has not.
        let parent = config.provider_of(&change.node).and_then(|provider| provider.parent_of(&change.node));
        let Some(ticket) = ticket.filter(|ticket| parent.as_ref() == Some(&ticket.node.id)) else {
            return Ok(Verdict::Passed);
        };
        let relations = relations.of(ticket);
        if relations.approval().await?.is_some_and(|standing| standing.hook != hook.name) {
            return Ok(Verdict::Passed);
        }
        Ok(match self.swap(Versions { node: &ticket.node, prior: None, relations }, *acted_at).await? {
            Some(swap) => Verdict::Refused(format!("its ticket's {swap}")),
            None => Verdict::Approves(Some(ticket.node_ref), Approval::of(&ticket.node, attrs, &hook.name)),
        })
    }

    /// Why `node` is not wholly the work of people who pass, if it is not.
    pub(crate) async fn objection_to(&self, node: &Node, relations: Relations<'_>) -> Result<Option<String>, Error> {
        let versions = Versions { node, prior: None, relations };
        if let Some(objection) = objection(self.by, &self.author(versions).await?, self.people).await? {
            return Ok(Some(format!("it was written {}", by_whom(&objection))));
        }
        for attr in self.authored_attrs_of(node) {
            if let Some(Unvouched { objection, .. }) = self.unvouched(versions, attr).await? {
                return Ok(Some(format!("its {attr} was edited {}", by_whom(&objection))));
            }
        }
        Ok(None)
    }

    /// Who has given a comment the text that it has: its last editor, or else its author.
    pub(crate) async fn writer_of(&self, comment: &Node) -> Result<Starter, Error> {
        let author = self.people.creation(comment).map_or(Starter::Unknown, |act| Starter::People(vec![act.login]));
        Ok(match self.people.last_edit(comment, "body").await? {
            LastEdit::Never => author,
            LastEdit::Made { login: Some(login), .. } => Starter::People(vec![login]),
            // Beside its author, only people with write access can edit it.
            _ if self.by.has_writers() && self.people.only_writers_edit(comment) => author,
            _ => Starter::Unknown,
        })
    }

    /// Why this writer does not pass, if they do not.
    pub(crate) async fn refusal_of(&self, writer: &Starter) -> Result<Option<String>, Error> {
        Ok(objection(self.by, writer, self.people).await?.map(|objection| match objection {
            Objection::Unknown => "it is unknown who made this change".to_owned(),
            Objection::Against(login, fault) => format!("{login} {fault}"),
        }))
    }

    /// What someone who acted at `acted_at` cannot have read, and may not trust. It begins with the attr's name.
    async fn swap(&self, versions: Versions<'_>, acted_at: Option<Timestamp>) -> Result<Option<String>, Error> {
        let when = if acted_at.is_some() { "after the approval" } else { "and was never approved" };
        let acted_at = acted_at.unwrap_or(Timestamp::MIN);
        for attr in self.authored_attrs_of(versions.node) {
            let Some(Unvouched { objection, edit }) = self.unvouched(versions, attr).await? else { continue };
            match edit {
                // Times are whole seconds, so an edit in the same one may have come later.
                LastEdit::Made { at, .. } if at >= acted_at => {
                    return Ok(Some(format!("{attr} was edited {}, {when}", by_whom(&objection))));
                }
                LastEdit::UnknownUntil(at) if at > acted_at && !versions.was_seen_before(attr, acted_at).await? => {
                    return Ok(Some(format!("{attr} may have been edited {when}; the tracker does not say")));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    async fn unvouched(&self, versions: Versions<'_>, attr: &str) -> Result<Option<Unvouched>, Error> {
        let own_write = versions.relations.write_behind(attr).await?;
        let author = self.author(versions).await?;
        let has_changed = versions.has_changed(attr) == Some(true);
        let edit = match self.people.last_edit(versions.node, attr).await? {
            // The tracker's record of edits is behind.
            LastEdit::Never if has_changed => LastEdit::UnknownUntil(Timestamp::MAX),
            edit => edit,
        };
        let writer = match (own_write, &edit) {
            (Some(own_write), _) => own_write.started_by,
            (None, LastEdit::Made { login: Some(login), .. }) => Starter::People(vec![login.clone()]),
            (None, LastEdit::Never) => author,
            (None, _) if !self.people.only_writers_edit(versions.node) => Starter::Unknown,
            (None, LastEdit::UnknownUntil(_)) if !has_changed => author,
            // Beside its author, only people with write access can edit a text, on almost every repository.
            (None, _) if self.by.has_writers() && objection(self.by, &author, self.people).await?.is_none() => author,
            (None, _) => Starter::Unknown,
        };
        Ok(objection(self.by, &writer, self.people).await?.map(|objection| Unvouched { objection, edit }))
    }

    async fn author(&self, Versions { node, relations, .. }: Versions<'_>) -> Result<Starter, Error> {
        Ok(match (relations.origin().await?, self.people.creation(node)) {
            (Some(own_write), _) => own_write.started_by,
            (None, Some(creation)) => Starter::People(vec![creation.login]),
            (None, None) => Starter::Unknown,
        })
    }

    fn authored_attrs_of<'n>(&'n self, node: &'n Node) -> impl Iterator<Item = &'n str> {
        self.people.authored_attrs().iter().copied().filter(|attr| node.attrs.contains_key(*attr))
    }
}

/// The approval of a change's node, if that has one, with each edit in the change that it takes in.
pub(super) async fn after_edits(
    change: &NodeChange,
    relations: Relations<'_>,
    people: &dyn People,
    config: &Config,
) -> Result<Option<Approval>, Error> {
    let versions = Versions { node: &change.node, prior: change.prior.as_ref(), relations };
    let edited: Vec<&str> =
        people.authored_attrs().iter().copied().filter(|attr| versions.has_changed(attr) == Some(true)).collect();
    if edited.is_empty() {
        return Ok(None);
    }
    let Some(mut approval) = relations.approval().await? else { return Ok(None) };
    let by = config.hook(&approval.hook).and_then(Hook::restricted_to).unwrap_or(By::WRITERS);
    for attr in edited {
        if (Gate { by, people }).unvouched(versions, attr).await?.is_none() {
            approval.text.insert(attr.to_owned(), change.node.attr(attr).clone());
        }
    }
    Ok(Some(approval))
}

fn by_whom(objection: &Objection) -> String {
    match objection {
        Objection::Unknown => "by someone who is unknown".to_owned(),
        Objection::Against(login, fault) => format!("by {login}, who {fault}"),
    }
}
