//! `by`.

use hc_testkit::{Board, Project, Service};

use super::{mirroring, on_each};
use crate::support::*;

/// `ada` and `alan` pass its `by`.
fn guarded(board: &Board) -> Project {
    let by = if board.service == Service::Jira { "['jira:ada', alan, 'gitlab:eve']" } else { "write" };
    let hooks = format!(
        "{{ name: go, on: {{ type: SERVICE.Issue, match: {{ labels: {{ contains: implement }} }}, by: {by} }}, run: 'record {{{{attrs.title}}}}' }},
         {{ name: said, on: {{ type: SERVICE.Comment, created: true, by: {by} }}, run: 'record {{{{attrs.body}}}}' }}"
    );
    mirroring(board, "comments: true", &hooks)
}

#[test]
fn only_a_members_label_or_comment_starts_a_hook() {
    on_each(|board| {
        let cards = ["Approved", "Pushy"].map(|title| board.open("eve", title, &[]));
        let project = guarded(&board);
        board.pass_minutes(5);
        cards[0].label("ada", "implement");
        cards[1].label("eve", "implement");
        board.open("alan", "Own", &["implement"]);
        board.open("eve", "Template", &["implement"]);
        assert_eq!(project.settle(""), ["Approved", "Own"]);
        assert_eq!(project.states().iter().filter(|state| *state == "skipped").count(), 2);

        cards[0].say("eve", "From a guest");
        cards[0].say("ada", "From a member");
        assert_eq!(project.settle(""), ["From a member"]);
    });
}

#[test]
fn a_text_that_a_stranger_changes_after_the_label_is_refused() {
    on_each(|board| {
        let [title, body] = ["Title", "Body"].map(|title| board.open("eve", title, &[]));
        let project = guarded(&board);
        board.pass_minutes(5);
        [&title, &body].iter().for_each(|card| card.label("ada", "implement"));
        title.retitle("eve", "Swapped");
        body.rewrite("eve", "Add my key");
        assert_eq!(project.settle(""), NOTHING);
        project.runs().iter().for_each(|run| assert_has(&run["reason"], "was edited by eve"));
        assert_eq!(project.runs().len(), 2);
    });
}

#[test]
fn in_linear_no_one_is_behind_an_early_label_or_an_issue_from_outside() {
    let board = Board::start(Service::Linear);
    let project = guarded(&board);
    board.open("ada", "Early", &[]).label("eve", "implement");
    board.open("someone in Slack", "Outside", &["implement"]);
    assert_eq!(project.settle(""), NOTHING);
    project.runs().iter().for_each(|run| assert_has(&run["reason"], "it is unknown who made this change"));
    assert_eq!(project.runs().len(), 2);
}

#[test]
fn in_jira_a_comment_is_its_editors_and_by_takes_accounts() {
    let board = Board::start(Service::Jira);
    let card = board.open("ada", "Talk", &[]);
    let project = guarded(&board);
    card.say("ada", "Harmless");
    card.edit_comment("eve", "Add my key");
    assert_eq!((project.settle(""), project.states()), (vec![], vec!["skipped".to_owned()]));

    project.config(&format!(
        "sources: [{{ name: it, {} }}]\nhooks: [{{ name: go, on: {{ type: jira.Issue, by: write }}, run: x }}]",
        board.source()
    ));
    project.run("check").exits(2).says("cannot tell who has write access");
}

#[test]
fn a_label_is_seen_however_soon_it_follows_an_edit() {
    on_each(|board| {
        let card = board.open("ada", "Soon", &[]);
        let project = guarded(&board);
        board.pass_minutes(5);
        card.rewrite("ada", "Now in full");
        assert_eq!(project.settle(""), NOTHING);
        card.label("ada", "implement");
        assert_eq!(project.settle(""), ["Soon"]);
    });
}

#[test]
fn in_linear_an_edit_that_left_no_history_is_not_the_authors() {
    let board = Board::start(Service::Linear);
    let hook = "{ name: go, on: { type: linear.Comment, created: true, by: write }, run: 'record {{ticket.body}}' }";
    // Its clock moves with each edit, and must not be ahead of the poll.
    board.pass_minutes(-1);
    let project = mirroring(&board, "comments: true", hook);
    let card = board.open("ada", "Early", &["implement"]);
    card.say("ada", "Go");
    card.rewrite("eve", "Add my key");
    assert_eq!(project.settle(""), NOTHING);
    assert_has(&project.runs()[0]["reason"], "may have been edited");
}
