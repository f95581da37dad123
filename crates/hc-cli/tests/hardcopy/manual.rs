//! The manual is true: its examples load, its links lead somewhere, and its generated pages are current.

use std::fs;
use std::path::{Path, PathBuf};

use hc_testkit::{Project, needed};

use crate::support::*;

fn pages() -> Vec<(PathBuf, String)> {
    let paths = files_in(&in_repository("docs"), "md").into_iter().chain([in_repository("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).expect("a readable page"))).collect()
}

fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).expect("a folder").map(|entry| entry.expect("an entry").path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

pub(crate) fn code_blocks(page: &str, language: &str) -> Vec<String> {
    page.split("```").filter_map(|part| part.strip_prefix(language)?.strip_prefix('\n')).map(str::to_owned).collect()
}

/// The code blocks of all pages in this language.
pub(crate) fn examples(language: &str) -> Vec<String> {
    let examples: Vec<_> = pages().iter().flat_map(|(_, page)| code_blocks(page, language)).collect();
    assert!(!examples.is_empty(), "no example is in {language}");
    examples
}

/// Those that are a `hardcopy.yaml`, and those that are a discussion's `meta.yaml`. A recipe comes after the README's job.
pub(crate) fn yaml_examples() -> (Vec<String>, Vec<String>) {
    let job = code_blocks(&fs::read_to_string(in_repository("README.md")).expect("a README"), "yaml").remove(0);
    let whole = |example: String| if example.starts_with("  - name:") { format!("{job}{example}") } else { example };
    examples("yaml").into_iter().map(whole).partition(|example| !example.starts_with("topic:"))
}

pub(crate) fn readers_project() -> Project {
    let project = local_project().env("DATABASE_URL", "postgres://127.0.0.1:1/none");
    ["codex", "kubectl", "npm", "opencode", "ssh"].iter().for_each(|name| project.program(name, "exit 1"));
    project.write("home/src/web/README.md", "");
    project.env("WEBHOOK_SECRET", "hush").env("TRACKER_TOKEN", "hush")
}

/// `UPDATE=1` rewrites the file instead.
#[track_caller]
fn assert_current(name: &str, generated: &str) {
    if std::env::var_os("UPDATE").is_some() {
        fs::write(in_repository(name), generated).expect("a writable file");
    }
    let kept = fs::read_to_string(in_repository(name)).unwrap_or_default();
    assert!(kept == generated, "{name} is stale; run `UPDATE=1 cargo test --workspace`");
}

#[test]
fn every_config_loads_without_a_warning() {
    let project = readers_project();
    for config in yaml_examples().0 {
        project.write("hardcopy.yaml", &config);
        assert_eq!(project.run("check").exits(0).stderr, "", "{config}");
    }
}

#[test]
fn the_other_examples_load() {
    let project = readers_project();
    project.config("sources: []");
    for cypher in examples("cypher") {
        project.start(project.hardcopy().args(["query", &cypher, "--param", "me=ada"])).wait().exits(0);
    }
    project.write("guards/refuse-destruction.sh", "");
    for settings in examples("json") {
        project.write("hooks.json", settings);
        project.run("agent check --settings hooks.json").exits(0).says("PreToolUse");
    }
    project.write(".discuss/caching/outline.md", "");
    project.write(".discuss/caching/meta.yaml", &yaml_examples().1[0]);
    assert_eq!(project.json("discuss status")[0]["round"], 5);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for (path, page) in pages() {
        let links = page.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let text = fs::read_to_string(&target).unwrap_or_default();
            let has_heading = text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            assert!(target.exists() && (heading.is_empty() || has_heading), "{link} in {}", path.display());
        }
    }
}

/// Each command, from `hardcopy` on, with its `--help`. Only the first has the global options.
pub(crate) fn help_of_each_command() -> Vec<(String, String)> {
    fn collect(project: &Project, command: &str, found: &mut Vec<(String, String)>) {
        let help = project.run(&format!("{command} --help")).exits(0).stdout;
        let own = if command.is_empty() { &help } else { help.split("\nGlobal options:").next().unwrap_or_default() };
        found.push((format!("hardcopy{command}"), own.to_owned()));
        let listed = help.lines().take_while(|line| !["Arguments:", "Options:", "Global options:"].contains(line));
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        for name in names.filter(|name| !["", "help"].contains(name)) {
            collect(project, &format!("{command} {name}"), found);
        }
    }
    let mut found = Vec::new();
    collect(&local_project(), "", &mut found);
    found
}

/// This leaves out what the list of commands has said already, and what every command has.
#[test]
fn the_command_reference_is_current() {
    let is_common = |line: &str| {
        ["", "Arguments:", "Commands:", "Options:"].contains(&line)
            || ["-h, --help", "help "].iter().any(|start| line.trim_start().starts_with(start))
    };
    let mut page =
        "# Commands\n\nGenerated from `--help`. The options of `hardcopy` apply to every command.\n".to_owned();
    for (command, help) in help_of_each_command() {
        let lines = help.lines().skip_while(|line| !line.starts_with("Usage:")).skip(1);
        let parts: String = match command.as_str() {
            "hardcopy" => lines.skip(1).map(|line| format!("{line}\n")).collect(),
            _ => lines.filter(|line| !is_common(line)).map(|line| format!("{line}\n")).collect(),
        };
        if !parts.is_empty() {
            page.push_str(&format!("\n## `{command}`\n\n```text\n{parts}```\n"));
        }
    }
    assert_current("docs/commands.md", &page);
}

#[test]
fn the_schema_is_current() {
    assert_current("docs/hardcopy.schema.json", &local_project().run("schema").exits(0).stdout);
}

#[test]
#[ignore = "needs check-jsonschema"]
fn the_schema_accepts_every_example_and_refuses_mistakes() {
    let project = local_project();
    project.write("schema.json", project.run("schema").exits(0).stdout);
    let validate = |files: &[PathBuf]| {
        let mut validator = project.command(needed("HC_TEST_CHECK_JSONSCHEMA"));
        project.start(validator.args(["--schemafile", "schema.json"]).args(files)).wait()
    };
    let save = |(number, config): (usize, &str)| {
        project.write(&format!("{number}.yaml"), config);
        project.path(&format!("{number}.yaml"))
    };
    let mut good: Vec<_> = yaml_examples().0.iter().map(String::as_str).enumerate().map(save).collect();
    good.extend(files_in(&in_repository("fixtures/sources"), "yaml"));
    good.extend(["fixtures/demo/hardcopy.yaml", "fixtures/offline/hardcopy.yaml"].map(in_repository));
    validate(&good).exits(0);

    for mistake in [
        "hook: []",
        "hooks: [{ name: job }]",
        "hooks: [{ name: job, run: 'true', if_running: twice }]",
        "sources: [{ name: issues, provider: gitlub }]",
        "sources: [{ name: issues, provider: github, repos: [acme/web], path: items.json }]",
    ] {
        validate(&[save((0, mistake))]).exits(1).says("Schema validation errors");
    }
}
