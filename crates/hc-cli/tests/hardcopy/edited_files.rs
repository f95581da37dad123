//! What counts as an edit of a view's file, and what is a mistake in one.

use serde_json::json;

use crate::pushing::{VIEW, counts, edit, labels, with_view, writes};
use crate::support::*;

#[test]
fn a_file_that_was_only_saved_in_another_way_is_no_edit_and_is_kept_current() {
    let (_github, _repo, issue, project) = with_view("");
    let savings: [fn(&str) -> Vec<u8>; 7] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.trim_end().into(),
        |text| format!("\n{}\n\n", text.replace("---\n\n", "--- \n")).into(),
        |text| text.replace("state: open\n", "").replace("_type:", "State: 'open'\n_type:").into(),
        |text| {
            text.replace(r#" ["bug","ui"]"#, "\n  - UI\n  - bug")
                .replace("milestone: null\n", "")
                .replace("Z\"", "+00:00\"")
                .into()
        },
    ];
    for (save, round) in savings.iter().zip(0..) {
        project.write("issues/1.md", save(&project.read("issues/1.md")));
        assert_eq!(project.json("diff")["files"], json!([]), "saving {round}");
        issue.retitle("ada", &format!("Round {round}"));
        project.settle("");
        assert!(project.read("issues/1.md").contains(&format!("title: Round {round}\n")), "saving {round}");
    }

    edit(&project, "issues/1.md", "state:", "# Ask Ada first.\nstate:");
    issue.close("ada");
    project.run("sync").says("issues/1.md is left as it is");
    assert_eq!(counts(&project), json!({ "edited": 0, "conflicting": 0 }));
}

