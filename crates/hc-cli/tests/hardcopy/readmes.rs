//! The commands of the README, and of this crate's own, print what those say that they do.

use std::fs;

use hc_testkit::{Project, eventually};

use crate::manual::code_blocks;
use crate::support::*;

fn blocks_of(readme: &str, language: &str) -> Vec<String> {
    code_blocks(&fs::read_to_string(in_repository(readme)).expect("a README"), language)
}

const STAND_IN: &str = "fixtures/demo/stand-in.sh";

/// Has a copy of `fixtures/demo`. Where its stand-in would sleep, it waits for a line in its own file,
/// which is all that it can see from its sandbox.
fn project_with_demo() -> Project {
    let project = local_project();
    project.shell("mkdir -p fixtures/demo").exits(0);
    for name in ["hardcopy.yaml", "run.sh", "stand-in.sh", "tickets.yaml"].map(|name| format!("fixtures/demo/{name}")) {
        fs::copy(in_repository(&name), project.path(&name)).expect("a file of the demo");
    }
    let stand_in = project.read(STAND_IN);
    assert!(stand_in.contains("\nsleep 3\n"));
    project.write(STAND_IN, stand_in.replace("\nsleep 3\n", "\nuntil grep -qx '# Go' \"$0\"; do sleep 0.05; done\n"));
    project
}

fn run_first_command(project: &Project) -> String {
    let commands = blocks_of("README.md", "sh").remove(0);
    let first = commands.lines().next().expect("a command");
    let mut demo = project.start(project.command("/bin/sh").args(["-c", first]));
    eventually("it has shown the run", || !demo.is_running() || demo.output().stdout.contains("$ hardcopy logs"));
    let waiting = project.read(STAND_IN);
    project.shell(&format!("echo '# Go' >>{STAND_IN}")).exits(0);
    let printed = demo.wait().exits(0).stdout;
    project.write(STAND_IN, waiting);
    printed
}

/// Its lines, without the padding of columns and what differs from run to run: pids, ages and hashes.
fn steady_lines(output: &str) -> Vec<String> {
    let varies = |word: &str| {
        let is_hash = word.len() >= 7 && word.chars().all(|c| c.is_ascii_hexdigit());
        is_hash || word.trim_end_matches('s').parse::<u32>().is_ok()
    };
    let steady = |line: &str| line.split_whitespace().filter(|word| !varies(word)).collect::<Vec<_>>().join(" ");
    output.lines().map(steady).filter(|line| !line.is_empty()).collect()
}

#[track_caller]
fn assert_shows_the_whole_job(printed: &str) {
    for words in ["title: Greet the world", "stands in for an agent", ".hardcopy/workspaces/scratch-"] {
        assert!(printed.contains(words), "no `{words}` in:\n{printed}");
    }
    let mut lines = steady_lines(printed).into_iter();
    for promised in steady_lines(&blocks_of("README.md", "text")[0]) {
        assert!(lines.any(|line| line == promised), "no `{promised}` at its place in:\n{printed}");
    }
}

#[test]
fn in_a_checkout_the_first_command_takes_a_ticket_to_a_commit_twice_and_leaves_git_clean() {
    let project = project_with_demo();
    // The binary is built already.
    project.program("cargo", r#"printf '{"executable":null}\n{"executable":"%s","fresh":true}\n' "$HARDCOPY""#);
    project.shell("git init -q && git add fixtures").exits(0);
    for _ in 0..2 {
        assert_shows_the_whole_job(&run_first_command(&project));
    }
    assert_eq!(project.shell("git ls-files --modified --others --exclude-standard fixtures").exits(0).stdout, "");
}

#[test]
fn in_an_archive_the_first_command_needs_no_cargo() {
    let project = project_with_demo();
    project.program("cargo", "exit 1");
    project.shell(r#"ln -s "$HARDCOPY" hardcopy"#).exits(0);
    assert_shows_the_whole_job(&run_first_command(&project));
}

#[test]
fn the_example_of_this_crate_prints_what_it_says() {
    let [config, commands, printed] =
        ["yaml", "sh", "text"].map(|it| blocks_of("crates/hc-cli/README.md", it).remove(0));
    let project = local_project();
    project.program("hardcopy", r#"exec "$HARDCOPY" "$@""#);
    project.config(&config);
    assert_eq!(project.shell(&commands).exits(0).stdout, printed);
}
