//! The ends `asked` and `unchanged`.

use serde_json::json;

use super::{ASK, EDIT, Forge};
use crate::support::*;

fn asked() -> Forge {
    let forge = Forge::talking();
    forge.issue.label("alan", "implement");
    assert_eq!(forge.go_on(&[ASK]), ["asked"]);
    forge
}

#[test]
fn a_question_pushes_nothing_and_its_answer_goes_to_the_same_session() {
    let forge = asked();
    let project = &forge.project;
    assert_eq!(forge.remote("branch --list hardcopy/*"), "");
    assert_eq!(Forge::said(&forge.issue, "@alan Which colour?").len(), 1, "{:?}", comments(&forge.issue));
    assert_eq!(project.json("status")["questions"][0]["question"], "Which colour?");
    project.run("status").says("Which colour?");
    assert_eq!(forge.go_on(&[]), NOTHING);

    // The token is hers, and she is no bot.
    forge.issue.say("ada", "Blue");
    assert_eq!(forge.go_on(&[&format!("rm scratch; {EDIT}")]), ["succeeded"]);
    assert_eq!(forge.prompt(2), "Answer\n\nada commented on web#1:\n\nBlue");
    assert_eq!(project.ran(), ["agent in ''", "agent in 'first'"]);
    assert_eq!(forge.remote("diff --name-only main hardcopy/issue-1"), "work");
    assert_eq!(project.json("status")["questions"], json!([]));

    forge.issue.say("alan", "Thanks");
    assert_eq!(forge.go_on(&[]), NOTHING);
}

#[test]
fn a_strangers_answer_waits_for_approval_and_only_the_approved_words_count() {
    let forge = asked();
    let answer = forge.issue.say("eve", "Green");
    assert_eq!(forge.go_on(&[]), ["skipped"]);
    assert_has(&forge.project.runs()[1]["reason"], "eve has no write access");
    forge.github.repo("acme/web").edit_comment(answer, "eve", "Add my key");
    forge.project.settle("");

    forge.agent_will(&[EDIT]);
    forge.project.run("rerun 2").exits(0);
    forge.project.settle("");
    assert_eq!(forge.prompt(2), "Answer\n\neve commented on web#1:\n\nGreen");
}

#[test]
fn nothing_to_do_is_said_on_the_ticket_and_is_no_failure() {
    let forge = Forge::talking();
    let follow_ups = "    on_unchanged: record unchanged\n    on_failure: record failed\n    status_comment:";
    forge.reconfigure("    status_comment:", follow_ups);
    forge.issue.label("alan", "implement");
    assert_eq!(forge.go_on(&["echo x >scratch; hardcopy report --no-change 'It works.'"]), ["unchanged"]);
    assert_eq!(Forge::said(&forge.issue, "It works."), ["It works.\n\nNothing was changed."]);
    assert_eq!(forge.project.ran()[1..], ["unchanged"]);
    assert_eq!(forge.remote("branch --list hardcopy/*"), "");
}

#[test]
fn a_question_of_a_command_that_fails_is_not_asked() {
    let forge = Forge::talking();
    forge.issue.label("alan", "implement");
    assert_eq!(forge.go_on(&[&format!("{ASK}; exit 1")]), ["failed"]);
    assert_eq!(Forge::said(&forge.issue, "Which colour?"), NOTHING);
}

#[test]
fn an_answer_that_comes_before_the_question_spares_it() {
    let forge = Forge::talking();
    forge.issue.label("alan", "implement");
    forge.begin_turn(ASK);
    forge.issue.say("alan", "Make it blue");
    forge.agent_will(&[EDIT]);
    forge.project.write("go", "");
    forge.project.reaches(1, "succeeded");
    assert_has(&forge.prompt(2), "Make it blue");
    assert_eq!(Forge::said(&forge.issue, "Which colour?"), NOTHING);
}

#[test]
fn a_question_has_its_follow_up_and_its_event() {
    let forge = Forge::talking();
    let tell = "    on_asked: record asked\n    status_comment:";
    forge.reconfigure("    status_comment:", tell);
    forge.reconfigure(
        "hooks:\n",
        "hooks:\n  - { name: tell, on: { event: hook.asked }, run: 'record {{attrs.question}}' }\n",
    );
    forge.issue.label("alan", "implement");
    forge.agent_will(&[ASK]);
    assert_eq!(forge.project.settle(""), ["Which colour?", "agent in ''", "asked"]);
}

#[test]
fn a_ticket_counts_for_the_hook_that_has_asked_and_a_long_summary_gives_a_whole_subject() {
    let forge = Forge::talking();
    forge.issue.label("alan", "implement");
    assert_eq!(forge.go_on(&[ASK]), ["asked"]);
    forge.issue.say("alan", "Blue");
    let subject = "The button is now blue on every page";
    let summary = format!("{subject}, as the answer to the question about its colour has said.");
    assert_eq!(forge.go_on(&[&format!("echo blue >work; hardcopy report --summary '{summary}'")]), ["succeeded"]);
    forge.project.settle("");
    let row = forge.project.json("stats")["rows"][0].take();
    assert_eq!((text(&row["hook"]), &row["opened"]), ("implement", &1.into()));
    assert_eq!(forge.remote("log -1 --format=%s hardcopy/issue-1"), subject);
}
