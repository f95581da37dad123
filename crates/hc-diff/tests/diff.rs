//! The diff, through its public API.

use hc_diff::{Attrs, Change, Comparison, Node, NodeChange, diff, equal, lookup};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn node(json: Value) -> Node {
    Node::from_json("a:1", "a.Thing", json)
}

fn changed_fields(old: Value, new: Value, ignore: &[&str]) -> Vec<String> {
    let ignore: Vec<String> = ignore.iter().map(|path| path.to_string()).collect();
    diff(&node(old).attrs, &node(new).attrs, &ignore).into_iter().map(|change| change.field).collect()
}

#[test]
fn an_array_is_one_change_with_both_whole_arrays() {
    let old = json!({ "labels": ["plan"] });
    let new = json!({ "labels": ["plan", "implement"] });
    let change = NodeChange::between(Some(node(old.clone())), node(new.clone()), &[]);
    assert_eq!(
        json!(change),
        json!({
            "node": { "id": "a:1", "type": "a.Thing", "attrs": new },
            "prior": { "id": "a:1", "type": "a.Thing", "attrs": old },
            "type": "updated",
            "changes": [{ "field": "labels", "oldValue": ["plan"], "newValue": ["plan", "implement"] }],
        })
    );
}

#[test]
fn spelling_is_no_change() {
    let old = json!({ "n": 1, "nested": { "a": [2.0], "b": 1 }, "gone": null });
    let new = json!({ "nested": { "b": 1, "a": [2], "c": null }, "n": 1.0 });
    assert_eq!(NodeChange::between(Some(node(old)), node(new), &[]), None);
}

#[test]
fn types_order_and_large_ids_are_changes() {
    let old = json!({ "a": 7, "b": [1, 2], "c": 9_007_199_254_740_993_u64, "d": 9_007_199_254_740_993_u64, "e": "" });
    let new = json!({ "a": "7", "b": [2, 1], "c": 9_007_199_254_740_992_u64, "d": 9_007_199_254_740_992.0 });
    assert_eq!(changed_fields(old, new, &[]), ["a", "b", "c", "d", "e"]);
}

#[test]
fn ignored_paths_do_not_count() {
    let old = json!({ "at": 1, "atlas": 1, "meta": { "version": 1, "name": "a" } });
    let bumped = json!({ "at": 2, "atlas": 1, "meta": { "version": 2, "name": "a" } });
    let edited = json!({ "at": 2, "atlas": 2, "meta": { "version": 2, "name": "b" } });
    assert!(changed_fields(old.clone(), bumped, &["at", "meta.version"]).is_empty());
    assert_eq!(changed_fields(old, edited, &["at", "meta.version"]), ["atlas", "meta"]);
}

#[test]
fn a_change_splits_by_path() {
    let change = Change::new(
        "spec",
        json!({ "a": { "b": 1, "c": 2 }, "l": [1] }),
        json!({ "a": { "b": 3, "c": 2 }, "l": [1, 2] }),
    );
    assert_eq!(
        change.by_path(),
        [Change::new("spec.a.b", json!(1), json!(3)), Change::new("spec.l", json!([1]), json!([1, 2]))]
    );
}

#[test]
fn text_shows_as_a_unified_diff() {
    let change = Change::new("body", json!("one\ntwo\nthree"), json!("one\n2\nthree"));
    assert_eq!(change.unified().as_deref(), Some("@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n"));
    assert_eq!(Change::new("n", json!(1), json!(2)).unified(), None);
}

#[test]
fn paths_reach_into_objects_arrays_and_dotted_keys() {
    let attrs = node(json!({ "meta": { "labels": { "app.io/name": "web" } }, "ports": [{ "n": 80 }] })).attrs;
    assert_eq!(lookup(&attrs, "meta.labels.app.io/name"), "web");
    assert_eq!(lookup(&attrs, "ports.0.n"), 80);
    assert!(lookup(&attrs, "ports.1.n").is_null());
}

fn attrs() -> impl Strategy<Value = Attrs> {
    let leaf = prop_oneof![
        Just(Value::Null),
        (0..3).prop_map(Value::from),
        (0..3).prop_map(|n| json!(f64::from(n))),
        "[ab]?".prop_map(Value::from),
    ];
    let value = leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec(("[a-c]", inner), 0..3).prop_map(Value::from_iter),
        ]
    });
    prop::collection::vec(("[a-d]", value), 0..5).prop_map(Attrs::from_iter)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn undoing_a_diff_gives_the_old_attrs(old in attrs(), new in attrs()) {
        let changes = diff(&old, &new, &[]);
        let undone = NodeChange::updated(node(new.into()), changes).prior.unwrap();
        prop_assert!(equal(&undone.attrs.into(), &old.into()));
    }

    #[test]
    fn a_rule_for_a_path_that_is_not_there_changes_nothing(old in attrs(), new in attrs()) {
        let absent = ["a.z", "b.z", "c.z", "d.z"].map(str::to_owned);
        prop_assert_eq!(Comparison::new().ignore(&absent).unordered(&absent).diff(&old, &new), diff(&old, &new, &[]));
    }

    #[test]
    fn neither_order_nor_an_ignored_key_of_an_item_is_a_change(items in prop::collection::vec(attrs(), 1..5), turn in 0..5_usize) {
        let mut shuffled = items.clone();
        shuffled.rotate_left(turn % items.len());
        shuffled[0].insert("a".to_owned(), "new".into());
        let ignore = ["list.a".to_owned()];
        let unordered = ["list".to_owned()];
        let comparison = Comparison::new().ignore(&ignore).unordered(&unordered);
        let changes = |new: &[Attrs]| comparison.change(node(json!({ "list": items })), node(json!({ "list": new }))).is_some();
        prop_assert!(!changes(&shuffled));
        prop_assert!(changes(&shuffled[1..]));
    }

    #[test]
    fn every_path_leads_to_a_real_difference(old in attrs(), new in attrs()) {
        for change in diff(&old, &new, &[]) {
            prop_assert!(!change.by_path().is_empty());
            for leaf in change.by_path() {
                prop_assert!(!equal(&leaf.old_value, &leaf.new_value));
                prop_assert_eq!(lookup(&old, &leaf.field), &leaf.old_value);
                prop_assert_eq!(lookup(&new, &leaf.field), &leaf.new_value);
            }
        }
    }
}