#[test]
fn a_mistake_has_its_place_and_holds_up_no_other_file() {
    let (github, repo, _issue, project) = with_view("");
    let original = project.read("issues/1.md");
    let mistakes = [
        ("author: ada", "author: eve", 10, "`author` cannot be written; only these can: title, state, labels"),
        ("locked: false", "locked: false\npriority: 1", 17, "`priority` cannot be written"),
        ("web#1", "web#2", 3, "`_id` cannot be changed"),
        ("_id: github:acme/web#1\n", "", 1, "`_id` cannot be changed"),
        ("github.Issue", "github.PullRequest", 2, "`_type` cannot be changed"),
        ("title: One", "title: One: two", 5, "put text in quotes"),
        ("title: One", "title: Fix #12 now", 5, "for a comment"),
        ("title: One", "title:", 5, "one line of text"),
        ("title: One", "title: One\ntitle: Two", 6, "appears twice"),
        ("state: open", "state: done", 6, "`state` is open or closed"),
        (r#"["bug","ui"]"#, "bug, p1", 11, "one name or several"),
        ("labels: [\"bug\",\"ui\"]\n", "", 1, "`labels` is missing"),
        ("\n---\n", "\n", 1, "has no end"),
        ("---\n", "", 1, "front matter is gone"),
    ];
    for (round, (old, new, line, words)) in mistakes.into_iter().enumerate() {
        let broken = original.replacen(old, new, 1);
        project.write("issues/1.md", &broken);
        edit(&project, "issues/2.md", "title: ", "title: x");
        let file = project.run("--json push").exits(1).json()["files"][0].clone();
        assert_has(&file["error"], words);
        assert_eq!([&file["state"], &file["line"]], [&json!("error"), &json!(line)], "{words}");
        assert_eq!(repo.issue(2).json()["title"], format!("{}Two", "x".repeat(round + 1)));
        assert_eq!((writes(&github).len(), project.read("issues/1.md")), (1, broken));
    }

    project.write("issues/1.md", b"---\ntitle: caf\xe9\n---\n");
    project.run("diff").exits(1).says("UTF-8");
    project.write("issues/1.md", original + &"long\n".repeat(1 << 20));
    project.run("push").exits(1).says("over the limit of 4 MiB");
    project.run("push hardcopy.yaml").exits(2).says("is in no view");
}

#[test]
fn two_files_of_one_node_both_go_unless_they_disagree() {
    let (_github, _repo, issue, project) =
        with_view(&VIEW.replace("views:\n", "").replace("path: issues", "path: more"));
    edit(&project, "issues/1.md", "One", "Uno");
    edit(&project, "more/1.md", "One", "Eins");
    project.run("push issues").exits(1).says("more/1.md has another edit of this `title`").says("issues/1.md:5");
    assert_eq!(issue.json()["title"], "One");

    edit(&project, "more/1.md", "Eins", "Uno");
    edit(&project, "more/1.md", r#""bug","#, "");
    project.run("push").exits(0);
    assert_eq!((issue.json()["title"].clone(), labels(&issue)), (json!("Uno"), vec!["ui".to_owned()]));
    assert_eq!(project.read("issues/1.md"), project.read("more/1.md"));
}

#[test]
fn text_that_a_template_wrote_is_never_pushed() {
    let (github, _repo, issue, project) = with_view("");
    issue.rewrite("---\ntitle: Opened by a stranger\n---\n");
    project.settle("");
    edit(&project, "issues/notes/1.md", "stranger", "stranger, edited");
    project.run("push").exits(0).says("No file is edited");
    assert_eq!(writes(&github), NOTHING);
}

#[test]
fn an_edit_of_a_source_that_takes_none_says_so_and_is_kept() {
    let project = project();
    project.config(&format!(
        "{FILE_SOURCE}views: [{{ path: out, query: 'MATCH (n) RETURN n', render: [{{ path: it.md, type: Item }}] }}]"
    ));
    project.items(json!([{ "id": 1, "title": "One", "body": "Text" }]));
    project.settle("");
    edit(&project, "out/it.md", "Text", "Mine");
    project.run("push").exits(1).says("`body` cannot be written; its source takes no edits").says("it.md:8");
    project.run("refresh").exits(0).says("out/it.md is left as it is");
}

#[test]
fn an_editor_that_saves_an_older_text_undoes_nothing() {
    let (_github, _repo, issue, project) = with_view("");
    let in_editor = project.read("issues/1.md");
    issue.retitle("ada", "Theirs");
    project.settle("");
    let in_editor = in_editor.replace("\ne\n", "\ne\nfirst\n");
    project.write("issues/1.md", &in_editor);
    project.run("push").exits(0);
    project.write("issues/1.md", in_editor + "second\n");
    project.run("push").exits(0);
    assert_eq!([&issue.json()["title"], &issue.json()["body"]], ["Theirs", "a\nb\nc\nd\ne\nfirst\nsecond"]);
}

#[test]
fn a_copy_from_before_a_push_does_not_undo_it() {
    let (github, _repo, _issue, project) = with_view("");
    let before = project.read("issues/1.md");
    project.write("issues/backup.md", &before);
    edit(&project, "issues/1.md", "One", "Uno");
    project.run("push").exits(0);
    project.run("push").exits(0).says("No file is edited");

    // Under its own name it may be a change of mind, or may not.
    project.write("issues/1.md", before);
    project.run("push").exits(1).says("title changed");
    assert_eq!(writes(&github).len(), 1);
}

#[test]
fn a_text_older_than_all_on_record_is_asked_about() {
    let (_github, _repo, issue, project) = with_view("");
    let in_editor = project.read("issues/1.md").replace("\na\n", "\nA\n");
    issue.retitle("ada", "Theirs");
    project.settle("");
    crate::store_faults::meddle(&project.path(".hardcopy/views.db"), "DELETE FROM bases WHERE text LIKE '%One%'");
    project.write("issues/1.md", in_editor);
    project.run("push").exits(1).says("title, body changed");
}

#[test]
fn a_file_whose_edit_is_undone_catches_up_at_the_next_sync() {
    let (_github, _repo, issue, project) = with_view("");
    edit(&project, "issues/1.md", "One", "Uno");
    issue.close("ada");
    project.settle("");
    edit(&project, "issues/1.md", "Uno", "One");
    project.settle("");
    assert!(project.read("issues/1.md").contains("state: closed"));
}

#[test]
fn a_file_from_before_bases_were_kept_is_pushed_where_that_is_provably_safe_and_else_asked_about() {
    let (_github, repo, issue, project) = with_view("");
    let downgrade = "DROP TABLE bases; DROP TABLE pushes; DELETE FROM _sqlx_migrations WHERE version > 1; UPDATE views SET settings = '';
        DROP INDEX files_behind; ALTER TABLE files DROP COLUMN is_behind";
    crate::store_faults::meddle(&project.path(".hardcopy/views.db"), downgrade);
    edit(&project, "issues/1.md", "\na\n", "\nA\n");
    edit(&project, "issues/2.md", "Two", "Dos");
    issue.label("ada", "theirs");
    repo.issue(2).comment();
    project.settle("");
    let states: Vec<_> =
        project.json("diff")["files"].as_array().into_iter().flatten().map(|it| it["state"].clone()).collect();
    assert_eq!(states, ["unsure", "edited"]);

    project.run("push").exits(1).says("labels, body changed");
    assert_eq!([&repo.issue(2).json()["title"], &issue.json()["body"]], ["Dos", "a\nb\nc\nd\ne"]);
    assert!(project.read("issues/1.md").ends_with("<<<<<<< ours\nA\n=======\na\n>>>>>>> theirs\nb\nc\nd\ne\n"));
    project.run("resolve issues --theirs").exits(0);
    project.run("diff").exits(0).says("No file is edited");
}
