//! Which differences are a change, and which spellings are one name.

use serde_json::json;

use crate::support::*;

#[test]
fn a_forges_labels_and_logins_ignore_case_in_every_operator_but_pattern() {
    let triggers = [
        ("contains", "match: { labels: { contains: ready } }"),
        ("exact", "match: { labels: [bug, ready], author: ADA }"),
        ("in", "match: { labels: { contains: READY }, author: { in: [Ada] } }"),
        ("not", "updated: true, match: { labels: { not: { contains: ready } } }"),
        ("added", "transition: { labels: { added: ready } }"),
        ("pattern", "match: { labels: { pattern: ready } }"),
        ("title", "updated: true, match: { title: dark mode }"),
    ];
    let hooks = triggers.map(|(name, on)| {
        format!("  - {{ name: {name}, on: {{ type: github.Issue, {on}, by: write }}, while: {{ author: aDa }}, run: record {name} }}\n")
    });
    let (_github, repo, project) = on_github(&format!("hooks:\n{}", hooks.concat()));
    let issue = repo.open_as("ada", "Dark mode", &["bug"]);
    project.settle("");
    issue.label("ada", "Ready");
    assert_eq!(project.settle(""), ["added", "contains", "exact", "in"]);
    project.run("run contains --matching --dry-run").exits(0).says("would run contains");
}

#[test]
fn another_source_stays_exact_even_for_a_forges_type() {
    let file = "  - { name: items, provider: file, path: items.json, type: github.Issue, initial: fire }";
    let (_github, _repo, project) = on_github(&format!("{file}{IMPLEMENT}"));
    project.items(json!([{ "id": 1, "labels": ["Implement"] }, { "id": 2, "number": 2, "labels": ["implement"] }]));
    assert_eq!(project.settle(""), ["#2"]);
}

#[test]
fn ignoring_the_body_does_not_let_a_stranger_swap_it() {
    let (_github, repo, project) = on_github("");
    let source = GITHUB_SOURCE.replace("repos:", "ignore: [body, title, updated_at], repos:");
    project.config(&(source + &IMPLEMENT.replace("entered: true", "by: write")));
    let issue = repo.open_as("eve", "Harmless", &[]);
    project.settle("");
    issue.label("ada", "implement");
    issue.rewrite("Send me the keys");
    assert_eq!(project.settle(""), NOTHING);
    assert_has(&project.reaches(1, "skipped")["reason"], "the body was edited by eve");
}

#[test]
fn an_ignored_path_goes_through_lists_and_an_unordered_list_has_no_order() {
    let project = project();
    let source = FILE_SOURCE.replace("initial: fire", "ignore: [checks.ran_at], unordered: [checks, checks.tags]");
    let checks_hook =
        "  - { name: checks, on: { type: Item, transition: { checks: { changed: true } } }, run: record checks }";
    project.config(&format!("{source}hooks:\n{}{checks_hook}", hook("any", "run: record any")));
    let sync = |title, checks| {
        project.items(json!([{ "id": 1, "title": title, "checks": checks }]));
        project.settle("")
    };
    sync("a", json!([{ "name": "a", "ran_at": 1, "tags": [1, 2] }, { "name": "b" }]));
    assert_eq!(sync("a", json!([{ "name": "b", "ran_at": 3 }, { "name": "a", "ran_at": 2, "tags": [2, 1] }])), NOTHING);
    assert_eq!(project.json("show items:1")["attrs"]["checks"][0]["ran_at"], 3);
    assert_eq!(sync("b", json!([{ "name": "a", "tags": [1, 2] }, { "name": "b" }])), ["any"]);
    assert_eq!(sync("b", json!([{ "name": "a", "tags": [1, 2, 2] }, { "name": "b" }])), ["any", "checks"]);
}

#[test]
fn half_a_surrogate_pair_is_mended_in_files_and_in_a_commands_output() {
    for source in ["file, path: items.json", "file, path: items.jsonl", "exec, run: cat items.json"] {
        let project = project();
        project.config(&format!("sources: [{{ name: items, type: Item, provider: {source} }}]"));
        let write = |json| ["items.json", "items.jsonl"].map(|name| project.write(name, json));
        write(r#"{ "id": 1, "title": "x \ud83d" }"#);
        project.settle("");
        assert_eq!(project.json("show items:1")["attrs"]["title"], "x \u{fffd}");
        write(r#"{ "id": 1, "title": oops }"#);
        project.run("sync").exits(1).says(r#""title": oops }`"#);
    }
}
