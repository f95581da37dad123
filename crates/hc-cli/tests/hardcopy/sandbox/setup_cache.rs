//! `workspace.cache`.

use serde_json::{Value, json};

use super::{Machine, System};
use crate::support::*;

/// Installs a program that knows its own path, a link to it and a download. `stamp` tells which `setup` it was.
const INSTALL: &str = r#"mkdir -p .venv/bin ~/downloads; basename "$PWD" | tr -cd 0-9 | cut -c1 >.venv/stamp; echo kept >~/downloads/dep
printf '#!/bin/sh\necho "%s"\n' "$PWD" >.venv/bin/where; chmod +x .venv/bin/where; ln -s "$PWD/.venv/bin/where" .venv/link"#;
/// Says what it has found, and then spoils it.
const USE: &str = r#"test "$(.venv/link)" = "$PWD" && echo found $(cat .venv/stamp ~/downloads/dep) $(git status --short)
echo spoiled | tee .venv/stamp >~/downloads/dep"#;

fn machine(setup: &str) -> Machine {
    let machine = Machine::new(System::USUAL, project());
    machine.project.items((1..=5).map(|id| json!({ "id": id })).collect());
    configure(&machine, setup);
    machine.hardcopy("sync").exits(0);
    machine
}

fn configure(machine: &Machine, setup: &str) {
    let workspace = json!({ "setup": setup, "cache": "*.lock" });
    machine.configure("true", &format!("workspace: {workspace}\nrun: {}", Value::from(USE)));
}

fn commit(machine: &Machine, script: &str) {
    let commit = "git add -A; git -c user.name=a -c user.email=a@b commit -qm Change; git push -q";
    machine
        .project
        .shell(&format!("set -e; rm -rf mine; git clone -q remotes/acme/web.git mine; cd mine; {script}; {commit}"))
        .exits(0);
}

#[track_caller]
fn log_of(machine: &Machine, item: u32) -> String {
    let (run, log) = machine.run(item);
    assert_eq!(run["state"], "succeeded", "{log}");
    log
}

#[track_caller]
fn assert_finds(machine: &Machine, item: u32, words: &str) {
    let log = log_of(machine, item);
    assert!(log.lines().any(|line| line == format!("found {words}")), "{log}");
}

#[test]
fn a_second_ticket_gets_what_setup_made_and_nothing_that_an_agent_did_until_a_lock_file_or_the_command_changes() {
    let machine = machine(INSTALL);
    assert_finds(&machine, 1, "1 kept");
    commit(&machine, "echo more >source");
    assert_finds(&machine, 2, "1 kept");
    commit(&machine, "echo 2 >deps.lock");
    assert_finds(&machine, 3, "3 kept");
    configure(&machine, &format!("{INSTALL}; true"));
    assert_finds(&machine, 4, "4 kept");
}

#[test]
fn a_setup_that_also_builds_runs_again_on_the_copy() {
    let machine = machine(&format!("test -e .venv || {{ {INSTALL}; }}; cp README.md built"));
    assert_finds(&machine, 1, "1 kept ?? built");
    assert_finds(&machine, 2, "1 kept ?? built");
}

#[test]
fn a_folder_that_ignores_itself_is_copied_whole() {
    let machine = machine(&format!("{INSTALL}; echo '*' >.venv/.gitignore"));
    assert_finds(&machine, 1, "1 kept");
    assert_finds(&machine, 2, "1 kept");
}

#[test]
fn an_entry_lasts_a_day_and_is_then_removed() {
    let machine = machine(INSTALL);
    let age = || machine.project.shell("touch -d '2 days ago' .hardcopy/workspaces/*/private.git/setups/*").exits(0);
    log_of(&machine, 1);
    age();
    assert_finds(&machine, 2, "2 kept");
    assert_finds(&machine, 3, "2 kept");
    age();
    machine.hardcopy("sync").exits(0);
    assert_eq!(machine.project.shell("ls .hardcopy/workspaces/*/private.git/setups").exits(0).stdout, "");
}

#[test]
fn a_workspace_that_an_agent_has_been_in_fills_no_entry() {
    let machine = machine("exit 1");
    assert_eq!(machine.run(1).0["state"], "failed");
    machine.project.shell("cd .hardcopy/workspaces/*; rm -r $(ls -d items-1-* | grep -v '[.]')").exits(0);
    configure(&machine, INSTALL);
    assert_finds(&machine, 1, "1 kept");
    assert_finds(&machine, 2, "2 kept");
}

#[test]
fn a_program_that_is_built_for_its_folder_is_not_cached() {
    let machine = machine(&format!(r#"{INSTALL}; printf '\0%s' "$PWD" >.venv/native.so"#));
    assert!(log_of(&machine, 1).contains("is not cached"));
    assert_finds(&machine, 2, "2 kept");
}

#[test]
fn nothing_is_copied_through_a_link_that_a_later_commit_has_brought() {
    let machine = machine(&format!("{INSTALL}; mkdir web/node_modules; touch web/node_modules/dep; true"));
    commit(&machine, "mkdir web; touch web/index.js");
    log_of(&machine, 1);
    commit(&machine, r#"rm -r web; mkdir "$PROJECT/outside"; ln -s "$PROJECT/outside" web"#);
    assert_finds(&machine, 2, "2 kept");
    assert!(!machine.project.path("outside/node_modules").exists());
}
