//! A checkout of someone's branch replaces neither the config nor a prompt.

use hc_testkit::{Project, eventually};
use serde_json::json;

use crate::git_and_exec::git;
use crate::support::*;

/// A repository whose branch `theirs` is what `script` makes of `main`. Its hook records `ours` and its prompt.
fn with_their_branch(script: &str) -> Project {
    let project = with_job("run: record ours $(cat)\nstdin: { file: prompts/job.md }\nlimit: none");
    project.write("prompts/job.md", "kindly");
    git(&project, "git init -q && git add hardcopy.yaml prompts && git commit -qm Begin");
    assert_eq!(project.settle(""), ["ours kindly"]);
    let edit = "sed -i.old s/ours/theirs/ hardcopy.yaml; rm hardcopy.yaml.old; echo rudely >prompts/job.md";
    git(
        &project,
        &format!("set -e; git clone -q . clone; cd clone; git checkout -qb theirs; {}", script.replace("EDIT", edit)),
    );
    git(&project, "set -e; cd clone; git add -Af; git commit -qm Theirs; git push -q origin theirs");
    project
}

/// What the hook records for a new item.
#[track_caller]
fn next_run(project: &Project) -> String {
    project.items(json!([{ "id": 1, "v": project.ran().len() + 1 }]));
    project.settle("").concat()
}

#[test]
fn however_git_brings_their_text_it_does_not_run() {
    for (script, command) in [
        ("EDIT", "git checkout -q theirs"),
        ("EDIT", "git checkout -q --detach theirs && git branch -qD theirs"),
        ("EDIT", "git checkout -q theirs -- ."),
        ("EDIT", "git restore --source theirs hardcopy.yaml prompts"),
        ("EDIT", "git merge -q --no-ff --no-commit theirs"),
        ("EDIT", "git checkout -q theirs && echo '# mine' >>hardcopy.yaml"),
        (
            "EDIT; mv prompts other; ln -s other prompts; mv hardcopy.yaml a; ln -s a hardcopy.yaml",
            "git checkout -q theirs",
        ),
    ] {
        let project = with_their_branch(script);
        git(&project, command);
        assert_eq!(next_run(&project), "ours kindly", "{command}");
        project
            .run("status")
            .says("hardcopy.yaml has changed")
            .says("prompts/job.md has changed")
            .says("`hardcopy accept`");
        assert_eq!(project.json("check")["held"].as_array().map(Vec::len), Some(2));
    }
}

#[test]
fn a_watcher_keeps_its_config_until_a_person_accepts_the_new_one() {
    let project = with_their_branch("EDIT");
    let mut watch = project.spawn("sync --watch");
    eventually("it has polled", || !watch.output().stdout.is_empty());
    git(&project, "git checkout -q theirs");
    eventually("it has said so", || watch.output().stderr.contains("a branch that is not trusted"));
    project.items(json!([{ "id": 2 }]));
    eventually("it has run", || project.ran().len() == 2);

    assert_eq!(project.json("accept")["accepted"].as_array().map(Vec::len), Some(2));
    project.run("accept").exits(0).says("Nothing is held back");
    eventually("it has reloaded", || watch.output().stdout.contains("reloaded"));
    project.items(json!([{ "id": 3 }]));
    eventually("it has run again", || project.ran().len() == 3);
    assert_eq!(project.ran(), ["ours kindly", "ours kindly", "theirs rudely"]);
}

#[test]
fn ones_own_edits_and_what_reaches_the_trusted_branch_need_no_accepting() {
    let project = with_their_branch("EDIT");
    for (command, ran) in [
        ("echo one >prompts/job.md", "ours one"),
        ("git checkout -qb mine && git commit -qam One && echo two >prompts/job.md", "ours two"),
        ("echo three >prompts/job.md && git add prompts", "ours three"),
        (
            "git commit -qm Three && echo 3 >prompts/job.md && git commit -qam Unseen && echo 33 >>prompts/job.md",
            "ours 3 33",
        ),
        ("git stash -q && git checkout -q main", "ours kindly"),
        ("git merge -q --squash theirs && git restore -SW . && echo 0 >prompts/job.md", "ours 0"),
        ("git restore . && git merge -q theirs", "theirs rudely"),
        ("echo four >prompts/job.md && git commit -qam Four", "theirs four"),
    ] {
        git(&project, command);
        assert_eq!(next_run(&project), ran, "{command}");
    }
}

#[test]
fn a_branch_cannot_bring_a_config_under_another_name_or_a_store() {
    let project = with_their_branch(
        "mkdir below; cp hardcopy.yaml below; git mv hardcopy.yaml hardcopy.yml; sed -i.old s/ours/theirs/ *.yml",
    );
    git(&project, "git worktree add -q --detach beside theirs && git checkout -q theirs");
    assert_eq!(next_run(&project), "ours kindly");
    for config in ["below/hardcopy.yaml", "beside/hardcopy.yml"] {
        project
            .run(&format!("--config {config} check"))
            .exits(2)
            .says("not trusted; to use it, read it and run `hardcopy accept`");
    }
    project.run("--config beside/hardcopy.yml accept").exits(0);
    project.run("--config beside/hardcopy.yml check").exits(0);

    git(&project, "touch .hardcopy/theirs && git add -f .hardcopy/theirs");
    project.run("sync").exits(2).says("a checkout may have replaced hardcopy's state");
}

#[test]
fn an_empty_git_folder_makes_no_checkout() {
    let project = with_job("run: 'true'");
    project.shell("mkdir .git").exits(0);
    project.run("check").exits(0);
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("name: job", "name: task"));
    assert_eq!(project.json("status")["hooks"][0]["name"], "task");
}
