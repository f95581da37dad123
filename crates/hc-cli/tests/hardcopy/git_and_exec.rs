//! The two providers that run a program.

use hc_testkit::{Project, eventually};
use serde_json::json;

use crate::support::*;

#[track_caller]
pub(crate) fn git(project: &Project, script: &str) {
    project.write("home/.gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n[init]\ndefaultBranch = main\n");
    project.shell(script).exits(0);
}

#[test]
fn branches_tags_and_worktrees_are_read_in_two_calls() {
    let project = project();
    let commit = "git commit -q --allow-empty -m";
    git(
        &project,
        &format!(
            "git init -q && {commit} One && git tag -a v1 -m Release && git worktree add -q -b issue/7 'a tree' && git branch -u main issue/7"
        ),
    );
    git(&project, &format!("{commit} Two && cd 'a tree' && {commit} \"It's done\""));
    let hook = "{ name: moved, on: { type: git.Branch, transition: { sha: { changed: true } } }, run: 'record {{attrs.name}} {{attrs.ahead}}' }";
    project
        .config(&format!("sources: [{{ name: code, provider: git, repositories: [{{ path: . }}] }}]\nhooks: [{hook}]"));
    // The calls that guard the config begin with this flag.
    project
        .program("git", r#"[ "$1" = --literal-pathspecs ] || echo >>"$PROJECT/calls"; PATH=${PATH#*:} exec git "$@""#);
    project.settle("");
    assert_eq!((project.nodes(), project.read("calls").len()), (5, 2));

    let attrs = |id: &str, names: &[&str]| {
        let node = project.start(project.hardcopy().args(["--json", "show", id])).wait().exits(0).json();
        names.iter().map(|name| node["attrs"][name].clone()).collect::<serde_json::Value>()
    };
    assert_eq!(
        attrs("git:branch:.:issue/7", &["subject", "author", "upstream", "ahead", "behind"]),
        json!(["It's done", "Ada", "main", 1, 1])
    );
    assert_eq!(attrs("git:tag:.:v1", &["sha"])[0], project.shell("git rev-parse main~").stdout.trim());
    assert_eq!(attrs(&format!("git:worktree:{}", project.path("a tree").display()), &["branch"]), json!(["issue/7"]));

    git(&project, &format!("cd 'a tree' && {commit} More"));
    assert_eq!(project.settle(""), ["issue/7 2"]);
    project.write(".git/refs/tags/v1", "");
    project.run("sync").exits(1).says("broken ref");
}

#[test]
fn a_command_may_print_json_or_json_lines() {
    let project = project();
    project.config("sources: [{ name: pods, provider: exec, run: cat out, type: Pod, id: meta.name, items: items }]");
    for (output, nodes) in [
        ("{\n \"items\": [{\"meta\": {\"name\": \"a\"}}]\n}", 1),
        ("\n{\"items\": []}\r\n{\"items\": [{\"meta\": {\"name\": \"a\"}}, {\"meta\": {\"name\": \"b\"}}]}", 2),
    ] {
        project.write("out", output);
        project.settle("");
        assert_eq!(project.nodes(), nodes);
    }
}

#[test]
fn a_command_that_fails_changes_nothing() {
    let project = project();
    let with = |run: &str| {
        project.config(&format!(
            "sources: [{{ name: pods, provider: exec, type: Pod, timeout: 2s, run: {} }}]",
            json!(run)
        ))
    };
    with(r#"echo '{"id": 1}'"#);
    project.settle("");
    for (run, complaint) in [
        ("echo []; seq 9000 >&2; echo not signed in >&2; exit 4", "9000\nnot signed in"),
        ("true", "empty"),
        ("echo []; hold & record $!; wait", "timed out"),
    ] {
        with(run);
        assert!(project.run("sync").exits(1).says(complaint).stderr.len() < 2000);
        assert_eq!(project.nodes(), 1);
    }
    eventually("its child is gone", || !is_alive(&project.ran()[0]));
}

#[test]
fn a_command_that_is_being_polled_ends_with_the_server() {
    let project = project();
    project.config("sources: [{ name: slow, provider: exec, type: Item, run: 'echo $$ >pid; hold' }]");
    let server = project.spawn("serve --listen 127.0.0.1:0");
    hc_testkit::eventually("it has begun", || project.read("pid").ends_with('\n'));
    server.terminate().exits(0);
    hc_testkit::eventually("it has ended", || !is_alive(project.read("pid")));
}
