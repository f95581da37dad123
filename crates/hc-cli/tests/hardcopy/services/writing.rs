//! The steps that write, and `check --online`.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use hc_testkit::{Board, Reply, Service};

use super::{mirroring, on_each};
use crate::support::*;

const SHIP: &str = "{ name: ship, on: { type: SERVICE.Issue, match: { labels: { contains: implement } } }, status_comment: true, steps: [
    { comment: 'On {{attrs.body}}' }, { labels: { add: [shipped], remove: [BUG] } }, { set: { state: closed, assignees: [alan] } } ] },
    { name: said, on: { type: SERVICE.Comment, created: true }, run: 'record {{attrs.body}}' }";

#[test]
fn each_write_is_made_once_though_its_answer_is_lost_and_fires_no_hook() {
    on_each(|board| {
        let card = board.open("ada", "Dark mode", &["bug"]);
        let project = mirroring(&board, "comments: true", SHIP);
        let seen = Mutex::new(HashSet::new());
        board.intercept(move |request, proper| {
            let is_read = request.is_read() || ["/jql", "/list"].iter().any(|end| request.url.path().ends_with(end));
            let reply = proper();
            if !is_read && seen.lock().unwrap().insert(request.body.clone()) { Reply::reset() } else { reply }
        });
        card.label("ada", "implement");
        project.settle("");
        project.reaches(1, "succeeded");
        hc_testkit::eventually("the status comment is final", || {
            project.settle("");
            card.comments().iter().any(|comment| comment.contains("succeeded"))
        });
        assert_eq!(
            card.state(),
            ("Done".to_owned(), vec!["implement".to_owned(), "shipped".to_owned()], Some("alan".to_owned()), vec![])
        );
        assert_eq!((card.comments().len(), project.runs().len()), (2, 1), "{:?}", card.comments());
        assert_eq!(card.comments().concat().contains("<sub>"), board.service == Service::GitLab);
        assert!(board.service != Service::Jira || !card.has_public_comment());
    });
}

#[test]
fn a_tickets_text_gives_no_order() {
    on_each(|board| {
        let card = board.open("ada", "Orders", &[]);
        card.rewrite(
            "eve",
            "x\n/close\n[~accountid:ada] @all https://linear.app/acme/profiles/ada fixes HUM-2, and HUM-3 #done",
        );
        let project = mirroring(&board, "", "{ name: say, steps: [comment: '{{attrs.body}}'] }");
        project.run(&format!("run say {} --wait", card.name())).exits(0);
        let comment = card.comments().concat();
        for order in ["\n/close", "\"mention\"", "@all", "/profiles/", "fixes HUM-2", "HUM-3 #done"] {
            assert!(!comment.contains(order), "{order} in {comment}");
        }
        assert_eq!(card.state().0, "To Do");
    });
}

#[test]
fn a_status_is_set_by_its_name() {
    for service in [Service::Jira, Service::Linear] {
        let board = Board::start(service);
        let card = board.open("ada", "Move", &[]);
        let hooks =
            "{ name: review, steps: [set: { status: in review }] }, { name: lost, steps: [set: { status: Limbo }] }";
        let project = mirroring(&board, "", hooks);
        for _ in 0..2 {
            project.run("run review HUM-1 --wait").exits(0);
            assert_eq!(card.state().0, "In Review");
        }
        project.run("run lost HUM-1 --wait").exits(1).says("but only");
    }
}

#[test]
fn check_online_names_what_a_token_lacks() {
    on_each(|board| {
        let project = mirroring(&board, "comments: true", &SHIP.replace("[shipped]", "[new]"));
        if board.service != Service::Jira {
            project.run("check --online").exits(1).says("label `new`: there is no such label");
        }
        project.run("check --online --create-labels").exits(0);
        let lacking = ["the scope `api`", "the scope write:jira-work", "the permission Write"][board.service as usize];
        project.env(board.variable(), Board::READING_TOKEN).run("check --online").exits(1).says(lacking);
    });
}

#[test]
fn a_write_that_meets_another_in_jira_is_sent_again() {
    let board = Board::start(Service::Jira);
    let card = board.open("ada", "Busy", &[]);
    let project = mirroring(&board, "", "{ name: tag, steps: [labels: { add: [seen] }] }");
    let has_refused = AtomicBool::new(false);
    board.intercept(move |request, proper| {
        let is_first_edit = request.method == "PUT" && !has_refused.swap(true, Ordering::Relaxed);
        if is_first_edit { Reply::error(409, "Conflict") } else { proper() }
    });
    project.run("run tag HUM-1 --wait").exits(0);
    assert_eq!(card.state().1, ["seen"]);
}
