//! The trigger language, through its public API.

use hc_diff::{Node, NodeChange};
use hc_match::{Conditions, Trigger};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn node(attrs: Value) -> Node {
    Node::from_json("a:1", "Issue", attrs)
}

fn update(old: Value, new: Value) -> NodeChange {
    NodeChange::between(Some(node(old)), node(new), &[]).expect("the two differ")
}

fn trigger(mut keys: Value) -> Trigger {
    keys["type"] = "Issue".into();
    Trigger::parse(&keys).expect("a valid trigger")
}

#[test]
fn conditions() {
    for (condition, value, expected) in [
        (json!(7), json!(7.0), true),
        (json!(7), json!("7"), false),
        (json!(null), json!(null), true),
        (json!(["a"]), json!(["a"]), true),
        (json!({ "contains": "a" }), json!(["b", "a"]), true),
        (json!({ "contains": "a" }), json!("abc"), false),
        (json!({ "contains": "a" }), json!(["A"]), false),
        (json!({ "pattern": "b+" }), json!("abbc"), true),
        (json!({ "pattern": "^12$" }), json!(12), true),
        (json!({ "pattern": "^a,b$" }), json!(["a", "b"]), true),
        (json!({ "pattern": "." }), json!(null), false),
        (json!({ "in": [1, "a"] }), json!("a"), true),
        (json!({ "in": [1, "a"] }), json!("1"), false),
        (json!({ "not": "a" }), json!(null), true),
        (json!({ "not": { "contains": "a" } }), json!(["a"]), false),
        (json!({ "not": { "gt": 1, "lt": 5 } }), json!(7), true),
        (json!({ "exists": true }), json!(""), true),
        (json!({ "exists": false }), json!(null), true),
        (json!({ "gt": 2 }), json!(2), false),
        (json!({ "gte": 2, "lte": 2 }), json!(2), true),
        (json!({ "lt": 10 }), json!("9"), false),
        (json!({ "lt": "2026-02" }), json!("2026-01-31T00:00:00Z"), true),
    ] {
        let conditions = Conditions::parse(&json!({ "a.b": condition })).unwrap();
        assert_eq!(conditions.holds(&node(json!({ "a": { "b": value } })).attrs), expected, "{condition} on {value}");
    }
}

#[test]
fn transitions() {
    for (transition, old, new, expected) in [
        (json!({ "added": "a" }), json!([]), json!(["a"]), true),
        (json!({ "added": "a" }), json!(null), json!(["a"]), true),
        (json!({ "added": "a" }), json!(["a"]), json!(["a", "b"]), false),
        (json!({ "removed": "a" }), json!(["a"]), json!(null), true),
        (json!({ "removed": "a" }), json!(["a", "b"]), json!(["a"]), false),
        (json!({ "added": "a", "removed": "b" }), json!(["b"]), json!(["a"]), true),
        (json!({ "from": 1, "to": 2 }), json!(1), json!(2), true),
        (json!({ "from": 1, "to": 2 }), json!(1), json!(3), false),
        (json!({ "from": null }), json!(null), json!(3), true),
        (json!({ "to": 2 }), json!(2), json!(2), false),
        (json!({ "from": 2 }), json!(2), json!(2), false),
        (json!({ "changed": true }), json!(1), json!(1.0), false),
        (json!({ "changed": true }), json!(1), json!(2), true),
    ] {
        let change = update(json!({ "a": { "b": old, "other": 1 } }), json!({ "a": { "b": new, "other": 2 } }));
        let fired = trigger(json!({ "transition": { "a.b": transition } })).matches(&change, &[]);
        assert_eq!(fired, expected, "{transition} on {old} → {new}");
    }
}

