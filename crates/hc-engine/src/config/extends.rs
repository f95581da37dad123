//! `extends`: a hook takes the keys that it lacks from another.

use serde_json::Value;

use super::scalars::ScalarString;
use super::{Place, Problem};

const NEVER_INHERITED: [&str; 4] = ["name", "extends", "on", "paused"];

/// The hook at `index` with all that it inherits, and a place that leads to where each key is written.
pub(super) fn resolve(hooks: &[Value], index: usize, all: &Place) -> Result<(Value, Place), Problem> {
    let mut merged = hooks[index].clone();
    let mut place = all.at(index);
    let mut chain = vec![index];
    let mut child = index;
    while let Some(parent) = parent_of(hooks, child, all)? {
        if chain.contains(&parent) {
            return Err(all.at(child).at("extends").problem("this leads in a circle"));
        }
        for (key, value) in hooks[parent].as_object().into_iter().flatten() {
            let has = |key: &str| merged.get(key).is_some();
            // A hook has one of these two, so either replaces both.
            let is_replaced = matches!(key.as_str(), "run" | "steps") && (has("run") || has("steps"));
            if !has(key) && !is_replaced && !NEVER_INHERITED.contains(&key.as_str()) {
                merged[key] = value.clone();
                place = place.with_key_from(key, &all.at(parent));
            }
        }
        chain.push(parent);
        child = parent;
    }
    Ok((merged, place))
}

fn parent_of(hooks: &[Value], child: usize, all: &Place) -> Result<Option<usize>, Problem> {
    let place = all.at(child).at("extends");
    let Some(ScalarString(name)) = place.read(&hooks[child]["extends"], &[])? else { return Ok(None) };
    let is_meant = |hook: &Value| ScalarString::try_from(hook["name"].clone()).is_ok_and(|own| own.0 == name);
    let names = hooks.iter().filter(|hook| **hook != hooks[child]).filter_map(|hook| hook["name"].as_str());
    let unknown = || place.problem(format!("unknown hook `{name}`")).suggest(&name, names);
    hooks.iter().position(is_meant).map(Some).ok_or_else(unknown)
}
