//! Reading JSON through the public API.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_javascript_string_is_read_as_a_lossy_decoder_reads_it(
        units in prop::collection::vec(prop::sample::select(&[0xD83D_u16, 0xDE00, 0x5C, 0x75, 0xE9][..]), 0..8),
    ) {
        let spell = |unit: &u16| match unit {
            0x5C => r"\\".to_owned(),
            0x75 => "u".to_owned(),
            other => format!(r"\u{other:04X}"),
        };
        let mut json = format!("\"{}\"", units.iter().map(spell).collect::<String>()).into_bytes();
        let expected = Value::from(String::from_utf16_lossy(&units));
        prop_assert_eq!(hc_json::parse(&json), Ok(expected.clone()));
        prop_assert_eq!(hc_json::documents(&mut json).collect::<Vec<_>>(), [Ok(expected)]);
    }

    #[test]
    fn any_bytes_give_a_value_or_a_short_error(json in r#"(\\|u|d83d|"|\[|\n|é|1|,){0,60}"#) {
        if let Err(error) = hc_json::parse::<Value>(json.as_bytes()) {
            prop_assert!(error.quote.chars().count() <= 60 && !error.quote.contains('\n'));
        }
    }
}

#[test]
fn an_escaped_backslash_before_u_is_left_alone() {
    assert_eq!(hc_json::parse(br#""\\ud83d \ud83d""#), Ok("\\ud83d \u{fffd}".to_owned()));
}

#[test]
fn an_error_quotes_its_own_line_of_a_long_text() {
    let json = format!("[\n{}  {{ \"id\": oops }}\n]", "  { \"id\": 1 },\n".repeat(100));
    let error = hc_json::parse::<Value>(json.as_bytes()).unwrap_err();
    assert_eq!((error.line, error.column), (102, 11));
    assert!(error.quote.ends_with(r#"{ "id": oops } ]"#), "{error}");
}
