//! The `file` provider.

use serde_json::json;

use crate::support::*;

const LOG: &str = "
hooks:
  - name: log
    on: { type: Item, created: true, updated: true, deleted: true }
    run: record $HC_CHANGE_TYPE {{id}} {{attrs.v}}
";

fn source(settings: &str) -> String {
    format!("sources: [{{ name: items, provider: file, type: Item, initial: fire, {settings} }}]{LOG}")
}

#[test]
fn records_are_created_updated_and_deleted() {
    let project = project();
    project.config(&source("path: items.json"));
    project.items(json!([{ "id": 1, "v": 1 }, { "id": "b", "v": 1 }]));
    assert_eq!(project.settle(""), ["created items:1 1", "created items:b 1"]);
    project.write("items.json", r#"[{"v": 1.0, "id": "b"}, {"v": 1, "id": 1}]"#);
    assert_eq!(project.settle(""), NOTHING);
    project.items(json!([{ "id": 1, "v": 2 }]));
    assert_eq!(project.settle(""), ["deleted items:b 1.0", "updated items:1 2"]);
    assert_eq!(project.settle(""), NOTHING);
    project.items(json!([{ "id": 1, "v": 2 }, { "id": "b", "v": 3 }]));
    assert_eq!(project.settle(""), ["created items:b 3"]);
}

#[test]
fn each_format_is_read_as_people_save_it() {
    let project = project();
    project.config(&source("path: data/*, id: key"));
    project.write("data/a.JSON", "\u{feff}[{\"key\": \"a\", \"v\": 1}]\r\n");
    project.write("data/b.jsonl", "\u{feff}{\"key\": \"b\", \"v\": 2}\r\n\r\n{\"key\": \"c\", \"v\": 3}");
    project.write("data/d.yml", "\u{feff}---\r\n# a comment\r\n- key: d\r\n  v: 4\r\n");
    assert_eq!(
        project.settle(""),
        ["created items:a 1", "created items:b 2", "created items:c 3", "created items:d 4"]
    );
}

#[test]
fn items_says_where_the_list_is() {
    let project = project();
    project.config(&source("path: items.json, items: data.pods, id: meta.name"));
    project.items(json!({ "data": { "pods": [{ "meta": { "name": "web" }, "v": 1 }] } }));
    assert_eq!(project.settle(""), ["created items:web 1"]);
}

#[test]
fn a_bad_file_is_an_error_that_changes_nothing() {
    let project = project();
    project.config(&source("path: items.json"));
    let good = json!([{ "id": 1, "v": 1 }, { "id": 2, "v": 1 }]);
    project.items(good.clone());
    project.settle("");

    // Each bad record stands past the first page, which must not be stored either.
    let pages: String = (3..2000).map(|id| format!(r#"{{"id": {id}}},"#)).collect();
    let deep = format!("{}{}", "[".repeat(70), "]".repeat(70));
    let large = "x".repeat(5 << 20);
    for (content, complaint) in [
        (String::new(), "empty"),
        (format!(r#"[{pages}{{"id": 1, "v"#), "items.json"),
        (format!(r#"[{pages}{{"id": 3}}]"#), "repeats"),
        (format!(r#"[{pages}{{"v": 3}}]"#), "`id`"),
        (format!(r#"[{pages}{{"id": 1, "v": {deep}}}]"#), "64"),
        (format!(r#"[{pages}{{"id": 1, "v": "{large}"}}]"#), "4 MiB"),
    ] {
        project.write("items.json", content);
        project.run("sync --wait").exits(1).says(complaint);
        assert_eq!(project.nodes(), 2, "after {complaint}");
    }
    std::fs::remove_file(project.path("items.json")).unwrap();
    project.run("sync --wait").exits(1).says("items.json");

    project.items(good);
    assert_eq!(project.settle(""), NOTHING);
    assert_eq!(project.ran().len(), 2);
}

#[test]
fn a_file_that_is_replaced_while_it_is_read_is_read_again() {
    let project = project();
    project.config(&source("path: items.json"));
    // Opening a pipe waits for its other end, so the sync has begun to read when the file is replaced.
    project.shell("mkfifo items.json").exits(0);
    let sync = project.spawn("sync --wait");
    let replace = r#"{ echo '[{"id": 1, "v": 2}]' >new; mv new items.json; echo '[{"id": 1, "v": 1}]'; } >items.json"#;
    project.shell(replace).exits(0);
    assert_eq!(sync.wait().exits(0).stderr, "");
    assert_eq!(project.ran(), ["created items:1 2"]);
}

#[test]
fn a_failing_source_stops_no_other() {
    let project = project();
    project.config(&format!("{FILE_SOURCE}  - {{ name: lost, provider: file, path: lost.json, type: Item }}{LOG}"));
    project.items(json!([{ "id": 1, "v": 1 }]));
    let report = project.run("--json sync --wait").exits(1).json();
    assert_eq!((&report["created"], &report["queued"]), (&json!(1), &json!(1)));
    assert_has(&report["errors"][0], "lost.json");
    project.run("sync --source items").exits(0);
    project.run("sync --source item").exits(2).says("did you mean `items`?");
}

#[test]
fn the_offline_example_fires_its_hooks() {
    let project = project();
    project.config(include_str!("../../../../fixtures/offline/hardcopy.yaml"));
    project.write("issues.yaml", include_str!("../../../../fixtures/offline/issues.yaml"));
    project
        .run("sync --wait")
        .exits(0)
        .says("Planning #1: Add a dark mode")
        .says("Quote $(whoami) and `date` in titles");
}

#[test]
#[cfg(target_os = "linux")]
fn a_record_that_is_too_large_is_refused_in_little_memory() {
    let record = format!(r#"{{"id": 1, "v": [{}0]}}"#, "0,".repeat(8 << 20));
    for (keys, json) in [
        ("", format!("[{record}]")),
        ("", record.clone()),
        ("items: a.b, ", format!(r#"{{"a": {{"b": [{record}]}}}}"#)),
    ] {
        let project = project();
        project.config(&FILE_SOURCE.replace("type:", &format!("{keys}type:")));
        project.write("items.json", json);
        project.shell(r#"ulimit -d 700000; "$HARDCOPY" sync"#).exits(1).says("over the limit of 4 MiB");
    }
}
