//! An issue that moves between two mirrored repositories is still one issue.

use hc_testkit::{GitHub, Project, Repo};
use serde_json::json;

use crate::support::*;

const CONFIG: &str = "
sources:
  - { name: web, provider: github, repos: [acme/web] }
  - { name: api, provider: github, repos: [acme/api] }
hooks:
  - name: implement
    on: { type: github.Issue, match: { labels: { contains: implement } } }
    run: record {{id}}; hold
    while: { state: open }
";

fn two_repositories() -> (GitHub, Repo, Repo, Project) {
    let (github, web, project) = on_github("");
    let api = github.repo("acme/api");
    api.open("Already here");
    project.config(CONFIG);
    project.settle("");
    (github, web, api, project)
}

#[test]
fn its_agent_goes_on_and_no_second_starts_whichever_repository_is_read_first() {
    for syncs in [["--source web --full", "--source api"], ["--source api", "--source web --full"]] {
        let (_github, web, api, project) = two_repositories();
        let issue = web.open_as("ada", "Dark mode", &["implement"]);
        project.run("sync").exits(0);
        project.reaches(1, "running");

        issue.transfer(&api);
        for flags in syncs {
            let counts = project.json(&format!("sync {flags}"));
            assert_eq!(json!([counts["created"], counts["deleted"], counts["queued"]]), json!([0, 0, 0]), "{flags}");
        }
        let sources = project.json("status")["sources"].take();
        assert_eq!(json!([sources[0]["nodes"], sources[1]["nodes"]]), json!([0, 2]));
        assert_eq!(project.json("show api#2")["runs"][0]["state"], "running");

        api.issue(2).close("ada");
        project.settle("");
        assert_eq!(project.states(), ["cancelled"]);
    }
}

#[test]
fn twins_that_one_person_opens_in_one_second_each_fire() {
    let (github, web, api, project) = two_repositories();
    project.write("go", "");
    github.pass_minutes(1);
    github.stop_clock();
    web.open_as("ada", "Update the licence", &["implement"]);
    assert_eq!(project.settle(""), ["github:acme/web#1"]);
    api.open_as("ada", "Update the licence", &["implement"]);
    assert_eq!(project.settle(""), ["github:acme/api#2"]);
}

#[test]
fn an_issue_from_a_repository_that_is_not_mirrored_is_new() {
    let (github, web, _api, project) = two_repositories();
    project.write("go", "");
    github.repo("acme/attic").open_as("ada", "Dark mode", &["implement"]).transfer(&web);
    assert_eq!(project.settle(""), ["github:acme/web#1"]);
}
