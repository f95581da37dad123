//! `extends`, and `stdin` from a file.

use hc_testkit::eventually;
use serde_json::json;

use crate::support::*;

#[test]
fn a_hook_takes_what_it_lacks_but_neither_on_nor_paused() {
    let project = project();
    let hooks = [
        hook("child", "extends: parent\nstdin: own"),
        hook("other", "extends: child\nsteps: [{ run: 'record step $A $(cat)' }]\nenv: null"),
        "  - { name: idle, extends: child }\n".to_owned(),
        hook("parent", "run: record $HC_HOOK $A $(cat)\nstdin: inherited\nenv: { A: a }\npaused: true"),
    ];
    project.config(&format!("{FILE_SOURCE}hooks:\n{}", hooks.concat()));
    project.items(json!([{ "id": 1 }]));
    assert_eq!(project.settle(""), ["child a own", "step own"]);
}

#[test]
fn a_mistake_is_shown_once_where_it_is_written() {
    let project = local_project();
    let check = |hooks: &str| {
        project.config(&format!("{FILE_SOURCE}hooks:\n  - {{ name: a, extends: b }}\n  - {hooks}"));
        project.run("check")
    };
    check("{ name: b, extends: a }").exits(2).says("leads in a circle");
    check("{ name: bb, run: 'true' }").exits(2).says("did you mean `bb`?");
    check("{ name: b, run: 'true', timeout: soon }").exits(2).says("name: b, run");
    assert_eq!(check("{ name: b, run: no-such-program }").exits(0).stderr.matches("is not on PATH").count(), 1);
}

#[test]
fn a_prompt_file_is_a_template_however_it_was_saved_and_is_reloaded() {
    let project = with_job("run: cat >>ran\nstdin: { file: prompt.md }");
    project.run("check").exits(2).says("cannot read prompt.md");
    project.write("prompt.md", "Fine\n{{attrs.v | nosuch}}\n");
    project.run("check").exits(2).says("prompt.md:2: unknown filter");

    project.write("prompt.md", "\u{feff}Do {{attrs.v}}\r\n");
    let mut watch = project.spawn("sync --watch");
    project.reaches(1, "succeeded");
    project.write("prompt.md", "Redo {{attrs.v}}\n");
    eventually("it has reloaded", || watch.output().stdout.contains("reloaded"));
    project.items(json!([{ "id": 1, "v": 2 }]));
    project.reaches(2, "succeeded");
    assert_eq!(project.read("ran"), "Do 1\nRedo 2\n");
}
