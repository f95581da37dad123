//! Edits in a view's files go back to their issues.

use hc_testkit::{GitHub, Issue, Project, Repo};
use serde_json::{Value, json};

use crate::support::*;

pub(crate) const VIEW: &str = r#"
views:
  - path: issues
    query: MATCH (i:github.Issue) RETURN i
    render:
      - { path: "{{attrs.number}}.md", type: github.Issue }
      - { path: "notes/{{attrs.number}}.md", template: "{{attrs.body}}" }
"#;

/// A project whose view has the issues One and Two of `acme/web`. One has two labels and a body of five lines.
pub(crate) fn with_view(more: &str) -> (GitHub, Repo, Issue, Project) {
    let github = GitHub::start();
    let repo = github.repo("acme/web");
    let issue = repo.open_as("ada", "One", &["bug", "ui"]);
    issue.rewrite("a\nb\nc\nd\ne");
    repo.open("Two");
    let project = project().on(&github);
    project.config(&format!("{WRITING_SOURCE}{VIEW}{more}"));
    project.settle("");
    github.take_served();
    (github, repo, issue, project)
}

#[track_caller]
pub(crate) fn edit(project: &Project, file: &str, old: &str, new: &str) {
    let text = project.read(file);
    assert!(text.contains(old), "no {old:?} in {text}");
    project.write(file, text.replacen(old, new, 1));
}

/// Each request since the last call that was no read.
pub(crate) fn writes(github: &GitHub) -> Vec<String> {
    let served = github.take_served().into_iter().map(|served| served.request).filter(|it| !it.is_read());
    let describe =
        |it: hc_testkit::Request| format!("{} {} {}", it.method, it.url.path(), String::from_utf8_lossy(&it.body));
    served.map(|request| describe(request).replace("/repos/acme/web/", "").trim_end().to_owned()).collect()
}

pub(crate) fn labels(issue: &Issue) -> Vec<String> {
    issue.json()["labels"].as_array().into_iter().flatten().map(|label| text(&label["name"]).to_owned()).collect()
}

pub(crate) fn counts(project: &Project) -> Value {
    project.json("status")["files"].clone()
}