#[test]
fn flags() {
    let outside = json!({ "l": [] });
    let inside = json!({ "l": ["x"] });
    let changes = [
        NodeChange::created(node(inside.clone())),
        update(outside, inside.clone()),
        update(inside.clone(), json!({ "l": ["x", "y"] })),
        NodeChange::deleted(node(inside)),
    ];
    for (mut keys, expected) in [
        (json!({}), [true, true, false, false]),
        (json!({ "entered": true }), [true, true, false, false]),
        (json!({ "created": true }), [true, false, false, false]),
        (json!({ "updated": true }), [false, true, true, false]),
        (json!({ "created": true, "updated": true }), [true, true, true, false]),
        (json!({ "deleted": true }), [false, false, false, true]),
        (json!({ "created": false }), [false; 4]),
        (json!({ "transition": { "l": { "added": "x" } } }), [false, true, false, false]),
        (json!({ "created": true, "transition": { "l": { "added": "x" } } }), [false; 4]),
    ] {
        keys["match"] = json!({ "l": { "contains": "x" } });
        let trigger = trigger(keys.clone());
        assert_eq!(changes.each_ref().map(|change| trigger.matches(change, &[])), expected, "{keys}");
    }
}

#[test]
fn a_miss_is_explained_condition_by_condition() {
    let trigger = trigger(json!({
        "source": "web",
        "match": { "n": { "gte": 3, "lt": 9 }, "state": "open" },
        "transition": { "labels": { "added": "go" }, "state": { "to": "open" } },
    }));
    let change =
        update(json!({ "n": 1, "state": "open", "labels": [] }), json!({ "n": 1, "state": "open", "labels": ["a"] }));
    let reasons: Vec<String> = trigger.explain(&change, &["api"]).iter().map(ToString::to_string).collect();
    assert_eq!(
        reasons,
        [
            "source: expected web, found api",
            "match.n: expected at least 3, found 1",
            r#"transition.labels: expected "go" to be added, found [] → ["a"]"#,
            r#"transition.state: expected a change to "open", found "open" as before"#,
        ]
    );
}

#[test]
fn mistakes_name_their_place() {
    for (written, expected, help) in [
        (json!({ "craeted": true }), "craeted: unknown key `craeted`", Some("did you mean `created`?")),
        (
            json!({ "match": { "l": { "contain": 1 } } }),
            "match.l.contain: unknown operator `contain`",
            Some("did you mean `contains`?"),
        ),
        (
            json!({ "match": { "l": { "added": 1 } } }),
            "match.l.added: unknown operator `added`",
            Some("`added` belongs under `transition`"),
        ),
        (
            json!({ "match": { "t": { "not": { "pattern": "(" } } } }),
            "match.t.not.pattern: invalid regex: unclosed group",
            None,
        ),
        (
            json!({ "match": { "l": { "contains": [1] } } }),
            "match.l.contains: expected one item of the list, found [1]",
            None,
        ),
    ] {
        let error = Trigger::parse(&written).unwrap_err();
        assert_eq!((error.to_string().as_str(), error.help.as_deref()), (expected, help));
    }
}

fn attrs() -> impl Strategy<Value = Value> {
    (0..3, prop::sample::subsequence(vec!["a", "b"], 0..=2)).prop_map(|(n, l)| json!({ "n": n, "l": l }))
}

fn any_trigger() -> impl Strategy<Value = Value> {
    let keys = vec![
        ("source", json!("web")),
        ("created", json!(true)),
        ("updated", json!(true)),
        ("deleted", json!(true)),
        ("entered", json!(true)),
        ("match", json!({ "n": { "gt": 0 }, "l": { "not": { "contains": "b" } } })),
        ("transition", json!({ "l": { "added": "a" } })),
    ];
    prop::sample::subsequence(keys, 0..=4).prop_map(Value::from_iter)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn there_is_a_reason_exactly_when_it_does_not_fire(keys in any_trigger(), old in attrs(), new in attrs(), source in "web|api") {
        let trigger = trigger(keys);
        let changes = [
            Some(NodeChange::deleted(node(old.clone()))),
            Some(NodeChange::created(node(new.clone()))),
            NodeChange::between(Some(node(old)), node(new), &[]),
        ];
        for change in changes.iter().flatten() {
            prop_assert_eq!(trigger.matches(change, &[&source]), trigger.explain(change, &[&source]).is_empty());
        }
    }
}
