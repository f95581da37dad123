//! `by`: whether the people behind a change may start a hook.

use hc_diff::{Change, ChangeType, NodeChange, equal};
use hc_match::Trigger;
use hc_sync::{Batch, Error, OwnWrite, People, Relations, Starter};

use crate::config::{By, Hook};

/// Who is behind the parts of a change that the hook waits for. A lookup that fails is an error, so that
/// the change is offered again.
pub(super) async fn starter(
    hook: &Hook,
    change: &NodeChange,
    relations: Relations<'_>,
    batch: &Batch<'_>,
) -> Result<Starter, Error> {
    let (Some(people), Some(trigger)) = (batch.people, hook.trigger_for(batch.sources)) else {
        return Ok(Starter::Unknown);
    };
    let (of_author, parts): (Vec<Change>, Vec<Change>) =
        awaited_parts(trigger, change).into_iter().partition(|part| people.follows_from_author(&part.field));
    let mut editors = editors(change, &parts, people).await?;
    editors.extend((!of_author.is_empty()).then(|| people.author(&change.node)));
    let editors: Option<Vec<String>> = editors.into_iter().collect();
    let Some(editors) = editors.filter(|editors| !editors.is_empty()) else { return Ok(Starter::Unknown) };

    let mut own_writes = Vec::new();
    if change.change_type == ChangeType::Created || !of_author.is_empty() {
        own_writes.extend(relations.origin().await?);
    }
    for part in &parts {
        own_writes.extend(relations.cause_of(part).await?);
    }
    Ok(behind_own_writes(editors, &own_writes))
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

/// Why the change, which `starter` is behind, may not start the hook.
pub(super) async fn refusal(
    hook: &Hook,
    starter: &Starter,
    change: &NodeChange,
    batch: &Batch<'_>,
) -> Result<Option<String>, Error> {
    let Some(by) = hook.restricted_to() else { return Ok(None) };
    let refuse = |why: String| Ok(Some(format!("`by` refused it: {why}")));
    let (people, editors) = match (batch.people, starter) {
        (Some(people), Starter::People(editors)) => (people, editors.as_slice()),
        (Some(people), Starter::Operator) => (people, [].as_slice()),
        _ => return refuse("it is unknown who made this change".to_owned()),
    };
    for person in editors {
        if let Some(objection) = objection(by, person, people).await? {
            return refuse(format!("{person} {objection}"));
        }
    }

    // The approval may have been for other text, which its author has swapped since.
    // The two copies are compared, since `changes` leaves out what the source ignores.
    let is_rewritten =
        |attr: &&&str| change.prior.as_ref().is_some_and(|prior| !equal(prior.attr(attr), change.node.attr(attr)));
    let Some(rewritten) = people.authored_attrs().iter().find(is_rewritten) else { return Ok(None) };
    let against_author = match people.author(&change.node) {
        Some(author) => objection(by, &author, people).await?.map(|objection| format!("{author} {objection}")),
        None => Some("is unknown".to_owned()),
    };
    against_author.map_or(Ok(None), |against_author| {
        refuse(format!("the {rewritten} changed too, and its author {against_author}"))
    })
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

/// Everyone who made these parts of the change, with `None` for an unknown person.
async fn editors(change: &NodeChange, parts: &[Change], people: &dyn People) -> Result<Vec<Option<String>>, Error> {
    let mut editors = people.editors(&change.node, parts).await?;
    if change.change_type == ChangeType::Created {
        // On a new node, anything with no known editor is the author's.
        editors.resize(editors.len().max(1), None);
        editors = editors.into_iter().map(|person| person.or_else(|| people.author(&change.node))).collect();
    }
    Ok(editors)
}

/// What speaks against this person, as the end of a sentence that begins with the login.
async fn objection(by: &By, login: &str, people: &dyn People) -> Result<Option<&'static str>, Error> {
    Ok(match by {
        By::Writers if !people.can_write(login).await? => Some("has no write access"),
        By::Logins(logins) if !logins.iter().any(|listed| listed.eq_ignore_ascii_case(login)) => Some("is not listed"),
        _ => None,
    })
}
