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
        ("https://linear.app/acme/profiles/ada", "https://linear.app/acme/·profiles/ada"),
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

#[test]
fn code_stays_exact() {
    let bodies = [
        "```python\n@cache\ndef f(): a[~mask]  # fixes #1\n/usr/bin/x <!-- y --> &#64;\n```",
        "Run `npm install @acme/cart`, or ``a`@b``.\n\n    @indented",
        "- a\n\n  ~~~\n  @in_a_list\n  ~~~\n\n> ```\n> @in_a_quote\n> ```",
        "<details>\n\n```\n@folded\n```\n</details>",
    ];
    assert_eq!(written("{{attrs.body}}", &bodies), bodies);
}

#[test]
fn what_only_looks_like_code_is_broken() {
    let cases = [
        ("`@a", "`@·a"),
        ("\\`@a`", "\\`@·a`"),
        ("`a\n\n@b`", "`a\n\n@·b`"),
        ("a\n    @b", "a\n    @·b"),
        ("<code>@a</code>", "<code>@·a</code>"),
        ("<div>\n`@a`", "<div>\n`@·a`"),
        ("<div title='\n\n`' >@a`", "<div title='\n\n`' >@·a`"),
        ("| a | b |\n|--|--|\n| `c | @d` |", "| a | b |\n|--|--|\n| `c | @·d` |"),
        ("https://a.b/` @c`", "https://a.b/` @·c`"),
        ("a\n: b\n\n    @c", "a\n: b\n\n    @·c"),
        // Once the comment is broken, its backtick pairs with the next.
        ("a <!-- ` --> `@b`", "a <·!-- ` --> `@·b`"),
    ];
    assert_eq!(written("{{attrs.body}}", &cases.map(|case| case.0)), cases.map(|case| case.1));
    assert_eq!(written("```\n{{attrs.body}}\n```", &["@a", "```\n@a"]), ["```\n@a\n```", "```\n```\n@·a\n```\n\n```"]);
}

#[test]
fn code_in_a_pull_requests_body_cannot_close_an_issue_through_a_squash() {
    let steps = "workspace: true, steps: [{ run: 'echo >work' }, pull_request: { body: '{{attrs.body}}' }]";
    let (github, issue, project) = with_issue(&label_hook("go", steps));
    project.host_repositories(&github, &["acme/web"]);
    issue.rewrite("```\n@cache\nprefix: https://a.b # fix #\nfixes #9 [skip ci]\n```");
    issue.label("ada", "go");
    project.settle("");
    let body = text(&github.repo("acme/web").pull_requests()[0]["body"]).replace('\u{200b}', "·");
    assert!(body.contains("```\n@cache\nprefix: https://a.b # fix #\nf·ixes #9 [·skip ci]\n```"), "{body}");
}
