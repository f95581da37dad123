//! Writing to the real Gitea, and pushing to it.

use hc_testkit::{Model, Project, Step, needed};
use serde_json::{Value, json};

use super::{Gitea, token_of};
use crate::manual::examples;
use crate::support::*;

impl Gitea {
    /// Opens issue 1, and gives the project a baseline and the hook `go`, which has no trigger.
    fn with_hook(keys: &str) -> (Self, Project) {
        let (mut gitea, project) = Self::new();
        gitea.open("Greet the world");
        gitea.call("PATCH", "", json!({ "private": true }));
        project.config(&format!("{}hooks: [{{ name: go, {keys} }}]", gitea.source("")));
        project.settle("");
        (gitea, project)
    }

    pub(super) fn list(&self, path: &str) -> Vec<Value> {
        self.call("GET", path, json!({})).as_array().cloned().unwrap_or_default()
    }

    pub(super) fn merge(&self, number: usize) {
        let path = format!("/repos/{}/web/pulls/{number}/merge", self.org);
        // Gitea refuses while it is finding out whether it can.
        hc_testkit::eventually("it is merged", || super::send("POST", &path, json!({ "Do": "squash" })).status == 200);
    }
}

#[test]
#[ignore = "needs Gitea and the agent hosts"]
fn with_the_readmes_config_a_label_has_the_real_claude_code_open_a_pull_request() {
    let (mut gitea, _) = Gitea::new();
    gitea.open("Greet the world");
    gitea.open("Stay open");
    gitea.call("PATCH", "", json!({ "private": true }));
    let model = Model::start();
    let project = Project::with_hosts(env!("CARGO_BIN_EXE_hardcopy"), &model)
        .env("GITEA_TOKEN", &needed("HC_TEST_GITEA_TOKEN"))
        .env("GITEA_URL", &needed("HC_TEST_GITEA"));
    project.program("npm", "true");
    // The README is the last of the pages.
    let readmes_config = examples("yaml").pop().unwrap().replace("github.", "gitea.");
    let source = gitea.source("follow_pull_requests: ours, comments: true");
    project.config(&(source + &readmes_config[readmes_config.find("budget:").unwrap()..]));
    project.settle("");

    model.will([Step::write("hello.txt", "hello"), Step::say("Greeted. Fixes #2, says @ada.")]);
    gitea.call("POST", "/issues/1/labels", json!({ "labels": ["implement"] }));
    project.settle("");
    project.run("logs 1").exits(0).says("> Write").says("Finished: 2200 tokens");
    let run = project.runs().remove(0);
    assert_eq!(run["state"], "succeeded", "{run}");
    assert!(model.has_heard("Greet the world"));

    let pulls = gitea.list("/pulls");
    assert_eq!(
        json!([pulls.len(), pulls[0]["title"], pulls[0]["html_url"]]),
        json!([1, "Greet the world", run["pull_request"]])
    );
    assert_eq!(gitea.list("/pulls/3/files")[0]["filename"], "hello.txt");
    let comments = gitea.list("/issues/1/comments");
    assert_eq!(comments.len(), 1);
    for words in ["**implement** succeeded", text(&run["pull_request"]), " · $0.0", "Greeted."] {
        assert_has(&comments[0]["body"], words);
    }
    gitea.merge(3);
    assert_eq!(
        [1, 2].map(|number| gitea.call("GET", &format!("/issues/{number}"), json!({}))["state"].take()),
        ["closed", "open"]
    );
}

#[test]
#[ignore = "needs Gitea"]
fn each_write_arrives_and_a_label_that_gitea_would_drop_is_an_error() {
    let (gitea, project) = Gitea::with_hook(
        "steps: [{ comment: 'On {{ticket.title}}' }, { labels: { add: [Implement], remove: [plan] } },
         { set: { state: closed, title: Done, assignees: [ada] } }, { labels: { add: unknown } }]",
    );
    gitea.call("POST", "/issues/1/labels", json!({ "labels": ["plan"] }));
    project.run("run go web#1 --wait").exits(1).says("step 4 (labels)").says("has no label `unknown`");
    project.settle("");
    let attrs = project.json("show web#1")["attrs"].take();
    assert_eq!(
        json!(["labels", "state", "title", "assignees"].map(|attr| &attrs[attr])),
        json!([["implement"], "closed", "Done", ["ada"]])
    );
    assert_has(&gitea.list("/issues/1/comments")[0]["body"], "On Greet the world");
}

#[test]
#[ignore = "needs Gitea"]
fn the_token_reaches_no_file_and_no_argument_and_a_renamed_repository_goes_on() {
    let (gitea, project) = Gitea::with_hook(
        "workspace: true, steps: [{ run: 'env >\"$PROJECT/env\"; echo $HC_RUN_ID >>work' }, { pull_request: { draft: true } }]",
    );
    project.write("home/.gitconfig", "[credential]\nhelper = store\n");
    let git = project.shell("command -v git").stdout;
    project.program("git", &format!(r#"echo "$@" >>"$PROJECT/arguments"; exec {} "$@""#, git.trim()));
    project.run("run go web#1 --wait").exits(0);
    assert_eq!(gitea.list("/pulls")[0]["draft"], true);

    gitea.call("PATCH", "", json!({ "name": "site" }));
    project.run("run go web#1 --wait").exits(0);
    project.settle("");
    project.run("run go site#1 --wait").exits(0);
    assert_eq!(
        super::call("GET", &format!("/repos/{}/site/pulls/2/commits", gitea.org), json!({})).as_array().unwrap().len(),
        3
    );
    assert!(project.read("arguments").contains("push"));
    project.shell(r#"grep -r "$GITEA_TOKEN" ."#).exits(1);
}

#[test]
#[ignore = "needs Gitea"]
fn after_a_merge_there_is_a_new_branch_and_a_new_pull_request() {
    let (gitea, project) =
        Gitea::with_hook("workspace: true, steps: [{ run: 'echo >file-$HC_RUN_ID' }, pull_request: {}]");
    project.run("run go web#1 --wait").exits(0);
    gitea.merge(2);
    project.run("run go web#1 --wait").exits(0);
    assert_eq!(gitea.list("/pulls/3/files").iter().map(|file| &file["filename"]).collect::<Vec<_>>(), ["file-2"]);
}

#[test]
#[ignore = "needs Gitea"]
fn a_token_that_may_not_write_is_named_with_what_it_needs() {
    for (keys, words) in [
        ("steps: [{ comment: Hello }]", "the token in GITEA_TOKEN needs"),
        ("workspace: true, steps: [{ run: echo >file }, pull_request: {}]", "write:repository"),
    ] {
        let (gitea, project) = Gitea::with_hook(keys);
        let project =
            project.env("GITEA_TOKEN", &token_of(&gitea.collaborator("write"), &["read:repository", "read:issue"]));
        project.run("run go web#1 --wait").exits(1).says(words);
    }
}
