//! Parsing and locating, through the public API.

use hc_yaml::{documents, locate_key, locate_value, parse};
use serde_json::json;

#[test]
fn merges_yield_to_the_maps_own_keys() {
    let value = parse("a: &a { x: 1, y: 1 }\nb:\n  y: 2\n  <<: *a\n").unwrap();
    assert_eq!(value["b"], json!({ "x": 1, "y": 2 }));
}

#[test]
fn keys_are_text_and_empty_documents_are_dropped() {
    assert_eq!(documents("---\n1: a\non: b\n---\n---\n- 2\n").unwrap(), [json!({ "1": "a", "on": "b" }), json!([2])]);
    assert_eq!(parse("# nothing yet\n").unwrap(), json!(null));
}

#[test]
fn a_repeated_key_is_refused_where_it_stands() {
    assert_eq!(parse("a: 1\nb: 2\na: 3\n").unwrap_err().to_string(), "line 3: the key `a` appears twice");
}

#[test]
fn costly_input_is_refused() {
    assert_eq!(parse(&"[".repeat(1 << 20)).unwrap_err().message, "nested too deeply");
    let bomb = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(10_000));
    assert!(parse(&bomb).unwrap_err().message.contains("aliases expand to too much data"));
}

#[test]
fn stray_brackets_in_text_are_not_nesting() {
    assert_eq!(documents(&"- mood: ':-['\n".repeat(5000)).unwrap()[0][4999]["mood"], ":-[");
}

#[test]
fn places_are_found_past_wide_characters() {
    let text = "# héllo ✓\nhooks:\n  - name: é\n  - { name: b, run: [x, y] }\n";
    assert!(text[locate_value(text, &["hooks", "1", "run", "1"])..].starts_with("y]"));
    assert!(text[locate_key(text, &["hooks", "1", "run"])..].starts_with("run:"));
    assert!(text[locate_value(text, &["hooks", "1", "missing"])..].starts_with("{ name: b"));
}

#[test]
fn a_whole_number_beyond_64_bits_keeps_its_digits_on_either_side_of_zero() {
    for digits in ["-100000000000000000001", "100000000000000000001"] {
        assert_eq!(hc_yaml::parse(digits).unwrap(), digits);
    }
}
