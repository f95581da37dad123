//! The projects that most tests begin with.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hc_testkit::{Database, GitHub, Issue, Project, Repo, wait_for};
use serde_json::{Value, json};

pub(crate) const GITHUB_SOURCE: &str = "
sources:
  - { name: issues, provider: github, repos: [acme/web], sync: { interval: 20ms } }
";

/// Records each issue that gains the label `implement`, however it does.
pub(crate) const IMPLEMENT: &str = "
hooks:
  - name: implement
    on: { type: github.Issue, entered: true, match: { labels: { contains: implement } } }
    run: record {{attrs.repository}}#{{attrs.number}}
    if_running: queue
";

pub(crate) const FILE_SOURCE: &str = "
sources:
  - { name: items, provider: file, path: items.json, type: Item, initial: fire, sync: { interval: 20ms } }
";

/// Its store is in PostgreSQL when the suite is run for that, with `HC_TEST_STORE=postgres`.
pub(crate) fn project() -> Project {
    Database::for_suite().map(Arc::new).into_iter().fold(local_project(), Project::in_database)
}

pub(crate) fn local_project() -> Project {
    Project::new(env!("CARGO_BIN_EXE_hardcopy"))
}

/// A project that mirrors `acme/web` and has not synced yet.
pub(crate) fn on_github(hooks: &str) -> (GitHub, Repo, Project) {
    let github = GitHub::start();
    let repo = github.repo("acme/web");
    let project = project().on(&github);
    project.config(&format!("{GITHUB_SOURCE}{hooks}"));
    (github, repo, project)
}

/// A project with a file of items, and the hook `job` that fires on any new or changed one.
pub(crate) fn with_job(keys: &str) -> Project {
    give_job(project(), keys)
}

pub(crate) fn give_job(project: Project, keys: &str) -> Project {
    project.config(&format!("{FILE_SOURCE}hooks:\n{}", hook("job", keys)));
    project.items(json!([{ "id": 1, "v": 1 }]));
    project
}

/// An entry of `hooks` that fires on any new or changed item, with more keys, one to a line.
pub(crate) fn hook(name: &str, keys: &str) -> String {
    let keys: String = keys.lines().map(|line| format!("    {}\n", line.trim())).collect();
    format!("  - name: {name}\n    on: {{ type: Item, created: true, updated: true }}\n{keys}")
}

pub(crate) trait Scenario {
    fn items(&self, items: Value);
    /// Syncs, waits for the runs, and returns what they recorded, sorted.
    fn settle(&self, flags: &str) -> Vec<String>;
    /// Oldest first.
    fn runs(&self) -> Vec<Value>;
    fn states(&self) -> Vec<String>;
    /// Waits until run `id` is in this state, with its process started if that is `running`.
    fn reaches(&self, id: usize, state: &str) -> Value;
    fn nodes(&self) -> u64;
}

impl Scenario for Project {
    fn items(&self, items: Value) {
        self.write("items.json", items.to_string());
    }

    #[track_caller]
    fn settle(&self, flags: &str) -> Vec<String> {
        let before = self.ran().len();
        self.run(&format!("sync --wait {flags}")).exits(0);
        let mut ran = self.ran().split_off(before);
        ran.sort();
        ran
    }

    fn runs(&self) -> Vec<Value> {
        self.json("runs --limit 10000").as_array().into_iter().flatten().rev().cloned().collect()
    }

    fn states(&self) -> Vec<String> {
        self.runs().iter().map(|run| text(&run["state"]).to_owned()).collect()
    }

    #[track_caller]
    fn reaches(&self, id: usize, state: &str) -> Value {
        let is_there = |run: &Value| run["state"] == state && (state != "running" || run["pid"].is_number());
        wait_for(&format!("run {id} is {state}"), || self.runs().into_iter().nth(id - 1).filter(is_there))
    }

    fn nodes(&self) -> u64 {
        self.json("status")["sources"][0]["nodes"].as_u64().expect("a count")
    }
}

pub(crate) fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The rows of a query.
#[track_caller]
pub(crate) fn query(project: &Project, cypher: &str) -> Value {
    project.start(project.hardcopy().args(["--json", "query", cypher])).wait().exits(0).json()
}

pub(crate) const NOTHING: [&str; 0] = [];

#[track_caller]
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

#[track_caller]
pub(crate) fn assert_has(value: &Value, words: &str) {
    assert!(text(value).contains(words), "no {words:?} in {value}");
}

/// Whether a process is there, and no zombie.
pub(crate) fn is_alive(pid: impl ToString) -> bool {
    let ps = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid.to_string().trim()]).output();
    ps.expect("ps runs").stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

/// Gives the hook `job` a timeout once its command is known to be ready, so that the timeout cannot
/// come too early. A new worker takes the run over, since a worker keeps the config that a run began with.
/// A follow-up gets the same timeout, so it is far longer than one takes.
pub(crate) fn time_out(project: &Project) {
    hc_testkit::eventually("no worker lives", || project.kill_workers() == 0);
    project.write("hardcopy.yaml", project.read("hardcopy.yaml") + "    timeout: 5s\n");
    project.settle("");
}

/// A source that also mirrors comments and writes with no pause. It looks for a write in doubt for two seconds.
pub(crate) const WRITING_SOURCE: &str = "
sources:
  - name: issues
    provider: github
    orgs: [acme]
    comments: true
    write_interval: 0
    sync: { interval: 20ms, timeout: 2s }
";

/// An entry of `hooks` that fires when an issue gains the label of the same name, with more keys.
pub(crate) fn label_hook(name: &str, keys: &str) -> String {
    let on = format!("{{ type: github.Issue, match: {{ labels: {{ contains: {name} }} }}, by: write }}");
    format!("  - {{ name: {name}, on: {on},\n      {} }}\n", keys.replace('\n', "\n      "))
}

/// A project with these hooks that has taken its baseline of `acme/web`, which has one issue.
pub(crate) fn with_issue(hooks: &str) -> (GitHub, Issue, Project) {
    let github = GitHub::start();
    let issue = github.repo("acme/web").open("Dark mode");
    let project = project().on(&github);
    project.config(&format!("{WRITING_SOURCE}hooks:\n{hooks}"));
    project.settle("");
    (github, issue, project)
}

/// The text of each comment, without its marker.
pub(crate) fn comments(issue: &Issue) -> Vec<String> {
    let without_marker = |body: &String| body.split("\n\n<!-- hardcopy:").next().unwrap_or_default().to_owned();
    issue.comments().iter().map(without_marker).collect()
}

/// Gives the source of [`with_issue`] more keys, one to a line.
pub(crate) fn add_to_source(project: &Project, keys: &str) {
    let keys = format!("orgs: [acme]\n    {}", keys.replace('\n', "\n    "));
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("orgs: [acme]", &keys));
}
