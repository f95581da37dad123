//! The shell lexer, and the checks on what it finds. No script is ever run.
#![no_main]

use hc_fuzz::{ROOTS, assert_is_in, context_of};
use hc_template::ShellTemplate;

const VALUE: &str = "it's $(a) `b` \"c\"\n";

libfuzzer_sys::fuzz_target!(|source: &str| {
    match ShellTemplate::parse(source, ROOTS) {
        Ok(template) => check(source, &template),
        Err(error) => assert_is_in(source, &error.span),
    }
});

fn check(source: &str, template: &ShellTemplate) {
    template.as_text().warnings().iter().for_each(|warning| assert_is_in(source, &warning.span));
    template.leading_expressions().for_each(|(span, _)| assert_is_in(source, &span));
    assert!(template.programs().len() <= template.commands().len());

    let outline = template.outline();
    let placeholders = template.as_text().expressions().count();
    if placeholders == 0 {
        assert_eq!(outline, source, "a script with no placeholder runs as it is written");
    }
    for slot in 0..placeholders {
        assert!(outline.contains(&format!("$_hc{slot}\"")), "placeholder {slot} is missing from {outline:?}");
    }

    let context = context_of(VALUE);
    let rendered = template.render(&context);
    assert_eq!(template.preview(&context).is_ok(), rendered.is_ok());
    match rendered {
        // Values are only in the prelude, so the rest is the same for all of them.
        Ok(script) => assert!(script.ends_with(&outline), "{script:?}"),
        Err(error) => assert_is_in(source, &error.span),
    }
}
