//! A person in the workspace.

use hc_testkit::{Process, eventually};

use super::{EDIT, Forge};
use crate::support::*;

impl Forge {
    /// Has a person type this into the shell of a takeover.
    fn take_over(&self, flags: &str, typed: &str) -> Process {
        self.project.program("typist", typed);
        let mut command = self.project.hardcopy();
        command.env("SHELL", self.project.path(".bin/typist")).args(["takeover", "web#1", "--shell"]);
        self.project.start(command.args(flags.split_whitespace()))
    }

    /// Returns once a person is in the shell, which they leave when the file `go` is there.
    fn begin_takeover(&self) -> Process {
        let takeover = self.take_over("", "record inside; hold");
        eventually("the shell is open", || self.project.ran().contains(&"inside".to_owned()));
        takeover
    }

    fn pushed_files(&self) -> String {
        self.remote("diff --name-only main hardcopy/issue-1")
    }
}

#[test]
fn a_run_never_pushes_what_a_person_has_left_in_the_workspace_unasked() {
    let (forge, pull) = Forge::with_pull_request();
    forge.project.write(&format!("{}/notes", forge.folder()), "half done");
    pull.set_status("test", "FAILURE");
    assert_eq!(forge.go_on(&[EDIT]), ["skipped"]);
    assert_eq!(Forge::said(&pull, "a person has changed its workspace (notes)").len(), 1);
    assert_eq!(forge.pushed_files(), "work");

    forge.project.run("rerun 2").exits(0);
    forge.project.reaches(3, "succeeded");
    assert_eq!(forge.pushed_files(), "notes\nwork");
}

#[test]
fn changes_are_pushed_kept_or_dropped() {
    let (forge, pull) = Forge::with_pull_request();
    forge.take_over("--then push", "echo 1 >pushed").wait().exits(0).says("succeeded");
    assert_eq!((forge.pushed_files().as_str(), forge.project.ran().len()), ("pushed\nwork", 1));

    forge.take_over("", "echo 1 >kept; git add kept; git commit -qm Kept").wait().exits(0).says("kept");
    pull.say("alan", "/agent More");
    assert_eq!(forge.go_on(&[]), ["skipped"]);
    forge.project.run("run implement web#1 --wait").says("skipped");

    forge.take_over("--then drop", "echo 1 >dropped; rm work").wait().exits(0).says("Dropped");
    pull.say("alan", "/agent Again");
    assert_eq!(forge.go_on(&[EDIT]), ["succeeded"]);
    assert_eq!(forge.pushed_files(), "pushed\nwork");
}

#[test]
fn checking_and_pushing_a_persons_changes_costs_nothing() {
    let (forge, _) = Forge::with_pull_request();
    let checked = "max_cost: 5\n    steps: [{ run: agent }, { verify: 'true' },";
    forge
        .project
        .write("hardcopy.yaml", forge.project.read("hardcopy.yaml").replace("steps: [{ run: agent },", checked));
    forge.take_over("--then push", "echo 1 >pushed").wait().exits(0).says("succeeded");
    assert_eq!(forge.project.runs().iter().filter(|run| run["verified"][0]["passed"] == true).count(), 1);
    assert_eq!(forge.project.json("cost")["total"]["assumed_usd"], 0.0);
}

#[test]
fn the_shell_is_in_the_sandbox() {
    let (forge, _) = Forge::with_pull_request();
    let outside = tempfile::tempdir().unwrap();
    let marker = outside.path().join("marker");
    let typed = format!("echo >'{}' || record refused; record \"token: $GITHUB_TOKEN\"", marker.display());
    forge.take_over("", &typed).wait().exits(0);
    assert!(!marker.exists());
    assert_eq!(forge.project.ran()[1..], ["refused", "token: "]);
}

#[test]
fn no_run_begins_meanwhile_and_a_terminal_that_dies_frees_the_ticket() {
    let (forge, pull) = Forge::with_pull_request();
    let project = &forge.project;
    let takeover = forge.begin_takeover();
    project.run("takeover web#1 --shell").exits(2).says("has taken over");
    pull.say("alan", "/agent More");
    assert_eq!(forge.go_on(&[EDIT]), ["queued"]);
    project.run("status").says("a person has taken over");

    project.shell(&format!("kill -KILL -{}", takeover.pid())).exits(0);
    takeover.wait();
    project.settle("");
    project.reaches(2, "succeeded");
}

#[test]
fn the_workspace_is_not_pruned_meanwhile() {
    let (forge, _) = Forge::with_pull_request();
    let project = &forge.project;
    let takeover = forge.begin_takeover();
    forge.issue.close("ada");
    project.settle("");
    let exists_after_pruning = || {
        project.run("workspaces prune").exits(0);
        project.json("workspaces") != serde_json::json!([])
    };
    assert!(exists_after_pruning());
    project.write("go", "");
    takeover.wait().exits(0);
    assert!(!exists_after_pruning());
}

#[test]
fn a_run_under_way_is_stopped_or_waited_for() {
    for (flag, state) in [("--stop", "cancelled"), ("--wait", "succeeded")] {
        let forge = Forge::talking();
        forge.issue.label("alan", "implement");
        forge.begin_turn(EDIT);
        forge.take_over("", "true").wait().exits(2).says("add --stop or --wait");
        let mut takeover = forge.take_over(flag, "record inside");
        if flag == "--wait" {
            eventually("it has seen the run", || takeover.output().stderr.contains("running"));
            assert!(!forge.project.ran().contains(&"inside".to_owned()));
            forge.project.write("go", "");
        }
        takeover.wait().exits(0);
        assert_eq!(
            (forge.project.states(), forge.project.ran().pop()),
            (vec![state.to_owned()], Some("inside".to_owned()))
        );
    }
}
