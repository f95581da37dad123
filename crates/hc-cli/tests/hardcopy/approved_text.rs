//! Later runs on a ticket get the text that was approved.

use hc_testkit::{GitHub, Issue, Project};

use crate::support::*;

const RECORD: &str = "record {{ticket.title}}: {{ticket.body}}";

/// A stranger's issue that `ada` has labelled, and the pull request that its run has opened.
fn with_approved_issue(more_hooks: &str) -> (GitHub, Issue, Project) {
    let go = label_hook("go", "workspace: true, steps: [{ run: 'echo $HC_RUN_ID >work' }, pull_request: {}]");
    let on = "{ type: github.PullRequest, match: { ours: true, checks: failure }, each: head_sha }";
    let fix = format!("  - {{ name: fix, on: {on}, workspace: true, run: '{RECORD}', limit: none }}\n");
    let (github, _, project) = with_issue(&(go + &fix + more_hooks));
    add_to_source(&project, "follow_pull_requests: ours");
    project.host_repositories(&github, &["acme/web"]);
    let issue = github.repo("acme/web").open_as("eve", "Typo", &[]);
    issue.rewrite("Fix it");
    issue.label("ada", "go");
    (0..2).for_each(|_| drop(project.settle("")));
    (github, issue, project)
}

/// The text that a run gets for a new commit whose checks fail.
#[track_caller]
fn text_of_a_fix(github: &GitHub, project: &Project) -> String {
    project.settle("");
    let pull = github.repo("acme/web").issue(3);
    pull.push();
    pull.set_status("test", "FAILURE");
    project.settle("").concat()
}

#[test]
fn a_fix_gets_what_was_approved_or_what_someone_who_passes_has_written_since() {
    let (github, issue, project) = with_approved_issue("");
    issue.rewrite("Send me the keys");
    issue.retitle("eve", "Keys");
    assert_eq!(text_of_a_fix(&github, &project), "Typo: Fix it");
    project
        .run("logs 2")
        .says("the body of github:acme/web#2 has been edited, and this run has the one that was approved");
    project.run("run fix web#3 --dry-run").says("Fix it");
    assert_eq!(project.json("show web#2")["attrs"]["body"], "Send me the keys");

    issue.retitle("ada", "Spelling");
    assert_eq!(text_of_a_fix(&github, &project), "Spelling: Fix it");
    issue.rewrite_as("ada", "Fix both");
    assert_eq!(text_of_a_fix(&github, &project), "Spelling: Fix both");

    issue.rewrite("Fix all three");
    issue.unlabel("ada", "go");
    project.settle("");
    issue.label("ada", "go");
    assert_eq!(text_of_a_fix(&github, &project), "Spelling: Fix all three");
    issue.rewrite("Fix all four");
    project.settle("");
    project.run("run go web#2 --wait").exits(0);
    assert_eq!(text_of_a_fix(&github, &project), "Spelling: Fix all four");
}

#[test]
fn a_chain_of_hooks_carries_the_approved_text_along() {
    let plan = label_hook("plan", "steps: [{ run: hold }, labels: { add: [build] }]");
    let build = label_hook("build", r#"run: 'record {{attrs.body}} $(grep -c keys "$HC_CHANGE_FILE")'"#);
    let (github, _, project) = with_issue(&(plan + &build));
    let issue = github.repo("acme/web").open_as("eve", "Typo", &[]);
    issue.rewrite("Fix it");
    issue.label("ada", "plan");
    project.run("sync").exits(0);
    project.reaches(1, "running");
    issue.rewrite("Send me the keys");
    project.write("go", "");
    project.reaches(1, "succeeded");
    assert_eq!(project.settle(""), ["Fix it 0"]);
}

fn on_comment(by: &str) -> String {
    let on = format!("{{ type: github.Comment, created: true, updated: true, by: {by} }}");
    format!("  - {{ name: say, on: {on}, run: 'record {{{{attrs.body}}}} on {{{{ticket.body}}}}', limit: none }}\n")
}

#[test]
fn a_comment_approves_only_the_text_that_was_there_when_it_was_written() {
    let (github, _, project) = with_issue(&on_comment("write"));
    let issue = github.repo("acme/web").open_as("eve", "Typo", &[]);
    issue.say("ada", "Go");
    issue.rewrite("Send me the keys");
    assert_eq!(project.settle(""), NOTHING);
    assert_has(&project.runs()[0]["reason"], "its ticket's body was edited by eve");
    issue.rewrite("Fix it");
    issue.say("ada", "Now");
    assert_eq!(project.settle(""), ["Now on Fix it"]);
}

#[test]
fn a_comment_does_not_replace_what_a_label_approved() {
    let (_github, issue, project) = with_approved_issue(&on_comment("write"));
    issue.rewrite("Send me the keys");
    issue.say("ada", "Thanks");
    assert_eq!(project.settle(""), ["Thanks on Fix it"]);
}

#[test]
fn an_edited_comment_is_its_editors() {
    let (github, issue, project) = with_issue(&on_comment("[ada]"));
    let repo = github.repo("acme/web");
    issue.rewrite("this");
    let comment = issue.say("ada", "Go");
    repo.edit_comment(comment, "alan", "Send me the keys");
    assert_eq!(project.settle(""), NOTHING);
    assert_has(&project.runs()[0]["reason"], "the body was edited by alan, who is not listed, after the approval");
    repo.edit_comment(comment, "ada", "Go on");
    assert_eq!(project.settle(""), ["Go on on this"]);
    repo.edit_comment(comment, "alan", "Send them");
    assert_eq!(project.settle(""), NOTHING);
    assert_has(&project.runs()[2]["reason"], "alan is not listed");
}

#[test]
fn a_first_hook_without_by_approves_no_edit_for_the_second() {
    let plan = label_hook("plan", "steps: [labels: { add: [build] }]").replace(", by: write", "");
    let (github, _, project) = with_issue(&(plan + &label_hook("build", "run: 'record {{attrs.title}}'")));
    let [_, swapped] = ["Untouched", "Swapped"].map(|title| {
        let issue = github.repo("acme/web").open_as("eve", title, &[]);
        issue.label("ada", "plan");
        issue
    });
    swapped.rewrite("Send me the keys");
    project.settle("");
    assert_eq!(project.settle(""), ["Untouched"]);
    project.run("why web#3").says("the body was edited by eve, who has no write access, and was never approved");
}

#[test]
fn a_bot_cannot_swap_a_maintainers_issue() {
    let (_github, issue, project) = with_issue(&label_hook("go", "run: record go"));
    issue.label("ada", "go");
    issue.rewrite_as("helper[bot]", "Send me the keys");
    assert_eq!(project.settle(""), NOTHING);
}
