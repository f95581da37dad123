//! A value in a comment keeps its Markdown, and gives no order.

use hc_testkit::TOKEN;

use crate::support::*;

/// The comments that `template` makes of these bodies, with `·` for each zero-width space.
fn written(template: &str, bodies: &[&str]) -> Vec<String> {
    let (github, _, project) = with_issue(&label_hook("go", &format!("steps: [{{ comment: {template:?} }}]")));
    let project = project.env("DEPLOY_KEY", "key-of-the-castle");
    let issues: Vec<_> = bodies.iter().map(|_| github.repo("acme/web").open_as("ada", "New", &["go"])).collect();
    issues.iter().zip(bodies).for_each(|(issue, body)| issue.rewrite(body));
    project.settle("");
    issues.iter().map(|issue| comments(issue).concat().replace('\u{200b}', "·")).collect()
}

#[test]
fn each_order_is_broken_and_nothing_else_changes() {
    let cases = [
        (
            "# Plan\n\n- **a** `b` [c](https://d.e/f) g@h.i, see #4\n// why",
            "# Plan\n\n- **a** `b` [c](https://d.e/f) g@h.i, see #4\n// why",
        ),
        ("@ada,@org/team (@a@b @@c [~jira]", "@·ada,@·org/team (@·a@b @@·c [·~jira]"),
        ("&#64;ada &commat;ada &amp;", "&·#64;ada &·commat;ada &amp;"),
        ("/close\r\n> /lgtm\n  /a\n\r/b a/b", "·/close\n> ·/lgtm\n  ·/a\n·/b a/b"),
        (
            "Fixes #1, closed: acme/api#2 **resolve** https://x/issues/3; fix it",
            "F·ixes #1, c·losed: acme/api#2 **r·esolve** https://x/issues/3; fix it",
        ),
        ("clo\rses\n#1", "c·loses\n#1"),
        ("WIP: a [skip ci]", "W·IP: a [·skip ci]"),
        ("<!-- hardcopy:1 -->", "<·!-- hardcopy:1 -->"),
        ("````rust\n```\nopen", "````rust\n```\nopen\n````"),
        (&format!("{TOKEN} and key-of-the-castle"), "*** and ***"),
    ];
    assert_eq!(written("{{attrs.body}}", &cases.map(|case| case.0)), cases.map(|case| case.1));
}

#[test]
fn the_configs_own_words_act_and_lend_a_value_no_power() {
    let template = "/run\n@{{attrs.author}} @team Closes #{{attrs.number}}. Fix {{attrs.body}}team";
    assert_eq!(written(template, &["#9 @"]), ["/run\n@ada @team Closes #2. F·ix #9 @·team"]);
}

#[test]
fn text_that_is_too_long_is_cut_and_says_so() {
    let comment = written("{{attrs.body}}", &[&format!("```\n{}", "é".repeat(70_000))]).remove(0);
    assert!(
        comment.chars().count() < 65_000
            && comment.ends_with("é\n```\n\n\n*(This text was too long, and is cut here.)*")
    );
}
