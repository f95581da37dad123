//! `by`: whether the people behind a change may start a hook.

use hc_diff::{Change, ChangeType, NodeChange, equal};
use hc_match::Trigger;
use hc_sync::{Batch, Error, People};

use crate::config::{By, Hook};

/// Why the change may not start the hook. A lookup that fails is an error, so that the change is
/// offered again.
pub(super) async fn refusal(hook: &Hook, change: &NodeChange, batch: &Batch<'_>) -> Result<Option<String>, Error> {
    let (Some(by), Some(trigger)) = (hook.restricted_to(), hook.trigger_for(batch.sources)) else { return Ok(None) };
    let refuse = |why: String| Ok(Some(format!("`by` refused it: {why}")));
    let unknown = || refuse("it is unknown who made this change".to_owned());
    let Some(people) = batch.people else { return unknown() };

    let editors = editors(trigger, change, people).await?;
    let Some(editors) = editors.into_iter().collect::<Option<Vec<String>>>().filter(|editors| !editors.is_empty())
    else {
        return unknown();
    };
    for person in &editors {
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

/// Everyone who made the parts of the change that the trigger waits for, with `None` for an unknown person.
async fn editors(trigger: &Trigger, change: &NodeChange, people: &dyn People) -> Result<Vec<Option<String>>, Error> {
    let mut parts = trigger.items_brought(change);
    if parts.is_empty() {
        let is_awaited =
            |part: &&Change| trigger.waits_on().any(|(_, path)| path.split('.').next() == Some(&part.field));
        parts = change.changes.iter().filter(is_awaited).cloned().collect();
    }
    if parts.is_empty() {
        parts.clone_from(&change.changes);
    }
    let mut editors = people.editors(&change.node, &parts).await?;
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
