//! What the pages tell of the work: what needs a person, steps, stories and cost. Also pause and resume.

use hc_testkit::{Answer, eventually, fetch};
use serde_json::json;

use crate::serve::{BEARER, serve};
use crate::support::*;

/// The words in the section with this id, without their markup.
#[track_caller]
pub(crate) fn section(url: &str, path: &str, id: &str) -> String {
    let page = fetch("GET", &format!("{url}{path}"), &[BEARER], "").body;
    let (_, rest) = page.split_once(&format!("<section id=\"{id}\"")).unwrap_or_else(|| panic!("no {id} in {page}"));
    let pieces =
        rest.split("</section>").next().unwrap_or(rest).split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
    pieces.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub(crate) fn assert_in_order(text: &str, phrases: &[&str]) {
    phrases.iter().fold(text, |rest, phrase| {
        rest.split_once(phrase).unwrap_or_else(|| panic!("no {phrase:?} in its place in {text}")).1
    });
}

pub(crate) fn post(url: &str, path: &str) -> Answer {
    fetch("POST", &format!("{url}{path}"), &[BEARER], "")
}

#[test]
fn a_refused_run_needs_a_person_until_it_is_approved_or_its_issue_is_closed() {
    let (github, _, project) = with_issue(&label_hook("go", "run: 'true'"));
    let (_server, url) = serve(&project);
    let needs = || section(&url, "/", "needs");
    assert!(needs().contains("No run waits"));
    github.repo("acme/web").open_as("eve", "<b>Mine</b>", &["go"]);
    project.reaches(1, "skipped");
    let spam = github.repo("acme/web").open_as("eve", "Spam", &["go"]);
    project.reaches(2, "skipped");
    assert_in_order(&needs(), &["Run 2", "Run 1 of go needs approval", "&lt;b&gt;Mine", "no write access", "Approve…"]);
    assert!(!fetch("GET", &url, &[BEARER], "").body.contains("/rerun"), "an approval must show what it starts");

    post(&url, "/runs/1/rerun");
    assert!(!needs().contains("Run 1") && needs().contains("Run 2"));
    spam.close("ada");
    eventually("nothing is left", || needs().contains("No run waits"));
}

#[test]
fn a_failure_needs_a_person_until_a_later_run_and_a_skip_for_a_busy_node_never_does() {
    let project = with_job("run: test {{attrs.v}} != 1 && hold");
    project.items((1..=5).map(|id| json!({ "id": id, "v": 1 })).collect());
    project.run("sync --wait");
    let (_server, url) = serve(&project);
    let needs = |path| section(&url, path, "needs");
    assert!(needs("/").matches("Run again…").count() == 3 && needs("/").contains("2 more that failed"));
    assert!(section(&url, "/", "summary-bar").contains("5 for you"));
    assert_eq!(needs("/?more=1").matches("Run again…").count(), 5);

    project.items(json!([{ "id": 1, "v": 2 }, { "id": 2, "v": 1 }, { "id": 3, "v": 1 }, { "id": 4, "v": 1 }]));
    project.reaches(6, "running");
    project.items(json!([{ "id": 1, "v": 3 }, { "id": 2, "v": 1 }, { "id": 3, "v": 1 }, { "id": 4, "v": 1 }]));
    project.reaches(7, "skipped");
    let left = needs("/?more=1");
    assert_eq!([1, 2, 3, 4, 5].map(|id| left.contains(&format!("items:{id}"))), [false, true, true, true, false]);
    assert!(section(&url, "/", "under-way").contains("Run 6 of job running"));
}

#[test]
fn a_held_run_is_tried_at_once_from_the_page() {
    let project = with_job("run: test -e lifted || { hardcopy report --retry-at $LATER; exit 75; }")
        .env("LATER", &(jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1)).to_string());
    let (_server, url) = serve(&project);
    eventually("the hold shows", || section(&url, "/", "needs").contains("Run 1 of job held"));
    assert_in_order(&section(&url, "/", "needs"), &["it tries again in", "Try now"]);
    project.write("lifted", "");
    assert_eq!(post(&url, "/hooks/job/resume").header("location"), "/");
    project.reaches(1, "succeeded");
}

#[test]
fn the_cost_stands_against_the_budget_and_a_run_that_does_not_fit_is_shown() {
    let project = with_job("run: 'true'\nmax_cost: 5");
    project.write("hardcopy.yaml", project.read("hardcopy.yaml") + "budget: { usd: 7, per: 7d }\n");
    let (_server, url) = serve(&project);
    project.reaches(1, "succeeded");
    project.items(json!([{ "id": 1, "v": 2 }]));
    project.reaches(2, "queued");
    assert_in_order(&section(&url, "/", "needs"), &["Run 2 of job over budget", "it needs $5.00"]);
    // The second time, the days that are over come from memory.
    for _ in 0..2 {
        let phrases = ["$5.00 in 30 days, $5.00 of it assumed", "$1.00 a day", "$2.00 left of $7.00 per 7d"];
        assert_in_order(&section(&url, "/", "spend"), &phrases);
    }
}

