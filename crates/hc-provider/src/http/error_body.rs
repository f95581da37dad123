//! What the body of a refusal says. Each API has its own places for that.

use serde_json::Value;

/// The headline of an error, followed by its reasons.
pub fn error_message_in(document: &Value) -> Option<String> {
    let headline = ["/message", "/error", "/error/message"].iter().find_map(|place| document.pointer(place)?.as_str());
    let listed = items(&document["errorMessages"])
        .chain(items(&document["errors"]))
        .chain(items(&document["message"]))
        .filter_map(reason);
    // Jira and GitLab give an object, from each field to what is wrong with it.
    let fields = ["errors", "message"].iter().filter_map(|key| document[key].as_object()).flatten();
    let by_field =
        fields.filter_map(|(field, fault)| Some(format!("{field}: {}", fault.as_str().or(fault[0].as_str())?)));
    let mut reasons: Vec<String> = listed.chain(by_field).filter(|reason| Some(reason.as_str()) != headline).collect();
    reasons.dedup();
    match headline {
        None if reasons.is_empty() => None,
        None => Some(reasons.join("; ")),
        Some(headline) if reasons.is_empty() => Some(headline.to_owned()),
        Some(headline) => Some(format!("{headline}: {}", reasons.join("; "))),
    }
}

/// GitHub refuses content that is created too fast with a 422, as if it were invalid. Linear says so by a code.
pub(super) fn is_throttle(document: &Value) -> bool {
    let says_so = |error: &Value| error["message"].as_str().is_some_and(|said| said.contains("submitted too quickly"));
    items(&document["errors"])
        .any(|error| error["code"] == "abuse" || error["extensions"]["code"] == "RATELIMITED" || says_so(error))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn reason(error: &Value) -> Option<String> {
    if let Some(message) = error.as_str().or(error["message"].as_str()) {
        return Some(message.to_owned());
    }
    let code = error["code"].as_str().or(error["extensions"]["code"].as_str())?;
    Some(error["field"].as_str().map_or_else(|| code.to_owned(), |field| format!("{field}: {code}")))
}
