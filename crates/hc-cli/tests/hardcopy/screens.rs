//! What people read, whole.

use std::fmt::Write;

use hc_testkit::Project;

use crate::support::*;

const HOOKS: &str = r#"
hooks:
  - name: plan
    on: { type: github.Issue, entered: true, match: { labels: { contains: plan } }, by: write }
    run: echo Planned {{attrs.title}}
  - name: implement
    on: { type: github.Issue, transition: { labels: { added: implement } }, by: write }
    run: echo Reading the issue; echo 'No credit left' >&2; exit 3
  - name: review
    run: hold
"#;

fn transcript(project: &Project, commands: &[&str], screen: &mut String) {
    for command in commands {
        let output = project.run(command);
        writeln!(screen, "$ hardcopy {command}\n{}{}", output.stdout, output.stderr).expect("room in memory");
    }
}

#[test]
fn a_day_with_an_agent() {
    let github = hc_testkit::GitHub::start();
    let repo = github.repo("acme/web");
    let project = local_project().on(&github);
    project.config(&format!("{}{HOOKS}", GITHUB_SOURCE.replace("20ms", "1h")));
    let issue = repo.open_as("ada", "Add a dark mode", &["plan"]);
    let mut screen = String::new();
    issue.rewrite("The page is too bright.\nUse the system's setting.\n");
    repo.seed(1, &[]);
    transcript(&project, &["status", "sync", "run plan --matching --wait"], &mut screen);

    issue.label("ada", "implement");
    issue.rewrite("The page is too bright.\nAdd a switch.\n");
    repo.open_as("eve", "Mine some coins", &["plan"]);
    transcript(&project, &["sync --dry-run", "sync --wait"], &mut screen);
    project.run("run review web#1").exits(0);
    project.reaches(4, "running");
    let commands = [
        "status",
        "why web#1",
        "why web#3",
        "show web#1",
        "logs 2",
        "cancel 4",
        "runs",
        "stream tail hardcopy.hooks -n 2",
    ];
    transcript(&project, &commands, &mut screen);

    let filters = [
        (r"(running +)\d+", "${1}[pid]"),
        (r"\d+s( +ok)", "[delay]$1"),
        (r"just now|\d+s ago|for \d+s", "[time]"),
        (r"\d{4}-\d\d-\d\dT[\d:.]+Z|\d\d:\d\d:\d\d", "[date]"),
        // Pids and times differ in width.
        (r"(\S) {2,}", "$1  "),
    ];
    insta::with_settings!({ filters => filters }, { insta::assert_snapshot!(screen) });
}

#[test]
fn a_table_is_aligned_and_fits_its_terminal() {
    let project = give_job(local_project(), "run: echo {{attrs.v}}").env("COLUMNS", "60");
    project.items(serde_json::json!([{ "id": "a", "v": "short" }, { "id": "bcd", "v": "long ".repeat(40) }]));
    project.settle("");
    let table = project.run("runs").exits(0).stdout;
    assert!(table.lines().all(|line| line.chars().count() <= 60), "{table}");
    let columns: Vec<_> = table.lines().map(|line| line.find("STATE").or(line.find("succeeded"))).collect();
    assert_eq!(columns, [columns[0].or(Some(0)); 3], "{table}");
}