#[test]
fn hooks_are_paused_and_resumed_only_with_the_token_and_from_the_page() {
    let project = project();
    project.config(&format!("{FILE_SOURCE}hooks:\n{}{}", hook("one", "run: 'true'"), hook("two", "run: 'true'")));
    project.items(json!([]));
    let (_server, url) = serve(&project);
    for path in ["/pause", "/resume", "/hooks/one/pause", "/api/pause", "/api/hooks/one/resume"] {
        let status = |method, headers: &[(&str, &str)]| fetch(method, &format!("{url}{path}"), headers, "").status;
        let from_elsewhere = [BEARER, ("origin", "http://elsewhere.example")];
        assert_eq!([status("POST", &[]), status("POST", &from_elsewhere), status("GET", &[BEARER])], [401, 403, 405]);
    }
    assert_eq!([post(&url, "/hooks/three/pause").status, post(&url, "/api/hooks/three/pause").status], [404, 400]);
    assert_eq!(post(&url, "/api/hooks/one/pause").json(), json!({ "paused": ["one"] }));
    assert_eq!(post(&url, "/pause").status, 303);

    project.items(json!([{ "id": 1 }]));
    project.reaches(2, "queued");
    assert_in_order(&section(&url, "/", "needs"), &["Run 1 of one paused", "Resume", "Run 2 of two paused"]);
    assert_eq!(post(&url, "/api/hooks/two/resume").json(), json!({ "paused": ["one"] }));
    project.reaches(2, "succeeded");
    assert_eq!(project.states(), ["queued", "succeeded"]);
    assert_eq!(post(&url, "/api/resume").json(), json!({ "paused": [] }));
    project.reaches(1, "succeeded");
}

#[test]
fn a_run_shows_how_far_it_is_in_its_steps() {
    let project = with_job(
        "steps: [{ run: echo one }, { run: hold; false }, { run: echo three }]\non_failure: [{ run: record over }]",
    );
    let (_server, url) = serve(&project);
    let run = || section(&url, "/runs/1", "result");
    eventually("the second step runs", || run().contains("hold; false running"));
    assert_in_order(&run(), &["1 run echo one succeeded", "2 run", "3 run echo three not begun"]);
    project.write("go", "");
    eventually("the follow-up has run", || project.ran() == ["over"]);
    assert_in_order(&run(), &["echo one succeeded", "hold; false failed", "echo three not begun"]);
}

#[test]
fn a_tickets_page_tells_its_story_from_the_label_to_the_merge() {
    let steps =
        "workspace: true, steps: [{ run: 'echo 1 >work; hardcopy report --cost-usd 1.5' }, { pull_request: {} }]";
    let reply = "  - { name: reply, on: { type: github.Review, by: write }, run: 'true', max_cost: 2 }\n";
    let (github, issue, project) = with_issue(&(label_hook("go", steps) + reply));
    add_to_source(&project, "follow_pull_requests: all");
    project.host_repositories(&github, &["acme/web"]);
    let (_server, url) = serve(&project);
    let story = || section(&url, "/node?id=web%231", "story");
    let tells = |words: &str| eventually(words, || story().contains(words));

    issue.label("ada", "go");
    tells("Pull request opened");
    let pull = github.repo("acme/web").issue(2);
    pull.set_status("test", "FAILURE");
    tells("Checks failure");
    tells("test");
    assert_in_order(&section(&url, "/", "needs"), &["web#2 awaits review", "Review…"]);
    pull.review("ada", "APPROVED", "Good");
    project.reaches(2, "succeeded");
    assert!(section(&url, "/", "needs").contains("No run waits"));
    pull.merge();
    tells("Merged");
    assert_in_order(&section(&url, "/", "worth"), &["Merged 1", "Per merge $3.50", "1 merged, in the week of"]);
    assert!(
        fetch("GET", &format!("{url}/metrics"), &[BEARER], "").body.contains("merge_cost_dollars{hook=\"go\"} 3.5")
    );
    let phrases = [
        "Total cost $3.50 in 2 runs, $2.00 of it assumed",
        "Labelled go",
        "Run 1 of go succeeded $1.50",
        "Pull request opened",
        "Checks failure",
        "Review by ada approved",
        "Run 2 of reply succeeded $2.00 ($2.00 assumed)",
        "Merged",
    ];
    assert_in_order(&story(), &phrases);
}

