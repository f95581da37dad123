//! What a config is told about its mistakes, and where a config is found.

use std::fmt::Write;

use crate::support::*;

const HEAD: &str = "sources:\n  - name: issues\n    provider: github\n    repos: [acme/web]\n";

fn with_hook(keys: &str) -> String {
    format!("{HEAD}hooks:\n  - name: agent\n    {}\n", keys.replace('\n', "\n    "))
}

#[test]
fn a_wrong_config_exits_2_with_its_place_before_anything_syncs() {
    let hooks = [
        "run: a\ntimout: 5m",
        "run: a\ntimeout: soon",
        "run: a\nby: write",
        "run: a\nif_running: restrat",
        "run: a\nconcurrency: 0",
        "run: a\ndebounce: 5s\nbackground: false",
        "run: a\nrun: b",
        "run: a\non: { type: github.Issue, source: isues }",
        "run: a\non: { type: github.Issue, craeted: true }",
        "run: a\non: { type: github.Issue, bye: write }",
        "run: a\non: { type: github.Issue, by: wirte }",
        "run: a\non: { type: github.Issue, match: { title: { pattern: '(' } } }",
        "run: a\non: { type: github.Issue, match: { labels: { contain: bug } } }",
        "run: a\non: { type: github.Issue, transition: { comments: { changed: true } } }",
        "run: echo {{attrs.title | shout}}",
        "run: echo {{attrs.title",
        "run: sh -c \"echo {{attrs.title}}\"",
        "run: echo $(( {{attrs.number}} + 1 ))",
        "run: echo \"Issue #{{attrs.number}}\"",
        "run: |\n  echo fine\n  if true; then\n  done",
    ];
    let others = [
        String::new(),
        "source: []".to_owned(),
        "hooks:\n\t- name: a".to_owned(),
        HEAD.replace("github", "githb"),
        HEAD.replace("repos", "repo"),
        HEAD.replace("acme/web", "web"),
        format!("{HEAD}    api_url: ${{UNSET}}"),
        "hooks:\n  - { name: a, run: x }\n  - { name: a, run: y }".to_owned(),
        "hooks:\n  - { name: ../a, run: x }".to_owned(),
        format!("{FILE_SOURCE}hooks:\n  - {{ name: a, run: x, on: {{ type: Item, by: write }} }}"),
        format!("hooks: {}", "[".repeat(5000)),
    ];
    let project = local_project();
    let mut messages = String::new();
    for config in hooks.map(with_hook).into_iter().chain(others) {
        project.config(&config);
        writeln!(messages, "{}", project.run("sync").exits(2).stderr).unwrap();
    }
    assert!(!project.path(".hardcopy").exists());
    // Each shell has its own words.
    insta::with_settings!({ filters => [("shell syntax.*", "shell syntax …")] }, { insta::assert_snapshot!(messages) });
}

#[test]
fn a_config_past_its_size_is_refused() {
    let project = local_project();
    project.config(&"# padding\n".repeat(110_000));
    project.run("check").exits(2).says("over the limit of 1 MiB");
}

#[test]
fn check_warns_of_what_will_never_fire_or_is_unsafe() {
    let project = local_project();
    project.config(&format!(
        "{HEAD}hooks:
  - name: wrong-type
    on: {{ type: github.issue }}
    run: 'true'
  - name: wrong-attrs
    on:
      type: github.Issue
      match: {{ label: bug, number: \"7\" }}
      transition: {{ labels: {{ added: go }} }}
    run: no-such-agent {{{{attrs.title}}}} -- {{{{attrs.titel}}}} {{{{attr.body}}}}
"
    ));
    let output = project.run("check").exits(0);
    insta::assert_snapshot!(output.stderr + &output.stdout);
    assert!(!project.path(".hardcopy").exists());
}

#[test]
fn a_config_is_the_same_however_it_was_saved() {
    let clean =
        give_job(local_project(), "run: |\n").read("hardcopy.yaml") + "      record {{attrs.v}} \\\n        done\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let shouted = clean.replace("file", "File").replace("fire", "FIRE");
    for saved in [format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(), shouted.into_bytes(), utf16] {
        let project = give_job(local_project(), "");
        project.write("hardcopy.yaml", saved);
        assert_eq!(project.settle(""), ["1 done"]);
    }
}

#[test]
fn the_config_is_found_from_below_and_from_elsewhere() {
    let project = give_job(local_project(), "run: touch here");
    project.write("deep/down/.keep", "");
    project.run("-C deep/down sync --wait").exits(0);
    assert!(project.path("here").exists());
    project.shell(r#"cd / && "$HARDCOPY" --config "$PROJECT/hardcopy.yaml" runs"#).exits(0).says("succeeded");
    project.run("-C .. status").exits(2).says("`hardcopy init` writes one");
}
