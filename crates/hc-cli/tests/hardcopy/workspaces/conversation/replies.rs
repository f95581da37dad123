//! What a run on feedback or on failed checks says, and what the ticket shows afterwards.

use std::sync::atomic::{AtomicBool, Ordering};

use hc_testkit::{Reply, eventually};

use super::{ASK, EDIT, Forge};
use crate::support::*;

fn unmarked(replies: &[String]) -> Vec<&str> {
    replies.iter().filter_map(|reply| reply.split("\n\n<!--").next()).collect()
}

#[test]
fn each_thread_gets_its_own_answer_with_the_commit_and_the_reviewer_is_asked_again() {
    let (forge, pull) = Forge::with_pull_request();
    assert_eq!(pull.requested_reviewers(), ["alan"]);
    let threads = ["work", "README.md"].map(|path| pull.comment_on_line("alan", path, "Why?"));
    let turn = "echo 2 >work; hardcopy report --summary 'work:1: Renamed.\n\nREADME.md:1: It is right.'";
    assert_eq!(forge.go_on(&[turn]), ["succeeded"]);
    let commit = forge.remote("rev-parse hardcopy/issue-1");
    assert_eq!(unmarked(&pull.replies(&threads[0])), [format!("Renamed.\n\nPushed {commit}.")]);
    assert_eq!(unmarked(&pull.replies(&threads[1])), [format!("It is right.\n\nPushed {commit}.")]);
    assert_eq!((comments(&pull), pull.requested_reviewers()), (vec![], vec!["alan".to_owned(); 2]));
    assert_eq!(forge.go_on(&[]), NOTHING, "its own replies are no feedback");

    pull.reply("alan", &threads[1], "Are you sure?");
    assert_eq!(forge.go_on(&["hardcopy report --summary Yes."]), ["unchanged"]);
    assert_eq!(unmarked(&pull.replies(&threads[1]))[1..], ["Are you sure?", "Yes.\n\nNothing was changed."]);
}

#[test]
fn threads_that_were_met_with_a_question_get_the_commit_that_follows_its_answer() {
    let (forge, pull) = Forge::with_pull_request();
    let thread = pull.comment_on_line("alan", "work", "Colour it");
    assert_eq!(forge.go_on(&[ASK]), ["asked"]);
    pull.say("alan", "Blue");
    assert_eq!(forge.go_on(&[EDIT]), ["succeeded"]);
    let commit = forge.remote("rev-parse hardcopy/issue-1");
    assert_eq!(unmarked(&pull.replies(&thread))[1..], [format!("Did 3.\n\nPushed {commit}.")]);
    assert_eq!(pull.requested_reviewers(), ["alan"; 2]);
}

#[test]
fn each_comment_gets_an_answer_of_its_own_where_it_was_made() {
    let (forge, pull) = Forge::with_pull_request();
    for wish in ["/agent One", "/agent Two"] {
        pull.say("ada", wish);
        assert_eq!(forge.go_on(&[EDIT]), ["succeeded"]);
    }
    let beginnings: Vec<String> = comments(&pull).iter().map(|it| it.chars().take(10).collect()).collect();
    assert_eq!(beginnings, ["/agent One", "Did 2.\n\nPu", "/agent Two", "Did 3.\n\nPu"]);
}

#[test]
fn a_reply_whose_answer_is_lost_is_made_once() {
    let (forge, pull) = Forge::with_pull_request();
    let has_failed = AtomicBool::new(false);
    forge.github.intercept(move |request, proper| {
        let reply = proper();
        if request.url.path().ends_with("/replies") && !has_failed.swap(true, Ordering::SeqCst) {
            Reply::reset()
        } else {
            reply
        }
    });
    let thread = pull.comment_on_line("alan", "work", "Why?");
    forge.go_on(&[EDIT]);
    eventually("the run's last write is made", || {
        forge.project.settle("");
        pull.requested_reviewers().len() == 2
    });
    assert_eq!(pull.replies(&thread).len(), 1);
}

#[test]
fn failed_jobs_with_nothing_to_mend_run_once_more() {
    let (forge, pull) = Forge::with_pull_request();
    let workflow = pull.start_workflow("CI", "pull_request");
    workflow.job("test", Some("FAILURE"));
    assert_eq!(forge.go_on(&["hardcopy report --no-change 'It is flaky.'"]), ["unchanged"]);
    assert!(
        text(&forge.prompt(2)).contains("##[error]Job") && !text(&forge.prompt(2)).contains('{'),
        "{}",
        forge.prompt(2)
    );
    assert_eq!(workflow.attempts(), 2);
    assert_eq!(
        comments(&pull),
        ["It is flaky.\n\nNothing was changed. The failed jobs run once more, in case they are flaky."]
    );
}

#[test]
fn the_status_comment_follows_the_pull_request() {
    let shows = |forge: &Forge, words: &str| {
        eventually(words, || {
            forge.project.settle("");
            comments(&forge.issue)[0].contains(words)
        });
    };
    let (forge, pull) = Forge::with_pull_request();
    pull.set_mergeable("CONFLICTING");
    shows(&forge, "has conflicts with its base.");
    pull.set_mergeable("MERGEABLE");
    pull.set_status("test", "FAILURE");
    assert_eq!(forge.go_on(&[EDIT]), ["succeeded"]);
    pull.push();
    pull.set_status("test", "FAILURE");
    shows(&forge, "has run out of fixes");
    pull.close("alan");
    shows(&forge, "was closed without being merged.");

    let (forge, pull) = Forge::with_pull_request();
    pull.merge();
    shows(&forge, "was merged.");
}
