//! Who is behind a change, and whether they pass `by`.

use hc_diff::{Change, ChangeType, NodeChange};
use hc_match::Trigger;
use hc_provider::{Act, Error, People};
use hc_sync::{Batch, OwnWrite, Relations, Starter};
use jiff::Timestamp;

use crate::config::{By, Hook};

/// How a change that a hook waits for came about.
#[derive(Default)]
pub(super) struct Provenance {
    pub(super) starter: Starter,
    /// When the first of its people acted, if that is known. They can have read only what was written before.
    pub(super) acted_at: Option<Timestamp>,
    /// Whether people made it themselves, and not through a run's write or a push.
    pub(super) is_direct: bool,
}

/// A lookup that fails is an error, so that the change is offered again.
pub(super) async fn provenance(
    hook: &Hook,
    change: &NodeChange,
    relations: Relations<'_>,
    batch: &Batch<'_>,
) -> Result<Provenance, Error> {
    let (Some(people), Some(trigger)) = (batch.people, hook.trigger_for(batch.sources)) else {
        return Ok(Provenance::default());
    };
    let (of_author, parts): (Vec<Change>, Vec<Change>) =
        awaited_parts(trigger, change).into_iter().partition(|part| people.follows_from_author(&part.field));
    let mut acts = acts(change, &parts, people).await?;
    acts.extend((!of_author.is_empty()).then(|| people.creation(&change.node)));
    let acts: Option<Vec<Act>> = acts.into_iter().collect();
    let Some(acts) = acts.filter(|acts| !acts.is_empty()) else { return Ok(Provenance::default()) };

    let mut own_writes = Vec::new();
    if change.change_type == ChangeType::Created || !of_author.is_empty() {
        own_writes.extend(relations.origin().await?);
    }
    for part in &parts {
        own_writes.extend(relations.causes_of(part).await?);
    }
    Ok(Provenance {
        // A run writes some time after the person behind it has acted.
        acted_at: acts.iter().map(|act| act.at).min().flatten().filter(|_| own_writes.is_empty()),
        is_direct: own_writes.is_empty() && of_author.is_empty(),
        starter: behind_own_writes(acts.into_iter().map(|act| act.login).collect(), &own_writes),
    })
}

/// What hardcopy wrote counts as made by whoever started the run that wrote it, and not by the token's owner.
fn behind_own_writes(mut editors: Vec<String>, own_writes: &[OwnWrite]) -> Starter {
    let token_owners: Vec<&String> = own_writes.iter().filter_map(|write| write.login.as_ref()).collect();
    editors.retain(|editor| !token_owners.iter().any(|owner| owner.eq_ignore_ascii_case(editor)));
    for write in own_writes {
        match &write.started_by {
            Starter::People(logins) => editors.extend(logins.iter().cloned()),
            Starter::Operator => {}
            _ => return Starter::Unknown,
        }
    }
    editors.dedup();
    if editors.is_empty() { Starter::Operator } else { Starter::People(editors) }
}

fn awaited_parts(trigger: &Trigger, change: &NodeChange) -> Vec<Change> {
    let mut parts = trigger.items_brought(change);
    if parts.is_empty() {
        let is_awaited =
            |part: &&Change| trigger.waits_on().any(|(_, path)| path.split('.').next() == Some(&part.field));
        parts = change.changes.iter().filter(is_awaited).cloned().collect();
    }
    if parts.is_empty() {
        parts.clone_from(&change.changes);
    }
    parts
}

/// The acts behind these parts of the change, with `None` for an unknown one.
async fn acts(change: &NodeChange, parts: &[Change], people: &dyn People) -> Result<Vec<Option<Act>>, Error> {
    let mut acts = people.acts(&change.node, parts).await?;
    if change.change_type == ChangeType::Created && (parts.is_empty() || people.is_the_rest_the_authors(&change.node)) {
        // On a new node, anything with no known editor is the author's.
        acts.resize(acts.len().max(1), None);
        acts = acts.into_iter().map(|act| act.or_else(|| people.creation(&change.node))).collect();
    }
    Ok(acts)
}

/// Why `starter` does not pass `by`.
pub(super) enum Objection {
    Unknown,
    /// A login, and what speaks against it.
    Against(String, &'static str),
}

pub(super) async fn objection(by: &By, starter: &Starter, people: &dyn People) -> Result<Option<Objection>, Error> {
    let logins = match starter {
        Starter::People(logins) => logins,
        Starter::Operator => return Ok(None),
        _ => return Ok(Some(Objection::Unknown)),
    };
    for login in logins.iter().filter(|login| !by.names(login) && !by.names(&format!("{}:{login}", people.provider())))
    {
        if !by.has_writers() {
            return Ok(Some(Objection::Against(login.clone(), "is not listed")));
        }
        if !people.can_write(login).await? {
            return Ok(Some(Objection::Against(login.clone(), "has no write access")));
        }
    }
    Ok(None)
}
