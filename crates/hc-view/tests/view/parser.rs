use hc_view::Error;
use proptest::prelude::*;

use crate::{Mirror, runner, strategies};

const PIECES: &str = "MATCH OPTIONAL WHERE RETURN DISTINCT ORDER BY SKIP LIMIT AS AND OR NOT IN IS NULL CONTAINS DESC count collect id type \
                      ( ) [ ] { } - < > = <> ->> : . , * | a b r v attrs $p 1 -2.5 1e999 'é' \"\\u00\" ` ' \\ /* //";

#[test]
fn any_text_runs_or_is_refused_at_a_place_in_it() {
    let mirror = Mirror::new();
    let pieces = PIECES.split(' ').collect::<Vec<_>>();
    mirror.load(&[serde_json::json!({ "id": 0, "kind": "A", "R": "A:0", "v": [1] })]);
    let edits = prop::collection::vec((any::<prop::sample::Index>(), 0..3_usize, prop::sample::select(pieces)), 1..4);
    let check = |(query, edits): (crate::model::Query, Vec<(prop::sample::Index, usize, &str)>)| {
        let text = query.to_string().replace('(', " ( ").replace(')', " ) ");
        let mut words: Vec<&str> = text.split_whitespace().collect();
        for (place, length, piece) in edits {
            let at = place.index(words.len());
            words.splice(at..(at + length).min(words.len()), [piece]);
        }
        let text = words.join(" ");
        match mirror.ask(&text) {
            Err(Error::Query { span, .. }) => prop_assert!(text.get(span).is_some()),
            other => prop_assert!(other.is_ok(), "{text}: {other:?}"),
        }
        Ok(())
    };
    runner(3000).run(&(strategies::query(), edits), check).unwrap();
}

#[test]
fn a_query_past_a_limit_is_refused() {
    let mirror = Mirror::new();
    let nested =
        |open: &str, close: &str, times| format!("MATCH (n) RETURN {}n.v{}", open.repeat(times), close.repeat(times));
    for (query, limit) in [
        (nested("(", ")", 5000), "32 deep"),
        (nested("NOT ", "", 2000), "32 deep"),
        (nested("", " IS NULL", 1000), "32 deep"),
        (nested("(", " < 1)", 25), "too involved"),
        (nested("1 < (", ") < 2", 25), "chain"),
        (nested("", " ", 20_000), "16 KiB"),
        (format!("MATCH (){} RETURN 1", "--()".repeat(50)), "at most 32"),
    ] {
        assert!(mirror.ask(&query).unwrap_err().to_string().contains(limit), "{limit}");
    }
}