#[test]
fn a_story_keeps_the_forges_order_and_each_verdict_as_it_was_and_has_questions_and_answers() {
    let step = "test $HC_RUN_ID = 1 && hardcopy report --question Which || echo 1 >work";
    let hooks = label_hook("go", &format!("workspace: true, steps: [run: '{step}', pull_request: {{}}]"))
        + "  - { name: respond, extends: go, on: { feedback: true, by: write } }\n";
    let (github, issue, project) = with_issue(&hooks);
    add_to_source(&project, "follow_pull_requests: all");
    project.host_repositories(&github, &["acme/web"]);
    project.settle("");
    issue.label("ada", "go");
    project.settle("");
    issue.say("ada", "The <b>blue</b> one");
    project.settle("");
    let pull = github.repo("acme/web").issue(2);
    project.run("pause").exits(0);
    pull.review("ada", "CHANGES_REQUESTED", "No");
    project.run("sync").exits(0);
    pull.dismiss_review();
    project.run("sync").exits(0);
    pull.review("ada", "APPROVED", "Good");
    pull.merge();
    project.run("sync").exits(0);

    let (_server, url) = serve(&project);
    let phrases = [
        "Run 1 of go asked Which",
        "Answer by ada The &lt;b&gt;blue",
        "Run 2 of respond",
        "Review by ada changes requested",
        "The review by ada was dismissed",
        "Review by ada approved",
        "Merged",
    ];
    assert_in_order(&section(&url, "/node?id=web%231", "story"), &phrases);
    let page = fetch("GET", &format!("{url}/node?id=web%231"), &[BEARER], "").body.replace("&#x2f;", "/");
    assert!(["/issues/1\" rel=", "/pull/2\" rel="].iter().all(|link| page.contains(link)), "{page}");
}

#[test]
fn all_that_fails_the_check_of_status_needs_a_person_and_can_be_cleared() {
    let project = with_job("run: 'true'\non_success: 'false'\nlimit: { runs: 1, per: 1h }");
    let (_server, url) = serve(&project);
    let needs = || section(&url, "/", "needs");
    eventually("the follow-up has failed", || needs().contains("Run 1 of job follow up failed"));
    for (run, value) in [(2, 2), (3, 3)] {
        project.items(json!([{ "id": 1, "v": value }]));
        project.reaches(run, "skipped");
    }
    assert_in_order(&needs(), &["has reached its limit", "hardcopy dismiss 3", "Dismiss", "Run 1"]);
    assert!(section(&url, "/", "summary-bar").contains("2 for you"));
    project.run("status --check").exits(1);

    assert_eq!(project.json("dismiss 3")["dismissed"], true);
    project.run("status --check").exits(0);
    let from_a_filter = [BEARER, ("referer", &format!("{url}/?hook=job"))];
    for action in ["runs/1/dismiss", "pause"] {
        assert_eq!(fetch("POST", &format!("{url}/{action}"), &from_a_filter, "").header("location"), "/?hook=job");
    }
    assert!(section(&url, "/", "summary-bar").contains("Nothing needs you"));
}

#[test]
fn a_renamed_hooks_failure_can_be_dismissed_and_a_run_that_never_fits_counts_once() {
    let project = with_job("run: 'false'");
    project.run("sync --wait");
    let hook = hook("other", "run: 'true'\nmax_cost: 5");
    project.config(&format!("{FILE_SOURCE}budget: {{ usd: 1, per: 1d }}\nhooks:\n{hook}"));
    project.run("run other items:1").exits(0);
    project.run("dismiss 2").exits(2).says("still active");
    let (_server, url) = serve(&project);
    let needs = section(&url, "/", "needs");
    assert_in_order(&needs, &["will never start", "raise the budget", "Run 1 of job failed", "Dismiss"]);
    assert!(!needs.contains("Run again") && section(&url, "/", "summary-bar").contains("2 for you"), "{needs}");
}

#[test]
fn the_token_may_be_pasted_with_spaces_or_in_its_address_and_a_run_is_found_by_its_number() {
    let project = with_job("run: 'true'");
    project.items(json!([{ "id": "a", "title": "long ".repeat(30) }]));
    let (_server, url) = serve(&project);
    for (token, status) in
        [("+open-sesame%20", 303), ("http%3A%2F%2Fhost%2F%3Ftoken%3Dopen-sesame", 303), ("open", 401)]
    {
        assert_eq!(fetch("GET", &format!("{url}/?token={token}"), &[], "").status, status);
    }
    for words in ["1", "run+1", "%231"] {
        let page = fetch("GET", &format!("{url}/search?q={words}"), &[BEARER], "").body;
        assert!(page.contains("href=\"/runs/1\"") && page.contains("long…"), "{page}");
    }
}
