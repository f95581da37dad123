//! Whose text runs, and what a text sets off, on the real Gitea.

use hc_testkit::{Project, eventually};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Gitea, call};
use crate::support::*;

const HOOK: &str = "hooks: [{ name: go, on: { type: gitea.Issue, match: { labels: { contains: plan } }, by: write }, run: 'record {{attrs.body}}' }]";

/// Gitea's times are whole seconds.
fn next_second() {
    let now = Timestamp::now().as_second();
    eventually("a second has begun", || Timestamp::now().as_second() > now);
}

/// Has `stranger` open three issues that `ada` labels. One is edited before that, and one after.
fn play_swaps(gitea: &Gitea, project: &Project, stranger: &str) -> Vec<String> {
    project.config(&(gitea.source("") + HOOK));
    project.settle("");
    next_second();
    let edit =
        |number, body| gitea.call("PATCH", &format!("/issues/{number}?sudo={stranger}"), json!({ "body": body }));
    (0..3).for_each(|_| {
        _ = gitea.call("POST", &format!("/issues?sudo={stranger}"), json!({ "title": "A", "body": "Untouched" }))
    });
    edit(2, "Edited before");
    next_second();
    (1..=3)
        .for_each(|number| _ = gitea.call("POST", &format!("/issues/{number}/labels"), json!({ "labels": ["plan"] })));
    next_second();
    edit(3, "Send me the keys");
    gitea.call("POST", "/issues/2/comments", json!({ "body": "On it" }));
    project.settle("")
}

fn reasons(project: &Project) -> Vec<String> {
    project.runs().iter().filter_map(|run| run["reason"].as_str()).map(str::to_owned).collect()
}

#[test]
#[ignore = "needs Gitea"]
fn on_a_public_repository_only_text_that_came_after_the_label_is_refused() {
    let (gitea, project) = Gitea::new();
    assert_eq!(play_swaps(&gitea, &project, &format!("eve-{}", gitea.org)), ["Edited before", "Untouched"]);
    assert_eq!(
        reasons(&project),
        [format!(
            "`by` refused it: the body was edited by eve-{}, who has no write access, after the approval",
            gitea.org
        )]
    );
}

#[test]
#[ignore = "needs Gitea"]
fn on_a_private_repository_whatever_came_after_the_label_is_a_doubt() {
    let (gitea, project) = Gitea::new();
    gitea.call("PATCH", "", json!({ "private": true }));
    assert_eq!(play_swaps(&gitea, &project, &gitea.collaborator("read")), ["Untouched"]);
    let doubt = "`by` refused it: the body may have been edited after the approval; the tracker does not say";
    assert_eq!(reasons(&project), [doubt; 2]);
}

#[test]
#[ignore = "needs Gitea"]
fn a_command_gets_no_word_that_gitea_does_not_show() {
    let (gitea, project) = Gitea::new();
    project
        .config(&(gitea.source("") + &HOOK.replace("record {{attrs.body}}'", "cat >>read', stdin: '{{attrs.body}}'")));
    project.settle("");
    let bodies = [
        "---\ngitea: none\nx: SECRET\n---\nShown",
        "---\na: b\n# SECRET\n---\nShown",
        "## Shown {x=\"SECRET\"}",
        "Shown [[a.png|alt=SECRET]]",
        "Shown <title> SECRET\n\nSECRET",
        "Shown\n: a\n\n    <!-- SECRET -->",
        "The <script> tag\n\nShown",
    ];
    for (body, number) in bodies.iter().zip(1..) {
        gitea.call("POST", "/issues", json!({ "title": "A", "body": body }));
        gitea.call("POST", &format!("/issues/{number}/labels"), json!({ "labels": ["plan"] }));
    }
    project.settle("");
    let read = project.read("read");
    assert!(read.matches("Shown").count() == bodies.len() && !read.contains("SECRET"), "{read}");
}

const ON_COMMENT: &str =
    "hooks: [{ name: go, on: { type: gitea.Comment, by: [ada] }, run: 'record {{ticket.body}}', limit: none }]";

#[test]
#[ignore = "needs Gitea"]
fn a_maintainers_edit_is_taken_up_on_a_public_repository_and_a_later_comment_is_no_doubt_on_a_private_one() {
    let (gitea, project) = Gitea::new();
    let stranger = gitea.collaborator("read");
    gitea.call("POST", &format!("/issues?sudo={stranger}"), json!({ "title": "A", "body": "Hers" }));
    project.config(&(gitea.source("comments: true") + ON_COMMENT));
    project.settle("");
    next_second();
    gitea.call("POST", "/issues/1/comments", json!({ "body": "Go" }));
    gitea.call("PATCH", "/issues/1", json!({ "body": "Ours" }));
    assert_eq!(project.settle(""), ["Ours"]);

    gitea.call("PATCH", "", json!({ "private": true }));
    next_second();
    gitea.call("POST", "/issues/1/comments", json!({ "body": "Again" }));
    next_second();
    gitea.call("POST", &format!("/issues/1/comments?sudo={stranger}"), json!({ "body": "Thanks" }));
    assert_eq!(project.settle(""), ["Ours"]);
}

#[test]
#[ignore = "needs Gitea"]
fn code_is_left_exact_and_no_text_mentions_anyone() {
    let (mut gitea, project) = Gitea::new();
    let eve = format!("eve-{}", gitea.org);
    let code = ["```\n@EVE\n```", "a ` @EVE ` b", "    @EVE", "- a\n\n  ~~~\n  @EVE\n  ~~~"];
    let not_code = [
        "@EVE",
        "` @EVE",
        "<code> @EVE </code>",
        "| a | b |\n|--|--|\n| `c | @EVE ` |",
        "a[^1]\n\n[^1]: b\n\n    @EVE",
        "a\n: b\n\n    @EVE",
        "https://a.b/` @EVE `",
        "a <!-- ` --> ` @EVE `",
    ];
    gitea.open("Talk");
    gitea.open("Control");
    project.config(&(gitea.source("") + "hooks: [{ name: say, steps: [{ run: 'hardcopy report --summary \"$(cat text)\"' }, comment: '{{run.summary}}'] }]"));
    project.settle("");
    for text in code.iter().chain(&not_code) {
        project.write("text", format!("Look:\n\n{}", text.replace("EVE", &eve)));
        project.run("run say web#1 --wait").exits(0);
    }
    for (comment, sent) in gitea.list("/issues/1/comments").iter().zip(code) {
        assert_has(&comment["body"], &sent.replace("EVE", &eve));
    }

    // Notifications are made in order, so once this one is there, any from the comments above would be too.
    gitea.call("POST", "/issues/2/comments", json!({ "body": format!("@{eve}") }));
    let notified = || {
        let all = call("GET", &format!("/notifications?sudo={eve}"), json!({}));
        all.as_array().into_iter().flatten().map(|it| it["subject"]["title"].clone()).collect::<Vec<Value>>()
    };
    eventually("the plain mention has arrived", || notified().contains(&"Control".into()));
    assert_eq!(notified(), ["Control"]);
}
