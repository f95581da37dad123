//! A ticket that is not in the repository with its code.

use hc_testkit::{Board, Project, Service, eventually};
use serde_json::{Value, json};

use super::{Gitea, call};
use crate::support::*;

const HOOKS: &str = r#"
hooks:
  - name: implement
    on: TRIGGER
    workspace: { repository: 'REPOSITORY' }
    stdin: "{{ticket.title}} {{run.feedback}}"
    steps:
      - run: |
          record "$HC_HOOK in '$HC_SESSION': $(tr -s '\n' ' ')"
          echo $HC_RUN_ID >>work; git add .; git commit -qm 'Fixes #1'; hardcopy report --session first --summary 'Closes #1'
      - pull_request: {}
  - { name: fix, extends: implement, on: { type: gitea.PullRequest, match: { ours: true, checks: failure } } }
  - { name: respond, extends: implement, on: { feedback: true, by: [write, 'jira:ada'] } }
"#;

/// The repository `web` has an issue 1 that has nothing to do with the ticket.
fn configure(gitea: &mut Gitea, project: &Project, source: &str, (trigger, repository): (&str, &str)) {
    gitea.open("Unrelated");
    let sources = gitea.source("comments: true, follow_pull_requests: ours").replacen("[{", &format!("[{source}{{"), 1);
    project.config(
        &(sources + &HOOKS.replace("TRIGGER", trigger).replace("REPOSITORY", &repository.replace("ORG", &gitea.org))),
    );
    project.settle("");
}

impl Gitea {
    fn pull(&self) -> Value {
        self.call("GET", "/pulls/2", json!({}))
    }

    fn state_of_issue(&self, repository: &str) -> Value {
        call("GET", &format!("/repos/{}/{repository}/issues/1", self.org), json!({}))["state"].take()
    }
}

#[test]
#[ignore = "needs Gitea"]
fn a_ticket_in_a_file_chooses_among_the_configs_repositories_and_hears_of_its_pull_request() {
    let (mut gitea, project) = Gitea::new();
    project.items(json!([]));
    let source = "{ name: items, provider: file, path: items.json, type: Item }, ";
    configure(&mut gitea, &project, source, ("{ type: Item, created: true }", "ORG/{{ticket.repo}}"));
    let item = |id, repo| json!({ "id": id, "title": "Greet", "repo": repo });
    project.items(json!([item(1, "web"), item(2, "../../other/web"), item(3, "missing")]));
    project.settle("");
    assert_eq!(project.states(), ["succeeded", "failed", "failed"]);
    assert_has(&project.runs()[1]["reason"], "no source hosts that");
    let pull = gitea.pull();
    assert_eq!([&pull["title"], &pull["head"]["ref"]], ["items:1: Greet", "hardcopy/items-1"]);

    gitea.call(
        "POST",
        &format!("/statuses/{}", text(&pull["head"]["sha"])),
        json!({ "context": "test", "state": "failure" }),
    );
    assert_eq!(project.settle(""), ["fix in 'first': Greet "]);
    gitea.call("POST", "/issues/2/comments", json!({ "body": "/agent Louder" }));
    assert_eq!(project.settle(""), ["respond in 'first': Greet ada commented on web#2: /agent Louder"]);
    assert_has(&gitea.list("/issues/2/comments")[1]["body"], "Pushed ");
    assert_eq!(project.json("workspaces").as_array().map(Vec::len), Some(1));

    gitea.merge(2);
    assert_eq!(gitea.state_of_issue("web"), "open");
}

#[test]
#[ignore = "needs Gitea"]
fn an_issue_of_another_repository_is_the_one_that_is_closed() {
    let (mut gitea, project) = Gitea::new();
    call("POST", &format!("/orgs/{}/repos", gitea.org), json!({ "name": "issues" }));
    let url = format!("{}/ORG/web.git", hc_testkit::needed("HC_TEST_GITEA"));
    configure(&mut gitea, &project, "", ("{ type: gitea.Issue, created: true, by: write }", &url));
    call("POST", &format!("/repos/{}/issues/issues", gitea.org), json!({ "title": "Greet" }));
    project.settle("");
    assert_eq!(project.states(), ["succeeded"]);
    assert_has(&gitea.pull()["body"], &format!("Closes {}/issues#1\n", gitea.org));
    project.settle("");
    assert_eq!(project.json("show web#2")["attrs"]["ours"], true);

    gitea.merge(2);
    eventually("the ticket is closed", || gitea.state_of_issue("issues") == "closed");
    assert_eq!(gitea.state_of_issue("web"), "open");
}

#[test]
#[ignore = "needs Gitea"]
fn a_ticket_in_jira_and_its_pull_request_link_to_each_other_and_the_recipe_moves_it() {
    let (mut gitea, project) = Gitea::new();
    let jira = Board::start(Service::Jira);
    let project = jira.sign_in(project);
    let trigger = "{ type: jira.Issue, match: { labels: { contains: implement } }, by: ['jira:ada'] }";
    configure(
        &mut gitea,
        &project,
        &format!("{{ name: jira, {}, comments: true }}, ", jira.source()),
        (trigger, "ORG/web"),
    );
    let examples = crate::manual::examples("yaml");
    let recipe = examples.iter().find_map(|it| it.find("  - name: in-review\n").map(|start| &it[start..]));
    let recipe = recipe.expect("the manual has the recipe").replace("github.", "gitea.");
    project.write("hardcopy.yaml", project.read("hardcopy.yaml") + &recipe);
    let ticket = jira.open("ada", "Greet", &["implement"]);
    project.settle("");
    project.settle("");
    let pull = gitea.pull();
    assert_eq!([&pull["title"], &pull["head"]["ref"]], ["HUM-1: Greet", "hardcopy/HUM-1"]);
    assert_has(&pull["body"], &format!("For [`HUM-1`](<{}/browse/HUM-1>)", jira.url()));
    let (status, _, _, links) = ticket.state();
    assert_eq!((status.as_str(), json!(links)), ("In Review", json!([pull["html_url"]])));

    ticket.say("ada", "/agent Louder");
    assert_eq!(project.settle(""), ["respond in 'first': Greet ADA Example commented on HUM-1: /agent Louder"]);
    gitea.merge(2);
    eventually("the ticket is done", || {
        project.settle("");
        ticket.state().0 == "Done"
    });
    assert_eq!(gitea.state_of_issue("web"), "open");
}
