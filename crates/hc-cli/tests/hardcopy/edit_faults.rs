//! No edit is lost or sent twice, whatever is killed, fails or saves at the wrong moment.

#[cfg(target_os = "linux")]
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use hc_testkit::{GitHub, Project, Reply, eventually};
use serde_json::json;

use crate::pushing::{counts, edit, labels, with_view, writes};
use crate::support::*;

/// Kills a push once the server has its first request of this method, and has acted on it or not.
fn kill_push_at(github: &GitHub, project: &Project, method: &'static str, is_made: bool) {
    let has_come = Arc::new(AtomicBool::new(false));
    let seen = has_come.clone();
    github.intercept(move |request, answer| {
        if request.method != method {
            return answer();
        }
        if is_made {
            answer();
        }
        seen.store(true, SeqCst);
        Reply::stall()
    });
    let push = project.spawn("push");
    eventually("the request has come", || has_come.load(SeqCst));
    drop(push);
    github.behave();
    github.take_served();
}

#[test]
fn a_killed_push_of_an_edit_sends_only_what_has_not_arrived() {
    let (github, _repo, issue, project) = with_view("");
    issue.rewrite("A\nb\nc\nd\ne");
    edit(&project, "issues/1.md", "\nc\n", "\nC\n");
    edit(&project, "issues/1.md", "One", "Uno");
    edit(&project, "issues/1.md", r#""bug""#, r#""bug", p1"#);
    kill_push_at(&github, &project, "PATCH", true);
    // Against the old base, this would conflict with the file's own earlier edit.
    edit(&project, "issues/1.md", "\nC\n", "\nC2\n");
    project.run("push").exits(0);
    let sent = [r#"PATCH issues/1 {"body":"A\nb\nC2\nd\ne"}"#, r#"POST issues/1/labels {"labels":["p1"]}"#];
    assert_eq!(writes(&github), sent);
    assert_eq!(counts(&project)["edited"], 0);
}

#[test]
fn a_person_is_asked_where_a_killed_push_could_double_a_line() {
    let (github, _repo, issue, project) = with_view("");
    issue.rewrite("Intro\n\ntodo\ntodo\ntodo\nend");
    project.settle("");
    edit(&project, "issues/1.md", "todo\nend", "todo\ntodo\nend");
    kill_push_at(&github, &project, "PATCH", true);
    issue.rewrite("Introduction\n\ntodo\ntodo\ntodo\ntodo\nend");
    if project.run("push").code != Some(0) {
        project.run("resolve issues/1.md --theirs").exits(0);
        project.run("push").exits(0);
    }
    assert_eq!(writes(&github), NOTHING);
}

#[test]
fn a_killed_push_of_a_new_file_opens_one_issue() {
    for (is_made, name_after) in [(true, "new.md"), (false, "new.md"), (true, "renamed.md")] {
        let (github, repo, _issue, project) = with_view("");
        project.write("issues/new.md", "---\ntitle: Three\nstate: closed\n---\nfirst\nsecond\n");
        kill_push_at(&github, &project, "POST", is_made);
        edit(&project, "issues/new.md", "second", "second\nadded since");
        std::fs::rename(project.path("issues/new.md"), project.path("issues").join(name_after)).unwrap();
        project.run("push").exits(0).says("opened github:acme/web#3");
        assert_eq!((repo.count(), repo.issue(3).json()["state"].clone()), (3, json!("closed")));
        assert!(text(&repo.issue(3).json()["body"]).starts_with("first\nsecond\nadded since\n\n<!-- hardcopy:"));
    }
}

#[test]
fn an_answer_of_500_is_looked_into() {
    let (github, repo, issue, project) = with_view("");
    github.intercept(|request, answer| match (request.method.as_str(), answer()) {
        ("GET", reply) => reply,
        _ => Reply::error(500, "Oops"),
    });
    edit(&project, "issues/1.md", "One", "Uno");
    project.write("issues/new.md", "---\ntitle: Three\n---\n");
    project.run("push").exits(0);
    assert_eq!((issue.json()["title"].clone(), repo.count(), writes(&github).len()), (json!("Uno"), 3, 2));
}

#[test]
fn what_a_source_refuses_stays_an_edit_and_what_it_took_does_not() {
    let (github, _repo, issue, project) = with_view("");
    edit(&project, "issues/1.md", "One", "Uno");
    edit(&project, "issues/1.md", r#""bug""#, "p1");
    edit(&project, "issues/2.md", "milestone: null", "milestone: v9");
    project.write("issues/new.md", "---\ntitle: Three\nassignees: [eve]\n---\n");
    github.intercept(|request, answer| match request.url.path().ends_with("/labels") {
        true => Reply::error(403, "No"),
        false => answer(),
    });
    let output = project.run("push").exits(1).says("sent title to").says("403").says("has no milestone `v9`");
    output.says("did not set `assignees`");
    assert!(project.read("issues/new.md").contains("_id: github:acme/web#3\n"));
    assert_eq!(counts(&project)["edited"], 3);

    github.behave();
    issue.retitle("ada", "Back again");
    project.run("push issues/1.md").exits(0);
    assert_eq!((issue.json()["title"].clone(), labels(&issue)), (json!("Back again"), vec!["ui".into(), "p1".into()]));
}

#[test]
fn what_is_saved_during_a_push_is_the_next_edit() {
    let (github, _repo, issue, project) = with_view("");
    edit(&project, "issues/1.md", "One", "Uno");
    let file = project.path("issues/1.md");
    github.intercept(move |request, answer| {
        if request.method == "PATCH" {
            std::fs::write(&file, std::fs::read_to_string(&file).unwrap().replace("Uno", "Eins")).unwrap();
        }
        answer()
    });
    project.run("push").exits(0);
    github.behave();
    assert_eq!(
        project.json("diff")["files"][0]["changes"],
        json!([{ "field": "title", "oldValue": "Uno", "newValue": "Eins" }])
    );
    project.run("push").exits(0);
    assert_eq!(issue.json()["title"], "Eins");
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_is_open_for_writing_is_neither_replaced_nor_removed() {
    let (_github, repo, issue, project) = with_view("");
    let open = |name| std::fs::File::options().append(true).open(project.path(name)).unwrap();
    let files = ["issues/1.md", "issues/2.md"].map(open);
    issue.retitle("ada", "Theirs");
    repo.issue(2).delete();
    project.run("sync --full").exits(0).says("issues/1.md is left").says("issues/2.md is left");
    files.into_iter().for_each(|mut file| file.write_all(b"mine\n").unwrap());
    assert!(project.read("issues/2.md").ends_with("mine\n"));
    project.run("push issues/1.md").exits(0);
    assert_eq!([&issue.json()["title"], &issue.json()["body"]], ["Theirs", "a\nb\nc\nd\ne\nmine"]);
}

#[test]
fn an_editor_that_races_a_refresh_always_wins() {
    let project = project();
    let view = "{ path: out, query: 'MATCH (n) RETURN n', render: [{ path: '{{attrs.id}}.md', type: Item }] }";
    project.config(&format!("{FILE_SOURCE}views: [{view}]"));
    let items = |version: u32| (0..300).map(|id| json!({ "id": id, "version": version })).collect();
    project.items(items(1));
    project.settle("");
    project.items(items(2));

    // A refresh checks a few hundred files before it writes the first. The editor saves the others just then.
    let mut sync = project.spawn("sync");
    while !project.read("out/0.md").contains("version: 2") && sync.is_running() {}
    for id in (1..300).rev() {
        project.write(&format!("out/{id}.md"), "mine");
    }
    sync.wait();
    assert_eq!((1..300).filter(|id| project.read(&format!("out/{id}.md")) != "mine").count(), 0);
}

#[test]
fn an_edit_that_a_crash_left_swapped_out_is_recovered() {
    let (_github, _repo, _issue, project) = with_view("");
    project.write("issues/.hardcopy-swapped", "mine");
    project.run("refresh").exits(1).says("issues/recovered-");
    assert_eq!(project.shell("cat issues/recovered-*").stdout, "mine");
    project.run("refresh").exits(0);
}
