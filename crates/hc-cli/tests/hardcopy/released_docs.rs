//! What each release's docs show keeps working. Their Rust examples are run as doc tests of `xtask`.
//!
//! `fixtures/released` has those examples, and every flag and config key. `KEEP_DOCS=1` adds today's.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::manual::{code_blocks, examples, help_of_each_command, readers_project, yaml_examples};
use crate::support::*;

/// The fixture with this name. `with_todays` gives its text with what the docs show now.
fn released(name: &str, with_todays: impl FnOnce(&str) -> String) -> String {
    let path = in_repository("fixtures/released").join(name);
    let kept = || fs::read_to_string(&path).expect("a fixture");
    if std::env::var_os("KEEP_DOCS").is_some() {
        fs::write(&path, with_todays(&kept())).expect("a writable file");
    }
    kept()
}

/// `page`, followed by each of these code blocks that it lacks.
fn with_blocks(page: &str, language: &str, blocks: Vec<String>) -> String {
    let fenced = blocks.iter().map(|block| format!("```{language}\n{block}```\n"));
    fenced.fold(page.to_owned(), |page, block| if page.contains(&block) { page } else { page + "\n" + &block })
}

fn read(path: &str) -> String {
    fs::read_to_string(in_repository(path)).unwrap_or_default()
}

#[track_caller]
fn assert_none_is_gone(fixture: &str, todays: &BTreeSet<String>) {
    let released = released(fixture, |kept| {
        let names: BTreeSet<&str> = kept.lines().chain(todays.iter().map(String::as_str)).collect();
        names.iter().map(|name| format!("{name}\n")).collect()
    });
    let gone: Vec<&str> = released.lines().filter(|name| !todays.contains(*name)).collect();
    assert!(released.lines().count() > 100 && gone.is_empty(), "{gone:?}");
}

#[test]
fn its_configs_and_queries_load() {
    let project = readers_project();
    let page = released("examples.md", |kept| {
        with_blocks(&with_blocks(kept, "yaml", yaml_examples().0), "cypher", examples("cypher"))
    });
    let [configs, queries] = ["yaml", "cypher"].map(|language| code_blocks(&page, language));
    assert!(!configs.is_empty() && !queries.is_empty());
    for config in configs {
        project.write("hardcopy.yaml", config);
        project.run("check").exits(0);
    }
    project.config("sources: []");
    for cypher in queries {
        project.start(project.hardcopy().args(["query", &cypher, "--param", "me=ada"])).wait().exits(0);
    }
}

#[test]
fn each_library_has_its_example_among_the_programs() {
    let mut crates: Vec<_> =
        in_repository("crates").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    crates.sort();
    let example =
        |name: &std::ffi::OsString| code_blocks(&read(&format!("crates/{}/README.md", name.display())), "rust");
    let programs = released("programs.md", |kept| with_blocks(kept, "rust", crates.iter().flat_map(example).collect()));
    assert!(code_blocks(&programs, "rust").len() >= 12);
}

#[test]
fn its_commands_and_flags_are_all_there() {
    let mut names = BTreeSet::new();
    for (command, help) in help_of_each_command() {
        let options = help.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
        let flags = options
            .flat_map(|line| line.split([' ', ',']).filter(|it| !it.is_empty()).take_while(|it| it.starts_with('-')));
        let flags = flags
            .filter_map(|flag| flag.split(['[', '=', '.']).next())
            .filter(|flag| !["-", "-h", "--help"].contains(flag));
        names.extend(flags.map(|flag| format!("{command} {flag}")).chain([command.clone()]));
    }
    assert_none_is_gone("flags.txt", &names);
}

#[test]
fn its_config_keys_are_all_there() {
    fn collect(part: &Value, path: &str, schema: &Value, keys: &mut BTreeSet<String>) {
        let target = part["$ref"].as_str().and_then(|target| schema.pointer(target.trim_start_matches('#')));
        let choices =
            ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|key| part[key].as_array().into_iter().flatten());
        for inner in target.into_iter().chain(choices).chain(part.get("items")).chain(part.get("then")) {
            collect(inner, path, schema, keys);
        }
        for (key, inner) in part["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}/{key}");
            // A schema may refer to itself.
            if path.matches('/').count() <= 5 {
                collect(inner, &path, schema, keys);
                keys.insert(path);
            }
        }
    }
    let schema = local_project().run("schema").exits(0).json();
    let mut keys = BTreeSet::new();
    collect(&schema, "", &schema, &mut keys);
    assert_none_is_gone("keys.txt", &keys);
}
