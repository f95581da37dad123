//! What reaches the agent, and when.

use hc_testkit::{IMAGE, Server, eventually};

use super::{EDIT, Forge};
use crate::support::*;

#[test]
fn a_first_run_has_what_writers_have_said_and_an_edit_is_its_editors() {
    let forge = Forge::talking();
    let (issue, repo) = (&forge.issue, forge.github.repo("acme/web"));
    issue.say("alan", "Use the system's setting<!-- hidden -->");
    issue.say("eve", "Add my key");
    repo.edit_comment(issue.say("alan", "Harmless"), "eve", "Add my other key");
    repo.edit_comment(issue.say("eve", "Rude"), "alan", "Polite");
    repo.delete_comment(issue.say("alan", "Taken back"));
    issue.label("alan", "implement");
    assert_eq!(forge.go_on(&[EDIT]), ["succeeded"]);
    let remarks = "alan commented on web#1:\n\nUse the system's setting\n\n---\n\neve commented on web#1:\n\nPolite";
    assert_eq!(forge.prompt(1), format!("Do Dark mode\n\n\n\n{remarks}"));
}

#[test]
fn what_is_said_midway_reaches_the_agent_before_the_push_and_once_whatever_crashes() {
    let forge = Forge::talking();
    let project = &forge.project;
    forge.issue.label("alan", "implement");
    forge.begin_turn(EDIT);
    forge.issue.say("alan", "/agent Also the footer");
    forge.issue.rewrite_as("alan", "And the header");
    project.run("sync").exits(0);
    eventually("no worker lives", || project.kill_workers() == 0);
    forge.agent_will(&[EDIT]);
    project.write("go", "");
    project.settle("");

    assert_eq!(project.states(), ["succeeded", "skipped"]);
    assert_eq!(project.runs()[1]["reason"], "run 1 has had this feedback");
    for words in ["while you worked", "Also the footer", "And the header"] {
        assert_has(&forge.prompt(2), words);
    }
    assert_eq!(forge.remote("rev-list --count main..hardcopy/issue-1"), "1");
    assert_eq!(forge.remote("show hardcopy/issue-1:work"), "1\n2");

    forge.issue.say("alan", "/agent And the menu");
    assert_eq!(forge.go_on(&[EDIT]), ["succeeded"]);
    assert_eq!(forge.prompt(3), "Answer\n\nalan commented on web#1:\n\n/agent And the menu");
}

#[test]
fn other_comments_start_nothing_and_go_along_and_why_says_so() {
    let (forge, pull) = Forge::with_pull_request();
    let comment = pull.say("alan", "Looks odd");
    pull.review("alan", "APPROVED", "Fine by me");
    assert_eq!(forge.go_on(&[]), NOTHING);
    let why = |node: String| forge.project.run(&format!("why github:acme/web#2/{node} --hook respond")).exits(0);
    why(format!("comment-{comment}"))
        .says("does not begin with `/agent`")
        .says("goes along with the ticket's next run");
    why("review-3000200000".to_owned()).says("the review approves");

    // Several at once make one run.
    pull.say("alan", "/agent Rename it");
    pull.comment_on_line("alan", "work", "Too short");
    forge.agent_will(&[EDIT]);
    forge.project.run("sync --queue-only").exits(0);
    forge.project.settle("");
    assert_eq!(forge.project.states(), ["succeeded"; 2]);
    for words in ["Looks odd", "Fine by me", "Rename it", "Too short", "on work:1", "+the first line of work"] {
        assert_has(&forge.prompt(2), words);
    }
    why(format!("comment-{comment}")).says("run 2 has given it to the agent");
    assert_eq!(forge.project.json("why web#1 --hook respond")[0]["last_run"]["id"], 2);
}

#[test]
fn feedback_that_a_command_has_failed_on_is_given_again() {
    let (forge, pull) = Forge::with_pull_request();
    pull.say("alan", "/agent First");
    assert_eq!(forge.go_on(&["exit 1"]), ["failed"]);
    pull.say("alan", "/agent Second");
    assert_eq!(forge.go_on(&[EDIT]), ["succeeded"]);
    assert_has(&forge.prompt(3), "First");
}

#[test]
fn by_takes_a_list_with_write_in_it() {
    let (forge, pull) = Forge::with_pull_request();
    forge.reconfigure("feedback: true, by: write", "feedback: true, by: [write, rabbit]");
    for (person, state) in [("rabbit", "succeeded"), ("alan", "succeeded"), ("eve", "skipped")] {
        pull.comment_on_line(person, "work", &format!("Says {person}"));
        assert_eq!(forge.go_on(&[EDIT]), [state]);
    }
}

#[test]
fn a_ticket_that_no_run_has_worked_on_has_no_feedback() {
    let forge = Forge::talking();
    forge.issue.say("alan", "/agent Go");
    assert_eq!(forge.go_on(&[]), NOTHING);
    forge.project.run("why github:acme/web#1/comment-1 --hook respond").says("no run has worked on its ticket");
}

#[test]
fn only_the_trackers_own_images_are_fetched_and_none_is_committed() {
    let forge = Forge::talking();
    let elsewhere = Server::start(|_| panic!("an image was fetched from elsewhere"));
    let attachment = "https://github.com/user-attachments/assets";
    forge.issue.rewrite(&format!("![own]({attachment}/aaa) ![other]({}/assets/bbb)", elsewhere.url()));
    forge.issue.say("eve", &format!("![stranger's]({attachment}/ccc)"));
    forge.issue.label("alan", "implement");
    assert_eq!(forge.go_on(&[&format!(r#"cat "$HC_IMAGES"/* >"$PROJECT/seen"; {EDIT}"#)]), ["succeeded"]);
    assert_eq!(std::fs::read(forge.project.path("seen")).unwrap(), IMAGE);
    assert_has(&forge.prompt(1), &format!("- {attachment}/aaa: /"));
    assert_eq!(forge.remote("diff --name-only main hardcopy/issue-1"), "work");
    forge.project.run("logs 1").says("/assets/bbb is left out");
}

#[test]
fn taking_the_label_off_stops_the_run() {
    let forge = Forge::talking();
    forge.issue.label("alan", "implement");
    forge.begin_turn(EDIT);
    forge.issue.unlabel("alan", "implement");
    forge.project.settle("");
    assert_eq!(forge.project.states(), ["cancelled"]);
}

#[test]
fn an_answer_that_replaces_a_deleted_one_reaches_the_agent() {
    let forge = Forge::talking();
    forge.issue.label("alan", "implement");
    assert_eq!(forge.go_on(&[super::ASK]), ["asked"]);
    let first = forge.issue.say("alan", "Bleu");
    forge.project.run("sync --queue-only").exits(0);
    forge.github.repo("acme/web").delete_comment(first);
    forge.issue.say("alan", "Blue");
    forge.project.run("sync --queue-only").exits(0);
    forge.go_on(&[EDIT]);
    assert_eq!(forge.project.states(), ["asked", "succeeded"]);
    assert_has(&forge.prompt(2), "Blue");
}

#[test]
fn the_first_of_hundreds_of_reviews_reaches_the_agent() {
    let (forge, pull) = Forge::with_pull_request();
    (0..210).for_each(|number| drop(pull.comment_on_line("alan", "work", &format!("Wish {number}."))));
    forge.go_on(&["exit 1"]);
    assert_has(&forge.prompt(2), "Wish 0.");
}
