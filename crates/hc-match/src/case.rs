//! Case-insensitive comparison, for attrs in which `Ready` and `ready` are the same name.

use std::borrow::Cow;
use std::cmp::Ordering;

use serde_json::Value;

/// The attrs whose values are compared without regard to letter case.
#[derive(Clone, Debug, Default)]
pub(crate) struct CaselessAttrs(pub(crate) Vec<String>);

impl CaselessAttrs {
    pub(crate) fn case_of(&self, path: &str) -> Case {
        if self.0.iter().any(|attr| is_within(path, attr)) { Case::Ignored } else { Case::Exact }
    }
}

/// Whether a dotted path is this attr, or leads into it.
pub(crate) fn is_within(path: &str, attr: &str) -> bool {
    path.strip_prefix(attr).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// How the values of one attr are compared.
#[derive(Clone, Copy)]
pub(crate) enum Case {
    Exact,
    Ignored,
}

impl Case {
    pub(crate) fn equal(self, a: &Value, b: &Value) -> bool {
        match (self, a, b) {
            (Self::Exact, ..) => hc_diff::equal(a, b),
            // The usual case, which needs no copy.
            (Self::Ignored, Value::String(a), Value::String(b)) => lowercase(a).eq(lowercase(b)),
            (Self::Ignored, ..) => hc_diff::equal(&self.fold(a), &self.fold(b)),
        }
    }

    pub(crate) fn compare(self, a: &Value, b: &Value) -> Option<Ordering> {
        hc_diff::compare(&self.fold(a), &self.fold(b))
    }

    pub(crate) fn contains(self, list: &Value, item: &Value) -> bool {
        self.find(list, item).is_some()
    }

    /// The list's own copy of `item`, which may differ from it in letter case.
    pub(crate) fn find<'a>(self, list: &'a Value, item: &Value) -> Option<&'a Value> {
        list.as_array()?.iter().find(|candidate| self.equal(candidate, item))
    }

    fn fold(self, value: &Value) -> Cow<'_, Value> {
        match (self, value) {
            (Self::Ignored, Value::String(name)) => Cow::Owned(lowercase(name).collect::<String>().into()),
            (Self::Ignored, Value::Array(names)) => {
                let mut names: Vec<Value> = names.iter().map(|name| self.fold(name).into_owned()).collect();
                // Sort again after lowercasing: `["Z", "a"]` and `["a", "z"]` are both sorted, and must be equal.
                names.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
                Cow::Owned(names.into())
            }
            _ => Cow::Borrowed(value),
        }
    }
}

fn lowercase(name: &str) -> impl Iterator<Item = char> {
    name.chars().flat_map(char::to_lowercase)
}
