//! Cypher, from its text to the rows of its SQL.
#![no_main]

use std::sync::LazyLock;

use hc_fuzz::{Mirror, assert_is_in};
use hc_view::{Error, Params, Query};

static MIRROR: LazyLock<Mirror> = LazyLock::new(Mirror::with_one_issue);

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Query::parse(text).and_then(|query| check_rows(&query)) {
        Ok(()) => {}
        Err(Error::Query { span, .. }) => assert_is_in(text, &span),
        Err(other) => panic!("a query that parses must be SQL that the store takes: {other}"),
    }
});

fn check_rows(query: &Query) -> Result<(), Error> {
    let params: Params = query.params().map(|name| (name.to_owned(), 1.into())).collect();
    let rows = MIRROR.runtime.block_on(query.run(&MIRROR.store, &params))?;
    assert!(rows.iter().all(|row| row.len() == query.columns().len()), "{rows:?}");
    Ok(())
}
