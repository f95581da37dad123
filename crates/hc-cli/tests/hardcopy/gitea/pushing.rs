//! Edits in a view's files go to the real Gitea.

use serde_json::{Value, json};

use super::Gitea;
use crate::pushing::{VIEW, edit};
use crate::support::*;

#[test]
#[ignore = "needs Gitea"]
fn each_field_is_pushed_and_merged_and_a_new_file_opens_an_issue() {
    let (mut gitea, project) = Gitea::new();
    gitea.open("One");
    gitea.call("POST", "/milestones", json!({ "title": "v1" }));
    gitea.call("PATCH", "/issues/1", json!({ "body": "a\r\nb\r\nc" }));
    project.config(&(gitea.source("") + &VIEW.replace("github.", "gitea.")));
    project.settle("");
    let attrs = |number: usize| {
        let issue = gitea.call("GET", &format!("/issues/{number}"), json!({}));
        let labels: Vec<&Value> = issue["labels"].as_array().into_iter().flatten().map(|it| &it["name"]).collect();
        json!([issue["title"], issue["state"], labels, issue["assignees"][0]["login"], issue["milestone"]["title"]])
    };

    let edits = [
        ("title: One", "title: Uno"),
        ("state: open", "state: closed"),
        ("labels: []", "labels: [Plan]"),
        ("assignees: []", "assignees: [ada]"),
        ("milestone: null", "milestone: v1"),
        ("\na\r", "\nA\r"),
    ];
    edits.iter().for_each(|(old, new)| edit(&project, "issues/1.md", old, new));
    gitea.call("PATCH", "/issues/1", json!({ "body": "a\r\nb\r\nC" }));
    gitea.call("POST", "/issues/1/labels", json!({ "labels": ["implement"] }));
    project.write("issues/new.md", "---\ntitle: Two\nlabels: [plan]\nassignees: [ada]\nmilestone: v1\n---\nText\n");
    project.run("push").exits(0);
    assert_eq!(attrs(1), json!(["Uno", "closed", ["implement", "plan"], "ada", "v1"]));
    assert_eq!(gitea.call("GET", "/issues/1", json!({}))["body"], "A\r\nb\r\nC");
    assert_eq!(attrs(2), json!(["Two", "open", ["plan"], "ada", "v1"]));
    project.run("diff").exits(0).says("No file is edited");

    let edits = [(r#"["plan"]"#, "[]"), (r#"["ada"]"#, "[]"), ("milestone: v1", "milestone: null")];
    edits.iter().for_each(|(old, new)| edit(&project, "issues/2.md", old, new));
    edit(&project, "issues/1.md", r#""plan""#, "unknown");
    project.write("issues/other.md", "---\ntitle: Three\nassignees: [nobody]\n---\n");
    project.run("push").exits(1).says("has no label `unknown`").says("nobody cannot be assigned");
    assert_eq!(attrs(2), json!(["Two", "open", [], null, null]));
    assert_eq!(gitea.list("/issues?state=all").len(), 2);
}