#[test]
fn diff_shows_each_field_with_no_request_and_push_sends_only_those() {
    let (github, _repo, issue, project) = with_view("");
    edit(&project, "issues/1.md", "title: One", "title: 'Uno: #1'");
    edit(&project, "issues/1.md", r#"["bug","ui"]"#, "[UI, p1]");
    edit(&project, "issues/1.md", "milestone: null", "milestone: 1.10");
    edit(&project, "issues/2.md", "state: open", "state: Closed");
    edit(&project, "issues/2.md", "assignees: []", "assignees: ada");
    insta::assert_snapshot!(project.run("diff").exits(0).stdout);
    assert_eq!(
        project.json("diff issues/2.md")["files"][0]["changes"][0],
        json!({ "field": "state", "oldValue": "open", "newValue": "closed" })
    );
    project.run("status").says("2 files edited, 0 conflicting");
    assert!(github.take_served().is_empty());

    let before = project.read("issues/1.md");
    project.run("push --dry-run").exits(0).says("Uno");
    assert_eq!((writes(&github), project.read("issues/1.md")), (vec![], before));

    project.run("push").exits(0).says("sent title, labels, milestone to github:acme/web#1");
    assert_eq!(
        writes(&github),
        [
            r#"PATCH issues/1 {"title":"Uno: #1","milestone":2}"#,
            r#"POST issues/1/labels {"labels":["p1"]}"#,
            "DELETE issues/1/labels/bug",
            r#"PATCH issues/2 {"state":"closed","assignees":["ada"]}"#,
        ]
    );
    assert_eq!(labels(&issue), ["ui", "p1"]);
    let pushed = project.read("issues/1.md");
    assert!(pushed.contains("labels: [\"p1\",\"ui\"]") && pushed.contains("milestone: \"1.10\""), "{pushed}");
    project.run("refresh").exits(0).says("0 files written");
    project.run("push").exits(0).says("No file is edited");

    edit(&project, "issues/1.md", "milestone: \"1.10\"", "milestone:");
    project.run("push issues").exits(0);
    assert_eq!(writes(&github), [r#"PATCH issues/1 {"milestone":null}"#]);
}

#[test]
fn what_others_changed_since_the_file_was_written_is_kept_whether_or_not_it_was_synced() {
    for is_synced in [false, true] {
        let (_github, _repo, issue, project) = with_view("");
        edit(&project, "issues/1.md", "\na\n", "\nA\n");
        edit(&project, "issues/1.md", r#""bug""#, "mine");
        issue.rewrite("a\r\nb\r\nc\r\nd\r\nE");
        issue.label("ada", "theirs");
        issue.unlabel("ada", "ui");
        issue.retitle("ada", "Theirs");
        if is_synced {
            project.run("sync").exits(0).says("issues/1.md is left as it is");
        }
        project.run("push").exits(0);
        assert_eq!(labels(&issue), ["theirs", "mine"]);
        assert_eq!([&issue.json()["title"], &issue.json()["body"]], ["Theirs", "A\r\nb\r\nc\r\nd\r\nE"]);
        assert!(project.read("issues/1.md").contains("title: Theirs"));
    }
}

#[test]
fn a_conflict_sends_nothing_of_its_file_until_it_is_settled() {
    let outcomes = [("--ours", "Ours", "A\nb\nours\nd\nE"), ("--theirs", "Theirs", "A\nb\ntheirs\nd\nE")];
    for (side, title, body) in outcomes {
        let (github, _repo, issue, project) = with_view("");
        edit(&project, "issues/1.md", "title: One", "title: Ours");
        edit(&project, "issues/1.md", "a\nb\nc", "A\nb\nours");
        edit(&project, "issues/2.md", "title: Two", "title: Dos");
        issue.retitle("ada", "Theirs");
        issue.rewrite("a\nb\ntheirs\nd\nE");
        project.run("push --dry-run").exits(1).says("title, body changed on github:acme/web#1 too");
        assert!(!project.read("issues/1.md").contains("<<<"));

        project.run("push").exits(1).says("title, body changed");
        let marked = project.read("issues/1.md");
        assert!(marked.contains("\n<<<<<<< ours\ntitle: Ours\n=======\ntitle: Theirs\n>>>>>>> theirs\n"), "{marked}");
        assert!(marked.ends_with("\nA\nb\n<<<<<<< ours\nours\n=======\ntheirs\n>>>>>>> theirs\nd\nE\n"), "{marked}");
        assert_eq!(counts(&project), json!({ "edited": 0, "conflicting": 1 }));
        project.settle("");
        project.run("push").exits(1).says("it has conflict markers").says("issues/1.md:5");
        assert_eq!(
            (writes(&github), project.read("issues/1.md")),
            (vec![r#"PATCH issues/2 {"title":"Dos"}"#.into()], marked)
        );

        project.run("resolve issues/1.md").exits(2);
        project.run(&format!("resolve issues/2.md {side}")).exits(2).says("has no conflict");
        project.run(&format!("resolve issues/1.md {side}")).exits(0);
        project.run("push").exits(0);
        assert_eq!([&issue.json()["title"], &issue.json()["body"]], [title, body]);
    }
}

#[test]
fn markers_that_an_issue_quotes_are_text_and_one_that_is_left_over_is_not() {
    let (_github, _repo, issue, project) = with_view("");
    let quoted = "<<<<<<< ours\nx\n=======\ny\n>>>>>>> theirs\n\n";
    issue.rewrite(&format!("{quoted}base"));
    project.settle("");
    edit(&project, "issues/1.md", "\nbase", "\nmine");
    issue.rewrite(&format!("{quoted}yours"));
    project.run("push").exits(1);

    edit(&project, "issues/1.md", "<<<<<<<< ours\n", "");
    edit(&project, "issues/1.md", ">>>>>>>> theirs\n", "");
    project.run("push").exits(1).says("it has conflict markers");
    project.run("resolve issues/1.md --ours").exits(1).says("not as a push left them");
    edit(&project, "issues/1.md", "========\n", "");
    project.run("push").exits(0);
    assert_eq!(issue.json()["body"], format!("{quoted}mine\nyours"));
}

#[test]
fn a_new_file_opens_one_issue_and_takes_its_place_in_the_view() {
    let (github, repo, _issue, project) = with_view("");
    let draft = "---\ntitle: Three\nlabels: [bug]\nmilestone: V1\nstate: closed\n---\nThe body.\n";
    project.write("issues/new.md", draft);
    project.write("issues/todo.md", "Just a note.");
    project.run("diff").exits(0).says("new.md: is new").says("acme/web");
    project.run("push --dry-run").exits(0);
    assert_eq!(repo.count(), 2);

    let pushed = project.json("push")["files"].clone();
    assert_eq!(
        [&pushed[0]["state"], &pushed[0]["node"], &pushed[1]],
        [&json!("created"), &json!("github:acme/web#3"), &Value::Null]
    );
    let issue = repo.issue(3).json();
    assert_eq!([&issue["title"], &issue["state"], &issue["milestone"]["title"]], ["Three", "closed", "v1"]);
    assert_eq!(comments_removed(&issue["body"]), "The body.");
    assert_eq!(project.shell("ls issues").stdout, "1.md\n2.md\n3.md\nnotes\ntodo.md\n");
    assert_eq!(writes(&github).len(), 2);

    // An editor that still has the draft open saves it again.
    project.write("issues/new.md", draft);
    project.run("push").exits(1).says("has already opened github:acme/web#3");
    edit(&project, "issues/new.md", "Three", "Four");
    project.run("push").exits(1).says("has already opened");
    edit(&project, "issues/new.md", "The body", "Another");
    project.shell("rm issues/1.md");
    project.run("push").exits(0);
    assert_eq!((repo.count(), repo.issue(1).json()["state"].clone()), (4, json!("open")));
}

fn comments_removed(body: &Value) -> &str {
    text(body).split("\n\n<!-- hardcopy:").next().unwrap_or_default()
}

#[test]
fn a_new_file_names_its_repository_where_the_view_has_several() {
    let (github, _repo, _issue, project) = with_view("");
    let api = github.repo("acme/api");
    api.open("Elsewhere").close("ada");
    project.config(&project.read("hardcopy.yaml").replace("{{attrs.number}}", "{{id}}"));
    project.settle("--full");
    project.write("issues/new.md", "---\ntitle: New\n---\n");
    project.run("push").exits(1).says("no single repository");
    edit(&project, "issues/new.md", "New", "New\nrepository: other/web");
    project.run("push").exits(1).says("no source mirrors the repository `other/web`").says("new.md:3");
    edit(&project, "issues/new.md", "other/web", "acme/api");
    project.run("push").exits(0);
    assert_eq!(api.issue(2).json()["title"], "New");
}

#[test]
fn a_pushed_label_is_the_tokens_owners_so_a_run_may_not_push() {
    let hooks = format!("hooks:\n{}", label_hook("go", "run: 'record {{attrs.body}}; hardcopy push'"));
    let (_github, repo, _issue, project) = with_view(&hooks);
    edit(&project, "issues/1.md", r#""bug""#, "go");
    edit(&project, "issues/1.md", "a\nb\nc\nd\ne", "new");
    project.run("push").exits(0).says("1 run queued");
    assert!(project.workers().is_empty());

    edit(&project, "issues/2.md", "Two", "From the run");
    assert_eq!(project.settle(""), ["new"]);
    project.run("logs 1").says("`push` does not work inside a run");
    assert_eq!(repo.issue(2).json()["title"], "Two");
}

#[test]
fn an_edit_follows_its_issue_through_a_rename_and_never_goes_to_another() {
    let (github, repo, issue, project) = with_view("");
    edit(&project, "issues/1.md", "One", "Uno");
    edit(&project, "issues/2.md", "Two", "Dos");
    repo.rename("acme/site");
    project.run("push").exits(1).says("has moved since the last sync");
    repo.issue(2).delete();
    project.settle("--full");
    project.run("push").exits(1).says("sent title to github:acme/site#1").says("has been deleted");
    assert_eq!((issue.json()["title"].clone(), writes(&github).len()), (json!("Uno"), 1));
    assert!(project.read("issues/2.md").contains("Dos"));
}
