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
fn nesting_is_limited_whatever_strings_and_comments_stand_in_it() {
    let deepest_item = "[".repeat(127) + &"]".repeat(127);
    assert!(parse(&format!("[{deepest_item}, {deepest_item}]")).is_ok());
    for level in ["[", "- ", "{a: ", "[']',", "[\"\n - \",", "[ # ]\n"] {
        let error = parse(&level.repeat(100_000)).unwrap_err();
        assert_eq!((error.message.as_str(), error.offset), ("nested more than 128 deep", level.len() * 128), "{level}");
    }
}

#[test]
fn aliases_that_multiply_are_refused() {
    let long_texts = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(10_000));
    let many_values = format!("#{}\na: &a [{}]\nb: [{}]", "x".repeat(300_000), "[],".repeat(1000), "*a,".repeat(1200));
    let level = |number: u32| format!("a{number}: &a{number} [{}]\n", format!("*a{},", number - 1).repeat(9));
    let many_levels = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
    for bomb in [long_texts, many_values, many_levels] {
        assert!(parse(&bomb).unwrap_err().message.contains("aliases expand to too much data"));
    }
}

#[test]
fn stray_brackets_in_text_are_not_nesting() {
    assert_eq!(documents(&"- mood: ':-['\n".repeat(5000)).unwrap()[0][4999]["mood"], ":-[");
    assert_eq!(parse(&format!("art: '{}'", "[".repeat(5000))).unwrap()["art"], "[".repeat(5000));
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
