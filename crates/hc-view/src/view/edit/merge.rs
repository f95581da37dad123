//! Merges an edit with what the source has changed. It has no I/O.

use std::ops::Range;

use hc_diff::{Change, Node};
use hc_provider::AttrForm;
use serde_json::Value;
use similar::{DiffTag, MergeResolution, TextDiff, TextMerge};

use super::document::plain_body;
use super::values::{Editable, lowercase_names, names};
use super::{BODY, markers};
use crate::view::markdown;

/// The source's node with an edit in it.
pub(super) struct Merged<'a> {
    theirs: &'a Node,
    /// From the source's node, for the attrs that have no conflict.
    pub(super) changes: Vec<Change>,
    /// The attrs of the front matter that conflict, each with the file's value.
    conflicting_attrs: Vec<(String, Value)>,
    /// The body, if it conflicts.
    conflicting_body: Option<Vec<Hunk>>,
}

/// Some whole lines.
enum Hunk {
    Agreed(String),
    Conflict { ours: String, theirs: String },
}

impl<'a> Merged<'a> {
    /// Without a base, no one can tell which side has changed a value, so each difference is a conflict.
    /// A body whose old value is null has none.
    pub(super) fn new(edit: &[Change], has_base: bool, theirs: &'a Node, editable: Editable<'_>) -> Self {
        let mut merged = Self { theirs, changes: Vec::new(), conflicting_attrs: Vec::new(), conflicting_body: None };
        for Change { field: attr, old_value: base, new_value: ours, .. } in edit {
            let their_value = theirs.attr(attr);
            let value = match editable.form(attr) {
                _ if editable.are_same(attr, ours, their_value) => continue,
                _ if attr == BODY => merged.merge_body(Some(base).filter(|base| has_base && !base.is_null()), ours),
                Some(AttrForm::Names) if has_base => Some(merge_names(base, ours, their_value)),
                _ if has_base && editable.are_same(attr, base, their_value) => Some(ours.clone()),
                _ => {
                    merged.conflicting_attrs.push((attr.clone(), ours.clone()));
                    None
                }
            };
            let value = value.filter(|value| !editable.are_same(attr, value, their_value));
            merged.changes.extend(value.map(|value| Change::new(attr, their_value.clone(), value)));
        }
        merged
    }

    fn merge_body(&mut self, base: Option<&Value>, ours: &Value) -> Option<Value> {
        let theirs = self.theirs.attr(BODY);
        let hunks = match base {
            Some(base) => merge_lines(&whole_lines(base), &whole_lines(ours), &whole_lines(theirs)),
            None => compare_lines(&whole_lines(ours), &whole_lines(theirs)),
        };
        let agreed = hunks.iter().map(|hunk| if let Hunk::Agreed(lines) = hunk { Some(lines.as_str()) } else { None });
        match agreed.collect::<Option<String>>() {
            Some(body) => Some(with_line_ends_of(theirs.as_str().unwrap_or_default(), &body).into()),
            None => {
                self.conflicting_body = Some(hunks);
                None
            }
        }
    }

    /// The attrs that conflict.
    pub(super) fn conflicts(&self) -> Vec<String> {
        let attrs = self.conflicting_attrs.iter().map(|(attr, _)| attr.clone());
        attrs.chain(self.conflicting_body.is_some().then(|| BODY.to_owned())).collect()
    }

    /// As a file, with markers of this length around each conflict.
    pub(super) fn text(&self, marker_length: usize) -> String {
        let mut node = self.theirs.clone();
        node.attrs.extend(self.changes.iter().map(|change| (change.field.clone(), change.new_value.clone())));
        if let Some(hunks) = &self.conflicting_body {
            let text = |hunk: &Hunk| match hunk {
                Hunk::Agreed(lines) => lines.clone(),
                Hunk::Conflict { ours, theirs } => markers::around(ours, theirs, marker_length),
            };
            node.attrs.insert(BODY.to_owned(), hunks.iter().map(text).collect::<String>().into());
        }
        let mut text = markdown::of(&node);
        for (attr, ours) in &self.conflicting_attrs {
            let theirs = markdown::line(attr, node.attr(attr));
            let conflict = markers::around(&markdown::line(attr, ours), &theirs, marker_length);
            text = text.replacen(&format!("\n{theirs}"), &format!("\n{conflict}"), 1);
        }
        text
    }
}

/// Theirs, with what the file has added and without what it has removed.
fn merge_names(base: &Value, ours: &Value, theirs: &Value) -> Value {
    let [in_base, in_ours, in_theirs] = [base, ours, theirs].map(lowercase_names);
    let is_removed = |name: &String| in_base.contains(name) && !in_ours.contains(name);
    let is_added = |name: &String| !in_base.contains(name) && !in_theirs.contains(name);
    let kept = names(theirs).filter(|name| !is_removed(&name.to_lowercase()));
    let added = names(ours).filter(|name| is_added(&name.to_lowercase()));
    let mut merged: Vec<&str> = kept.chain(added).collect();
    merged.sort_unstable();
    merged.into()
}

fn merge_lines(base: &str, ours: &str, theirs: &str) -> Vec<Hunk> {
    let merge = TextMerge::from_lines(base, ours, theirs);
    let hunks = merge.regions().iter().map(|region| {
        let ours = region.ours_range().filter_map(|line| merge.ours_line(line)).collect();
        let theirs = region.theirs_range().filter_map(|line| merge.theirs_line(line)).collect();
        match region.resolution() {
            MergeResolution::Conflict => Hunk::Conflict { ours, theirs },
            MergeResolution::Theirs => Hunk::Agreed(theirs),
            _ => Hunk::Agreed(ours),
        }
    });
    hunks.collect()
}

fn compare_lines(ours: &str, theirs: &str) -> Vec<Hunk> {
    let diff = TextDiff::from_lines(ours, theirs);
    let our_lines = |lines: Range<usize>| lines.filter_map(|line| diff.old_slice(line)).collect();
    let their_lines = |lines: Range<usize>| lines.filter_map(|line| diff.new_slice(line)).collect();
    let hunks = diff.ops().iter().map(|op| match op.as_tag_tuple() {
        (DiffTag::Equal, ours, _) => Hunk::Agreed(our_lines(ours)),
        (_, ours, theirs) => Hunk::Conflict { ours: our_lines(ours), theirs: their_lines(theirs) },
    });
    hunks.collect()
}

/// A body in which every line ends in a line feed, so that its last line merges as any other does.
fn whole_lines(body: &Value) -> String {
    let body = plain_body(body.as_str().unwrap_or_default()).replace('\r', "\n");
    if body.is_empty() { body } else { body + "\n" }
}

/// A browser saves a body with CRLF. Keeping to that leaves the lines that no one has edited unchanged.
fn with_line_ends_of(original: &str, body: &str) -> String {
    let body = plain_body(body);
    let body = if original.ends_with('\n') && !body.is_empty() { body + "\n" } else { body };
    if original.contains("\r\n") { body.replace('\n', "\r\n") } else { body }
}
