//! Each example of `agent run` in the manual, and the config that `init` writes, gets its job done.

use hc_testkit::{GitHub, Step};

use super::Workplace;
use crate::manual::examples;
use crate::support::*;

fn examples_of_agent_run(language: &str) -> Vec<String> {
    let mut found = examples(language);
    found.retain(|example| example.contains("hardcopy agent run"));
    assert!(!found.is_empty());
    found
}

#[test]
#[ignore = "needs the agent hosts"]
fn with_each_config_a_label_or_a_comment_leads_to_a_commit() {
    let written_by_init = include_str!("../../../src/commands/init.yaml").replace("OWNER/REPO", "acme/web");
    for config in examples_of_agent_run("yaml").into_iter().chain([written_by_init]) {
        let github = GitHub::start();
        let issue = github.repo("acme/web").open("Greet the world");
        let Workplace { model, project } = Workplace::new();
        let project = project.on(&github);
        project.shell("mkdir home/src && ln -s ../../repo home/src/web").exits(0);
        project.write("repo/hardcopy.yaml", &config);
        project.run("-C repo sync --wait").exits(0);

        let worktree = project.path("repo/.claude/worktrees/issue-1");
        model
            .will([Step::write(worktree.join("hello.txt"), "hello"), Step::shell("git add . && git commit -qm Greet")]);
        issue.label("ada", "implement");
        issue.say("ada", "/implement Greet the world");
        project.run("-C repo sync --wait").exits(0);

        let log = project.run("-C repo logs 1").exits(0).stdout;
        assert_eq!(project.json("-C repo runs")[0]["state"], "succeeded", "{config}\n{log}");
        assert!(model.has_heard("Greet the world"));
        let commit = project.shell("git -C repo show --format=%s --name-only worktree-issue-1").exits(0);
        assert_eq!(commit.stdout, "Greet\n\nhello.txt\n");
    }
}

#[test]
#[ignore = "needs the agent hosts"]
fn each_command_finishes() {
    for command in examples_of_agent_run("sh") {
        let place = Workplace::new();
        place.project.program("hardcopy", r#"exec "$HARDCOPY" "$@""#);
        place.project.shell(&format!("cp -r '{}' tree/", in_repository("fixtures/guards").display())).exits(0);
        place.project.shell(&format!("cd tree && {command}")).exits(0).says("Finished: 1100 tokens");
    }
}
