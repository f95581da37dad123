//! Reads the attrs in a file as its author meant them, and compares them with a base.

use std::collections::BTreeSet;

use hc_diff::{Attrs, Change, Node, equal};
use hc_provider::{AttrForm, NodeType};
use jiff::Timestamp;
use serde_json::Value;

use super::document::{Document, plain_body};
use super::{BODY, Mistake};

/// The keys of a front matter that are no attrs.
const IDENTITY_KEYS: [&str; 2] = ["_id", "_type"];
/// Finding how a name is typed takes a pass over the front matter, so a list costs the square of its length.
const MAX_NAMES: usize = 200;

/// The attrs of one type that can be edited.
#[derive(Clone, Copy, Default)]
pub(super) struct Editable<'a>(&'a [(String, AttrForm)]);

impl<'a> Editable<'a> {
    pub(super) fn of(node_types: &'a [NodeType], name: &str) -> Self {
        let node_type = node_types.iter().find(|node_type| node_type.sample.node_type == name);
        node_type.map_or_else(Self::default, |node_type| Self(&node_type.editable_attrs))
    }

    pub(super) fn form(self, attr: &str) -> Option<&'a AttrForm> {
        self.0.iter().find(|(name, _)| name.eq_ignore_ascii_case(attr)).map(|(_, form)| form)
    }

    /// Whether two values of an attr mean the same.
    pub(super) fn are_same(self, attr: &str, a: &Value, b: &Value) -> bool {
        let text = |value: &Value| plain_body(value.as_str().unwrap_or_default());
        match self.form(attr) {
            Some(AttrForm::Names) => lowercase_names(a) == lowercase_names(b),
            Some(AttrForm::Text) => text(a) == text(b),
            _ => equal(a, b) || are_same_time(a, b),
        }
    }

    /// The editable attrs that the document has.
    pub(super) fn read(self, document: &Document<'_>, base: &Attrs) -> Result<Attrs, Mistake> {
        let mut attrs = Attrs::new();
        for (attr, form) in self.0 {
            let value = match document.get(attr) {
                Some(_) if attr == BODY => {
                    let mistake = Mistake::new(document.place_of(attr), "the body does not go in the front matter");
                    return Err(mistake.help("write it below the second `---`"));
                }
                None if attr == BODY => document.body().into(),
                None => continue,
                Some(value) if base.get(attr) == Some(value) => value.clone(),
                Some(value) => Typed { document, attr }.read(form, value)?,
            };
            attrs.insert(attr.clone(), value);
        }
        Ok(attrs)
    }

    /// How the document's editable attrs differ from `base`.
    pub(super) fn changes(self, document: &Document<'_>, base: &Node) -> Result<Vec<Change>, Mistake> {
        let written = self.read(document, &base.attrs)?;
        // Some editors drop a key that is empty. For any other, it is unclear what its absence means.
        let is_missing = |(attr, _): &&(String, AttrForm)| !written.contains_key(attr) && !is_empty(base.attr(attr));
        if let Some((attr, form)) = self.0.iter().find(is_missing) {
            let help = match form {
                AttrForm::Names | AttrForm::OptionalLine => format!("put it back, or write `{attr}: null` to clear it"),
                _ => "put it back".to_owned(),
            };
            return Err(Mistake::new(document.place_of(attr), format!("`{attr}` is missing")).help(help));
        }
        let changed = written.into_iter().filter(|(attr, value)| !self.are_same(attr, base.attr(attr), value));
        Ok(changed.map(|(attr, value)| Change::new(&attr, base.attr(&attr).clone(), value)).collect())
    }

    /// The document's keys that cannot be edited, and that differ from `base`.
    pub(super) fn other_differences<'d>(self, document: &'d Document<'_>, base: &Node) -> Vec<&'d str> {
        let differs = |(key, value): &(&String, &Value)| {
            let is_identity = IDENTITY_KEYS.iter().any(|name| name.eq_ignore_ascii_case(key));
            !is_identity
                && self.form(key).is_none()
                && !self.are_same(key, value, value_of(base, key).unwrap_or(&Value::Null))
        };
        let mut keys: Vec<&str> = document.keys.iter().filter(differs).map(|(key, _)| key.as_str()).collect();
        let base_body = plain_body(base.attr(BODY).as_str().unwrap_or_default());
        if self.form(BODY).is_none() && document.body() != base_body {
            keys.push(BODY);
        }
        keys
    }

    pub(super) fn unwritable(self, document: &Document<'_>, key: &str, base: Option<&Node>) -> Mistake {
        let editable: Vec<&str> = self.0.iter().map(|(attr, _)| attr.as_str()).collect();
        let reason = match editable[..] {
            [] => "its source takes no edits".to_owned(),
            _ => format!("only these can: {}", editable.join(", ")),
        };
        let help = match base.and_then(|base| value_of(base, key)) {
            Some(_) if key == BODY => "undo the edit".to_owned(),
            Some(value) => format!("put back {value}"),
            None => "remove it".to_owned(),
        };
        Mistake::new(document.place_of(key), format!("`{key}` cannot be written; {reason}")).help(help)
    }
}

