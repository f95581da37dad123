//! What the fuzz targets share.

mod mirror;

use std::ops::Range;

use hc_template::Context;
use serde_json::json;

pub use self::mirror::{ISSUE, Mirror};

/// One root of each form that a template may be given.
pub const ROOTS: &[&str] = &["attrs", "old", "ticket.", "run.summary"];

/// A context in which every text is `value`.
pub fn context_of(value: &str) -> Context {
    let attrs = json!({ "title": value, "labels": [value, value], "number": 7, "milestone": null });
    Context::new(&json!({ "attrs": attrs, "old": null, "ticket": { "id": value }, "run": { "summary": value } }))
}

/// A diagnostic cuts its quotation out of the text, and would panic on a span that is no part of it.
#[track_caller]
pub fn assert_is_in(text: &str, span: &Range<usize>) {
    assert!(text.get(span.clone()).is_some(), "{span:?} is no part of {text:?}");
}
