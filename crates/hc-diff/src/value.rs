//! Equality, ordering and path lookup for JSON values.

use std::cmp::Ordering;

use serde_json::{Number, Value};

use crate::Attrs;

pub(crate) static NULL: Value = Value::Null;
const MAX_KEYS_TO_SCAN: usize = 24;

/// Whether two values say the same thing.
///
/// `1` equals `1.0`, a `null` equals a missing key, and key order is ignored. Types count, so `7` is not `"7"`.
pub fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(a), Value::String(b)) => a == b,
        (Value::Number(a), Value::Number(b)) => compare_numbers(a, b) == Some(Ordering::Equal),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b)),
        (Value::Object(a), Value::Object(b)) => pairs(a, b).all(|(_, a, b)| equal(a, b)),
        _ => a == b,
    }
}

/// Orders two numbers or two strings. Any other pair has no order.
pub fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => compare_numbers(a, b),
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        _ => None,
    }
}

/// The value at a dotted path such as `spec.ports.0.name`, or `null` where there is none.
///
/// A key may itself hold dots, as `app.kubernetes.io/name` does.
pub fn lookup<'a>(attrs: &'a Attrs, path: &str) -> &'a Value {
    find_in_object(attrs, path).unwrap_or(&NULL)
}

fn find_in_object<'a>(object: &'a Attrs, path: &str) -> Option<&'a Value> {
    member(object, path)
        .or_else(|| path.match_indices('.').find_map(|(dot, _)| find(member(object, &path[..dot])?, &path[dot + 1..])))
}

/// Scans a small object, which is faster than hashing. This is hot: every trigger looks up attrs in every change.
fn member<'a>(object: &'a Attrs, name: &str) -> Option<&'a Value> {
    if object.len() > MAX_KEYS_TO_SCAN {
        return object.get(name);
    }
    object.iter().find_map(|(key, value)| (key == name).then_some(value))
}

fn find<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    match (value, path.split_once('.')) {
        (Value::Object(object), _) => find_in_object(object, path),
        (Value::Array(items), None) => items.get(path.parse::<usize>().ok()?),
        (Value::Array(items), Some((index, rest))) => find(items.get(index.parse::<usize>().ok()?)?, rest),
        _ => None,
    }
}

/// Every key of either object, with its value in each.
pub(crate) fn pairs<'a>(old: &'a Attrs, new: &'a Attrs) -> impl Iterator<Item = (&'a str, &'a Value, &'a Value)> {
    let kept = new.iter().map(|(key, value)| (key.as_str(), old.get(key).unwrap_or(&NULL), value));
    let dropped = old.iter().filter(|(key, _)| !new.contains_key(*key));
    kept.chain(dropped.map(|(key, value)| (key.as_str(), value, &NULL)))
}

/// Compares whole numbers as integers, since a float cannot tell large ids apart.
fn compare_numbers(a: &Number, b: &Number) -> Option<Ordering> {
    match (whole(a), whole(b)) {
        (Some(a), Some(b)) => Some(a.cmp(&b)),
        _ => a.as_f64()?.partial_cmp(&b.as_f64()?),
    }
}

pub(crate) fn whole(number: &Number) -> Option<i128> {
    number.as_i128().or_else(|| {
        let float = number.as_f64()?;
        (float.fract() == 0.0 && float.abs() < 1e30).then_some(float as i128)
    })
}
