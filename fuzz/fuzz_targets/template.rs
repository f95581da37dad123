//! Templates for text and for paths.
#![no_main]

use std::path::{Component, Path};

use hc_fuzz::{ROOTS, assert_is_in, context_of};
use hc_template::{PathTemplate, TextTemplate};

libfuzzer_sys::fuzz_target!(|source: &str| {
    match PathTemplate::parse(source, ROOTS) {
        Ok(template) => {
            check_text(source, template.as_text());
            check_path(source, &template);
        }
        Err(error) => assert_is_in(source, &error.span),
    }
});

/// Rendering replaces the placeholders, and changes nothing else.
fn check_text(source: &str, template: &TextTemplate) {
    template.warnings().iter().for_each(|warning| assert_is_in(source, &warning.span));
    let mut fixed_text = String::new();
    let mut copied = 0;
    for (span, expression) in template.expressions() {
        assert!(source[span.clone()].contains(expression));
        fixed_text += &source[copied..span.start];
        copied = span.end;
    }
    fixed_text += &source[copied..];
    match template.render_with(&context_of("{{attrs.number}} é"), |_| String::new()) {
        Ok(text) => assert_eq!(text, fixed_text),
        Err(error) => assert_is_in(source, &error.span),
    }
}

/// No value leads out of the template's folder.
fn check_path(source: &str, template: &PathTemplate) {
    let has_way_up = |path: &Path| path.components().any(|part| part == Component::ParentDir);
    let context = context_of("../up");
    match template.render(&context) {
        Ok(path) => assert!(!has_way_up(path.strip_prefix(template.folder()).expect("a path in the folder"))),
        Err(error) => assert_is_in(source, &error.span),
    }
    if let Ok(path) = template.render_names(&context) {
        assert!(source.contains("..") || !has_way_up(&path), "{path:?}");
        assert!(path.iter().all(|name| name.len() <= 255), "{path:?}");
    }
}