/// One attr as it is typed. YAML reads some text as something else, which would be sent in its place.
struct Typed<'a> {
    document: &'a Document<'a>,
    attr: &'a str,
}

impl Typed<'_> {
    fn read(&self, form: &AttrForm, value: &Value) -> Result<Value, Mistake> {
        let attr = self.attr;
        match (form, value) {
            (AttrForm::Names, _) => Ok(self.names(value)?.into()),
            (AttrForm::OptionalLine, _) if is_empty(value) => Ok(Value::Null),
            (AttrForm::Text, _) => Ok(value.clone()),
            (AttrForm::OneOf(words), _) => {
                let word =
                    words.iter().find(|word| value.as_str().is_some_and(|it| word.eq_ignore_ascii_case(it.trim())));
                word.map(|word| word.as_str().into())
                    .ok_or_else(|| self.mistake(format!("`{attr}` is {}", words.join(" or "))))
            }
            _ => Ok(self.line(value, None)?.into()),
        }
    }

    fn names(&self, value: &Value) -> Result<Vec<String>, Mistake> {
        let mut names = match value {
            _ if is_empty(value) => Vec::new(),
            Value::Array(items) if items.len() > MAX_NAMES => {
                return Err(self.mistake(format!("`{}` may have at most {MAX_NAMES} names", self.attr)));
            }
            Value::Array(items) => {
                items.iter().zip(0..).map(|(item, index)| self.line(item, Some(index))).collect::<Result<_, _>>()?
            }
            Value::String(text) if text.contains(',') => {
                return Err(self.mistake("this could be one name or several").help("write a list, as in [a, b]"));
            }
            _ => vec![self.line(value, None)?],
        };
        names.sort_by_key(|name| name.to_lowercase());
        names.dedup_by_key(|name| name.to_lowercase());
        Ok(names)
    }

    fn line(&self, value: &Value, item: Option<usize>) -> Result<String, Mistake> {
        let attr = self.attr;
        let typed = self.document.typed(attr, item);
        let text = match value {
            Value::String(text) => text.trim(),
            // As a number, the milestone 1.10 would be 1.1.
            Value::Number(_) | Value::Bool(_) => typed.split([' ', '\t', ',', ']']).next().unwrap_or(typed),
            Value::Null => "",
            _ => return Err(self.mistake(format!("`{attr}` takes text here")).help("put it in quotes")),
        };
        if typed.strip_prefix(text).is_some_and(|rest| rest.trim_start().starts_with('#')) {
            return Err(self.mistake("YAML takes `#` and all after it for a comment").help("put the text in quotes"));
        }
        if text.is_empty() || text.contains('\n') {
            return Err(self.mistake(format!("`{attr}` takes one line of text here")));
        }
        Ok(text.to_owned())
    }

    fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(self.document.place_of(self.attr), message)
    }
}

/// The attr that a key stands for, in whichever letter case it is written.
pub(super) fn value_of<'a>(node: &'a Node, key: &str) -> Option<&'a Value> {
    let in_any_case = || node.attrs.iter().find(|(attr, _)| attr.eq_ignore_ascii_case(key)).map(|(_, value)| value);
    node.attrs.get(key).or_else(in_any_case)
}

pub(super) fn names(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

pub(super) fn lowercase_names(list: &Value) -> BTreeSet<String> {
    names(list).map(str::to_lowercase).collect()
}

pub(super) fn is_empty(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

/// A tool that rewrites YAML may spell a time in its own way.
fn are_same_time(a: &Value, b: &Value) -> bool {
    let time = |value: &Value| value.as_str()?.parse::<Timestamp>().ok();
    time(a).is_some_and(|a| Some(a) == time(b))
}
