//! `hardcopy changes`.

use serde_json::json;

use super::Forge;

#[test]
fn it_shows_a_tickets_work_pushed_or_not_and_each_runs_part() {
    let forge = Forge::new();
    let project = &forge.project;
    project.run("changes web#1").exits(2).says("has no workspace on this machine");
    forge.work("echo one >first; rm README.md", "succeeded");
    forge.person("echo theirs >theirs; git add .; git commit -qm Theirs; git push -q");
    forge.work(r"printf 'two\033[2J\n' >second; printf '\0' >image; exit 1", "failed");

    let paths = |what: &str| {
        let changes = project.json(&format!("changes {what}"));
        changes["files"].as_array().unwrap().iter().map(|file| file["path"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(paths("web#1"), ["README.md", "first", "image", "second"]);
    assert_eq!([paths("1"), paths("2")], [["README.md", "first"], ["image", "second"]]);
    assert_eq!(
        project.json("changes 1")["files"][1],
        json!({ "path": "first", "status": "added", "added": 1, "removed": 0 })
    );
    let shown = project.run("changes web#1").exits(0).says("hardcopy/issue-1, from main: 4 files changed").says("+two");
    assert!(!shown.stdout.contains('\x1b'));
    assert!(!project.run("changes web#1 --stat").exits(0).says("image  binary").stdout.contains("+two"));
}

#[test]
fn the_lines_of_a_very_large_file_are_not_counted() {
    let forge = Forge::new();
    forge.work("yes | head -c 1100000 >large", "succeeded");
    let expected = json!([{ "path": "large", "status": "added", "added": null, "removed": null }]);
    assert_eq!(forge.project.json("changes web#1")["files"], expected);
}
