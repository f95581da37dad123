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

/// Has a label and a comment start the agent under this config.
fn open_pull_request(place: Workplace, config: &str) {
    let github = GitHub::start();
    let issue = github.repo("acme/web").open("Greet the world");
    let Workplace { model, project } = place;
    let project = project.on(&github);
    project.host_repositories(&github, &["acme/web"]);
    project.program("npm", "true");
    project.config(config);
    project.settle("");

    model.will([Step::write("hello.txt", "hello")]);
    issue.label("ada", "implement");
    issue.say("ada", "/implement Greet the world");
    project.settle("");

    let log = project.run("logs 1").exits(0).stdout;
    assert_eq!(project.runs()[0]["state"], "succeeded", "{config}\n{log}");
    assert!(model.has_heard("Greet the world"));
    assert_eq!(github.repo("acme/web").pull_requests().len(), 1);
    assert_eq!(
        project.shell("git -C remotes/acme/web.git show hardcopy/issue-1:hello.txt").exits(0).stdout.trim(),
        "hello"
    );
}

#[test]
#[ignore = "needs the agent hosts"]
fn with_each_config_a_label_or_a_comment_leads_to_a_pull_request() {
    let clone = local_project();
    clone.shell("git init -q && git remote add origin git@github.com:acme/web.git && \"$HARDCOPY\" init").exits(0);
    let written_by_init = clone.read("hardcopy.yaml");
    // The recipes and the other trackers have tests of their own.
    let recipes = std::fs::read_to_string(in_repository("docs/recipes.md")).unwrap();
    let is_tested_here = |config: &String| !recipes.contains(config) && !config.contains("provider: linear");
    let configs = examples_of_agent_run("yaml").into_iter().filter(is_tested_here);
    for config in configs.chain([written_by_init]) {
        open_pull_request(Workplace::new(), &config);
    }
}

#[test]
#[ignore = "needs the agent hosts"]
fn each_command_finishes() {
    for command in examples_of_agent_run("sh") {
        let place = Workplace::sandboxed();
        place.project.shell(r#"ln -s "$HARDCOPY" .bin/hardcopy"#).exits(0);
        place.project.shell(&format!("cp -r '{}' tree/", in_repository("fixtures/guards").display())).exits(0);
        place.project.shell(&format!("cd tree && {command}")).exits(0).says("Finished: 1100 tokens");
    }
}
