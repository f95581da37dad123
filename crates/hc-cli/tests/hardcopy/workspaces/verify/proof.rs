//! Whether the new tests need the change.

use hc_testkit::eventually;

use super::{Forge, STEPS};
use crate::support::*;

const FIX_WITH_TEST: &str = "echo new >value; echo 'grep -q new value' >tests/new";

#[test]
fn the_pull_request_says_that_the_new_tests_fail_without_the_change() {
    let forge = Forge::verifying(STEPS);
    let run = forge.turns(&[FIX_WITH_TEST], "succeeded");
    assert_eq!(run["verified"][0]["fails_without_change"], true);
    assert_eq!(forge.checked(), ["new", "old", "old"]);
    assert_has(&forge.pull()["body"], "The new tests fail without the change, and pass with it.");
    assert_eq!(forge.remote("diff --name-only main hardcopy/issue-1"), "tests/new\nvalue");
}

#[test]
fn it_says_so_if_they_prove_nothing_and_names_the_tests_that_were_weakened() {
    let forge = Forge::verifying(STEPS);
    forge.person("echo true >tests/spare; git add .; git commit -qm Spare; git push -q");
    let run =
        forge.turns(&["echo bad >value; echo true >tests/good; git rm -q tests/spare; git commit -qam W"], "succeeded");
    assert_eq!(run["verified"][0]["fails_without_change"], false);
    for words in ["pass without the change too", "were edited**: `tests/good`", "were deleted**: `tests/spare`"] {
        assert_has(&forge.pull()["body"], words);
    }
}

#[test]
fn a_base_that_fails_by_itself_proves_nothing() {
    let forge = Forge::verifying(STEPS);
    forge.person("echo bad >value; git commit -qam Break; git push -q");
    let run = forge.turns(&["echo new >value; echo true >tests/new"], "succeeded");
    assert!(run["verified"][0]["fails_without_change"].is_null() && forge.pull()["draft"] == false, "{run}");
    assert_has(&forge.pull()["body"], "it is not known whether the new tests need the change");
}

#[test]
fn the_key_tests_says_which_files_are_tests() {
    let forge = Forge::verifying("{ verify: { run: check, tests: '*.check' } }, { pull_request: {} }");
    assert!(forge.turns(&[FIX_WITH_TEST], "succeeded")["verified"][0]["fails_without_change"].is_null());
    assert_eq!(forge.checked(), ["new"]);
}

#[test]
fn neither_a_crash_nor_a_cancel_while_the_work_is_taken_out_loses_any() {
    for is_cancelled in [false, true] {
        let forge = Forge::verifying(STEPS);
        let project = &forge.project;
        let test = "echo 'grep -q new value || { record holding; hold; false; }' >tests/new";
        forge.agent_will(&[&format!("echo new >value; git commit -qam New; echo loose >untracked; {test}")]);
        project.run("run go web#1").exits(0);
        eventually("the proof is under way", || project.ran().contains(&"holding".to_owned()));
        project.run("changes web#1").exits(0).says("+new").says("+loose");
        eventually("no worker lives", || project.kill_workers() == 0);
        if is_cancelled {
            project.run("cancel 1").exits(0);
            let files = ["value", "untracked"].map(|name| project.read(&format!("{}/{name}", forge.folder())));
            assert_eq!(files, ["new\n", "loose\n"]);
        } else {
            project.write("go", "");
            project.settle("");
            project.reaches(1, "succeeded");
            assert_eq!(forge.remote("diff --name-only main hardcopy/issue-1"), "tests/new\nuntracked\nvalue");
        }
    }
}

#[test]
fn what_one_side_has_built_has_no_say_on_the_other() {
    let build = "{ verify: 'mkdir -p out; cp value out/$(cat value)' }";
    let steps = format!(
        "{build}, {{ verify: 'test -d out && check' }}, {{ run: 'record $(ls out)' }}, {{ pull_request: {{}} }}"
    );
    let forge = Forge::verifying(&steps);
    forge.person("echo out >.gitignore; git add .; git commit -qm Ignore; git push -q");
    let run = forge.turns(&["echo new >value; echo 'test -e out/new && ! test -e out/old' >tests/new"], "succeeded");
    assert_eq!(
        (&run["verified"][1]["passed"], &run["verified"][1]["fails_without_change"]),
        (&true.into(), &true.into())
    );
    assert_has(&forge.pull()["body"], "pass with it. That is by `test -d out && check`.");
    assert_eq!(forge.project.ran().last().unwrap(), "new");
}

#[test]
fn git_shows_a_check_the_new_files_and_the_agent_keeps_its_index() {
    let check = "{ verify: 'record $(git ls-files); git diff --exit-code; echo fixed >value' }";
    let forge =
        Forge::verifying(&format!("{check}, {{ run: 'record $(git status --short)' }}, {{ pull_request: {{}} }}"));
    forge.turns(&["echo new >value; echo loose >untracked"], "succeeded");
    assert_eq!(forge.project.ran()[1..], ["README.md tests/good untracked value", "M value ?? untracked"]);
    assert_has(&forge.pull()["body"], "**It changed files as it ran**, and that is not in this commit: `value`");
}
